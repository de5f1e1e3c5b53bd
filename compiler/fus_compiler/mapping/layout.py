"""How the entries of a value are dealt out to the lanes of an element.

Along each axis a lane holds its entries in numbered slots. Where an axis does not divide evenly,
the last slots of the higher lanes are padding: computed, but never stored or summed.
"""

from collections.abc import Iterable
from functools import cache
from math import prod
from typing import NamedTuple

from fus_ir.plan import AxisSpread
from fus_ir.types import Shape

MOST_SLOTS = 256
"""A value with more entries per lane lives in memory, and is computed a tile at a time."""


class Spread(NamedTuple):
    """One axis of a layout, as in `AxisSpread`, with the lane bits as a mask."""

    mask: int = 0
    run: int = 1

    @property
    def lanes(self) -> int:
        return 1 << self.mask.bit_count()

    @property
    def period(self) -> int:
        return self.lanes * self.run

    @property
    def entry_mask(self) -> int:
        """The bits of an entry's number that say which lane holds it."""
        return (self.lanes - 1) * self.run

    def slots(self, extent: int) -> int:
        rounds, rest = divmod(extent, self.period)
        return rounds * self.run + min(rest, self.run)

    def first_entry(self, slot: int) -> int:
        """The entry that coordinate 0 holds in this slot."""
        return slot // self.run * self.period + slot % self.run

    def slot_of(self, entry: int) -> int:
        return entry // self.period * self.run + entry % self.run

    def lane_of(self, entry: int) -> int:
        """This axis's bits of the number of the lane that holds the entry."""
        coordinate = entry // self.run % self.lanes
        return sum((coordinate >> place & 1) << bit for place, bit in enumerate(bits(self.mask)))


Layout = tuple[Spread, ...]
WHOLE = Spread()


@cache
def bits(mask: int) -> tuple[int, ...]:
    return tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def mask_of(lane_bits: Iterable[int]) -> int:
    return sum(1 << bit for bit in lane_bits)


@cache
def coordinates(mask: int, lanes: int) -> tuple[int, ...]:
    """Each lane's coordinate along an axis that is spread over these bits."""
    places = list(enumerate(bits(mask)))
    return tuple(sum((lane >> bit & 1) << place for place, bit in places) for lane in range(lanes))


def replicated(shape: Shape) -> Layout:
    return (WHOLE,) * len(shape)


def used_mask(layout: Layout) -> int:
    return sum(spread.mask for spread in layout)


@cache
def slot_shape(shape: Shape, layout: Layout) -> Shape:
    return tuple(spread.slots(extent) for extent, spread in zip(shape, layout, strict=True))


def slot_count(shape: Shape, layout: Layout) -> int:
    return prod(slot_shape(shape, layout))


def fitted(mask: int, extent: int, run: int = 1) -> Spread:
    """Spreads an axis over as many of the mask's low bits as its extent can keep busy."""
    useful = mask_of(bits(mask)[: (-(-extent // run) - 1).bit_length()])
    return Spread(useful, run) if useful else WHOLE


@cache
def row_major_layout(shape: Shape, lanes: int) -> Layout:
    """Neighbouring lanes hold neighbouring entries."""
    free, spreads = lanes - 1, []
    for extent in reversed(shape):
        spreads.append(fitted(free, extent))
        free &= ~spreads[-1].mask
    return tuple(reversed(spreads))


def from_plan(shape: Shape, spreads: tuple[AxisSpread, ...]) -> Layout:
    stated = {s.axis: Spread(mask_of(s.lane_bits), s.run) for s in spreads if s.lane_bits}
    return tuple(stated.get(axis, WHOLE) for axis in range(len(shape)))


def to_plan(layout: Layout) -> tuple[AxisSpread, ...]:
    return tuple(
        AxisSpread.model_validate({"axis": axis, "lane_bits": bits(spread.mask), "run": spread.run})
        for axis, spread in enumerate(layout)
        if spread.mask
    )
