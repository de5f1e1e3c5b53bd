"""`draw` statements: checks the kind of data against the argument, and gives the DAG's record."""

from typing import get_args

from fus_compiler.frontend import syntax
from fus_compiler.frontend.arithmetic import broadcast_shapes, convert
from fus_compiler.frontend.export import constant
from fus_compiler.frontend.expressions import Evaluator
from fus_compiler.frontend.graph import Tensor, Var
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import as_known
from fus_ir.dag import Draw
from fus_ir.types import DType

_KINDS = "the kinds are `normal`, `spd`, `between(low, high)` and `near(value, spread)`"
_PARAMETERS = {"between": ("low", "high"), "near": ("value", "spread")}


def elaborate_draw(evaluator: Evaluator, var: Var, spelt: syntax.Expression) -> Draw:
    arguments = spelt.arguments if isinstance(spelt, syntax.Call) else ()
    head = spelt.callee if isinstance(spelt, syntax.Call) else spelt
    name = head.text if isinstance(head, syntax.Name) else ""
    kinds = get_args(Draw.model_fields["kind"].annotation)
    if name not in kinds:
        raise Fault("this is not a kind of data", spelt.at, _KINDS)

    parameters = _PARAMETERS.get(name, ())
    slots = zip(arguments, parameters, strict=False)
    given = {a.keyword.text if a.keyword else slot: a.value for a, slot in slots}
    if len(arguments) != len(parameters) or given.keys() != set(parameters):
        raise Fault(f"`{name}` takes {' and '.join(parameters) or 'no arguments'}", spelt.at)
    numbers = [_numbers(evaluator, var, given[parameter]) for parameter in parameters]

    is_square = len(var.shape) >= 2 and var.shape[-1] == var.shape[-2]
    if name == "spd" and not (is_square and kind_of(var.dtype) >= Kind.FLOAT):
        message = f"`spd` needs a square float matrix, and `{var.name}` is {var.whole()}"
        raise Fault(message, spelt.at)
    if name == "between" and (numbers[0].array > numbers[1].array).any():
        raise Fault("`between` needs its low bound first", spelt.at)
    return Draw.model_validate({"kind": name, "arguments": tuple(map(constant, numbers))})


def _numbers(evaluator: Evaluator, var: Var, expression: syntax.Expression) -> Tensor:
    x = evaluator.tensor(expression)
    with evaluator.b.doing("draw", expression.at):
        as_known(x, "a draw's argument")
        if broadcast_shapes(x.shape, var.shape) != var.shape:
            raise Fault(f"{x} does not match `{var.name}`, which is {var.whole()}")
        return convert(evaluator.b, x, DType.F64).broadcast(var.shape)
