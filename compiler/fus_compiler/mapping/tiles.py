"""The shape of a value in memory, and what a warp pays to read or write it there."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import gcd, prod
from typing import NamedTuple

from fus_compiler.mapping.device import WARP_LANES, round_up
from fus_compiler.mapping.layout import Layout, coordinates, slot_shape
from fus_compiler.mapping.routes import Nest
from fus_compiler.mapping.steps import Access
from fus_compiler.mapping.views import AxisIndex, restrided
from fus_ir.types import DType, Shape

VECTOR_BYTES = 16
_BANKS_BYTES = 128
_SECTOR_BYTES = 32
_SAMPLED_SLOTS = 16


class Tile(NamedTuple):
    """All lengths are in scalars."""

    shape: Shape
    scalar_bytes: int
    vector: int
    """The most scalars that a lane loads or stores at once. Bools go one by one."""
    row_pitch: int
    element_stride: int
    """0 for a uniform, of which a block has one copy."""

    @classmethod
    def dense(cls, shape: Shape, dtype: DType, per_block: bool = False) -> "Tile":
        vector = 1 if dtype is DType.BOOL else VECTOR_BYTES // dtype.bytes
        row_pitch, element_stride = shape[-1] if shape else 1, 0 if per_block else prod(shape)
        return cls(shape, dtype.bytes, vector, row_pitch, element_stride)

    @property
    def rows(self) -> int:
        return prod(self.shape[:-1])

    @property
    def columns(self) -> int:
        return self.shape[-1] if self.shape else 1

    def bytes(self, elements: int) -> int:
        scalars = elements * self.element_stride or self.rows * self.row_pitch
        return round_up(scalars * self.scalar_bytes, VECTOR_BYTES)

    def addressing(self, walk: "Walk | Access") -> tuple[tuple[int, ...], int]:
        """A view's strides and offset in this tile."""
        if self.row_pitch == self.columns or not walk.indices:
            return walk.strides, walk.offset
        leading = range(1, len(self.shape))
        strides = (*(prod(self.shape[axis:-1]) * self.row_pitch for axis in leading), 1)
        return restrided(walk.indices, len(walk.shape), strides)

    def copy_width(self, elements: int) -> int:
        """The most scalars that each copy between this tile and dense memory can move."""
        size = self.rows * self.columns
        unbroken = [
            VECTOR_BYTES // self.scalar_bytes,
            size * (elements if self.element_stride else 1),
        ]
        if self.row_pitch != self.columns:
            unbroken += [self.columns, self.row_pitch]
        if self.element_stride not in (0, size):
            unbroken += [size, self.element_stride]
        return gcd(*unbroken)


class Walk(NamedTuple):
    """The entries of a value that one step's lanes visit."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int
    indices: tuple[AxisIndex, ...] | None
    layout: Layout
    unrolled: Shape

    @property
    def factors(self) -> int:
        """How many entries a lane reads in one trip."""
        return prod(n for n, stride in zip(self.unrolled, self.strides, strict=True) if stride)

    @classmethod
    def of(cls, access: Access, nest: Nest, chosen: bool = False) -> "Walk":
        """`chosen`: run-time indices pick one entry along the inner axes."""
        rank = len(access.shape)
        shape = access.shape[: nest.rank] + (1,) * (rank - nest.rank) if chosen else access.shape
        layout, unrolled = nest.layout[:rank], nest.unrolled[:rank]
        return cls(shape, access.strides, access.offset, access.indices, layout, unrolled)


class Traffic(NamedTuple):
    instructions: float
    cycles: float
    """How long the warp occupies the shared memory and L1 cache."""


@cache
def traffic(walk: Walk, tile: Tile, lanes: int, shared: bool = True) -> Traffic:
    instructions, width, lane_steps = _instructions(
        walk, tile._replace(element_stride=gcd(tile.element_stride, tile.vector))
    )
    addresses = _warp_addresses(lane_steps, tile.element_stride, lanes)
    cycles = _bank_cycles if shared else _sector_cycles
    return Traffic(instructions, instructions * cycles(addresses, width, tile.scalar_bytes))


def access_width(walk: Walk, tile: Tile) -> int:
    return _instructions(walk, tile)[1]


@cache
def _instructions(walk: Walk, tile: Tile) -> tuple[float, int, tuple[tuple[int, int], ...]]:
    """How many, how wide, and how far apart neighbouring coordinates are on each spread axis."""
    strides, offset = tile.addressing(walk)
    axes = list(
        zip(slot_shape(walk.shape, walk.layout), walk.layout, strides, walk.unrolled, strict=True)
    )
    lane_steps = tuple((s.mask, s.run * stride) for _, s, stride, _ in axes if s.mask and stride)
    width = gcd(tile.vector, tile.element_stride, *(step for _, step in lane_steps))

    # The count is that of a corner of the slots, scaled up.
    offsets, repeats = {offset}, 1.0
    for slots, spread, stride, unrolled in axes:
        sampled = min(slots, unrolled, _SAMPLED_SLOTS if len(offsets) < 64 else 2)
        if stride:
            offsets = {
                at + spread.first_entry(s) * stride for at in offsets for s in range(sampled)
            }
        repeats *= slots / (sampled if stride else min(slots, unrolled))
    while width > 1 and _groups(offsets, width) == _groups(offsets, width // 2):
        width //= 2
    return _groups(offsets, width) * repeats, width, lane_steps


def _groups(offsets: set[int], width: int) -> int:
    return len({offset // width for offset in offsets})


@cache
def _warp_addresses(
    lane_steps: tuple[tuple[int, int], ...], element_stride: int, lanes: int
) -> tuple[int, ...]:
    addresses = [thread // lanes * element_stride for thread in range(WARP_LANES)]
    for mask, step in lane_steps:
        along = coordinates(mask, WARP_LANES)
        addresses = [
            at + step * coordinate for at, coordinate in zip(addresses, along, strict=True)
        ]
    return tuple(addresses)


@cache
def _bank_cycles(addresses: tuple[int, ...], width: int, scalar_bytes: int) -> int:
    """Wide accesses go in phases of 128 bytes; half as many if lanes share addresses in pairs."""
    access_bytes = max(width * scalar_bytes, 4)
    units = [address * scalar_bytes // access_bytes for address in addresses]
    banks = phase = _BANKS_BYTES // access_bytes
    if any(all(unit == units[t ^ partner] for t, unit in enumerate(units)) for partner in (1, 2)):
        phase *= 2
    return sum(
        max(Counter(unit % banks for unit in set(units[first : first + phase])).values())
        for first in range(0, WARP_LANES, phase)
    )


@cache
def _sector_cycles(addresses: tuple[int, ...], width: int, scalar_bytes: int) -> int:
    sectors = len({address * scalar_bytes // _SECTOR_BYTES for address in addresses})
    lines = len({address * scalar_bytes // _BANKS_BYTES for address in addresses})
    return max(sectors // 2, lines)


def row_pitches(dense: Tile) -> list[int]:
    """Dense; whole vectors; an odd number of vectors or of scalars, which staggers the banks."""
    if dense.rows == 1:
        return [dense.columns]
    vectors = round_up(dense.columns, dense.vector) // dense.vector
    padded = [vectors * dense.vector, (vectors | 1) * dense.vector, dense.columns | 1]
    return list(dict.fromkeys([dense.columns, *padded]))


def element_strides(tile: Tile, lanes: int) -> Iterator[int]:
    size = tile.rows * tile.row_pitch
    if tile.element_stride == 0:
        yield 0
        return
    yield size
    if lanes < WARP_LANES:
        yield size | 1
        paddings = 2 if lanes == 1 else _BANKS_BYTES // VECTOR_BYTES
        yield from (round_up(size, tile.vector) + n * tile.vector for n in range(paddings))
    else:
        yield round_up(size, tile.vector)
