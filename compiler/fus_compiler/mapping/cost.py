"""Predicts a kernel's time from its traffic, arithmetic, shared-memory cycles and occupancy.

The constants were fitted to timings of some 400 mappings of 34 programs on an H100.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, prod

from fus_compiler.mapping.device import SCHEDULERS_PER_SM, WARP_LANES, Device, round_up
from fus_compiler.mapping.memory import Mapped, staging_work
from fus_compiler.mapping.placement import Placement
from fus_compiler.mapping.steps import Body, computes
from fus_compiler.mapping.tiles import VECTOR_BYTES
from fus_compiler.mapping.work import ISSUE_EFFICIENCY, Work
from fus_ir.dag import Graph, Value

_USUAL_TRAFFIC_BYTES = 1 << 30
_LAUNCH_SECONDS = 3e-6
_BLOCK_START_CYCLES = 130
_SETUP_INSTRUCTIONS = 30
_ROUND_TRIP_CYCLES = 1200
"""Starting a block, its first loads and its last stores."""
_TRANSFER_SHARE = 0.32
"""One block can move its data faster than its fair share of the bandwidth would allow."""
_L1_OCCUPATION_CYCLES = 2400
"""How long a byte in flight keeps its place in L1. Only 16-byte staging goes round L1."""
_L1_WAIT_SHARE = 2.1
_CACHED_TABLE_BYTES = 16 << 10
_GATHERED_L1_FACTOR = 4
"""A row of a table takes whole sectors of L1, and should stay there for its neighbours."""
_IMBALANCE = 0.3
"""How much of the busiest scheduler's extra warps shows in the time."""
_REGISTER_GREED = 1.3
"""Where the cap allows, ptxas takes more registers than the values need, to load ahead."""
_REGISTER_THRIFT = 0.95
"""Under a cap, ptxas gets by with this share of the estimate before it spills."""
_BEST_SHARE_OF_COPY_TIME = 0.92
_SLOWDOWN_PER_REGISTER = 0.09 / 255
"""Fewer, fatter threads leave gaps in the stream of requests that no bound shows."""
_OVERLAP = 4
"""The norm that joins the bounds: they overlap well, but not perfectly."""


@dataclass(frozen=True)
class Bounds:
    """Multiprocessor cycles per element, as each resource alone would have it."""

    memory: float
    arithmetic: float
    shared_memory: float
    l1_cache: float
    latency: float
    block_starts: float

    @property
    def cycles(self) -> float:
        return _joined(*vars(self).values())

    @property
    def tightest(self) -> str:
        return max(vars(self), key=vars(self).__getitem__).replace("_", " ")


@dataclass(frozen=True, eq=False)
class Mapping(Mapped):
    """Every decision about one kernel on a GPU."""

    register_cap: int
    device: Device

    @property
    def rounds(self) -> int:
        """How many elements each group of lanes takes in turn."""
        return self.block.elements * self.placement.lanes // self.block.threads

    @property
    def group(self) -> int:
        """How many elements a warp works on at a time."""
        return max(WARP_LANES // self.placement.lanes, 1)

    @property
    def shortest_span(self) -> int:
        return self.block.elements

    @property
    def registers(self) -> int:
        return min(round(self.storage.registers * _REGISTER_GREED), self.register_cap)

    @cached_property
    def resident_blocks(self) -> int:
        shared_bytes = self.allocation.shared_bytes
        return self.device.resident_blocks(self.block.threads, shared_bytes, self.registers)

    @cached_property
    def warp_work(self) -> Work:
        warps = self.block.threads / WARP_LANES
        work = Work(_SETUP_INSTRUCTIONS).plus(self.storage.work, self.rounds)
        for name in self.storage.staged:
            tile = self.storage.tiles[name]
            windows = self.body.values[name].size / (tile.rows * tile.columns)
            work = work.plus(staging_work(tile, self.block.elements), windows / warps)
        spilled = max(1 - self.register_cap / (self.storage.registers * _REGISTER_THRIFT), 0)
        return work.plus(Work(1, 0, 2, 5), spilled * work.instructions)

    @property
    def _l1_bytes(self) -> int:
        """What each element reads through L1."""
        storage, elements = self.storage, self.block.elements
        return _GATHERED_L1_FACTOR * table_bytes(self.body, "lookup") + sum(
            self.body.values[name].bytes
            for name, tile in storage.tiles.items()
            if name in self.body.imported and tile.element_stride
            if storage.spaces[name] == "direct"
            or tile.copy_width(elements) * tile.scalar_bytes < VECTOR_BYTES
        )

    @cached_property
    def bounds(self) -> Bounds:
        device, work, (threads, elements) = self.device, self.warp_work, self.block
        blocks, warps = max(self.resident_blocks, 1), threads // WARP_LANES
        imbalance = round_up(blocks * warps, SCHEDULERS_PER_SM) / (blocks * warps) - 1
        scratch = sum(2 * self.body.values[name].bytes for name in self.storage.within("scratch"))

        memory = memory_cycles(traffic_bytes(self.body) + scratch, device)
        arithmetic = work.arithmetic_cycles(device) * warps * (1 + _IMBALANCE * imbalance)
        # A block loads, computes and stores in turn; only other blocks can fill its pauses.
        computing = max(sum(work), _joined(arithmetic, work.shared_cycles * warps))
        l1_bytes = device.l1_bytes(blocks, self.allocation.shared_bytes)
        l1_cache = self._l1_bytes * _L1_OCCUPATION_CYCLES / l1_bytes
        moving = (memory * _TRANSFER_SHARE + l1_cache * _L1_WAIT_SHARE) * elements
        return Bounds(
            memory=memory * _BEST_SHARE_OF_COPY_TIME,
            arithmetic=arithmetic / elements,
            shared_memory=work.shared_cycles * warps / elements,
            l1_cache=l1_cache,
            latency=(_ROUND_TRIP_CYCLES + moving + computing) / blocks / elements,
            block_starts=_BLOCK_START_CYCLES / elements,
        )

    @cached_property
    def cycles(self) -> float:
        """Per element; or, for a kernel that runs once, the time of its one block."""
        if self.body.once:
            return self.bounds.latency * self.block.elements * max(self.resident_blocks, 1)
        return self.bounds.cycles * (
            1 + _SLOWDOWN_PER_REGISTER * min(self.placement.registers, 255)
        )

    def seconds(self, batch: int) -> float:
        turns = 1 if self.body.once else batch / self.device.multiprocessors
        return seconds(self.cycles * turns, self.device)


def seconds(cycles: float, device: Device) -> float:
    """The time of a launch that keeps each multiprocessor busy for this long."""
    return _LAUNCH_SECONDS + cycles / (device.clock_ghz * 1e9)


def usual_batch(graph: Graph) -> int:
    """The batch that plans are made for: one whose inputs and outputs take 1 GiB."""
    outputs = graph.result_ids()
    results = (v for call in graph.calls for v in call.results if v.id in outputs)
    size_bytes = sum(value.bytes for value in (*graph.parameters, *results) if not value.uniform)
    return max(_USUAL_TRAFFIC_BYTES // max(size_bytes, 1), 1)


def least_cycles(size_bytes: int, flops: float, device: Device) -> float:
    """What no mapping of an element with this traffic and arithmetic is predicted to beat."""
    arithmetic = flops / 2 / device.f32_lanes_per_sm / ISSUE_EFFICIENCY
    return _joined(memory_cycles(size_bytes, device) * _BEST_SHARE_OF_COPY_TIME, arithmetic)


def least_cycles_of(placement: Placement, device: Device) -> float:
    """The same for the mappings that share a placement."""
    if placement.body.once:
        return 0
    memory = memory_cycles(traffic_bytes(placement.body), device) * _BEST_SHARE_OF_COPY_TIME
    warps = placement.lanes / WARP_LANES
    return _joined(memory, placement.register_work.arithmetic_cycles(device) * warps)


def _joined(*bounds: float) -> float:
    return float(sum(bound**_OVERLAP for bound in bounds) ** (1 / _OVERLAP))


def traffic_bytes(body: Body) -> int:
    """What each element reads and writes of global memory."""
    own = sum(value.bytes for value in (*body.imports, *body.exports) if not value.uniform)
    return own + table_bytes(body, "lookup") + table_bytes(body, "put")


def table_bytes(body: Body, kind: str) -> int:
    """What each element moves to or from tables that are not known to stay in a cache."""
    seldom = set(computes([*body.sweep.before, *body.sweep.after])) if body.sweep else ()
    steps = (step for step in body.computes if step.kind == kind and step not in seldom)
    return sum(s.result.bytes for s in steps if s.table and not _is_small(s.table.value))


def _is_small(table: Value) -> bool:
    lengths = [length if isinstance(length, int) else inf for length in table.extent]
    return prod(lengths) * table.bytes <= _CACHED_TABLE_BYTES


def memory_cycles(size_bytes: float, device: Device) -> float:
    """The time of a copy with this traffic, for one multiprocessor's share of the bandwidth."""
    return size_bytes * device.multiprocessors * device.clock_ghz / device.copy_gb_per_s
