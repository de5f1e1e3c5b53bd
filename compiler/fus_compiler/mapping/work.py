"""What one warp spends on a step."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from fus_compiler.batch.calls import Put
from fus_compiler.kernel_ir.complex_parts import part_count
from fus_compiler.library.primitives import PRIMITIVES
from fus_compiler.mapping.device import SCHEDULERS_PER_SM, WARP_LANES, Device
from fus_compiler.mapping.layout import Layout, slot_shape, used_mask
from fus_compiler.mapping.routes import Nest, Route, writes_memory
from fus_compiler.mapping.sinks import copied_scalars
from fus_compiler.mapping.steps import Access, Compute
from fus_compiler.mapping.tiles import Traffic, Walk
from fus_compiler.mapping.weights import Weight, constant_mask
from fus_ir.dag import Elementwise, Extern, Reduce, Value
from fus_ir.types import DType

ISSUE_EFFICIENCY = 2 / 3
"""Conflicts between register banks keep dense arithmetic at about this share of the peak."""
_SHARED_CYCLES_WEIGHT = 0.8
_SHUFFLE_WAIT_CYCLES = 12
_SHARED_WAIT_CYCLES = 15
_GLOBAL_WAIT_CYCLES_PER_LOAD = 32
_ARITHMETIC_WAIT_CYCLES = 2
_LOOP_INSTRUCTIONS = 5
_TABLE_INSTRUCTIONS = 2
_MERGING_INSTRUCTIONS = 100
_EXTERN_INSTRUCTIONS = 100
"""A guess: fus cannot see inside."""


class Work(NamedTuple):
    instructions: float = 0
    f64_instructions: float = 0
    shared_cycles: float = 0
    """Shared memory, the L1 cache and shuffles all pass through one unit."""
    wait_cycles: float = 0
    """Time in which the warp has nothing to issue."""

    def plus(self, other: "Work", times: float = 1) -> "Work":
        return Work(
            self.instructions + times * other.instructions,
            self.f64_instructions + times * other.f64_instructions,
            self.shared_cycles + times * other.shared_cycles,
            self.wait_cycles + times * other.wait_cycles,
        )

    def arithmetic_cycles(self, device: Device) -> float:
        per_cycle = min(SCHEDULERS_PER_SM, device.f32_lanes_per_sm / WARP_LANES)
        f64_cycles = self.f64_instructions * WARP_LANES / device.f64_lanes_per_sm
        return max(self.instructions / per_cycle, f64_cycles) / ISSUE_EFFICIENCY

    def rough_cycles(self, device: Device) -> float:
        """A sum, so that steps can be compared one by one."""
        return self.arithmetic_cycles(device) + self.shared_cycles + self.wait_cycles / 12

    @classmethod
    def of(cls, traffic: Traffic) -> "Work":
        """In shared memory."""
        cycles = traffic.cycles * _SHARED_CYCLES_WEIGHT
        return cls(traffic.instructions, 0, cycles, _SHARED_WAIT_CYCLES)

    @classmethod
    def in_global(cls, traffic: Traffic, stores: bool) -> "Work":
        """Loads mostly hit L1, but are waited for; each sector that is stored goes on to L2."""
        if stores:
            return cls(traffic.instructions, 0, 1.6 * traffic.cycles, 0)
        waits = traffic.instructions * _GLOBAL_WAIT_CYCLES_PER_LOAD
        return cls(traffic.instructions, 0, 0.5 * traffic.cycles, waits)


def words(value: Value) -> int:
    return max(value.dtype.bytes // 4, 1)


def real_operations(step: Compute) -> int:
    """For each of the step's own: a complex product takes four, and a complex sum two."""
    op = step.call.op if isinstance(step.call, Elementwise | Reduce) else None
    multiplies = step.kind == "contract" or op in ("multiply", "prod")
    parts = part_count(step.working_dtype)
    return parts * parts if multiplies else parts


def live_share(nest: Nest, weight: Weight) -> float:
    """A slot is computed if any lane needs it, so spreading leaves less unread."""
    if nest.is_tiled:
        return 1.0
    slack = 2 / prod(nest.slots) ** 0.5 if used_mask(nest.layout) else 0
    return min(1.0, weight.density * (1 + slack))


def register_work(step: Compute, nest: Nest, weight: Weight) -> Work:
    """Everything but loads and stores, for one run of the step."""
    share = live_share(nest, weight)
    results, points = prod(nest.slots[: nest.rank]) * share, prod(nest.slots) * share
    arithmetic, moves, shuffles, depth = 0.0, 0.0, 0.0, 1.0
    stores = writes_memory(step, nest)
    match step.call:
        case Extern():
            depth = arithmetic = _EXTERN_INSTRUCTIONS
        case Elementwise() if constant_mask(step):
            moves = points * 0.3 if used_mask(nest.layout) else 0
        case Elementwise(op=op):
            depth = PRIMITIVES[op].instructions
            arithmetic = points * depth * real_operations(step)
        case _ if step.table:
            moves = points * _TABLE_INSTRUCTIONS
            shuffles = points * words(step.result)  # They take turns in the same unit.
            if isinstance(step.call, Put) and step.call.op != "set" and not copied_scalars(step):
                moves += points / step.table.value.size * _MERGING_INSTRUCTIONS
        case _ if step.reduces:
            ranks = isinstance(step.call, Reduce) and step.call.op in ("argmin", "argmax")
            halvings = used_mask(nest.layout[nest.rank :]).bit_count()
            arithmetic = (points + results * halvings) * (4 if ranks else real_operations(step))
            shuffles = results * halvings * (words(step.args[0].value) + ranks)
            depth = (
                points / max(results, 1) + halvings * _SHUFFLE_WAIT_CYCLES / _ARITHMETIC_WAIT_CYCLES
            )
        case _ if step.inner_shape and not (Route.MEMORY in nest.routes[:1] or stores):
            moves = points * words(step.result)
            shuffles = results * words(step.result) * bool(used_mask(nest.layout[nest.rank :]))

    for arg, route in zip(step.args, nest.routes, strict=True):
        if route in (Route.SHUFFLE, Route.SELECT):
            axes = [axis for axis, stride in enumerate(arg.strides) if stride]
            fetches = prod(nest.slots[axis] for axis in axes) * words(arg.value) * share**0.5
            if route is Route.SHUFFLE:
                shuffles += fetches
            else:
                moves += fetches * (prod(nest.layout[axis].lanes for axis in axes) - 1)
    trips = prod(nest.slots) / prod(nest.unrolled)
    in_f64 = step.working_dtype.real is DType.F64
    return Work(
        instructions=arithmetic + moves + shuffles + (trips - 1) * _LOOP_INSTRUCTIONS,
        f64_instructions=arithmetic if in_f64 else 0,
        shared_cycles=shuffles * _SHARED_CYCLES_WEIGHT,
        wait_cycles=depth * _ARITHMETIC_WAIT_CYCLES + (_SHUFFLE_WAIT_CYCLES if shuffles else 0),
    )


def loads(step: Compute, nest: Nest) -> Iterator[tuple[Value, Walk]]:
    for arg, route in zip(step.args, nest.routes, strict=True):
        if route is Route.MEMORY:
            yield arg.value, Walk.of(arg, nest.of_operand(step, arg), step.kind == "gather")


def store(step: Compute, nest: Nest) -> Walk:
    return Walk.of(step.region or Access.of(step.result), nest, chosen=True)


def whole_walk(value: Value, layout: Layout) -> Walk:
    whole = Access.of(value)
    unrolled = slot_shape(value.shape, layout)
    return Walk(value.shape, whole.strides, 0, whole.indices, layout, unrolled)
