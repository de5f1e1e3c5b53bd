"""The `.cu` file: each kernel's frame around its printed body."""

from fus_compiler.emit.printer import body_lines, table_name
from fus_compiler.emit.spelling import C_TYPES, literal
from fus_compiler.emit.templating import render
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.lower.program import Program


def kernel_source(program: Program) -> str:
    return render(
        "kernels.cu",
        kernels=[launch.kernel for launch in program.launches],
        c_types=C_TYPES,
        parameters=_parameters,
        table_name=table_name,
        literal=literal,
        body_lines=body_lines,
    )


def _parameters(kernel: k.Kernel) -> list[str]:
    """As `lower.program` lists them."""
    return [
        *(
            f"{'' if p.written else 'const '}{C_TYPES[p.dtype]}* {p.name}"
            for p in kernel.parameters
        ),
        *(["unsigned char* all_scratch"] if kernel.scratch_bytes else []),
        *(["fus::Status* status"] if kernel.can_fail else []),
        "long long n",
    ]
