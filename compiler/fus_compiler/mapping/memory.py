"""Gives each stored value a padded tile, and each tile an offset, reusing memory by lifetime."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from heapq import heappop, heappush
from typing import Literal, NamedTuple

from fus_compiler.mapping.device import WARP_LANES, round_up
from fus_compiler.mapping.placement import Placement
from fus_compiler.mapping.sinks import Sink, plan_sink
from fus_compiler.mapping.steps import Body, Compute
from fus_compiler.mapping.streams import Stream, window_rows
from fus_compiler.mapping.tiles import (
    VECTOR_BYTES,
    Tile,
    Walk,
    element_strides,
    row_pitches,
    traffic,
)
from fus_compiler.mapping.work import Work, words
from fus_ir.plan import ValuePlan

Space = Literal["shared", "direct", "scratch"]
"""`direct`: an import or export, used where it lies. `scratch`: the block's global memory."""

Rivalry = Literal["live", "divergent"]
"""`divergent`: elements may be out of step and no barrier can order them, so each may reuse only
its own bytes."""

_SCRATCH_GRAIN_BYTES = 256
_MOST_LIVE_TO_FIT = 96
"""First fit takes time with the square of the number of tiles that are live together."""
_MOST_EARLY_LOADS = 64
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
    streams: Mapping[str, Stream] = field(default_factory=dict)
    """The shared tile of each of these is a window of a few rows."""

    def within(self, space: Space) -> list[str]:
        return [name for name, its_space in self.spaces.items() if its_space == space]

    @cached_property
    def staged(self) -> list[str]:
        body = self.placement.body
        return [n for n in self.within("shared") if n in body.imported or n in body.exported]

    @cached_property
    def sinks(self) -> dict[Compute, Sink]:
        """For each scatter. They follow the tiles in shared memory, in this order."""
        lanes, nests = self.placement.lanes, self.placement.nests
        scatters = self.placement.body.scatters
        return {step: plan_sink(step, lanes, nests[step].is_tiled) for step in scatters}

    @cached_property
    def registers(self) -> int:
        """The placement's, and room for ptxas to start loads from global memory early."""
        body, walks = self.placement.body, self.placement.walks
        loaded = (name for name in self.within("direct") if name in body.imported)
        early = (walk.factors * words(body.values[name]) for name in loaded for walk in walks[name])
        loading = min(max(early, default=0), _MOST_EARLY_LOADS) // 3
        return self.placement.registers + loading

    @cached_property
    def work(self) -> Work:
        """One warp's, for each element of its lanes, without the staging."""
        work, lanes = self.placement.register_work, self.placement.lanes
        for name, walks in self.placement.walks.items():
            shared, stores = self.spaces[name] == "shared", name in self.placement.body.exported
            for walk, runs in walks.items():
                moved = traffic(walk, self.tiles[name], lanes, shared)
                work = work.plus(Work.of(moved) if shared else Work.in_global(moved, stores), runs)
        return work

    def alike(self, first: str, second: str) -> bool:
        """Whether at one offset the two tiles would give each element the same bytes."""
        return self.likeness(first) == self.likeness(second)

    def likeness(self, name: str) -> Hashable:
        return self.tiles[name].element_stride, self.placement.body.values[name].dtype

    def rivals(self, name: str, block: Block) -> dict[str, Rivalry]:
        """The tiles that this one cannot overlap freely, and why."""
        live, divergent = self.placement.contemporaries[name]
        if block.elements * self.placement.lanes > block.threads:
            divergent = self.placement.stored
        rivals: dict[str, Rivalry] = dict.fromkeys(
            divergent if block.elements > 1 else (), "divergent"
        )
        return rivals | dict.fromkeys(live, "live")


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
        return self.bytes_in("shared") + sum(sink.bytes for sink in self.storage.sinks.values())

    @cached_property
    def scratch_bytes(self) -> int:
        return round_up(self.bytes_in("scratch"), _SCRATCH_GRAIN_BYTES)

    def coincide(self, first: str, second: str) -> bool:
        return self.storage.alike(first, second) and self.offsets[first] == self.offsets[second]

    def overlap(self, first: str, second: str) -> bool:
        mine, theirs = self.extent(first), self.extent(second)
        return mine.start < theirs.stop and theirs.start < mine.stop

    def clash(self, first: str, second: str) -> bool:
        if not self.overlap(first, second):
            return False
        rivalry = self.storage.rivals(first, self.block).get(second)
        return rivalry == "live" or (rivalry == "divergent" and not self.coincide(first, second))


@dataclass(frozen=True, eq=False)
class Mapped:
    """A kernel laid out for any target: all that lowering needs."""

    allocation: Allocation

    @property
    def storage(self) -> Storage:
        return self.allocation.storage

    @property
    def placement(self) -> Placement:
        return self.storage.placement

    @property
    def body(self) -> Body:
        return self.placement.body

    @property
    def block(self) -> Block:
        return self.allocation.block


def allocate(storage: Storage, block: Block, stated: Mapping[str, ValuePlan]) -> Allocation:
    """First fit, largest first, around the offsets that the plan states."""
    offsets: dict[str, int] = {}
    for space in ("shared", "scratch"):
        sizes = {name: storage.tiles[name].bytes(block.elements) for name in storage.within(space)}
        placed = {n: at for n in sizes if n in stated and (at := stated[n].offset) is not None}
        if storage.placement.most_live > _MOST_LIVE_TO_FIT:
            placed = _in_slots(storage, sizes, placed)
        for name in sorted(sizes, key=lambda name: -sizes[name]):
            if name not in placed:
                taken = [
                    (placed[other], sizes[other], why == "divergent" and storage.alike(name, other))
                    for other, why in storage.rivals(name, block).items()
                    if other in placed
                ]
                placed[name] = _first_fit(sizes[name], taken)
        offsets |= placed
    return Allocation(storage, block, offsets)


def _in_slots(storage: Storage, sizes: dict[str, int], stated: dict[str, int]) -> dict[str, int]:
    """In order of birth, each tile takes the place of a dead one like it, or else a new one."""
    lives, offsets = storage.placement.memory_lives, dict(stated)
    end = max((at + sizes[name] for name, at in stated.items()), default=0)
    slots: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)  # Heaps of (death, offset).
    for name in sorted((name for name in sizes if name not in stated), key=lives.__getitem__):
        heap = slots[sizes[name], storage.likeness(name)]
        if heap and heap[0][0] < lives[name].start:
            _, offsets[name] = heappop(heap)
        else:
            offsets[name], end = end, end + sizes[name]
        heappush(heap, (lives[name].end, offsets[name]))
    return offsets


def _first_fit(size: int, taken: list[tuple[int, int, bool]]) -> int:
    """`taken` holds each rival's offset and size, and whether it can lend exactly its own place."""
    barred = []  # Open intervals of offsets.
    for at, its_size, lends in set(taken):
        barred += [(at - size, at), (at, at + its_size)] if lends else [(at - size, at + its_size)]
    offset = 0
    for low, high in sorted(barred):
        if low >= offset:
            break
        offset = max(offset, high)
    return offset


def store(
    placement: Placement,
    in_global: Collection[str],
    streams: Mapping[str, Stream],
    stated: Mapping[str, ValuePlan],
) -> Storage:
    body = placement.body
    spaces: dict[str, Space] = {}
    tiles = {}
    for name in placement.stored:
        value, crosses = body.values[name], name in body.imported or name in body.exported
        tiles[name] = Tile.dense(value.shape, value.dtype, body.is_per_block(value))
        if name in in_global:
            spaces[name] = "direct" if crosses else "scratch"
            continue
        spaces[name] = "shared"
        plan, walks = stated.get(name, ValuePlan()), tuple(placement.walks[name].items())
        shape = plan.row_pitch, plan.element_stride
        stagings = int(crosses)
        if name in streams:
            rows = window_rows(name, streams, body, placement.lanes)
            tiles[name] = Tile.dense((rows, *value.shape[1:]), value.dtype)
            shape, stagings = (tiles[name].row_pitch, None), value.shape[0] // rows
        tiles[name] = _best_tile(tiles[name], walks, placement.lanes, stagings, *shape)
    return Storage(placement, spaces, tiles, streams)


def staging_work(tile: Tile, elements: int) -> Work:
    """What copying a block's tile from or to global memory costs, over all its warps."""
    width = tile.copy_width(elements)
    size = tile.rows * tile.columns
    copies = size * (elements if tile.element_stride else 1) / width / WARP_LANES
    divisions = (tile.row_pitch != tile.columns) + (
        elements > 1 and tile.element_stride not in (0, tile.rows * tile.row_pitch)
    )
    cycles = 3 if width * tile.scalar_bytes == VECTOR_BYTES else 2
    return Work(instructions=copies * (1.5 + 2.5 * divisions), shared_cycles=copies * cycles)


@cache
def _best_tile(
    dense: Tile,
    walks: tuple[tuple[Walk, float], ...],
    lanes: int,
    stagings: int,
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
        work = Work().plus(staging_work(tile, elements), stagings if tile.element_stride else 0)
        for walk, runs in walks:
            work = work.plus(Work.of(traffic(walk, tile, lanes)), runs * warps)
        padding = (
            tile.bytes(elements) * _CYCLES_PER_PADDING_BYTE * (1 if tile.element_stride else 0.1)
        )
        return work.instructions / 2 + work.shared_cycles + padding

    return min(dict.fromkeys(candidates()), key=cycles)
