"""Computes elementwise operations on known tensors.

A weak integer never wraps. It is an i64, or a u64 if only that holds it, or else an error.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from fus_compiler.frontend.bounds import fits
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, check_shape, known
from fus_compiler.frontend.source import Fault
from fus_compiler.library.primitives import PRIMITIVES, Array, evaluate
from fus_ir import limits
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

_GROWING = ("add", "subtract", "multiply", "power", "left_shift", "negative", "abs")


def fold(b: Builder, op: ElementwiseOp, args: Sequence[Tensor], dtype: DType, weak: bool) -> Tensor:
    """The result still has to be broadcast."""
    arrays = _arrays(b, args)
    result = evaluate(op, arrays, dtype)
    if weak and dtype.is_integer and op in _GROWING and _has_wrapped(op, arrays, result):
        return fold_exactly(b, op, args)
    return known(result, weak)


def fold_exactly(b: Builder, op: ElementwiseOp, args: Sequence[Tensor]) -> Tensor:
    """For weak integers of either sign, as Python computes them."""
    *first, last = (np.atleast_1d(array).astype(object) for array in _arrays(b, args))
    match op:
        case "floor_divide" | "remainder":
            exact = PRIMITIVES[op].function(*first, np.where(last == 0, 1, last)) * (last != 0)
        case "left_shift" | "right_shift":
            exact = PRIMITIVES[op].function(*first, np.where((last < 0) | (last > 64), 64, last))
        case "power":  # Past 64, only an exponent's parity can matter to a result that fits.
            exact = first[0] ** np.where(last > 64, 64 + last % 2, last)
        case _:
            exact = PRIMITIVES[op].function(*first, last)
    exact = exact.reshape(np.broadcast_shapes(*(arg.compact_array.shape for arg in args)))
    if exact.dtype == bool:
        return known(exact)
    for dtype in (DType.I64, DType.U64):
        if fits((exact.min(initial=0), exact.max(initial=0)), dtype):
            return known(exact.astype(dtype.numpy_name))
    hint = "write it as a float; the greatest integer is 0xFFFFFFFFFFFFFFFF"
    raise Fault("this constant does not fit in 64 bits", hint=hint)


def _arrays(b: Builder, args: Sequence[Tensor]) -> list[Array]:
    arrays = [arg.compact_array for arg in args]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    check_shape(shape, limits.CONSTANT_SCALARS)
    b.spend(prod(shape) // 256)
    return arrays


def _has_wrapped(op: ElementwiseOp, arrays: list[Array], result: Array) -> bool:
    floats = [array.astype(float) for array in arrays]
    if op == "left_shift":
        op, floats = "ldexp", [floats[0], arrays[1].clip(0, 64).astype(np.int32)]
    return not (abs(evaluate(op, floats, DType.F64) - result) < 2.0**62).all()
