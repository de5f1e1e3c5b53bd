"""One record for each scalar operation: its type rule, its cost and its meaning in NumPy.

All constant folding goes through `evaluate`. The same meanings in C++ are in `fus_math.h`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fus_ir.dag import Constant, ElementwiseOp, ReduceOp
from fus_ir.signatures import SIGNATURES, Signature
from fus_ir.types import DType, View

Array = NDArray[Any]


@dataclass(frozen=True)
class Primitive(Signature):
    function: Callable[..., Array]
    instructions: int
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


def _complex(real: Array, imag: Array) -> Array:
    """Not `real + 1j * imag`, which spoils infinities and the signs of zeros."""
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), complex)
    result.real, result.imag = real, imag
    return result


_MEANINGS_AND_COSTS: dict[ElementwiseOp, tuple[Callable[..., Array], int]] = {
    "copy": (np.asarray, 0),
    "cast": (np.asarray, 1),  # to the result's type
    "where": (np.where, 1),  # (bool, T, T) -> T
    "exponent": (lambda x: np.frexp(x)[1], 6),  # float -> i32, as frexp
    "ldexp": (np.ldexp, 8),  # (float, i32) -> float
    "real": (np.real, 0),
    "imag": (np.imag, 0),
    "conj": (np.conj, 0),
    "complex": (_complex, 0),
    "negative": (np.negative, 0),
    "add": (np.add, 1),
    "subtract": (np.subtract, 1),
    "multiply": (np.multiply, 1),
    "divide": (np.divide, 10),
    "floor_divide": (np.floor_divide, 30),
    "remainder": (np.remainder, 30),
    "power": (_power, 70),
    "invert": (np.invert, 1),
    "bitwise_and": (np.bitwise_and, 1),
    "bitwise_or": (np.bitwise_or, 1),
    "bitwise_xor": (np.bitwise_xor, 1),
    "left_shift": (np.left_shift, 1),
    "right_shift": (np.right_shift, 1),
    "equal": (np.equal, 1),
    "not_equal": (np.not_equal, 1),
    "less": (np.less, 1),
    "less_equal": (np.less_equal, 1),
    "greater": (np.greater, 1),
    "greater_equal": (np.greater_equal, 1),
    "abs": (np.abs, 0),
    "sign": (np.sign, 3),
    "minimum": (np.minimum, 1),
    "maximum": (np.maximum, 1),
    "floor": (np.floor, 2),
    "ceil": (np.ceil, 2),
    "round": (np.rint, 2),
    "copysign": (np.copysign, 1),
    "sqrt": (np.sqrt, 10),
    "cbrt": (_widely(np.cbrt), 20),
    "hypot": (_widely(np.hypot), 25),
    "exp": (_widely(np.exp), 10),
    "expm1": (_widely(np.expm1), 25),
    "exp2": (_widely(np.exp2), 5),
    "log": (_widely(np.log), 25),
    "log1p": (_widely(np.log1p), 30),
    "log2": (_widely(np.log2), 25),
    "log10": (_widely(np.log10), 25),
    "erf": (np.vectorize(math.erf, otypes=[float]), 25),
    "sin": (_widely(np.sin), 25),
    "cos": (_widely(np.cos), 25),
    "tan": (_widely(np.tan), 30),
    "arcsin": (_widely(np.arcsin), 25),
    "arccos": (_widely(np.arccos), 25),
    "arctan": (_widely(np.arctan), 25),
    "arctan2": (_widely(np.arctan2), 45),
    "sinh": (_widely(np.sinh), 25),
    "cosh": (_widely(np.cosh), 15),
    "tanh": (_widely(np.tanh), 20),
    "isnan": (np.isnan, 1),
    "isinf": (np.isinf, 1),
    "isfinite": (np.isfinite, 1),
}
PRIMITIVES = {
    op: Primitive(signature.arity, signature.rule, *_MEANINGS_AND_COSTS[op])
    for op, signature in SIGNATURES.items()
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
    """As `astype`, but float to integer saturates and NaN gives 0.

    For bf16 the caller must have imported ml_dtypes, so the compiler folds no storage type.
    """
    with np.errstate(all="ignore"):
        if dtype is DType.BF16 and array.dtype == np.float64:
            array = _rounded_to_odd(array)
        converted = array.astype(dtype.numpy_name)
        if array.dtype.kind != "f" or not dtype.is_integer:
            return converted
        limits = np.iinfo(converted.dtype)
        beyond = [np.isnan(array), array >= float(limits.max + 1), array <= float(limits.min)]
        return np.select(
            beyond, list(np.array([0, limits.max, limits.min], limits.dtype)), converted
        )


def _rounded_to_odd(array: Array) -> Array:
    """The f32 from which a second rounding gives what a single one would have."""
    nearest = array.astype(np.float32)
    toward_zero = nearest.view(np.uint32) - (np.abs(nearest) > np.abs(array))
    return np.asarray(toward_zero | (nearest != array), np.uint32).view(np.float32)


def seen_through(flat: Array, view: View) -> Array:
    """A view, in bounds, of a dense one-dimensional array. It shares that array's memory."""
    strides_bytes = [stride * flat.itemsize for stride in view.strides]
    return np.lib.stride_tricks.as_strided(flat[view.offset :], view.shape, strides_bytes)


def constant_data(constant: Constant) -> Array:
    numbers = np.array(constant.data, dtype=object).astype(constant.dtype.real.numpy_name)
    return numbers.view(constant.dtype.numpy_name)


def constant_array(constant: Constant) -> Array:
    return seen_through(constant_data(constant), constant.view or View.dense(()))
