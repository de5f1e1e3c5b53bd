"""Associative functions on small integers, for `batch.scan` and `batch.reduce`.

Most do not commute. Each is the body of a function of `a` and `b`, with the types that it combines.
"""

from typing import NamedTuple

from random_programs.batch.values import COMPLEX, STORAGE, converted
from random_programs.expressions import INTEGERS, Type


class Combiner(NamedTuple):
    lines: list
    types: list
    form: str = "{}"
    """Makes any value of its types one that it can take."""


def draw_combiner(values):
    """`values` draws what is the same for every element."""
    rules = [_either, _product, _affine, _segmented, _composed, _counted, _row_by_row]
    rules += [_ranked] * bool(values.tables) + [_foreign]
    return values.pick(*rules)(values)


def _real_type(values):
    return values.any_type(but=("bool", *COMPLEX, *STORAGE))


def _either(values):
    types = [values.any_type(but=STORAGE) for _ in range(2)]
    return Combiner(["a1, a2 = a;", "b1, b2 = b;", "return a1, b2;"], types)


def _product(values):
    size = values.pick(*values.sizes[:2])
    type_ = values.any_type(but=("bool", *STORAGE)).of(size, size)
    form = "small(a @ b + 2)" if type_.dtype in COMPLEX else "a @ b % 5"
    return Combiner([f"return {form};"], [type_])


def _affine(values):
    type_ = _real_type(values)
    modulus = f"{type_.dtype}(abs({values.view(Type('i32'))}) + 3)"
    lines = ["a1, a2 = a;", "b1, b2 = b;", f"m = {modulus};"]
    return Combiner([*lines, "return a1 * b1 % m, (a2 * b1 + b2) % m;"], [type_.of(), type_])


def _segmented(values):
    lines = ["began, total = a;", "begins, x = b;", "if begins {", "    return True, x;", "}"]
    return Combiner([*lines, "return began, (total + x) % 7;"], [Type("bool"), _real_type(values)])


def _composed(values):
    size = values.pick(*values.sizes)
    return Combiner(["return b[a];"], [Type(values.pick(*INTEGERS), (size,))], f"{{}} % {size}")


def _counted(values):
    lines = ["for j in range(i32(sum(b)) % 5) {", "    a += 1;", "}", "return a % 5;"]
    return Combiner(lines, [_real_type(values).of()])


def _row_by_row(values):
    type_ = _real_type(values)
    lines = ["for t in range(len(a)) {", "    a[t] = (a[t] + b[t]) % 7;", "}", "return a;"]
    return Combiner(lines, [type_ if type_.shape else type_.of(values.sizes[-1])])


def _ranked(values):
    """The first whose entry in a table is the highest."""
    name = values.pick(*values.tables)
    rows, row = values.tables[name]

    def rank(side):
        indices = (*(f"abs({side}) % {length}" for length in rows), *"0" * len(row.shape))
        return converted(f"{name}[{', '.join(indices)}]", row.dtype, "i32")

    lines = [f"if {rank('b')} > {rank('a')} {{", "    return b;", "}", "return a;"]
    return Combiner(lines, [Type("i32")])


def _foreign(values):
    return Combiner([f"return mix_mod_7(a, b)[{values.pick(0, 1)}];"], [Type("i32")])
