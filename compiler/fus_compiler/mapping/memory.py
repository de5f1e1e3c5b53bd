"""Gives each stored value a padded tile, and each tile an offset, reusing memory by lifetime."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

from fus_compiler.mapping.device import WARP_LANES, round_up
from fus_compiler.mapping.placement import Placement
from fus_compiler.mapping.tiles import Tile, Walk, element_strides, row_pitches, traffic
from fus_compiler.mapping.work import Work
from fus_ir.plan import ValuePlan

Space = Literal["shared", "direct", "scratch"]
"""`direct`: an import or export, used where it lies. `scratch`: global memory of the block's own."""

_SCRATCH_GRAIN_BYTES = 256
_CYCLES_PER_PADDING_BYTE = 1 / 64


class Block(NamedTuple):
    threads: int
    elements: int


@dataclass(frozen=True, eq=False)
class Storage:
    """Where and in what shape each stored value lies, whatever the block's size."""

    placement: Placement
    spaces: Mapping[str, Space]
    tiles: Mapping[str, Tile]

    def within(self, space: Space) -> list[str]:
        return [name for name, its_space in self.spaces.items() if its_space == space]

    @cached_property
    def staged(self) -> list[str]:
        body = self.placement.body
        return [n for n in self.within("shared") if n in body.imported or n in body.exported]

    @cached_property
    def work(self) -> Work:
        """One warp's, for each element of its lanes, without the staging."""
        work, lanes = self.placement.register_work, self.placement.lanes
        for name, walks in self.placement.walks.items():
            shared = self.spaces[name] == "shared"
            for walk, runs in walks.items():
                work = work.plus(Work.of(traffic(walk, self.tiles[name], lanes, shared)), runs)
        return work

    def geometry(self, name: str) -> tuple[str, int]:
        """Tiles that agree in this and in their offset give each element the same bytes."""
        return self.placement.body.values[name].dtype, self.tiles[name].element_stride

    def rivalry(self, first: str, second: str, block: Block) -> Literal["live", "divergent", None]:
        """Why two tiles cannot overlap freely.

        Where elements are out of step no barrier can order them, so there each element may
        reuse only its own bytes.
        """
        timeline = self.placement.timeline
        if timeline.memory_life(first).overlaps(timeline.memory_life(second)):
            return "live"
        in_rounds = block.elements * self.placement.lanes > block.threads
        together = timeline.regions.get(first, set()) & timeline.regions.get(second, set())
        return "divergent" if in_rounds or (together and block.elements > 1) else None


@dataclass(frozen=True, eq=False)
class Allocation:
    storage: Storage
    block: Block
    offsets: dict[str, int]

    def extent(self, name: str) -> range:
        size = self.storage.tiles[name].bytes(self.block.elements)
        return range(self.offsets[name], self.offsets[name] + size)

    def bytes_in(self, space: Space) -> int:
        return max((self.extent(name).stop for name in self.storage.within(space)), default=0)

    @cached_property
    def shared_bytes(self) -> int:
        return self.bytes_in("shared")

    @cached_property
    def scratch_bytes(self) -> int:
        return round_up(self.bytes_in("scratch"), _SCRATCH_GRAIN_BYTES)

    def coincide(self, first: str, second: str) -> bool:
        same_geometry = self.storage.geometry(first) == self.storage.geometry(second)
        return same_geometry and self.offsets[first] == self.offsets[second]

    def overlap(self, first: str, second: str) -> bool:
        mine, theirs = self.extent(first), self.extent(second)
        return mine.start < theirs.stop and theirs.start < mine.stop

    def clash(self, first: str, second: str) -> bool:
        if not self.overlap(first, second):
            return False
        rivalry = self.storage.rivalry(first, second, self.block)
        return rivalry == "live" or (rivalry == "divergent" and not self.coincide(first, second))


def allocate(storage: Storage, block: Block, stated: Mapping[str, ValuePlan]) -> Allocation:
    """First fit, largest first, around the offsets that the plan states."""
    allocation = Allocation(storage, block, {})
    offsets = allocation.offsets
    for names in (storage.within("shared"), storage.within("scratch")):
        placed = []
        for name in names:
            if name in stated and (offset := stated[name].offset) is not None:
                offsets[name] = offset
                placed.append(name)
        for name in sorted(names, key=lambda name: -storage.tiles[name].bytes(block.elements)):
            if name in offsets:
                continue
            rivals = [other for other in placed if storage.rivalry(name, other, block)]
            extents = [allocation.extent(other) for other in rivals]
            for offsets[name] in sorted(
                {0, *(e.start for e in extents), *(e.stop for e in extents)}
            ):
                if not any(allocation.clash(name, other) for other in rivals):
                    break
            placed.append(name)
    return allocation


def store(
    placement: Placement, in_global: Collection[str], stated: Mapping[str, ValuePlan]
) -> Storage:
    body = placement.body
    spaces: dict[str, Space] = {}
    tiles = {}
    for name in placement.stored:
        value, crosses = body.values[name], name in body.imported or name in body.exported
        tiles[name] = Tile.dense(value.shape, value.dtype.bytes, body.is_per_block(value))
        if name in in_global:
            spaces[name] = "direct" if crosses else "scratch"
            continue
        spaces[name] = "shared"
        plan, walks = stated.get(name, ValuePlan()), tuple(placement.walks[name].items())
        shape = plan.row_pitch, plan.element_stride
        tiles[name] = _best_tile(tiles[name], walks, placement.lanes, crosses, *shape)
    return Storage(placement, spaces, tiles)


def staging_work(tile: Tile, elements: int) -> Work:
    """What copying a block's tile from or to global memory costs, over all its warps."""
    width = tile.copy_width(elements)
    size = tile.rows * tile.columns
    copies = size * (elements if tile.element_stride else 1) / width / WARP_LANES
    divisions = (tile.row_pitch != tile.columns) + (
        elements > 1 and tile.element_stride not in (0, tile.rows * tile.row_pitch)
    )
    cycles = max(width * tile.scalar_bytes / 4, 2)
    return Work(instructions=copies * (1.5 + 2.5 * divisions), shared_cycles=copies * cycles)


@cache
def _best_tile(
    dense: Tile,
    walks: tuple[tuple[Walk, float], ...],
    lanes: int,
    staged: bool,
    row_pitch: int | None,
    element_stride: int | None,
) -> Tile:
    elements = max(WARP_LANES // lanes, 1)
    warps = max(lanes // WARP_LANES, 1)

    def candidates() -> Iterator[Tile]:
        can_pad = all(walk.indices is not None for walk, _ in walks)
        for pitch in (
            [row_pitch] if row_pitch else row_pitches(dense) if can_pad else [dense.columns]
        ):
            tile = dense._replace(row_pitch=pitch)
            if not (element_stride and dense.element_stride):
                yield from (tile._replace(element_stride=n) for n in element_strides(tile, lanes))
            elif row_pitch or pitch == dense.columns or element_stride >= tile.rows * pitch:
                yield tile._replace(element_stride=element_stride)

    def cycles(tile: Tile) -> float:
        work = staging_work(tile, elements) if staged and tile.element_stride else Work()
        for walk, runs in walks:
            work = work.plus(Work.of(traffic(walk, tile, lanes)), runs * warps)
        padding = (
            tile.bytes(elements) * _CYCLES_PER_PADDING_BYTE * (1 if tile.element_stride else 0.1)
        )
        return work.instructions / 2 + work.shared_cycles + padding

    return min(dict.fromkeys(candidates()), key=cycles)
