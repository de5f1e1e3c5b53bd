"""Writes a program's C header and `host.cpp`, the one place that knows the launch sequence."""

from dataclasses import dataclass
from functools import reduce

from fus_compiler.emit.interface import c_string, pointer_type, ports
from fus_compiler.emit.spelling import comment
from fus_compiler.emit.templating import render
from fus_compiler.lower.program import CpuLaunch, Launch, Program, WorkspaceBuffer
from fus_ir.dag import Value

MOST_BLOCKS = 2**31 - 1
MOST_ELEMENTS_IN_STATUS = 2**43
MOST_BYTES = 2**62


@dataclass(frozen=True)
class Part:
    """A stretch of the workspace."""

    bytes: str
    """A C expression in `n`."""
    comment: str


@dataclass(frozen=True)
class Parameter:
    c_type: str
    argument: str


@dataclass(frozen=True)
class Dialect:
    header: str
    batch_type: str
    """Of a kernel's last parameter."""
    fields: str
    """What the header's `Kernel` holds."""


CUDA = Dialect(
    "fus_cuda_host.h",
    "long long",
    "Name, function, threads, elements per block, shared bytes, most blocks.",
)
CPU = Dialect(
    "fus_cpu_host.h",
    "fus::Stretch",
    "Name, elements per block, scratch bytes, and an element's bytes and nanoseconds.",
)


def header_source(program: Program) -> str:
    return render("interface.h", symbol=program.symbol, ports=ports(program.dag))


def host_source(program: Program, header: str) -> str:
    addresses = {port.value.id: port.c_name for port in ports(program.dag)}
    for number, buffer in enumerate(program.buffers):
        addresses |= {value.id: f"part({number})" for value in buffer.values}
    scratch = f"part({len(program.buffers)})"
    return render(
        "host.cpp",
        header=header,
        symbol=program.symbol,
        ports=ports(program.dag),
        launches=[(each, _parameters(each, addresses, scratch)) for each in program.launches],
        parts=[*map(_buffer_part, program.buffers), *_scratch_parts(program.launches)],
        sites=[c_string(str(site)) for site in program.fault_sites],
        can_fail=any(launch.can_fail for launch in program.launches),
        most_elements=_most_elements(program),
        dialect=CPU if program.plan.target == "cpu" else CUDA,
        fields=_fields,
        bytes_of=_bytes_of,
        count_for=_count_for,
    )


def _fields(launch: Launch | CpuLaunch) -> tuple[str | int, ...]:
    """Those after the name."""
    if isinstance(launch, CpuLaunch):
        cost = (
            sum(a.value.bytes for a in launch.arguments if not a.value.uniform),
            f"{launch.nanoseconds:.3g}",
        )
        return launch.kernel.elements, launch.scratch_bytes_per_thread, *cost
    block = launch.threads, launch.elements_per_block, launch.shared_bytes
    return f"(const void*){launch.kernel.name}", *block, launch.most_blocks or MOST_BLOCKS


def _parameters(
    launch: Launch | CpuLaunch, addresses: dict[str, str], scratch: str
) -> list[Parameter]:
    """All of a kernel's parameters but the last."""
    parameters = [
        Parameter(pointer_type(argument.value, argument.written), addresses[argument.value.id])
        for argument in launch.arguments
    ]
    if isinstance(launch, Launch) and launch.scratch_bytes_per_block:
        parameters.append(Parameter("unsigned char*", scratch))
    if launch.can_fail:
        parameters.append(Parameter("fus::Status*", "reinterpret_cast<fus::Status*>(status)"))
    return parameters


def _buffer_part(buffer: WorkspaceBuffer) -> Part:
    largest = {value.uniform: value for value in sorted(buffer.values, key=lambda v: v.bytes)}
    names = ", then ".join(value.id for value in buffer.values)
    return Part(_maximum([_bytes_of(value) for value in largest.values()]), comment(names))


def _scratch_parts(launches: tuple[Launch | CpuLaunch, ...]) -> list[Part]:
    """Kernels run one after another, so they share their scratch."""
    needs = [
        f"KERNELS[{number}].blocks({_count_for(launch)}) * {launch.scratch_bytes_per_block}"
        for number, launch in enumerate(launches)
        if isinstance(launch, Launch) and launch.scratch_bytes_per_block
    ]
    return [Part(_maximum(needs), comment("values too large for the chip"))] if needs else []


def _bytes_of(value: Value) -> str:
    return str(value.bytes) if value.uniform else f"n * {value.bytes}"


def _count_for(launch: Launch | CpuLaunch) -> str:
    return "1" if launch.once else "n"


def _maximum(sizes: list[str]) -> str:
    return reduce(lambda a, b: f"fus::maximum<long long>({a}, {b})", sizes or ["0"])


def _most_elements(program: Program) -> int:
    """Beyond this a grid, a size or the status record would overflow."""
    grids = (
        MOST_BLOCKS * launch.elements_per_block
        for launch in program.launches
        if isinstance(launch, Launch) and not launch.once and launch.most_blocks is None
    )
    stored = [port.value for port in ports(program.dag)]
    stored += [value for buffer in program.buffers for value in buffer.values]
    element_bytes = sum(value.bytes for value in stored)
    return min(MOST_ELEMENTS_IN_STATUS, MOST_BYTES // max(element_bytes, 1), *grids)
