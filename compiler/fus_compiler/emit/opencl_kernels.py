"""The file of kernels in OpenCL C: each one's frame around its printed body."""

from collections.abc import Iterator

from fus_compiler.emit.opencl_externs import opencl_externs
from fus_compiler.emit.opencl_printer import OpenclPrinter
from fus_compiler.emit.opencl_spelling import STORED_TYPES, literal
from fus_compiler.emit.printer import table_name
from fus_compiler.emit.templating import render
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.lower.work_group import WorkGroupKernel
from fus_ir.dag import Dag
from fus_ir.types import DType


def opencl_source(dag: Dag, groups: list[WorkGroupKernel]) -> str:
    return render(
        "kernels.cl",
        groups=groups,
        optional_types=[t for t in (DType.F64, DType.F16) if any(t in g.dtypes for g in groups)],
        externs=opencl_externs(dag),
        arrays=_arrays,
        body_lines=lambda group: OpenclPrinter(group, dag).lines(),
        types=STORED_TYPES,
        table_name=table_name,
        literal=literal,
    )


def _arrays(kernel: k.Kernel) -> Iterator[tuple[str, str]]:
    """The type and the name of each pointer, as `lower.program` lists them."""
    for each in kernel.parameters:
        yield f"{'' if each.written else 'const '}{STORED_TYPES[each.dtype]}*", each.name
    if kernel.scratch_bytes:
        yield "uchar*", "scratch"
    if kernel.can_fail:
        yield "uint*", "faults"
