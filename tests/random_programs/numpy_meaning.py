"""Runs fus statements in NumPy, in 64 bits, one element at a time.

An expression in fus is an expression in Python, so only the punctuation is translated. This
takes the layout that `programs.py` writes: one statement a line, indented by blocks.
"""

import re
from functools import partial

import ml_dtypes  # noqa: F401  # Teaches NumPy bfloat16.
import numpy as np
import scipy.special

from fus_ir.types import DType

_WIDE = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64, "c": np.complex128}
"""By NumPy's kind, which is also the first letter of a type's name."""


def widened(array):
    return array.astype(_WIDE.get(array.dtype.kind, np.float64))


def _converted(dtype, x):
    return np.asarray(x).astype(dtype)


LIBRARY = {
    **vars(np.linalg),
    **vars(np),
    **{dtype: partial(_converted, _WIDE[dtype[0]]) for dtype in map(str, DType)},
    "bf16": partial(_converted, np.float64),
    "argsort": partial(np.argsort, stable=True),
    "erf": scipy.special.erf,
    "solve_spd": np.linalg.solve,
}


def as_python(line):
    line = re.sub(r"} (?=el)|}$|;$", "", line).replace(" {", ":")
    # In fus nothing shares storage, so a change in place works on copies of both sides.
    if change := re.fullmatch(r"( *)(\w+)(\[.*\] [-+]?=| [-+/%]=) (.*)", line):
        return "{0}{1} = array({1}); {1}{2} array({3})".format(*change.groups())
    return line


class Batch:
    """The variables of each element, as the statements run so far have left them."""

    def __init__(self, size):
        self.elements = [dict(LIBRARY) for _ in range(size)]

    def bind(self, name, values):
        for element, value in zip(self.elements, widened(values), strict=True):
            element[name] = value

    def run(self, lines):
        code = compile("\n".join(map(as_python, lines)), "<fus>", "exec")
        with np.errstate(divide="ignore"):  # An integer over zero is 0 in both languages.
            for element in self.elements:
                exec(code, element)

    def __getitem__(self, name):
        return np.array([element[name] for element in self.elements])
