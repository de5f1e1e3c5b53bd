"""Writes a program's C header and `host.cpp`, the one place that knows the launch sequence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count

from fus_compiler.batch.passes import kept_count
from fus_compiler.batch.spans import level_of, spans_of
from fus_compiler.emit.interface import Port, c_product, c_string, pointer_type, ports, size_names
from fus_compiler.emit.spelling import C_TYPES, comment
from fus_compiler.emit.templating import render
from fus_compiler.lower.program import CpuLaunch, Launch, Program, Sort, WorkspaceBuffer
from fus_ir.dag import BatchReduce, Value
from fus_ir.types import Extent

MOST_BLOCKS = 2**31 - 1
MOST_ELEMENTS_IN_STATUS = 2**43
MOST_BYTES = 2**62


@dataclass(frozen=True)
class Part:
    """A stretch of the workspace."""

    bytes: str
    """A C expression in the sizes."""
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
    sort_header: str = "fus_sort.h"
    stream_type: str = "struct CUstream_st*"
    buffer_type: str | None = None
    """What stands for every pointer to the device's memory, where that has no addresses."""

    def on_device(self, pointer_type: str) -> str:
        return self.buffer_type or pointer_type


CUDA = Dialect(
    "fus_cuda_host.h",
    "long long",
    "Elements per block and most blocks; name, threads, shared bytes, function.",
)
CPU = Dialect(
    "fus_cpu_host.h",
    "fus::Stretch",
    "Name, elements per block, scratch bytes, and an element's bytes and nanoseconds.",
)


def header_source(host: "Host") -> str:
    symbol, dialect = host.program.symbol, host.dialect
    return render("interface.h", symbol=symbol, ports=host.ports, sizes=host.sizes, dialect=dialect)


def host_source(host: "Host", header: str) -> str:
    return render("host.cpp", header=header, dialect=host.dialect, host=host)


class Host:
    """What the template lays out, each piece as C."""

    def __init__(self, program: Program) -> None:
        self.program, self.ports = program, ports(program.dag)
        self.dialect = CPU if program.plan.target == "cpu" else CUDA
        self.sizes = list(size_names(program.dag).values())
        self.names = size_names(program.dag) | {
            spans.name: f"spans_{number}.count" for number, spans in enumerate(program.spans)
        }
        self.addresses = {port.value.id: port.c_name for port in self.ports}
        for number, buffer in enumerate(program.buffers):
            self.addresses |= {value.id: f"part({number})" for value in buffer.values}
        filtered = [port for port in self.ports if port.kept is not None]
        self.addresses |= {kept_count(p.value).id: self.kept(p) for p in filtered}
        self.scratch = f"part({len(program.buffers)})"
        self.faults = "reinterpret_cast<fus::Status*>(status)"
        self.needs_status = bool(filtered) or any(each.can_fail for each in program.launches)
        self.sites = [c_string(str(site)) for site in program.fault_sites]

    def kept(self, port: Port) -> str:
        return f"&status->kept[{port.kept}]"

    def declarations(self) -> Iterator[str]:
        for launch in self.program.launches:
            types = [p.c_type for p in self.parameters(launch)] + [
                "long long"
            ] * launch.kernel.sweeps
            listed = ", ".join([*types, self.dialect.batch_type])
            yield f'extern "C" void {launch.kernel.name}({listed});'

    def steps(self) -> Iterator[str]:
        """Calls that give an error code."""
        numbers = count()
        for step in self.program.steps:
            if isinstance(step, Sort):
                yield self.sorting(step)
            else:
                head = f"launch(KERNELS[{next(numbers)}], {self.grid(step)}, stream"
                yield f"{head},\n{' ' * 19}{', '.join(self.arguments(step))})"

    def arguments(self, launch: Launch | CpuLaunch) -> list[str]:
        return [launch.kernel.name, *(p.argument for p in self.parameters(launch))]

    def bytes_of(self, value: Value) -> str:
        return c_product(value.extent, self.names, value.bytes)

    def spans(self) -> Iterator[str]:
        for number, spans in enumerate(self.program.spans):
            rule = f"{spans.wanted}, {spans.shortest}, {spans.longest}"
            yield f"Spans spans_{number}({c_product(spans.of, self.names)}, {rule})"

    def extents(self) -> Iterator[str]:
        """The lengths of all that the caller's sizes make up, which must not overflow."""
        found = [(name,) for name in size_names(self.program.dag)] + [
            v.extent for v in self._stored()
        ]
        for extent in dict.fromkeys(found):
            if not level_of(extent) and any(isinstance(length, str) for length in extent):
                yield ", ".join(c_product((length,), self.names) for length in extent)

    def empty_batch(self) -> str | None:
        """Why the program needs an element, if it does."""
        for call in self.program.dag.main.calls:
            if isinstance(call, BatchReduce) and call.op in ("min", "max", "argmin", "argmax"):
                return c_string(f"{call.at}: error: batch.{call.op} needs at least one element")
        return None

    def fields(self, launch: Launch | CpuLaunch) -> tuple[str | int, ...]:
        """Those of a `Kernel`."""
        name = f'"{launch.kernel.name}"'
        if isinstance(launch, CpuLaunch):
            moved = (
                a.value.bytes for a in launch.arguments if a.value.extent == launch.extent != ()
            )
            cost = sum(moved), f"{launch.nanoseconds:.3g}"
            return name, launch.kernel.elements, launch.scratch_bytes_per_thread, *cost
        grid = f"{{{launch.elements_per_block}, {launch.most_blocks or MOST_BLOCKS}}}"
        return grid, name, launch.threads, *self.code(launch)

    def code(self, launch: Launch) -> tuple[int, str]:
        """Its shared bytes, and where it is."""
        return launch.shared_bytes, f"(const void*){launch.kernel.name}"

    def parameters(self, launch: Launch | CpuLaunch) -> list[Parameter]:
        """All of a kernel's but the span and the batch."""
        parameters = [
            Parameter(pointer_type(each.value, each.written), self.addresses[each.value.id])
            for each in launch.arguments
        ]
        if isinstance(launch, Launch) and launch.scratch_bytes_per_block:
            parameters.append(Parameter("unsigned char*", self.scratch))
        if launch.can_fail:
            parameters.append(Parameter("fus::Status*", self.faults))
        return parameters + [Parameter("long long", self.names[size]) for size in launch.sizes]

    def grid(self, launch: Launch | CpuLaunch) -> str:
        """The elements, and the length of a span or 0."""
        spans = self.names[str(spans_of(launch.extent)[0])] if launch.kernel.sweeps else ""
        return f"{self._count(launch.extent)}, {spans.replace('.count', '.length') or 0}"

    def sorting(self, sort: Sort) -> str:
        arrays = ", ".join(self.addresses[value.id] for value in (sort.keys, sort.result))
        function = f"{'argsort' if sort.argsort else 'sort'}<{C_TYPES[sort.keys.dtype]}>"
        return f"{function}({self._count(sort.result.extent)}, {arrays}, {self.scratch}, stream)"

    def parts(self) -> list[Part]:
        """Steps run one after another, so they share their scratch."""
        parts = list(map(self._buffer_part, self.program.buffers))
        if needs := list(self._scratch_needs()):
            parts.append(Part(_maximum(needs), comment("the scratch of one step at a time")))
        return parts

    def _buffer_part(self, buffer: WorkspaceBuffer) -> Part:
        largest = {value.extent: value for value in sorted(buffer.values, key=lambda v: v.bytes)}
        names = ", then ".join(value.id for value in buffer.values)
        return Part(_maximum(map(self.bytes_of, largest.values())), comment(names))

    def _scratch_needs(self) -> Iterator[str]:
        for number, launch in enumerate(self.program.launches):
            if isinstance(launch, Launch) and (size_bytes := launch.scratch_bytes_per_block):
                yield f"KERNELS[{number}].blocks({self.grid(launch)}) * {size_bytes}"
        for sort in self.program.steps:
            if isinstance(sort, Sort):
                keys, argsort = self._count(sort.result.extent), str(sort.argsort).lower()
                yield f"sort_bytes<{C_TYPES[sort.keys.dtype]}>({keys}, {argsort})"

    def _count(self, extent: Extent) -> str:
        return c_product(extent, self.names)

    def _stored(self) -> list[Value]:
        buffered = (value for buffer in self.program.buffers for value in buffer.values)
        return [*(port.value for port in self.ports), *buffered]

    def most_elements(self) -> int:
        """Beyond this a grid, a size or the status record would overflow."""
        grids = (
            MOST_BLOCKS * launch.elements_per_block
            for launch in self.program.launches
            if isinstance(launch, Launch) and launch.extent and launch.most_blocks is None
            if not level_of(launch.extent)
        )
        element_bytes = sum(value.bytes for value in self._stored())
        return min(MOST_ELEMENTS_IN_STATUS, MOST_BYTES // max(element_bytes, 1), *grids)


def _maximum(sizes: Iterable[str]) -> str:
    return reduce(lambda a, b: f"fus::maximum<long long>({a}, {b})", sizes)
