"""The file of kernels: each one's frame around its printed body."""

from fus_compiler.emit.cuda_printer import CudaPrinter
from fus_compiler.emit.externs import extern_source, with_own_lines
from fus_compiler.emit.printer import table_name
from fus_compiler.emit.simd_printer import SimdPrinter
from fus_compiler.emit.spelling import C_TYPES, literal
from fus_compiler.emit.templating import render
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.lower.program import CpuLaunch, Program
from fus_compiler.mapping.sinks import sink_slots


def cuda_source(program: Program) -> str:
    return _render(
        "kernels.cu",
        program,
        kernels=[launch.kernel for launch in program.launches],
        parameters=_cuda_parameters,
        slots=lambda sink: sink_slots(sink.dtype.bytes, sink.width),
        body_lines=lambda kernel: CudaPrinter(kernel, program.dag).lines(),
    )


def cpu_source(program: Program) -> str:
    launches = (launch for launch in program.launches if isinstance(launch, CpuLaunch))
    return _render(
        "kernels.cpp",
        program,
        variants=[variant for launch in launches for variant in launch.variants],
        parameters=_cpu_parameters,
        body_lines=lambda variant: SimdPrinter(variant, program.dag).lines(),
    )


def _render(template: str, program: Program, **context: object) -> str:
    spellings = {"c_types": C_TYPES, "table_name": table_name, "literal": literal}
    externs = extern_source(program.dag)
    return with_own_lines(render(template, externs=externs, **spellings, **context))


def _cuda_parameters(kernel: k.Kernel) -> list[str]:
    """As `lower.program` lists them."""
    scratch = ["unsigned char* all_scratch"] if kernel.scratch_bytes else []
    return [*_arrays(kernel), *scratch, *_status(kernel), *_sizes(kernel), "long long n"]


def _cpu_parameters(kernel: k.Kernel) -> list[str]:
    return [*_arrays(kernel), *_status(kernel), *_sizes(kernel), "const fus::Stretch stretch"]


def _arrays(kernel: k.Kernel) -> list[str]:
    return [
        f"{'' if p.written else 'const '}{C_TYPES[p.dtype]}* {p.name}" for p in kernel.parameters
    ]


def _sizes(kernel: k.Kernel) -> list[str]:
    return [f"long long {name}" for name in (*kernel.sizes, *["span"] * kernel.sweeps)]


def _status(kernel: k.Kernel) -> list[str]:
    return ["fus::Status* status"] if kernel.can_fail else []
