"""Finds the series that a long loop walks row by row, which then need only a window in memory."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import NamedTuple

from fus_compiler.mapping.steps import Access, Body, Compute, Repeat, computes
from fus_ir.dag import Elementwise, Value

_WINDOW_BYTES_PER_LANE = 384
"""For all of a loop's series together: long bursts of memory, and room for enough threads."""


class Stream(NamedTuple):
    """Trip `t` of the loop touches row `first_row + t` of the value, and nothing else does."""

    loop: Repeat
    first_row: int


def find_streams(body: Body) -> dict[str, Stream]:
    """Elements must stay in step, since they move each window together."""
    loops = (step for step in body.steps if isinstance(step, Repeat) and _makes_every_trip(step))
    return {name: stream for loop in loops for name, stream in _streams_of(loop, body)}


def row_size(value: Value) -> int:
    return prod(value.shape[1:])


def window_rows(name: str, streams: Mapping[str, Stream], body: Body, lanes: int) -> int:
    """The same for all series of a loop."""
    loop = streams[name].loop
    series = (body.values[other] for other, stream in streams.items() if stream.loop is loop)
    rows = _WINDOW_BYTES_PER_LANE * lanes // sum(value.bytes // value.shape[0] for value in series)
    return min(1 << max(rows.bit_length() - 1, 0), loop.count.first_constant)


def _makes_every_trip(loop: Repeat) -> bool:
    return not loop.diverges and bool(loop.go_on.first_constant)


def _streams_of(loop: Repeat, body: Body) -> Iterator[tuple[str, Stream]]:
    inside, trips = set(computes(loop.body)), loop.count.first_constant
    counters = _counters(loop)
    for value in (*body.imports, *body.exports):
        if value.uniform or not value.shape or trips < 2:
            continue
        steps = [step for step in body.computes if value in step.values]
        if value.id in body.exported:
            start, *steps = steps
            if (
                start in inside
                or start.values != (value,)
                or not (steps and _fills_row(steps[0], loop))
                or trips != value.shape[0]
            ):
                continue
        rows = {_row(step, value, counters) if step in inside else None for step in steps}
        first_row = rows.pop() if len(rows) == 1 else None
        if first_row is not None and 0 <= first_row <= value.shape[0] - trips:
            yield value.id, Stream(loop, first_row)


def _fills_row(step: Compute, loop: Repeat) -> bool:
    """An output's window starts as rubbish, so each trip must first of all write its whole row."""
    return bool(step.region) and step in loop.body and prod(step.shape) == row_size(step.result)


def _counters(loop: Repeat) -> dict[str, int]:
    """The scalars that are the trip's number plus a constant, with that constant."""
    counters = {loop.trip.id: 0}
    for step in computes(loop.body):
        if isinstance(step.call, Elementwise) and not step.shape:
            terms = [
                counters.get(arg.value.id) if arg.data is None else arg.first_constant
                for arg in step.args
                if step.call.op in ("add", "cast") and step.result.dtype.is_integer
            ]
            if terms and None not in terms and len(step.values) == 2:
                counters[step.result.id] = sum(filter(None, terms))
    return counters


def _row(step: Compute, value: Value, counters: Mapping[str, int]) -> int | None:
    """Which counter alone picks the row of `value` that the step reads or writes, if one does."""
    series: Access | None = step.args[0] if step.kind == "gather" else step.region
    if series is None or series.value != value or step.values.count(value) > 1:
        return None
    if step.inner_shape != value.shape[:1] or series.strides[-1] != row_size(value):
        return None
    return counters.get(step.args[1].value.id)
