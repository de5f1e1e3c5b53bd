"""Calls of `extern` functions. Each is one `Extern` node, also if its arguments are known."""

from fus_compiler.frontend import syntax
from fus_compiler.frontend.expressions import Evaluator, Scope
from fus_compiler.frontend.graph import Var
from fus_compiler.frontend.operations import Extern
from fus_compiler.frontend.origins import derived
from fus_compiler.frontend.parameters import as_function, bind
from fus_compiler.frontend.source import Fault, Source
from fus_compiler.frontend.values import Function, Value, as_tensor


def define_extern(scope: Scope, extern: syntax.Extern, header: Source) -> Function:
    operation = Extern(extern.name.text, header, extern.name.at)
    spelt = extern.result.items if isinstance(extern.result, syntax.Tuple) else (extern.result,)

    def call(given: dict[str, Value]) -> Value:
        state = bind(scope, extern, given)
        args = [as_tensor(scope.b, state.values[p.name.text]) for p in extern.parameters]
        types = [Evaluator(scope, state).type(type) for type in spelt]
        if any(x.size == 0 for x in args) or any(0 in type.shape for type in types):
            raise Fault(f"`{operation.name}` is `extern`, so it cannot pass an empty array")
        results = scope.b.emit(operation, args, [Var(type.dtype, type.shape) for type in types])
        values = tuple(var.whole() for var in results)
        return derived(values if isinstance(extern.result, syntax.Tuple) else values[0], args)

    return as_function(extern, call)
