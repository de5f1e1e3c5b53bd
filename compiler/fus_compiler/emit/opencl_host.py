"""What the host does otherwise on OpenCL: arrays are buffers, and kernels are built from text."""

from collections.abc import Iterator

from fus_compiler.emit.host import Dialect, Host, Part
from fus_compiler.emit.interface import Port, c_string
from fus_compiler.emit.spelling import comment
from fus_compiler.lower.program import CpuLaunch, Launch, Program
from fus_compiler.lower.work_group import WorkGroupKernel
from fus_ir.types import DType

OPENCL = Dialect(
    "fus_opencl_host.h",
    "long long",
    "Elements per work-group and most work-groups; name, threads, local bytes, module.",
    sort_header="fus_opencl_sort.h",
    stream_type="struct _cl_command_queue*",
    buffer_type="struct _cl_mem*",
)
_MOST_ELEMENTS_IN_FAULTS = 2**32 - 1
_FAULT_BYTES = 4


class OpenclHost(Host):
    def __init__(self, program: Program, groups: list[WorkGroupKernel], kernel_file: str) -> None:
        super().__init__(program)
        self.dialect = OPENCL
        self.groups, self.kernel_file = {g.kernel.name: g for g in groups}, kernel_file
        self.can_fail = any(launch.can_fail for launch in program.launches)
        self.faults = f"part({len(super().parts())})"

    def declarations(self) -> Iterator[str]:
        needs_f64 = str(any(DType.F64 in group.dtypes for group in self.groups.values())).lower()
        text = f"{self.program.symbol}_cl"
        yield f"FUS_EMBED({text}, {c_string(self.kernel_file)});"
        source = f"[] {{ return fus::host::with_includes({text}); }}"
        yield f"static fus::host::Module MODULE = {{{source}, {needs_f64}}};"

    def code(self, launch: Launch) -> tuple[int, str]:
        return self.groups[launch.kernel.name].local_bytes, "MODULE"

    def arguments(self, launch: Launch | CpuLaunch) -> list[str]:
        return [parameter.argument for parameter in self.parameters(launch)]

    def kept(self, port: Port) -> str:
        return f"Place(status, offsetof(fus_status, kept[{port.kept}]))"

    def parts(self) -> list[Part]:
        faults = Part(str(_FAULT_BYTES * len(self.sites)), comment("each site's first fault"))
        return super().parts() + [faults] * self.can_fail

    def steps(self) -> Iterator[str]:
        if self.can_fail:
            yield f"fill(stream, {self.faults}, 0, {_FAULT_BYTES} * SITE_COUNT)"
        yield from super().steps()
        if self.can_fail:
            yield f"conclude(MODULE, {self.faults}, SITE_COUNT, status, stream)"

    def most_elements(self) -> int:
        most = super().most_elements()
        return min(most, _MOST_ELEMENTS_IN_FAULTS) if self.can_fail else most
