"""Predicts a kernel's time from its traffic, arithmetic, shared-memory cycles and occupancy."""

from dataclasses import dataclass
from functools import cached_property

from fus_compiler.mapping.device import WARP_LANES, Device
from fus_compiler.mapping.memory import Allocation, Block, Storage, staging_work
from fus_compiler.mapping.placement import Placement
from fus_compiler.mapping.steps import Body
from fus_compiler.mapping.work import Work
from fus_ir.dag import Graph, Use

_USUAL_TRAFFIC_BYTES = 1 << 30
_LAUNCH_SECONDS = 3e-6
_ROUND_TRIP_CYCLES = 1800
"""Starting a block, its first loads and its last stores."""
_TRANSFER_SHARE = 0.6
"""One block can move its data faster than its fair share of the bandwidth would allow."""
_UNSTAGED_WAIT_CYCLES = 300
_BLOCK_START_CYCLES = 160
_REGISTER_GREED = 1.3
"""Where the cap allows, ptxas takes more registers than the values need, to load ahead."""
_SETUP_INSTRUCTIONS = 30
_CYCLES_PER_INSTRUCTION_ALONE = 1.5
_OVERLAP = 4
"""The norm that joins the bounds: they overlap well, but not perfectly."""


@dataclass(frozen=True)
class Bounds:
    """Multiprocessor cycles per element, as each resource alone would have it."""

    memory: float
    arithmetic: float
    shared_memory: float
    latency: float
    block_starts: float

    @property
    def cycles(self) -> float:
        return _joined(*vars(self).values())

    @property
    def tightest(self) -> str:
        return max(vars(self), key=vars(self).__getitem__).replace("_", " ")


@dataclass(frozen=True, eq=False)
class Mapping:
    """Every decision about one kernel."""

    allocation: Allocation
    register_cap: int
    device: Device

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

    @property
    def rounds(self) -> int:
        """How many elements each group of lanes takes in turn."""
        return self.block.elements * self.placement.lanes // self.block.threads

    @property
    def registers(self) -> int:
        return min(round(self.placement.registers * _REGISTER_GREED), self.register_cap)

    @cached_property
    def resident_blocks(self) -> int:
        shared_bytes = self.allocation.shared_bytes
        return self.device.resident_blocks(self.block.threads, shared_bytes, self.registers)

    @cached_property
    def warp_work(self) -> Work:
        warps = self.block.threads / WARP_LANES
        work = Work(_SETUP_INSTRUCTIONS).plus(self.storage.work, self.rounds)
        for name in self.storage.staged:
            work = work.plus(staging_work(self.storage.tiles[name], self.block.elements), 1 / warps)
        spilled = max(self.placement.registers - self.register_cap, 0) / self.placement.registers
        spills = spilled * work.instructions
        unstaged = [name for name, space in self.storage.spaces.items() if space != "shared"]
        waits = sum(
            runs * _UNSTAGED_WAIT_CYCLES
            for name in unstaged
            if name not in self.body.exported
            for runs in self.placement.walks[name].values()
        )
        return work.plus(Work(spills, 0, 2 * spills, 10 * spills + waits * self.rounds))

    @cached_property
    def bounds(self) -> Bounds:
        device, work, (threads, elements) = self.device, self.warp_work, self.block
        warps_per_element = threads / WARP_LANES / elements
        scratch = sum(2 * self.body.values[name].bytes for name in self.storage.within("scratch"))
        alone = work.instructions * _CYCLES_PER_INSTRUCTION_ALONE + work.wait_cycles
        alone += work.shared_cycles + work.f64_instructions
        memory = memory_cycles(traffic_bytes(self.body) + scratch, device)
        arithmetic = work.arithmetic_cycles(device) * warps_per_element
        shared_memory = work.shared_cycles * warps_per_element
        # A block loads, computes and stores in turn; only other blocks can fill its pauses.
        computing = max(alone, _joined(arithmetic, shared_memory) * elements)
        block_cycles = _ROUND_TRIP_CYCLES + memory * elements * _TRANSFER_SHARE + computing
        return Bounds(
            memory=memory,
            arithmetic=arithmetic,
            shared_memory=shared_memory,
            latency=block_cycles / max(self.resident_blocks, 1e-6) / elements,
            block_starts=_BLOCK_START_CYCLES / elements,
        )

    @cached_property
    def cycles(self) -> float:
        """Per element; or, for a kernel that runs once, the time of its one block."""
        if self.body.once:
            return self.bounds.latency * self.block.elements * max(self.resident_blocks, 1)
        return self.bounds.cycles

    def seconds(self, batch: int) -> float:
        turns = 1 if self.body.once else batch / self.device.multiprocessors
        return seconds(self.cycles * turns, self.device)


def seconds(cycles: float, device: Device) -> float:
    """The time of a launch that keeps each multiprocessor busy for this long."""
    return _LAUNCH_SECONDS + cycles / (device.clock_ghz * 1e9)


def usual_batch(graph: Graph) -> int:
    """The batch that plans are made for: one whose inputs and outputs take 1 GiB."""
    outputs = {result.value for result in graph.results if isinstance(result, Use)}
    results = (v for call in graph.calls for v in call.results if v.id in outputs)
    size_bytes = sum(value.bytes for value in (*graph.parameters, *results) if not value.uniform)
    return max(_USUAL_TRAFFIC_BYTES // max(size_bytes, 1), 1)


def least_cycles(size_bytes: int, flops: int, device: Device) -> float:
    """What no mapping of an element with this traffic and arithmetic is predicted to beat."""
    return _joined(memory_cycles(size_bytes, device), flops / 2 / device.f32_lanes_per_sm)


def _joined(*bounds: float) -> float:
    return float(sum(bound**_OVERLAP for bound in bounds) ** (1 / _OVERLAP))


def traffic_bytes(body: Body) -> int:
    """What each element reads and writes of global memory."""
    return sum(value.bytes for value in (*body.imports, *body.exports) if not value.uniform)


def memory_cycles(size_bytes: float, device: Device) -> float:
    return size_bytes * device.multiprocessors * device.clock_ghz / device.copy_gb_per_s
