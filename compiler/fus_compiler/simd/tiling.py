"""Rolls a step whose values are all in memory into loops over tiles that fit in registers."""

from collections.abc import Iterator
from dataclasses import replace
from math import gcd, prod

from fus_compiler.mapping.routes import Nest
from fus_compiler.mapping.steps import Access, Compute
from fus_ir.types import Shape

_SUMS_IN_FLIGHT = 8
"""Two multiply-adds start in each cycle, and each takes four."""
_TERMS_PER_TRIP = 32
_ENTRIES_PER_TRIP = 4


def register_tiled(step: Compute, nest: Nest, accumulators: int) -> Nest:
    own, inner = nest.slots[: nest.rank], nest.slots[nest.rank :]
    if step.reduces:
        tile = min(_tiles(own, accumulators), key=lambda tile: _cycles(step, own, tile))
        unrolled = tile + _along_last(inner, max(_TERMS_PER_TRIP // prod(tile), 1))
    else:
        unrolled = _along_last(own, _ENTRIES_PER_TRIP) + inner
    for arg in step.args:
        if (axis := crosswise_axis(arg, nest)) is not None and step.kind == "elementwise":
            run = gcd(nest.shape[axis], max(spread.lanes for spread in nest.layout))
            unrolled = tuple(run if each == axis else 1 for each in range(nest.rank))
    return replace(nest, unrolled=unrolled)


def crosswise_axis(arg: Access, nest: Nest) -> int | None:
    """The axis along which an operand is dense, if its lanes lie along another."""
    axes = list(zip(arg.strides, nest.layout, strict=False))
    if arg.data is not None or not any(spread.mask and stride > 1 for stride, spread in axes):
        return None
    return next(
        (n for n, (stride, spread) in enumerate(axes) if stride == 1 and not spread.mask), None
    )


def _tiles(slots: Shape, most: int) -> Iterator[Shape]:
    if not slots:
        yield ()
        return
    for first in range(1, min(slots[0], most) + 1):
        yield from ((first, *rest) for rest in _tiles(slots[1:], most // first))


def _cycles(step: Compute, slots: Shape, tile: Shape) -> float:
    """For one term of every sum: bound by the arithmetic, its latency or the loads."""
    loads = sum(
        prod(count for count, stride in zip(tile, arg.strides, strict=False) if stride)
        for arg in step.args
    )
    trips = prod(-(-count // size) for count, size in zip(slots, tile, strict=True))
    return trips * (max(prod(tile), _SUMS_IN_FLIGHT, loads) + loads / 4)


def _along_last(slots: Shape, most: int) -> Shape:
    """At most this many slots, from the last axes first."""
    tile = []
    for count in reversed(slots):
        tile.append(min(count, most))
        most //= tile[-1]
    return tuple(reversed(tile))
