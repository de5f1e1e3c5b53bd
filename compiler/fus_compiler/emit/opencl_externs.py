"""Brings a DAG's headers into OpenCL C, which has no references and no namespaces.

The headers stand after the kernels, so that their macros reach nothing else. Kernels call through
functions that take flat arrays.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fus_compiler.emit.externs import caller_name, extents, extern_calls, line_directive
from fus_compiler.emit.opencl_spelling import CL_TYPES
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.complex_parts import shape_in_parts
from fus_ir.dag import Dag, Extern, Value
from fus_ir.diagnostics import Diagnostic, Error

_MARK = "__OPENCL_VERSION__"


@dataclass(frozen=True)
class OpenclExterns:
    prototypes: list[str]
    definitions: str


def opencl_externs(dag: Dag) -> OpenclExterns:
    """Refuses a header that is not written for OpenCL too."""
    callers = dict(_caller(dag, call, args) for call, args in extern_calls(dag))
    headers = (f"{line_directive(1, path)}\n{text}" for path, text in dag.headers.items())
    lines = [*headers, *callers.values(), ""]
    return OpenclExterns(list(callers), "\n".join(lines))


def invocation(
    invoke: k.Invoke,
    dag: Dag,
    spell: Callable[[k.Expression], str],
    fresh: Callable[[str, str], str],
) -> Iterator[str]:
    args = {fresh("a_", "argument"): arg for arg in invoke.args}
    results = {fresh("a_", "result"): result for result in invoke.results}
    for name, arg in args.items():
        yield f"const {CL_TYPES[arg.dtype]} {name}[] = {{{', '.join(map(spell, arg.scalars))}}};"
    for name, result in results.items():
        yield f"{CL_TYPES[result.dtype]} {name}[{len(result.scalars)}] = {{0}};"
    yield f"fus_{caller_name(dag, invoke.call)}({', '.join([*args, *results])});"
    for name, result in results.items():
        yield from (f"{each.name} = {name}[{at}];" for at, each in enumerate(result.scalars))


def _caller(dag: Dag, call: Extern, args: list[Value]) -> tuple[str, str]:
    """Its prototype, and its definition."""
    values = {f"a{i}": arg for i, arg in enumerate(args)}
    values |= {f"r{i}": result for i, result in enumerate(call.results)}
    flat, passed, wanted = [], [], []
    for name, value in values.items():
        is_argument, shape = name.startswith("a"), shape_in_parts(value.dtype, value.shape)
        scalar = "const " * is_argument + CL_TYPES[value.dtype.real]
        by_value = is_argument and not shape
        flat.append(f"{scalar}* {name}")
        passed.append(f"*{name}" if by_value else f"({scalar} (*){extents(shape[1:])}){name}")
        wanted.append(f"{scalar}{'*' * (not shape and not by_value)} {name}{extents(shape)}")
    if _MARK not in dag.headers[call.header]:
        raise Error(_not_opencl(dag, call, ", ".join(wanted)))
    head = f"void fus_{caller_name(dag, call)}({', '.join(flat)})"
    line = line_directive(call.declared_at.line, call.declared_at.file)
    return head, f"{line}\n{head} {{ {call.function}({', '.join(passed)}); }}"


def _not_opencl(dag: Dag, call: Extern, parameters: str) -> Diagnostic:
    return Diagnostic(
        f"the target opencl cannot call `{call.function}`, since {call.header} is not OpenCL C",
        call.at,
        dag.lines.get(call.at.file, {}).get(call.at.line),
        hint=f"under `#ifdef {_MARK}`, let it define void {call.function}({parameters})",
    )
