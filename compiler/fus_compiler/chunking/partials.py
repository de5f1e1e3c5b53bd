"""Takes each reduction, scan and scatter apart into three pieces of one graph.

The first gives a chunk's partial result. The second merges those of two neighbouring stretches of
the batch. The third makes the call's own results from the merged partial, which it takes as a new
parameter. Sums of floats are merged in 64 bits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fus_compiler.chunking.positions import FIRST
from fus_ir.dag import (
    Apply,
    BatchReduce,
    BatchScan,
    BatchScatter,
    Call,
    Constant,
    Elementwise,
    ElementwiseOp,
    Operand,
    Use,
    Value,
)
from fus_ir.types import DType, View

Splittable = BatchReduce | BatchScan | BatchScatter

WIDER = {DType.F32: DType.F64, DType.C64: DType.C128}
MERGING: dict[str, ElementwiseOp] = {
    "sum": "add",
    "min": "minimum",
    "max": "maximum",
    "any": "bitwise_or",
    "all": "bitwise_and",
}


@dataclass(frozen=True)
class Partial:
    """The ids of one partial result, in each of its roles."""

    of_chunk: str
    earlier: str
    later: str
    merged: str
    known: str
    """The parameter that holds it for the whole batch, or if `is_carry` for all earlier chunks.
    The first chunk ignores its carry."""
    is_carry: bool


class Pieces:
    """What stands in the place of one call."""

    def __init__(self, call: Splittable, values: Mapping[str, Value]) -> None:
        """`values` are those of the graph that holds the call."""
        self._call, self._values = call, values
        self.parameters: list[Value] = []
        self.calls: list[Call] = []

        of_chunk = self._of_chunk()
        earlier, later, known = (
            [self._parameter(value, role) for value in of_chunk]
            for role in ("earlier", "later", "known")
        )
        merged = self._merged(earlier, later)
        is_carry = isinstance(call, BatchScan)
        results = self._carried_on(known) if is_carry else known[-len(call.results) :]
        for value, result in zip(results, call.results, strict=True):
            op: ElementwiseOp = "copy" if value.dtype is result.dtype else "cast"
            self._add(Elementwise, [value], [result], kind="elementwise", op=op)
        self.partials = [
            Partial(a.id, b.id, c.id, d.id, e.id, is_carry)
            for a, b, c, d, e in zip(of_chunk, earlier, later, merged, known, strict=True)
        ]

    def _of_chunk(self) -> list[Value]:
        """An `argmin` has two: the extreme, and its element's number."""
        call = self._call
        if isinstance(call, BatchReduce) and call.op in ("argmin", "argmax"):
            return self._extreme_and_place(call)
        if isinstance(call, BatchScan):
            totals = self._like(call.results, uniform=True)
            fields = {"op": call.op, "function": call.function}
            self._add(BatchReduce, call.args, totals, kind="batch_reduce", **fields)
        else:
            totals = self._in_chunk()
        return [self._widened(total) for total in totals]

    def _extreme_and_place(self, call: BatchReduce) -> list[Value]:
        [arg], [place] = call.args, self._in_chunk()
        dtype = arg.dtype if isinstance(arg, Constant) else self._values[arg.value].dtype
        [extreme] = self._like([place], dtype=dtype)
        op = "min" if call.op == "argmin" else "max"
        self._add(BatchReduce, call.args, [extreme], kind="batch_reduce", op=op)
        place = self._cast(place, DType.I64)
        return [extreme, self._apply("add", place, place, _spread(FIRST, place))]

    def _merged(self, earlier: list[Value], later: list[Value]) -> list[Value]:
        """The results are like `later`."""
        call = self._call
        if not isinstance(call, BatchScatter) and call.function:
            args = [*earlier, *later, *call.args[len(call.results) :]]
            merged = self._like(later)
            self._add(Apply, args, merged, kind="apply", function=call.function)
            return merged
        pairs = list(zip(earlier, later, strict=True))
        if call.op in MERGING:
            return [self._apply(MERGING[call.op], b, a, b) for a, b in pairs]
        wins = self._later_extreme_wins(*pairs[0])
        return [self._apply("where", b, wins, b, a) for a, b in pairs]

    def _later_extreme_wins(self, earlier: Value, later: Value) -> Value:
        """The first NaN wins, or else the first extreme."""
        [truth] = self._like([later], dtype=DType.BOOL)
        op: ElementwiseOp = "less" if self._call.op == "argmin" else "greater"
        wins = self._apply(op, truth, later, earlier)
        if not later.dtype.is_float:
            return wins
        nans = (self._apply("isnan", truth, value) for value in (later, earlier))
        return self._apply("bitwise_or", truth, wins, self._apply("greater", truth, *nans))

    def _carried_on(self, carries: list[Value]) -> list[Value]:
        """A scan's results. Its function has no identity that could be the first chunk's carry."""
        alone = [self._widened(value) for value in self._in_chunk()]
        carried = self._merged(carries, alone)
        truth = Value(id="", dtype=DType.BOOL, uniform=True)
        zero = Constant(dtype=DType.I64, data=(0,))
        is_first = self._apply("equal", truth, Use(value=FIRST), zero)
        pairs = zip(alone, carried, strict=True)
        return [self._apply("where", a, _spread(is_first.id, a), a, b) for a, b in pairs]

    # ---- Building

    def _in_chunk(self) -> list[Value]:
        """The results of the call itself, on one chunk."""
        results = self._like(self._call.results)
        self.calls.append(self._call.model_copy(update={"results": tuple(results)}))
        return results

    def _widened(self, value: Value) -> Value:
        is_sum = self._call.op == "sum"
        return self._cast(value, WIDER.get(value.dtype, value.dtype)) if is_sum else value

    def _cast(self, value: Value, dtype: DType) -> Value:
        if value.dtype is dtype:
            return value
        return self._apply("cast", value.model_copy(update={"dtype": dtype}), value)

    def _apply(self, op: ElementwiseOp, like: Value, *args: Value | Operand) -> Value:
        [result] = self._like([like])
        self._add(Elementwise, args, [result], kind="elementwise", op=op)
        return result

    def _like(self, values: Sequence[Value], **changes: Any) -> list[Value]:
        """Results for the next call."""
        return [
            value.model_copy(update={"id": f"{self._next_id}.{number}", **changes})
            for number, value in enumerate(values)
        ]

    def _parameter(self, like: Value, role: str) -> Value:
        self.parameters.append(like.model_copy(update={"id": f"{like.id}.{role}"}))
        return self.parameters[-1]

    def _add(
        self,
        call_type: type[Elementwise | Apply | BatchReduce],
        args: Sequence[Value | Operand],
        results: Sequence[Value],
        **fields: Any,
    ) -> None:
        call = call_type(
            id=self._next_id,
            label=self._call.label,
            args=tuple(Use(value=arg.id) if isinstance(arg, Value) else arg for arg in args),
            results=tuple(results),
            at=self._call.at,
            **fields,
        )
        self.calls.append(call)

    @property
    def _next_id(self) -> str:
        return f"{self._call.id}:{len(self.calls)}"


def _spread(scalar: str, over: Value) -> Use:
    view = View(shape=over.shape, strides=(0,) * len(over.shape))
    return Use(value=scalar, view=view if over.shape else None)
