"""DAG and plan to a program: the kernels, their launches and the buffers between them."""

from fus_compiler.lower.kernel import lower_kernel
from fus_compiler.lower.program import CpuLaunch, KernelArgument, Launch, Program, WorkspaceBuffer
from fus_compiler.lower.simd import lower_simd_kernel
from fus_compiler.mapping.cost import Mapping
from fus_compiler.names import c_word
from fus_compiler.schedule import make_schedule
from fus_compiler.simd.mapping import SimdMapping
from fus_ir.dag import Dag
from fus_ir.diagnostics import Position
from fus_ir.plan import Plan

_MOST_SCRATCH_BYTES = 1 << 30


def lower(dag: Dag, plan: Plan) -> Program:
    schedule, symbol = make_schedule(dag, plan), f"fus_{c_word(dag.name)}"
    fault_sites: list[Position] = []
    launches = tuple(
        _launch(f"{symbol}_kernel_{number}", mapping, dag, fault_sites)
        for number, mapping in enumerate(schedule.kernels)
    )
    values = schedule.graph.values()
    buffers = tuple(
        WorkspaceBuffer(
            tuple(values[name] for name, its in schedule.buffers.items() if its == number)
        )
        for number in sorted(set(schedule.buffers.values()))
    )
    return Program(dag, plan, symbol, launches, buffers, tuple(fault_sites))


def _launch(
    name: str, mapping: Mapping | SimdMapping, dag: Dag, fault_sites: list[Position]
) -> Launch | CpuLaunch:
    arguments = (
        *(KernelArgument(value, written=False) for value in mapping.body.imports),
        *(KernelArgument(value, written=True) for value in mapping.body.exports),
    )
    if isinstance(mapping, SimdMapping):
        variants = (lower_simd_kernel(name, a, dag, fault_sites) for a in mapping.arrangements)
        return CpuLaunch(tuple(variants), arguments, mapping.body.once, mapping.nanoseconds)
    kernel = lower_kernel(name, mapping, dag, fault_sites)
    return Launch(
        kernel=kernel,
        arguments=arguments,
        threads=kernel.threads,
        elements_per_block=kernel.elements,
        shared_bytes=mapping.allocation.shared_bytes,
        once=mapping.body.once,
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
