"""Matches a call's arguments with the parameters of a `def` or an `extern def`.

A typed parameter gets exactly its type, and binds the size names that are new in it.
"""

from collections.abc import Callable

from fus_compiler.frontend import syntax
from fus_compiler.frontend.arithmetic import convert
from fus_compiler.frontend.expressions import Evaluator, Scope
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.promotion import kind_of
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.state import State
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.values import Function, Parameter, Value, describe
from fus_ir.types import type_name

Definition = syntax.Def | syntax.Extern


def as_function(definition: Definition, run: Callable[[dict[str, Value]], Value]) -> Function:
    parameters = (Parameter(p.name.text, is_required=not p.value) for p in definition.parameters)
    return Function(definition.name.text, tuple(parameters), run)


def bind(scope: Scope, definition: Definition, given: dict[str, Value]) -> State:
    """The parameters' values in order, each after the size names that it binds."""
    state = State()
    for parameter in definition.parameters:
        name = parameter.name.text
        if parameter.value and name not in given:
            value = Evaluator(scope, State()).value(parameter.value)
        else:
            value = given[name]
        if parameter.type:
            value = _check(scope, state, definition.name.text, name, parameter.type, value)
            state.declared |= {name}
        state.assign(name, value)
    return state


def _check(
    scope: Scope, state: State, function: str, name: str, spelt: syntax.Expression, x: Value
) -> Tensor | Table:
    """Binds the new size names in a parameter's type, and gives the argument that type."""
    wrong = f"`{function}` takes `{name}` as"
    sizes = spelt.indices if isinstance(spelt, syntax.Subscript) else ()
    for axis, size in enumerate(sizes):
        if isinstance(size, syntax.Name) and size.text not in state.values:
            if isinstance(scope.globals.get(size.text), Tensor):
                continue
            if not isinstance(x, Tensor | Table) or x.ndim != len(sizes):
                raise Fault(f"{wrong} an array of rank {len(sizes)}, not {describe(x)}")
            state.assign(
                size.text,
                x.lengths(scope.b)[axis] if isinstance(x, Table) else known(x.shape[axis]),
            )
    if isinstance(x, Table):
        dtype, extent = Evaluator(scope, state).table_type(spelt)
        if (dtype, extent) != (x.row.dtype, x.extent):
            raise Fault(f"{wrong} {type_name(dtype, extent)}, not {x}")
        return x
    type = Evaluator(scope, state).type(spelt)
    if not isinstance(x, Tensor) or x.shape != type.shape:
        raise Fault(f"{wrong} {type}, not {describe(x)}")
    is_fit_constant = x.weak and kind_of(x.dtype) <= kind_of(type.dtype)
    if type.dtype not in (x.dtype, x.dtype.reads_as) and not is_fit_constant:
        raise Fault(f"{wrong} {type}, not {x}", hint=f"convert it with `{type.dtype}(...)`")
    return convert(scope.b, x, type.dtype)
