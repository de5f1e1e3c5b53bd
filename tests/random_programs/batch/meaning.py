"""Runs a program with tables and calls across the batch in NumPy, in 64 bits.

An expression is evaluated as Python, once for each element, or just once if it has no N axis.
"""

from itertools import accumulate
from types import SimpleNamespace

import numpy as np

from fus_ir.types import DType
from random_programs.numpy_meaning import LIBRARY, as_python, widened


class Meaning:
    """The values of the statements so far."""

    def __init__(self, sizes):
        self.n, self.element = sizes["N"], 0
        batch = SimpleNamespace(index=lambda: self.element, size=lambda: self.n)
        self.whole = {**LIBRARY, **sizes, "batch": batch, "mix_mod_7": _mix}
        """Functions, uniforms, tables and what filters have kept."""
        self.columns = {}
        """The values that have the N axis."""

    def __getitem__(self, name):
        return np.asarray(self.columns[name] if name in self.columns else self.whole[name])

    def define(self, lines):
        exec("\n".join(map(as_python, lines)), self.whole)

    def bind(self, name, values, per_element):
        (self.columns if per_element else self.whole)[name] = widened(np.asarray(values))

    def once(self, text):
        return eval(text, self.whole)

    def column(self, text, type_):
        code, values = compile(text, "<fus>", "eval"), []
        read = {name: self.columns[name] for name in code.co_names if name in self.columns}
        for element in range(self.n):
            self.element = element
            values.append(eval(code, self.whole, {name: a[element] for name, a in read.items()}))
        return widened(np.array(values, DType(type_.dtype).numpy_name)).reshape(-1, *type_.shape)


def _mix(a, b):
    return (a + b) % 7, a * b % 7


def scan(function, columns):
    """A function of several columns takes and gives tuples."""
    items = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    rows = [row if len(columns) > 1 else (row,) for row in accumulate(items, function)]
    return [
        np.array([row[number] for row in rows], column.dtype).reshape(column.shape)
        for number, column in enumerate(columns)
    ]


def scatter(op, dtype, rows, index, x):
    ufunc = {"add": np.add, "min": np.minimum, "max": np.maximum}[op]
    table = np.full((rows, *x.shape[index.ndim :]), _identity(op, DType(dtype)), x.dtype)
    ufunc.at(table, index, x)
    return table


def _identity(op, dtype):
    if op == "add":
        return 0
    if dtype is DType.BOOL:
        return op == "min"
    if dtype.is_float:
        return np.inf if op == "min" else -np.inf
    limits = np.iinfo(dtype.numpy_name)
    return limits.max if op == "min" else limits.min
