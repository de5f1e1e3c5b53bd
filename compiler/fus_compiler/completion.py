"""Fills in what a plan leaves out of one kernel: lanes, layouts, places, block and register cap.

The planner starts from a kernel's calls alone, and `fus-gen` from whatever the plan states.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf

from fus_compiler.legality.faults import Path, enforce
from fus_compiler.legality.kernel import check_kernel, check_mapping, is_legal_block, no_legal_block
from fus_compiler.mapping.cost import Mapping, least_cycles_of, traffic_bytes
from fus_compiler.mapping.device import (
    MOST_THREADS_PER_BLOCK,
    REGISTER_CAPS,
    WARP_LANES,
    Device,
    most_registers,
    round_up,
)
from fus_compiler.mapping.layout import MOST_SLOTS, Layout, from_plan, to_plan, used_mask
from fus_compiler.mapping.layout_search import choose_layouts
from fus_compiler.mapping.memory import Allocation, Block, Storage, allocate, store
from fus_compiler.mapping.placement import Placement, place
from fus_compiler.mapping.sinks import copied_scalars
from fus_compiler.mapping.steps import Body, Compute
from fus_compiler.mapping.streams import Stream, find_streams
from fus_compiler.mapping.weights import Weight, step_weights
from fus_compiler.mapping.work import words
from fus_ir.diagnostics import Error
from fus_ir.plan import KernelPlan, Place, ValuePlan

NOTHING_STATED = KernelPlan.model_construct(calls=())

_USUAL_THREADS = (32, 64, 128, 256)
_USUAL_LAYOUTS = 3
_MOST_WORDS_ALONE = 160
"""One lane spills with a larger value, since it also holds on to the inputs that it has read."""
_MANY_STEPS = 400
_USUAL_ROUNDS = (1, 2, 4, 8, 16)
_MOST_BYTES_PER_THREAD = 128
"""Threads take several elements in turn only to keep this much in flight."""
_MOST_FLOPS_IN_TURNS = 1000
_CROWDED_REGISTERS = 200
_MOST_EVICTIONS = 4
_REGISTER_MARGIN = 1.05
_LARGE_UNIFORM_BYTES = 8192
_LONG_BYTES = 1536
"""With more than this for each lane, a tile leaves room for too few threads."""


def best_mapping(body: Body, stated: KernelPlan, device: Device, path: Path = ()) -> Mapping:
    return mappings(body, stated, device, path)[0]


def mappings(
    body: Body, stated: KernelPlan, device: Device, path: Path = (), thorough: bool = False
) -> list[Mapping]:
    """Legal ways to run the kernel as stated, best first. Raises if there is none."""
    enforce(check_kernel(stated, body, path))
    search = _Completion(body, stated, device, thorough)
    legal: list[Mapping] = []
    refused: list[Mapping] = []
    best_cycles, setbacks = inf, 0
    for lanes in search.lane_counts():
        before = best_cycles
        for placement in search.placements(lanes):
            if thorough or least_cycles_of(placement, device) < best_cycles:
                for mapping in search.mappings_of(placement):
                    is_legal = not any(check_mapping(stated, mapping, path))
                    (legal if is_legal else refused).append(mapping)
                    best_cycles = min(best_cycles, mapping.cycles) if is_legal else best_cycles
        # The time has about one valley over the number of lanes.
        setbacks = setbacks + 1 if best_cycles == before < inf else 0
        if setbacks > thorough:
            break
    if not legal:
        if not refused:
            raise Error(no_legal_block(body, device, path))
        smallest = min(refused, key=lambda mapping: mapping.allocation.shared_bytes)
        enforce(check_mapping(stated, smallest, path))
    return sorted(legal, key=lambda mapping: mapping.cycles)


def kernel_plan(mapping: Mapping) -> KernelPlan:
    """The mapping as a plan states it. Values inside functions and control flow are left out."""
    return KernelPlan(
        calls=tuple(call.id for call in mapping.body.calls),
        totals=mapping.body.totals,
        lanes=mapping.placement.lanes,
        elements_per_block=mapping.block.elements,
        threads_per_block=mapping.block.threads,
        register_cap=mapping.register_cap,
        values={name: _value_plan(name, mapping) for name in mapping.body.named},
    )


def _value_plan(name: str, mapping: Mapping) -> ValuePlan:
    placement, space = mapping.placement, mapping.storage.spaces.get(name)
    has_spread = placement.lanes > 1 and name not in mapping.body.imported
    spread = to_plan(placement.layouts[name]) if has_spread else None
    if name in mapping.storage.streams:
        return ValuePlan(place="streamed", spread=spread)
    if space != "shared":
        return ValuePlan(place="global" if space else "registers", spread=spread)
    tile = mapping.storage.tiles[name]
    return ValuePlan(
        place="shared",
        spread=spread,
        offset=mapping.allocation.offsets[name],
        row_pitch=tile.row_pitch,
        element_stride=tile.element_stride or None,
    )


@dataclass(frozen=True)
class _Completion:
    body: Body
    stated: KernelPlan
    device: Device
    thorough: bool

    @cached_property
    def weights(self) -> dict[Compute, Weight]:
        return step_weights(self.body)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {
            name: from_plan(self.body.values[name].shape, plan.spread)
            for name, plan in self.stated.values.items()
            if plan.spread is not None
        }

    @cached_property
    def places(self) -> dict[str, Place]:
        """A stated offset or padding implies shared memory."""
        return {
            name: plan.place or "shared"
            for name, plan in self.stated.values.items()
            if plan.place or plan.offset is not None or plan.row_pitch or plan.element_stride
        }

    def placed(self, *places: Place) -> set[str]:
        return {name for name, place in self.places.items() if place in places}

    def lane_counts(self) -> list[int]:
        if self.stated.lanes:
            return [self.stated.lanes] if self._blocks(self.stated.lanes) else []
        needed = max(map(used_mask, self.layouts.values()), default=0) + 1
        powers = (1 << bit for bit in range(MOST_THREADS_PER_BLOCK.bit_length()))
        possible = [lanes for lanes in powers if lanes >= needed and self._blocks(lanes)]
        whole = (s.result for s in self.body.computes if s.result.id not in self.body.pieced)
        computed = max((value.size * words(value) for value in whole), default=1)
        largest = max((value.size for value in self.body.values.values()), default=1)
        fewest = computed / (
            _MOST_WORDS_ALONE if computed <= _MOST_WORDS_ALONE else MOST_SLOTS // 2
        )
        most = min(max(largest // 2, 1), _USUAL_THREADS[-1])
        return [lanes for lanes in possible if min(fewest, most) <= lanes <= most] or possible

    @cached_property
    def streams(self) -> dict[str, Stream]:
        """Each series for which no other place is stated."""
        found = find_streams(self.body)
        return {name: found[name] for name in found if self.places.get(name) in (None, "streamed")}

    def mappings_of(self, placement: Placement) -> Iterator[Mapping]:
        blocks = self._blocks(placement.lanes)
        smallest = min(blocks, key=lambda block: block.elements)
        for in_global in dict.fromkeys(map(frozenset, self._unstaged_choices(placement))):
            storage = self._fitted(placement, set(in_global), smallest)
            for block in blocks:
                allocation = allocate(storage, block, self.stated.values)
                yield Mapping(allocation, self._register_cap(allocation), self.device)

    def _blocks(self, lanes: int) -> list[Block]:
        threads, elements = self.stated.threads_per_block, self.stated.elements_per_block
        sweeps = self.body.sweep is not None

        def is_legal(block: Block) -> bool:
            return is_legal_block(lanes, block, self.device, bool(self.streams), sweeps)

        if elements:
            choices = [threads] if threads else [lanes * elements]
            if not threads and not is_legal(Block(lanes * elements, elements)):
                choices = list(_USUAL_THREADS)
            blocks = [Block(count, elements) for count in choices]
        else:
            choices = [threads] if threads else sorted({*_USUAL_THREADS, lanes})
            blocks = [
                Block(count, count * n // lanes) for count, n in product(choices, self.rounds)
            ]
        return list(filter(is_legal, blocks))

    @cached_property
    def rounds(self) -> list[int]:
        """Turns help only light elements. Several merging scatters are not: their code is long."""
        body = self.body
        merged = (step for step in body.scatters if not copied_scalars(step))
        if sum(step.result.size // step.call.results[0].size for step in merged) > 1:
            return [1]
        if sum(call.flops for call in body.calls) > _MOST_FLOPS_IN_TURNS:
            return [1]
        moved = [value.bytes for value in body.imports if not value.uniform]
        read_bytes = sum(moved) or traffic_bytes(body) * (not body.once)
        most_bytes = _MOST_BYTES_PER_THREAD * (2 if body.sweep else 1)
        return [n for n in _USUAL_ROUNDS if n == 1 or 0 < n * read_bytes <= most_bytes]

    def placements(self, lanes: int) -> Iterator[Placement]:
        body, in_registers = self.body, self.placed("registers")
        in_memory = body.imported | (self.placed("shared", "global") - body.exported)
        in_memory = in_memory.union(self.streams)
        choices = choose_layouts(
            body, self.weights, lanes, self.device, self.layouts, in_memory, in_registers
        )
        usual = _USUAL_LAYOUTS if len(body.computes) < _MANY_STEPS else 1
        for layouts in choices[: None if self.thorough else usual]:
            yield from self._with_evictions(lanes, layouts, in_memory)

    def _with_evictions(
        self, lanes: int, layouts: dict[str, Layout], in_memory: frozenset[str]
    ) -> Iterator[Placement]:
        """As much in registers as can be; then, if that crowds them, with idle values moved out."""
        body, in_registers = self.body, self.placed("registers")
        yield (placement := place(body, self.weights, lanes, layouts, in_memory))
        evicted: set[str] = set()
        for _ in range(_MOST_EVICTIONS):
            names = placement.crowding(_CROWDED_REGISTERS, spare=in_registers)
            if not names:
                break
            evicted.update(names)
            placement = place(body, self.weights, lanes, layouts, in_memory | evicted)
        if evicted:
            yield placement

    def _unstaged_choices(self, placement: Placement) -> Iterator[set[str]]:
        """Lanes that touch each entry just once can do so in global memory, and save the tile."""
        body, stated = self.body, self.placed("global")
        reread = {
            arg.value.id
            for step in body.computes
            for arg in step.args
            if step.kind != "elementwise" or arg.value.size < step.result.size
        }
        settled, crosses = {*self.places, *self.streams}, body.imported | body.exported
        free = [v for v in body.named.values() if v.id not in settled]
        uniforms = {v.id for v in free if body.is_per_block(v) and v.bytes > _LARGE_UNIFORM_BYTES}
        crossing = (v for v in free if v.id in crosses and not v.uniform)
        groups = [uniforms, {v.id for v in crossing if v.bytes > _LONG_BYTES * placement.lanes}]
        if placement.lanes > 1:
            read_once, written_once = body.imported - reread, body.exported - placement.in_memory
            groups.append({v.id for v in free if v.id in read_once and not v.uniform})
            groups.append({v.id for v in free if v.id in written_once})
        for chosen in product(*([set(), group] for group in groups)):
            yield stated.union(*chosen)

    def _fitted(self, placement: Placement, in_global: set[str], block: Block) -> Storage:
        """Moves the largest tiles to global memory until the block fits on the chip."""
        while True:
            streams = {name: s for name, s in self.streams.items() if name not in in_global}
            storage = store(placement, in_global, streams, self.stated.values)
            needed_bytes = allocate(storage, block, self.stated.values).shared_bytes
            sizes = {
                name: storage.tiles[name].bytes(block.elements)
                for name in storage.within("shared")
                if name not in self.places
            }
            if needed_bytes <= self.device.shared_bytes_per_block or not sizes:
                return storage
            largest = max(sizes.values())
            in_global |= {name for name, size in sizes.items() if 2 * size > largest}

    def _register_cap(self, allocation: Allocation) -> int:
        """All the registers that cost no occupancy, and at least enough not to spill."""
        if self.stated.register_cap:
            return self.stated.register_cap
        threads = allocation.block.threads
        wanted = round_up(int(allocation.storage.registers * _REGISTER_MARGIN), 8)
        wanted = min(wanted, REGISTER_CAPS[-1])
        blocks = self.device.resident_blocks(threads, allocation.shared_bytes, wanted)
        return most_registers(max(blocks * threads, threads, WARP_LANES))
