"""Draws the expressions of programs across the batch: of every type, and with lookups.

Each variable holds small integers, whatever its type, so results are exact in any order of work.
"""

from random_programs.expressions import FLOATS, INTEGERS, Expressions, Holes, Type

UNSIGNED, COMPLEX, STORAGE = ("u32", "u64"), ("c64", "c128"), ("u8", "f16", "bf16")
DTYPES = (*FLOATS, *INTEGERS, "bool", *UNSIGNED, *COMPLEX, *STORAGE)

EXTERN = 'extern def mix_mod_7(i32 a, i32 b) -> i32, i32 from "mix.cuh";'
HELPERS = [
    "def small(z) {",
    "    return z.real % 5 - 2 + 1j * (z.imag % 5);",
    "}",
    "def walked(x) {",
    "    y = zeros_like(x);",
    "    s = zeros_like(x[0]);",
    "    for t in range(len(x)) {",
    "        s = (s + x[t]) % 7;",
    "        y[t] = s;",
    "    }",
    "    return y;",
    "}",
]

MOVES = ("{a}", "where({flag}, {a}, {a})", "({a} if {condition} else {a})")
ARITHMETIC = (*MOVES, "({a} + {b})", "({a} * {b})", "({a} * {b} + {a})")
TEMPLATES = {
    **dict.fromkeys(STORAGE, MOVES),
    **dict.fromkeys(FLOATS, ARITHMETIC),
    **dict.fromkeys(UNSIGNED, (*ARITHMETIC, "({a} // {b})", "({a} ^ {b})", "maximum({a}, {b})")),
    **dict.fromkeys(COMPLEX, (*ARITHMETIC, "conj({a})", "({a} - {b} * {a})", "({a} * -1j)")),
}


def tamed(text, dtype):
    """Small again, and of the same type."""
    if dtype in COMPLEX:
        return f"small({text})"
    if dtype in FLOATS:
        return f"(floor({text}) % 7 - 3)"
    return text if dtype in ("bool", *STORAGE) else f"({text} % 7)"


def converted(text, source, dtype):
    number = f"({text}{'.real' * (source in COMPLEX)} % 5)"
    return f"{dtype}({number}{' + 1j' * (dtype in COMPLEX)})"


class Values(Expressions):
    """`tables` has, for each table, its rows and the type of one."""

    def __init__(self, random, sizes, dtypes, variables, declare, tables):
        floats = tuple(dtype for dtype in FLOATS if dtype in dtypes)
        super().__init__(random, sizes, floats, variables, declare)
        self.dtypes, self.tables = dtypes, tables

    def any_type(self, but=()):
        known = [type_ for type_ in self.variables.values() if type_.dtype not in but]
        if known and self.chance(0.6):  # Later results are likelier, so that chains grow.
            return self.pick(*known, *known[-3:] * 3)
        shape = self.random.choices(self.sizes, k=self.pick(0, 0, 1, 2, 2))
        return Type(self.pick(*(dtype for dtype in self.dtypes if dtype not in but)), tuple(shape))

    def value(self, wanted):
        """Each rule gives None if it cannot make the wanted type."""
        rules = [self.computed, self.looked_up] * 2
        rules += [self.view, self.multiplied, self.cast, self.walked, self.mixed]
        return self.pick(*rules)(wanted) or self.view(wanted)

    def computed(self, wanted):
        if wanted.dtype not in TEMPLATES or (wanted.dtype in FLOATS and self.chance(0.5)):
            return self.draw(wanted, 1)
        holes = {
            "a": lambda: self.view(wanted),
            "b": lambda: self.view(self.broadcastable(wanted)),
            "flag": lambda: self.comparison(self.broadcastable(wanted).shape, self.view),
            "condition": self.condition,
        }
        return self.pick(*TEMPLATES[wanted.dtype]).format_map(Holes(holes))

    def multiplied(self, wanted):
        if wanted.dtype in ("bool", *STORAGE) or len(wanted.shape) > 2:
            return None
        k, shape = self.pick(*self.sizes[:2]), wanted.shape
        return f"({self.view(wanted.of(*shape[:1], k))} @ {self.view(wanted.of(k, *shape[1:]))})"

    def cast(self, wanted):
        source = self.any_type().dtype
        return converted(self.view(Type(source, wanted.shape)), source, wanted.dtype)

    def walked(self, wanted):
        """A long first axis makes it a series."""
        can_walk = wanted.shape and wanted.dtype in (*FLOATS, *INTEGERS)
        return f"walked({self.view(wanted)})" if can_walk else None

    def mixed(self, wanted):
        if wanted != Type("i32"):
            return None
        return f"mix_mod_7({self.view(wanted)}, {self.view(wanted)})[{self.pick(0, 1)}]"

    def looked_up(self, wanted):
        """The result's last axes are a whole row's, or else all come from the indices."""
        if not self.tables:
            return None
        name = self.pick(*self.tables, list(self.tables)[-1])
        rows, row = self.tables[name]
        shape, lengths = wanted.shape, (*rows, *row.shape)
        if row.shape and shape[-len(row.shape) :] == row.shape:
            shape, lengths = shape[: -len(row.shape)], rows
        text = f"{name}[{', '.join(self.index(shape, length) for length in lengths)}]"
        return text if row.dtype == wanted.dtype else converted(text, row.dtype, wanted.dtype)

    def index(self, shape, length):
        index = self.view(Type(self.pick(*INTEGERS), shape))
        if shape and self.chance(0.3):  # Neighbouring rows are read together.
            index = f"({index}[..., :1] + arange({shape[-1]}))"
        return f"{self.pick(index, index, f'({index} * {length} // 7)')} % {length}"
