"""DAG and plan to a program: the kernels, their launches and the buffers between them."""

from collections.abc import Iterator, Sequence
from itertools import count

from fus_compiler.batch.calls import Sorting
from fus_compiler.batch.spans import Spans, level_of
from fus_compiler.lower.kernel import lower_kernel
from fus_compiler.lower.program import (
    CpuLaunch,
    KernelArgument,
    Launch,
    Program,
    Sort,
    WorkspaceBuffer,
)
from fus_compiler.lower.simd import lower_simd_kernel
from fus_compiler.mapping.cost import Mapping
from fus_compiler.names import c_word
from fus_compiler.schedule import make_schedule
from fus_compiler.simd.mapping import SimdMapping
from fus_ir.dag import Dag
from fus_ir.diagnostics import Position
from fus_ir.plan import Plan

_MOST_SCRATCH_BYTES = 1 << 30
_SPANS_WANTED = (16384, 128, 1)
"""By level. The first keeps a large GPU busy to the end; the second shares out the totals."""
_SMALL_TOTALS_BYTES, _SPANS_OF_SMALL_TOTALS = 16, 131072
"""More spans end more evenly, and cost nothing if each leaves little behind."""
_SCATTERING_SPANS_WANTED, _SHORTEST_SCATTERING_SPAN = 65536, 128
"""Shorter spans keep the rows that the whole GPU is adding to close together, and so in L2."""
_MOST_TERMS_IN_A_ROW = 128
"""What one lane adds up one after another, before the sums go on in 64 bits."""
_NO_LIMIT = 1 << 62


def lower(dag: Dag, plan: Plan) -> Program:
    schedule, symbol = make_schedule(dag, plan), f"fus_{c_word(dag.name)}"
    values, numbers = schedule.flow.values, count()
    fault_sites: list[Position] = []
    steps = tuple(
        Sort(values[next(step.reads)], step.results[0], step.argsort)
        if isinstance(step, Sorting)
        else _launch(f"{symbol}_kernel_{next(numbers)}", step, dag, fault_sites)
        for step in schedule.steps
    )
    buffers = tuple(
        WorkspaceBuffer(
            tuple(values[name] for name, its in schedule.buffers.items() if its == number)
        )
        for number in sorted(set(schedule.buffers.values()))
    )
    spans = _spans([s for s in schedule.steps if not isinstance(s, Sorting) and s.body.sweep])
    return Program(dag, plan, symbol, steps, buffers, tuple(spans), tuple(fault_sites))


def _spans(sweeping: Sequence[Mapping | SimdMapping]) -> Iterator[Spans]:
    """All kernels over one extent cut it alike, since a scan's two passes must."""
    for extent in sorted(dict.fromkeys(m.body.extent for m in sweeping), key=level_of):
        kernels, level = [m for m in sweeping if m.body.extent == extent], level_of(extent)
        shortest, wanted = max(kernel.shortest_span for kernel in kernels), _SPANS_WANTED[level]
        if not level and max(map(_totals_bytes, kernels)) <= _SMALL_TOTALS_BYTES:
            wanted = _SPANS_OF_SMALL_TOTALS
        if any(isinstance(kernel, Mapping) and kernel.storage.sinks for kernel in kernels):
            shortest, wanted = max(shortest, _SHORTEST_SCATTERING_SPAN), _SCATTERING_SPANS_WANTED
        accurate = _MOST_TERMS_IN_A_ROW * min(kernel.group for kernel in kernels)
        yield Spans(extent, wanted, shortest, _NO_LIMIT if level else max(accurate, shortest))


def _totals_bytes(kernel: Mapping | SimdMapping) -> int:
    return sum(table.bytes for table in kernel.body.filled if level_of(table.extent))


def _launch(
    name: str, mapping: Mapping | SimdMapping, dag: Dag, fault_sites: list[Position]
) -> Launch | CpuLaunch:
    body = mapping.body
    arguments = tuple(KernelArgument(value, written) for value, written in body.arguments)
    if isinstance(mapping, SimdMapping):
        variants = (lower_simd_kernel(name, a, dag, fault_sites) for a in mapping.arrangements)
        return CpuLaunch(arguments, body.extent, body.sizes, tuple(variants), mapping.nanoseconds)
    kernel = lower_kernel(name, mapping, dag, fault_sites)
    return Launch(
        arguments=arguments,
        extent=body.extent,
        sizes=body.sizes,
        kernel=kernel,
        threads=kernel.threads,
        elements_per_block=kernel.elements,
        shared_bytes=mapping.allocation.shared_bytes,
        can_fail=kernel.can_fail,
        scratch_bytes_per_block=kernel.scratch_bytes,
        most_blocks=_most_blocks(mapping),
    )


def _most_blocks(mapping: Mapping) -> int | None:
    """As many as fill the device, if their scratch stays within the bound."""
    if not (scratch_bytes := mapping.allocation.scratch_bytes):
        return None
    resident = mapping.resident_blocks * mapping.device.multiprocessors
    return max(min(resident, _MOST_SCRATCH_BYTES // scratch_bytes), 1)
