"""One record for each scalar operation: its type rule, its cost and its meaning in NumPy.

All constant folding goes through `evaluate`. The same meanings in C++ are in `fus_math.h`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fus_ir.dag import Constant, ElementwiseOp, ReduceOp
from fus_ir.types import DType, View

Array = NDArray[Any]

Rule = Literal["number", "float", "integer", "bits", "order", "compare", "classify", "special"]
"""Which one type the arguments share. The result has it too, or is bool for the last two.

number: integer or float. bits: bool or integer. order, compare: any. classify: float.
"""


@dataclass(frozen=True)
class Primitive:
    arity: int
    rule: Rule
    function: Callable[..., Array]
    instructions: int = 1
    """Roughly what a GPU needs for one f32 result."""


def _widely(function: Callable[..., Array]) -> Callable[..., Array]:
    """Rounding from extended precision hides the last-bit differences between machines."""
    return lambda *args: function(*(arg.astype(np.longdouble) for arg in args))


def _power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind == "f":
        return _widely(np.power)(base, exponent)
    # NumPy refuses a negative integer exponent; a kernel cannot, so it truncates 1 / base ** n.
    magnitude = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, magnitude)


def _transcendental(function: Callable[..., Array], instructions: int, arity: int = 1) -> Primitive:
    return Primitive(arity, "float", _widely(function), instructions)


PRIMITIVES: dict[ElementwiseOp, Primitive] = {
    "copy": Primitive(1, "order", np.asarray, 0),
    "cast": Primitive(1, "special", np.asarray),  # to the result's type
    "where": Primitive(3, "special", np.where),  # (bool, T, T) -> T
    "exponent": Primitive(1, "special", lambda x: np.frexp(x)[1], 6),  # float -> i32, as frexp
    "ldexp": Primitive(2, "special", np.ldexp, 8),  # (float, i32) -> float
    "negative": Primitive(1, "number", np.negative, 0),
    "add": Primitive(2, "number", np.add),
    "subtract": Primitive(2, "number", np.subtract),
    "multiply": Primitive(2, "number", np.multiply),
    "divide": Primitive(2, "float", np.divide, 10),
    "floor_divide": Primitive(2, "number", np.floor_divide, 30),
    "remainder": Primitive(2, "number", np.remainder, 30),
    "power": Primitive(2, "number", _power, 70),
    "invert": Primitive(1, "bits", np.invert),
    "bitwise_and": Primitive(2, "bits", np.bitwise_and),
    "bitwise_or": Primitive(2, "bits", np.bitwise_or),
    "bitwise_xor": Primitive(2, "bits", np.bitwise_xor),
    "left_shift": Primitive(2, "integer", np.left_shift),
    "right_shift": Primitive(2, "integer", np.right_shift),
    "equal": Primitive(2, "compare", np.equal),
    "not_equal": Primitive(2, "compare", np.not_equal),
    "less": Primitive(2, "compare", np.less),
    "less_equal": Primitive(2, "compare", np.less_equal),
    "greater": Primitive(2, "compare", np.greater),
    "greater_equal": Primitive(2, "compare", np.greater_equal),
    "abs": Primitive(1, "number", np.abs, 0),
    "sign": Primitive(1, "number", np.sign, 3),
    "minimum": Primitive(2, "order", np.minimum),
    "maximum": Primitive(2, "order", np.maximum),
    "floor": Primitive(1, "float", np.floor, 2),
    "ceil": Primitive(1, "float", np.ceil, 2),
    "round": Primitive(1, "float", np.rint, 2),
    "copysign": Primitive(2, "float", np.copysign),
    "sqrt": Primitive(1, "float", np.sqrt, 10),
    "cbrt": _transcendental(np.cbrt, 20),
    "hypot": _transcendental(np.hypot, 25, arity=2),
    "exp": _transcendental(np.exp, 10),
    "expm1": _transcendental(np.expm1, 25),
    "exp2": _transcendental(np.exp2, 5),
    "log": _transcendental(np.log, 25),
    "log1p": _transcendental(np.log1p, 30),
    "log2": _transcendental(np.log2, 25),
    "log10": _transcendental(np.log10, 25),
    "erf": Primitive(1, "float", np.vectorize(math.erf, otypes=[float]), 25),
    "sin": _transcendental(np.sin, 25),
    "cos": _transcendental(np.cos, 25),
    "tan": _transcendental(np.tan, 30),
    "arcsin": _transcendental(np.arcsin, 25),
    "arccos": _transcendental(np.arccos, 25),
    "arctan": _transcendental(np.arctan, 25),
    "arctan2": _transcendental(np.arctan2, 45, arity=2),
    "sinh": _transcendental(np.sinh, 25),
    "cosh": _transcendental(np.cosh, 15),
    "tanh": _transcendental(np.tanh, 20),
    "isnan": Primitive(1, "classify", np.isnan),
    "isinf": Primitive(1, "classify", np.isinf),
    "isfinite": Primitive(1, "classify", np.isfinite),
}

COMBINERS: dict[ReduceOp, ElementwiseOp] = {
    "sum": "add",
    "prod": "multiply",
    "min": "minimum",
    "max": "maximum",
    "any": "bitwise_or",
    "all": "bitwise_and",
}


def evaluate(op: ElementwiseOp, args: list[Array], dtype: DType) -> Array:
    """Applies `op` to arguments that obey its rule, for a result of type `dtype`."""
    with np.errstate(all="ignore"):
        return convert(np.asarray(PRIMITIVES[op].function(*args)), dtype)


def convert(array: Array, dtype: DType) -> Array:
    """As `astype`, but float to integer saturates and NaN gives 0."""
    with np.errstate(all="ignore"):
        converted = array.astype(dtype.numpy_name)
        if array.dtype.kind != "f" or not dtype.is_integer:
            return converted
        limits = np.iinfo(converted.dtype)
        beyond = [np.isnan(array), array >= -float(limits.min), array <= float(limits.min)]
        return np.select(beyond, [0, limits.max, limits.min], converted).astype(converted.dtype)


def seen_through(flat: Array, view: View) -> Array:
    """A view, in bounds, of a dense one-dimensional array. It shares that array's memory."""
    strides_bytes = [stride * flat.itemsize for stride in view.strides]
    return np.lib.stride_tricks.as_strided(flat[view.offset :], view.shape, strides_bytes)


def constant_data(constant: Constant) -> Array:
    return np.array(constant.data, dtype=object).astype(constant.dtype.numpy_name)


def constant_array(constant: Constant) -> Array:
    return seen_through(constant_data(constant), constant.view or View.dense(()))
