"""Draws the text of an expression that has a wanted type.

Expressions are numerically benign. Whatever jumps (a comparison, `floor`, `argmax`, an index)
reads only *exact* values, which are the same in every precision; whatever divides, takes a root
or factorises keeps well away from its singularities.
"""

from dataclasses import dataclass, replace
from math import prod

FLOATS, INTEGERS = ("f32", "f64"), ("i32", "i64")
MOST_SCALARS = 200
LARGEST_FACTORISATION = 9

HELPERS = [
    "def regular(A, shift) {",
    "    return roll(eye(len(A)), shift, axis=0) + tanh(A) / (2 * len(A));",
    "}",
    "def definite(A) {",
    "    return eye(len(A)) + tanh(A + A.T) / (2 * len(A));",
    "}",
]

# `{a}` has the wanted type, and `{b}` its dtype and a shape that broadcasts. `{narrow}` is like
# `{b}`, but of any dtype that promotes; `{exact}` like `{a}`, but exact; `{flag}` is bool.
# fmt: off
ANY_TYPE = ["where({flag}, {a}, {b})", "({a} if {condition} else {a})"]
ANY_NUMBER = [
    "({a} + {narrow})", "({narrow} - {a})", "({a} + {b})", "(-{a})", "abs({a})", "sign({exact})",
    "minimum({a}, {b})", "maximum({b}, {a})", "clip({a}, -1, 1)", "where({flag}, {a}, 1)",
]
ANY_FLOAT = ["floor({exact})", "ceil({exact})", "round({exact})", "({exact} % 0.75)",
             "({exact} // 0.75)", "copysign({a}, {exact} + 0.0625)"]
ROUNDING = [
    "({a} * {narrow})", "({a} * {b})", "({a} * {b} + {a})", "({a} / (1 + abs({b})))", "(0.3 * {a})",
    "({a} ** 2)", "((1 + abs({a})) ** tanh({b}))", "sqrt(1 + abs({a}))", "cbrt(1 + abs({a}))",
    "exp(-abs({a}))", "expm1(-abs({a}))", "exp2(-abs({a}))", "log(1 + abs({a}))", "log1p(abs({a}))",
    "log2(1 + abs({a}))", "log10(1 + abs({a}))", "sin({a})", "cos({a})", "tan(tanh({a}))",
    "arcsin(tanh({a}) / 2)", "arccos(tanh({a}) / 2)", "arctan({a})", "arctan2({a}, 1 + abs({b}))",
    "sinh(tanh({a}))", "cosh(tanh({a}))", "erf({a})", "hypot({a}, {b})",
]
INTEGER = [
    "({a} * {b})", "({a} // {b})", "({a} % {b})", "({a} // 3)", "({a} % -4)", "({a} ** 2)",
    "({a} & {b})", "({a} | {b})", "({a} ^ {b})", "(~{a})", "({a} << ({b} & 3))",
    "({a} >> ({b} & 3))",
]
BOOLEAN = ["({a} & {b})", "({a} | {b})", "({a} ^ {b})", "(~{a})"]
# fmt: on
NARROWER = {"f64": ["f32", "i64", "i32"], "f32": ["i64", "i32"], "i64": ["i32"], "i32": []}


@dataclass(frozen=True)
class Type:
    dtype: str
    shape: tuple = ()
    exact: bool = True
    """Always so for integers and bools. An exact float is a small multiple of 1/16."""

    def __str__(self):
        return f"{self.dtype}{list(self.shape)}" if self.shape else self.dtype

    def of(self, *shape):
        return replace(self, shape=shape)

    def serves(self, wanted):
        return self.dtype == wanted.dtype and self.exact >= wanted.exact


def inserted(items, position, item):
    return (*items[:position], item, *items[position:])


class Expressions:
    """Draws over `variables`; where none will do, `declare(type)` makes one and gives its name."""

    def __init__(self, random, sizes, floats, variables, declare):
        self.random, self.sizes, self.floats = random, sizes, floats
        self.variables, self.declare = variables, declare
        self.functions = []
        self.counters = []

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def any_shape(self):
        rank = self.pick(0, 1, 1, 2, 2, 2, 2, 3, 4)
        shape = ()
        for _ in range(rank):
            shape = (*shape, self.size_beside(shape))
        return shape

    def size_beside(self, shape):
        room = max(1, MOST_SCALARS // prod(shape))
        return self.pick(*[size for size in self.sizes if size <= room] or [min(room, 2)])

    def any_type(self):
        dtype = self.pick(*self.floats * (10 // len(self.floats)), *INTEGERS, "bool")
        return Type(dtype, self.any_shape(), dtype not in FLOATS or self.chance(0.15))

    def exact_number(self, shape):
        return Type(self.pick(*self.floats, *INTEGERS), shape)

    def draw(self, wanted, depth=2):
        """Each rule gives None if it cannot make the wanted type."""
        rules = [self.elementwise] * 4 + [self.product, self.along_axis] * 2
        rules += [self.rearranged, self.joined, self.gathered, self.converted, self.called]
        rules += [self.einsum, self.linear_algebra] * 2
        while depth > 0:
            if text := self.pick(*rules)(wanted, lambda type_: self.operand(type_, depth - 1)):
                return text
        return self.view(wanted)

    def operand(self, wanted, depth):
        return self.draw(wanted, depth if self.chance(0.5) else 0)

    def view(self, wanted):
        """A variable, indexed, sliced and transposed to the wanted shape."""
        names = [name for name, type_ in self.variables.items() if type_.serves(wanted)]
        self.random.shuffle(names)
        names.sort(key=lambda name: name[0] != "v" and self.chance(0.8))  # Results first.
        for name in names:
            if text := self.cut(name, self.variables[name].shape, wanted.shape):
                return text
        return self.declare(wanted)

    def cut(self, name, shape, wanted):
        if shape == wanted and self.chance(0.7):
            return name
        source_of = {}
        for axis in sorted(range(len(wanted)), key=lambda axis: -wanted[axis]):
            free = [i for i in range(len(shape)) if i not in source_of.values()]
            if not (roomy := [i for i in free if shape[i] >= wanted[axis]]):
                return None
            source_of[axis] = self.pick(*roomy)
        lengths = {source: wanted[axis] for axis, source in source_of.items()}
        text = name + self.subscript(shape, lengths)
        order = [sorted(lengths).index(source_of[axis]) for axis in range(len(wanted))]
        if order == sorted(order):
            return text
        return f"{text}.T" if order == sorted(order)[::-1] else f"transpose({text}, {order})"

    def subscript(self, shape, lengths):
        """Slices the axes in `lengths` to those lengths, and picks one entry of the others."""
        parts = [
            self.slice(size, lengths[axis]) if axis in lengths else self.position(size)
            for axis, size in enumerate(shape)
        ]
        return f"[{', '.join(parts)}]" if parts else ""

    def slice(self, size, length):
        step = self.pick(1, 1, 1, -1, *[2, -2] * (2 * length <= size + 1))
        span = (length - 1) * abs(step) + 1
        low = self.random.randint(0, size - span)
        if step < 0:
            return f"{low + span - 1}:{low - 1 if low else ''}:{step}"
        return f"{low or ''}:{low + span if low + span < size else ''}{':2' * (step == 2)}"

    def position(self, size):
        if self.counters and self.chance(0.5):
            return f"{self.pick(*self.counters)} % {size}"
        return str(self.random.randrange(-size, size))

    def run_time_index(self, shape, size):
        text = self.draw(Type(self.pick(*INTEGERS), shape), self.pick(0, 0, 1))
        return f"{text} % {self.pick(size, -size)}"

    def condition(self):
        first = self.comparison((), self.view)
        if self.counters and self.chance(0.5):
            first = f"{self.pick(*self.counters)} > {self.view(Type('i32'))}"
        if self.chance(0.7):
            return first
        return f"({first} {self.pick('and', 'or', 'and not')} {self.draw(Type('bool'), 1)})"

    def comparison(self, shape, sub):
        number = self.exact_number(shape)
        other = sub(self.broadcastable(number)) if self.chance(0.5) else self.pick(0, 1)
        return f"({sub(number)} {self.pick('<', '<=', '>', '>=', '<', '>', '==', '!=')} {other})"

    def broadcastable(self, wanted):
        if self.chance(0.5):
            return wanted
        trailing = wanted.shape[self.random.randint(0, len(wanted.shape)) :]
        return wanted.of(*(self.pick(size, size, 1) for size in trailing))

    def elementwise(self, wanted, sub):
        templates = BOOLEAN
        if wanted.dtype in FLOATS:
            templates = ANY_NUMBER + ANY_FLOAT + ROUNDING * (not wanted.exact)
        elif wanted.dtype in INTEGERS:
            templates = ANY_NUMBER + INTEGER

        def narrow():
            present = [d for d in NARROWER[wanted.dtype] if d in (*self.floats, *INTEGERS)]
            dtype = self.pick(wanted.dtype, *present)
            exact = wanted.exact or dtype in INTEGERS
            return self.view(Type(dtype, self.broadcastable(wanted).shape, exact))

        holes = {
            "a": lambda: sub(wanted),
            "b": lambda: sub(self.broadcastable(wanted)),
            "narrow": narrow,
            "exact": lambda: sub(replace(wanted, exact=True)),
            "flag": lambda: self.comparison(self.broadcastable(wanted).shape, self.view),
            "condition": self.condition,
        }
        return self.pick(*templates, *ANY_TYPE).format_map(Holes(holes))

    def converted(self, wanted, sub):
        if wanted.dtype == "bool":
            return self.comparison(wanted.shape, sub)
        dtype = self.pick(*self.floats, *INTEGERS, "bool")
        text = sub(Type(dtype, wanted.shape, wanted.exact or dtype not in FLOATS))
        return f"{wanted.dtype}({text}{' % 5' * (dtype in INTEGERS)})"

    def multiplies(self, wanted):
        return wanted.dtype in INTEGERS or not wanted.exact

    def product(self, wanted, sub):
        if not self.multiplies(wanted):
            return None
        shape = wanted.shape
        k = min(self.size_beside(shape[:-1]), self.size_beside(shape[:-2] + shape[-1:]))
        forms = [("({} @ {})", (*shape, k), (k,))] if prod(shape) * k <= MOST_SCALARS else []
        match shape:
            case ():
                forms += [("dot({}, {})", (k,), (k,)), ("trace({} @ {})", (k, 2), (2, k))]
            case (n,):
                forms += [("({} @ {})", (k,), (k, n))] * (k * n <= MOST_SCALARS)
                forms += [("cross({}, {})", shape, shape)] * (n == 3)
            case (*stacked, m, n):
                right = (*self.pick(stacked, ()), k, n)
                forms += [("({} @ {})", (*stacked, m, k), right)] * 3
                forms += [("outer({}, {})", (m,), (n,))] * (not stacked)
                forms += [("kron({}, {})", (m // 2, 1), (2, n))] * (not stacked and m % 2 == 0)
        if not forms:
            return None
        template, *shapes = self.pick(*forms)
        text = template.format(*(sub(wanted.of(*shape)) for shape in shapes))
        return self.narrowed(text, wanted) if "trace" in template else text

    def einsum(self, wanted, sub):
        if not self.multiplies(wanted):
            return None
        size_of = dict(zip("ijkl", wanted.shape, strict=False))
        result = "".join(size_of)
        operands = [[] for _ in range(self.pick(2, 2, 3))]
        for letter in result:
            for letters in self.random.sample(operands, self.pick(1, 1, 1, 2)):
                letters.append(letter)
        for letter in "pq"[: self.pick(1, 1, 2)]:
            size_of[letter] = self.pick(*self.sizes)
            for letters in self.random.sample(operands, self.pick(1, 2, 2, 2)):
                letters += [letter] * self.pick(1, 1, 1, 1, 1, 2)
        for letters in operands:
            self.random.shuffle(letters)
        shapes = [[size_of[letter] for letter in letters] for letters in operands]
        if any(len(shape) > 4 or prod(shape) > MOST_SCALARS for shape in shapes):
            return None
        texts = ", ".join(self.view(wanted.of(*shape)) for shape in shapes)
        return f'einsum("{",".join(map("".join, operands))}->{result}", {texts})'

    def narrowed(self, text, wanted):
        """NumPy adds up any integers in 64 bits."""
        return f"{wanted.dtype}({text})" if wanted.dtype in INTEGERS else text

    def along_axis(self, wanted, sub):
        shape = wanted.shape
        if shape and wanted.dtype != "bool" and self.chance(0.3):
            axis = self.random.randrange(-len(shape), len(shape))
            if wanted.dtype == "i64" and self.chance(0.5):
                return f"argsort({sub(self.exact_number(shape))}, axis={axis})"
            name = self.pick("sort", "cumsum")
            return self.narrowed(f"{name}({sub(wanted)}, axis={axis})", wanted)
        if len(shape) == 4:
            return None
        axis = self.random.randint(0, len(shape))
        whole, axes = inserted(shape, axis, self.size_beside(shape)), f", axis={axis}"
        if not shape and self.chance(0.5):
            whole, axes = self.any_shape(), ""
        elif axis < len(shape) and shape[axis] == 1:
            whole, axes = whole[: axis + 1] + whole[axis + 2 :], f"{axes}, keepdims=True"
        if wanted.dtype == "i64" and self.chance(0.6):
            return f"{self.pick('argmin', 'argmax')}({sub(self.exact_number(whole))}{axes})"
        forms = ["any({}", "all({}"] if wanted.dtype == "bool" else ["sum({}", "min({}", "max({}"]
        forms += ["mean({}", "norm({}", "prod(1 + tanh({}) / 8"] * (not wanted.exact)
        return self.narrowed(self.pick(*forms).format(sub(wanted.of(*whole))) + f"{axes})", wanted)

    def rearranged(self, wanted, sub):
        if not (shape := wanted.shape):
            return None
        axis, shift = self.random.randrange(len(shape)), self.random.randint(-3, 3)
        shuffled = self.random.sample(shape, len(shape))
        forms = [
            (f"flip({{}}, axis={axis})", shape),
            (f"roll({{}}, {shift}, axis={axis})", shape),
            (f"reshape({{}}, {list(shape)})", self.pick(shuffled, [prod(shape)])),
            ("swapaxes({}, 0, -1)", (shape[-1], *shape[1:-1], shape[0])[: len(shape)]),
        ]
        if shape[axis] == 1:
            forms.append((f"{{}}[{':, ' * axis}None, ...]", shape[:axis] + shape[axis + 1 :]))
        if len(shape) == 2:
            forms += [("tril({})", shape), (f"triu({{}}, {shift})", shape)]
        if len(shape) == 1 and shape[0] ** 2 <= MOST_SCALARS:
            forms.append(("diag({})", shape * 2))
        if shape == shape[:1] * 2:
            forms.append(("diag({})", shape[:1]))
        template, operand_shape = self.pick(*forms)
        return template.format(sub(wanted.of(*operand_shape)))

    def joined(self, wanted, sub):
        if not (shape := wanted.shape):
            return None
        axis = self.random.randrange(len(shape))
        others = shape[:axis] + shape[axis + 1 :]
        if shape[axis] <= 3:
            name, pieces = "stack", [others] * shape[axis]
        else:
            first = self.random.randrange(1, shape[axis])
            lengths = (first, shape[axis] - first)
            name, pieces = "concatenate", [inserted(others, axis, length) for length in lengths]
        return f"{name}([{', '.join(sub(wanted.of(*piece)) for piece in pieces)}], axis={axis})"

    def gathered(self, wanted, sub):
        """Indexes one axis, or two neighbouring ones, by run-time integers or arrays of them."""
        shape = wanted.shape
        start = self.random.randint(0, len(shape))
        stop = self.random.randint(start, len(shape))
        kept = shape[:start] + shape[stop:]
        sizes = [self.size_beside(kept)]
        if self.chance(0.25):
            sizes.append(self.size_beside((*kept, *sizes)))
        if len(kept) + len(sizes) > 4:
            return None
        indices = ", ".join(self.run_time_index(shape[start:stop], size) for size in sizes)
        return f"{sub(wanted.of(*shape[:start], *sizes, *shape[stop:]))}[{':, ' * start}{indices}]"

    def linear_algebra(self, wanted, sub):
        n = wanted.shape[0] if wanted.shape else self.pick(*self.sizes)
        if wanted.exact or len(wanted.shape) > 2 or n > LARGEST_FACTORISATION:
            return None
        regular = f"regular({{A}}, {self.random.randrange(n)})"  # A shift forces row exchanges.
        forms = [f"solve({regular}, {{b}})", "solve_spd(definite({A}), {b})"]
        if not wanted.shape:
            forms = [f"det({regular})"]
        elif wanted.shape == (n,):
            forms.append("eigvalsh(tanh({A}))")
        elif wanted.shape == (n, n):
            forms += [f"inv({regular})", "cholesky(definite({A}))"]
        holes = {"A": lambda: self.view(wanted.of(n, n)), "b": lambda: sub(wanted)}
        return self.pick(*forms).format_map(Holes(holes))

    def called(self, wanted, sub):
        for name, parameters, result in self.functions:
            if result.serves(wanted) and result.shape == wanted.shape:
                # A function's result is exact only if the arguments are as exact as it expects.
                return f"{name}({', '.join(map(sub, parameters))})"
        return None


class Holes(dict):
    """For `format_map`: draws afresh for each hole, and only for those in the template."""

    def __getitem__(self, name):
        return super().__getitem__(name)()
