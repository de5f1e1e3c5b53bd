"""The ranges of integers, as far as simple arithmetic on constants and loop counters tells them.

They let an index go unchecked, and 64-bit arithmetic on a counter be done in 32 bits.
"""

from collections.abc import Sequence

from fus_compiler.frontend.graph import Bounds, Tensor, Var
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType


def type_bounds(dtype: DType) -> Bounds:
    count = 2 if dtype is DType.BOOL else 1 << 8 * dtype.bytes
    least = -count // 2 if dtype in (DType.I32, DType.I64) else 0
    return least, least + count - 1


def bounds_of(x: Tensor) -> Bounds:
    """`x` is an integer or a bool."""
    if isinstance(x.base, Var):
        return x.base.bounds or type_bounds(x.dtype)
    return (int(x.compact_array.min()), int(x.compact_array.max())) if x.size else (0, 0)


def fits(bounds: Bounds | None, dtype: DType) -> bool:
    least, greatest = type_bounds(dtype)
    return bounds is not None and least <= bounds[0] and bounds[1] <= greatest


def result_bounds(op: ElementwiseOp, args: Sequence[Tensor]) -> Bounds | None:
    """Bounds of the exact result, before it wraps; None if nothing is known."""
    if any(arg.dtype.reads_as.is_float for arg in args):
        return None
    match op, [bounds_of(arg) for arg in args]:
        case "cast" | "copy", [only]:
            return only
        case "negative", [(low, high)]:
            return -high, -low
        case "abs", [(low, high)]:
            return max(low, -high, 0), max(-low, high)
        case "add", [(a, b), (c, d)]:
            return a + c, b + d
        case "subtract", [(a, b), (c, d)]:
            return a - d, b - c
        case "multiply", [(a, b), (c, d)]:
            return _hull(a * c, a * d, b * c, b * d)
        case "floor_divide", [(a, b), (c, d)] if c > 0:
            return _hull(a // c, a // d, b // c, b // d)
        case "remainder", [_, (c, d)] if c >= 0:
            return 0, max(d - 1, 0)
        case "bitwise_and", [_, (c, d)] if c >= 0:
            return 0, d
        case "minimum", [(a, b), (c, d)]:
            return min(a, c), min(b, d)
        case "maximum", [(a, b), (c, d)]:
            return max(a, c), max(b, d)
        case "where", [_, then, otherwise]:
            return _hull(*then, *otherwise)
    return None


def _hull(*numbers: int) -> Bounds:
    return min(numbers), max(numbers)
