"""A builder that does i64 arithmetic in 32 bits where the ranges of its operands allow.

Sizes and element numbers are i64, which costs a GPU two to four times as much as i32 and halves a
CPU's vectors. A kernel that is mostly such arithmetic gets a second body for sizes below 2^30.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from operator import add, floordiv, mul, sub
from typing import NamedTuple

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder, literal
from fus_ir.dag import ElementwiseOp
from fus_ir.signatures import SIGNATURES
from fus_ir.types import DType

SMALL = 1 << 30
"""Leaves room for the elements past the batch's end, and for what is added to an index."""


class Range(NamedTuple):
    lowest: int
    highest: int

    def within(self, other: "Range") -> bool:
        return other.lowest <= self.lowest and self.highest <= other.highest


_I32, _I64 = Range(-(2**31), 2**31 - 1), Range(-(2**63), 2**63 - 1)
_ONE = literal(1, DType.U32)
_EXTREME_AT_CORNERS: dict[ElementwiseOp, Callable[[int, int], int]] = {
    "add": add,
    "subtract": sub,
    "multiply": mul,
    "minimum": min,
    "maximum": max,
    "floor_divide": floordiv,
}


class NarrowingBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.ranges: dict[k.Expression, Range] | None = None
        """Set while it narrows."""
        self.narrowed = 0

    @contextmanager
    def narrowing(self, ranges: Mapping[k.Expression, Range]) -> Iterator[None]:
        self.ranges, self.narrowed = dict(ranges), 0
        yield
        self.ranges = None

    def fits(self, *expressions: k.Expression) -> bool:
        return self.ranges is not None and all(self._range(e).within(_I32) for e in expressions)

    def op(
        self,
        op: ElementwiseOp,
        *args: k.Expression,
        dtype: DType | None = None,
        exact: bool = False,
    ) -> k.Expression:
        if self.ranges is None or args[-1].dtype is not DType.I64:
            return super().op(op, *args, dtype=dtype, exact=exact)
        if op == "cast":
            return super().op(op, self._source(args[0]), dtype=dtype, exact=exact)
        numbers = [arg for arg in args if arg.dtype is DType.I64]
        bounds = _range_of(op, list(map(self._range, numbers)))
        compares = SIGNATURES[op].rule == "compare"
        if self.fits(*numbers) and (compares or bounds.within(_I32)):
            self.narrowed += 1
            result = self._in_32_bits(op, args)
            result = result if compares else super().op("cast", result, dtype=DType.I64)
        else:
            result = super().op(op, *args, dtype=dtype, exact=exact)
        self.ranges.setdefault(result, bounds)
        return result

    def _in_32_bits(self, op: ElementwiseOp, args: Sequence[k.Expression]) -> k.Expression:
        narrow = [self.op("cast", a, dtype=DType.I32) if a.dtype is DType.I64 else a for a in args]
        if op not in ("floor_divide", "remainder") or self._range(args[0]).lowest < 0:
            return self.op(op, *narrow)
        # One division serves both, and is cheapest if it has neither signs nor 0 to mind.
        dividend, divisor = (self.op("cast", arg, dtype=DType.U32) for arg in narrow)
        result = self.op("floor_divide", dividend, self.op("maximum", divisor, _ONE))
        if op == "remainder":
            result = self.op("subtract", dividend, self.op("multiply", result, divisor))
        return self.op("cast", result, dtype=DType.I32)

    def _source(self, wide: k.Expression) -> k.Expression:
        match wide:
            case k.Operation(op="cast", args=[narrow]) if narrow.dtype is DType.I32:
                return narrow
        return wide

    def _range(self, expression: k.Expression) -> Range:
        if isinstance(expression, k.Literal):
            return Range(int(expression.value), int(expression.value))
        usual = _I32 if self._source(expression).dtype is DType.I32 else _I64
        return (self.ranges or {}).get(expression, usual)


def _range_of(op: ElementwiseOp, args: Sequence[Range]) -> Range:
    if op in ("floor_divide", "remainder") and args[1].lowest < 1:
        return _I64
    if op == "remainder":
        return Range(0, args[1].highest - 1)
    if op in ("where", "copy"):
        return Range(min(arg.lowest for arg in args), max(arg.highest for arg in args))
    if op not in _EXTREME_AT_CORNERS:
        return _I64
    corners = [_EXTREME_AT_CORNERS[op](a, b) for a, b in product(*args)]
    found = Range(min(corners), max(corners))
    return found if found.within(_I64) else _I64
