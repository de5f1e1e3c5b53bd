"""Brings a DAG's headers into a generated file, and says how that file calls their functions.

Nothing that a header defines, macros included, reaches the rest of the file, another header or
the linker. The compiler reports a fault in a header at the header's line, and a function that
differs from its `extern def` at that line.
"""

import re
from collections.abc import Iterable, Iterator

from fus_compiler.emit.interface import c_string
from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.kernel_ir.complex_parts import shape_in_parts
from fus_compiler.library.directives import directives
from fus_ir.dag import Constant, Dag, Extern, Graph, Operand, Value
from fus_ir.types import Shape

_PRELUDE = """\
#include <math.h>
#include <stdint.h>
#include <type_traits>
#if !defined(__CUDACC__) && !defined(__device__)
#define __host__
#define __device__
#define __forceinline__ inline
#endif
namespace fus_extern {
template <class Function> struct Signature {
    static std::true_type fits(Function*);
    static std::false_type fits(...);
};
}"""
_OWN_LINES = "#line {} __BASE_FILE__"


def extern_source(dag: Dag) -> str:
    """Whole lines, for the top of a file. `with_own_lines` then finishes that file."""
    calls = extern_calls(dag)
    if not calls:
        return ""
    headers = (_header(_namespace(dag, path), path, text) for path, text in dag.headers.items())
    callers = dict.fromkeys(_caller(dag, call, args) for call, args in calls)
    lines = [_PRELUDE, *headers, "namespace fus_extern { namespace {", *callers, "}}"]
    return "\n".join([*lines, _OWN_LINES.format(1), ""])


def with_own_lines(file: str) -> str:
    """Lets the lines after `extern_source`'s text have their true numbers again."""
    before, found, after = file.rpartition(f"\n{_OWN_LINES.format(1)}\n")
    following = before.count("\n") + 3
    return f"{before}\n{_OWN_LINES.format(following)}\n{after}" if found else file


def extern_name(dag: Dag, call: Extern) -> str:
    """It takes the arguments and then the results, and is a `__device__` function to nvcc."""
    return f"::fus_extern::{caller_name(dag, call)}"


def extents(shape: Shape) -> str:
    """`[3][3]`."""
    return "".join(f"[{size}]" for size in shape)


def _namespace(dag: Dag, header: str) -> str:
    return f"header{list(dag.headers).index(header)}"


def caller_name(dag: Dag, call: Extern) -> str:
    return f"{_namespace(dag, call.header)}_{call.function}"


def extern_calls(dag: Dag) -> list[tuple[Extern, list[Value]]]:
    """Each with a value of each argument's type."""
    return list(_calls([*dag.functions.values(), dag.main]))


def _calls(graphs: Iterable[Graph]) -> Iterator[tuple[Extern, list[Value]]]:
    for graph in graphs:
        values = graph.values()
        for call in graph.calls:
            if isinstance(call, Extern):
                yield call, [_typed(arg, values) for arg in call.args]
            yield from _calls(call.graphs)


def _typed(arg: Operand, values: dict[str, Value]) -> Value:
    whole = Value(id="", dtype=arg.dtype) if isinstance(arg, Constant) else values[arg.value]
    return Value(id="", dtype=whole.dtype, shape=arg.view.shape if arg.view else whole.shape)


def _header(namespace: str, path: str, text: str) -> str:
    enter, leave = f"namespace fus_extern {{ namespace {{ namespace {namespace} {{", "}}}"

    def line_at(offset: int) -> str:
        return line_directive(text.count("\n", 0, offset) + 1, path)

    pieces, macros, copied = [], dict[str, None](), 0
    for name, rest, start, end in directives(text):
        directive = text[start:end]
        if name == "include":  # A standard header belongs outside all namespaces.
            directive = "\n".join([leave, line_at(start), directive, enter, line_at(end), ""])
        elif name in ("elif", "else", "endif"):  # The group before may have skipped a `#line`.
            directive = "\n".join([directive, line_at(end), ""])
        elif name == "pragma" and rest.startswith("once"):  # It draws a warning in a main file.
            directive = ""
        elif name in ("define", "undef"):
            macros |= dict.fromkeys(re.findall(r"^\w+", rest))
        pieces += [text[copied:start], directive]
        copied = end
    saves, restores = ([f'#pragma {do}_macro("{m}")' for m in macros] for do in ("push", "pop"))
    return "\n".join([*saves, enter, line_at(0), "".join(pieces) + text[copied:], leave, *restores])


def _caller(dag: Dag, call: Extern, args: list[Value]) -> str:
    """Asserts the exact signature first: C++ would convert a scalar, or take a result by value."""
    declared = {f"a{i}": _argument(arg, f"a{i}") for i, arg in enumerate(args)}
    declared |= {f"r{i}": _reference(value, f"r{i}") for i, value in enumerate(call.results)}
    parameters, name = ", ".join(declared.values()), caller_name(dag, call)
    function = f"{_namespace(dag, call.header)}::{call.function}"
    wanted = f"{call.header} must define __host__ __device__ void {call.function}({parameters})"
    line = line_directive(call.declared_at.line, call.declared_at.file)
    statements = (
        f"static_assert(decltype(Signature<void({parameters})>::fits({function}))::value,",
        f"              {c_string(wanted)});",
        f"__device__ __forceinline__ void {name}({parameters}) {{",
        f"    {function}({', '.join(declared)}); }}",
    )
    return "\n".join(f"{line}\n{statement}" for statement in statements)


def _argument(value: Value, name: str) -> str:
    by_value = f"{C_TYPES[value.dtype]} {name}"
    return (
        f"const {_reference(value, name)}" if shape_in_parts(value.dtype, value.shape) else by_value
    )


def _reference(value: Value, name: str) -> str:
    c_type, shape = C_TYPES[value.dtype], shape_in_parts(value.dtype, value.shape)
    return f"{c_type} (&{name}){extents(shape)}" if shape else f"{c_type}& {name}"


def line_directive(line: int, path: str) -> str:
    return f"#line {line} {c_string(path)}"
