"""Indices along an axis as a lane sees them, and the loops that visit a nest's slots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import gcd

import numpy as np

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE, ZERO, Builder, literal
from fus_compiler.library.primitives import Array
from fus_compiler.mapping.device import WARP_LANES
from fus_compiler.mapping.layout import Spread, bits, coordinates
from fus_compiler.mapping.routes import Nest
from fus_ir.types import DType


@dataclass(frozen=True, eq=False)
class Index:
    """`base + offset`, which is in range even in a padding slot."""

    offset: int
    slot: int = 0
    base: k.Expression = ZERO
    multiple: int = 0
    """A number that divides `base`."""
    by_lane: Array | int | None = None
    """Its value in each lane, unless that is known only at run time."""
    valid: k.Expression = TRUE
    """False in a padding slot."""

    @classmethod
    def of(cls, number: k.Expression) -> "Index":
        if isinstance(number, k.Literal):
            return cls(int(number.value), int(number.value), by_lane=int(number.value))
        return cls(0, base=number, multiple=1)


Point = tuple[Index, ...]


class Lanes:
    """Expressions that depend on the lane's number."""

    def __init__(self, builder: Builder, count: int) -> None:
        self.b, self.count = builder, count
        self.tables: dict[tuple[DType, bytes], k.Table] = {}

    def moved_bits(
        self, source_mask: int, target_mask: int, number: k.Expression = k.LANE
    ) -> k.Expression:
        """The number's bits under one mask, moved in order to the places of another."""
        b, total = self.b, None
        moves = zip(bits(source_mask), bits(target_mask), strict=False)
        for distance, group in groupby(moves, key=lambda move: move[0] - move[1]):
            mask = sum(1 << source for source, _ in group)
            is_all = number is k.LANE and mask == self.count - 1
            part = number if is_all else b.index("bitwise_and", number, mask)
            part = b.index("right_shift" if distance > 0 else "left_shift", part, abs(distance))
            total = b.index("bitwise_or", total, part) if total else part
        return total or ZERO

    def in_warp_without(self, mask: int) -> k.Expression:
        kept = (min(self.count, WARP_LANES) - 1) & ~mask
        return self.moved_bits(kept, kept)

    def owner(self, spread: Spread, entry: k.Expression) -> k.Expression:
        """The lane that holds this entry of an axis, and is like this one along other axes."""
        along = self.moved_bits(spread.entry_mask, spread.mask, entry)
        return self.b.index("bitwise_or", self.in_warp_without(spread.mask), along)

    def is_first(self, mask: int) -> k.Expression:
        """Picks one of the lanes that differ only in these bits."""
        return self.b.index("equal", self.moved_bits(mask, mask), 0)

    def constant(self, by_lane: Array, dtype: DType) -> k.Expression:
        if by_lane.tobytes() == by_lane[:1].tobytes() * len(by_lane):
            return literal(by_lane[0].item(), dtype)
        if dtype is DType.BOOL and self.count <= WARP_LANES:
            word = literal(
                np.packbits(np.resize(by_lane, 32), bitorder="little").view("<i4")[0], DType.I32
            )
            bit = self.b.index("bitwise_and", self.b.index("right_shift", word, k.LANE), 1)
            return self.b.index("not_equal", bit, 0)
        return self.b.load(self.table(by_lane, dtype), k.LANE, 0)

    def table(self, entries: Array, dtype: DType) -> k.Memory:
        key = dtype, entries.tobytes()
        if key not in self.tables:
            memory = k.Memory(self.b.identifiers.fresh("c_", self.b.hint), dtype)
            self.tables[key] = k.Table(memory, tuple(entries.tolist()))
        return self.tables[key].memory

    def tiles(self, nest: Nest, axes: Sequence[int]) -> Iterator[list[list[Index]]]:
        """Yields the indices along each of these axes, from inside the loops that they need."""
        if not axes:
            yield []
            return
        axis, *later = axes
        for indices in self._chunks(nest.shape[axis], nest.layout[axis], nest.unrolled[axis]):
            for rest in self.tiles(nest, later):
                yield [indices, *rest]

    def _chunks(self, extent: int, spread: Spread, unrolled: int) -> Iterator[list[Index]]:
        """A loop over whole chunks, then what is left."""
        b, slots, span = self.b, spread.slots(extent), unrolled * spread.lanes
        trips = extent // span if unrolled < slots else 0
        start = b.index("multiply", self.moved_bits(spread.mask, spread.lanes - 1), spread.run)
        multiple = spread.run if spread.mask else 0
        if trips:
            with b.loop("k", literal(trips, DType.I32)) as trip:
                base = b.index("add", b.index("multiply", trip, span), start)
                offsets = map(spread.first_entry, range(unrolled))
                yield [Index(offset, base=base, multiple=gcd(span, multiple)) for offset in offsets]
        if left := range(trips * unrolled, slots):
            yield [self._index(extent, spread, slot, start) for slot in left]

    def _index(self, extent: int, spread: Spread, slot: int, start: k.Expression) -> Index:
        offset = spread.first_entry(slot)
        if not spread.mask:
            return Index(offset, slot, by_lane=offset)
        starts = np.array(coordinates(spread.mask, self.count)) * spread.run
        if starts.max() + offset < extent:
            return Index(offset, slot, start, spread.run, starts + offset)
        last_start = (extent - 1 - offset) // spread.run * spread.run
        valid = self.b.index("less_equal", start, last_start)
        base = self.b.index("minimum", start, last_start) if last_start else ZERO
        return Index(offset, slot, base, spread.run, np.minimum(starts, last_start) + offset, valid)
