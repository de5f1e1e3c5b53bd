"""`draw` statements: checks the kind of data against the argument, and gives the DAG's record."""

from typing import get_args

from fus_compiler.frontend import syntax
from fus_compiler.frontend.arithmetic import apply, broadcast_shapes, convert
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.export import constant
from fus_compiler.frontend.expressions import Evaluator
from fus_compiler.frontend.graph import Tensor, Var, known
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.tables import size_name
from fus_ir.dag import Draw, ElementwiseOp
from fus_ir.types import DType

_KINDS = "the kinds are `normal`, `spd`, `between(low, high)` and `near(value, spread)`"
_PARAMETERS = {"between": ("low", "high"), "near": ("value", "spread")}
_SUMS: tuple[tuple[ElementwiseOp, int], ...] = (("add", 0), ("add", 1), ("subtract", 0))
"""Each operation that adds a constant to a size, and which of its arguments has the size."""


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
    sums = [_argument(evaluator, var, given[parameter]) for parameter in parameters]
    sizes, numbers = [size for size, _ in sums], [number for _, number in sums]

    is_square = len(var.shape) >= 2 and var.shape[-1] == var.shape[-2]
    if name == "spd" and not (is_square and kind_of(var.dtype) >= Kind.FLOAT):
        message = f"`spd` needs a square float matrix, and {_subject(var)} is {var.whole()}"
        raise Fault(message, spelt.at)
    if name == "between" and sizes[0] == sizes[1] and (numbers[0].array > numbers[1].array).any():
        raise Fault("`between` needs its low bound first", spelt.at)
    fields = {"arguments": tuple(map(constant, numbers)), "sizes": sizes if any(sizes) else ()}
    return Draw.model_validate({"kind": name, **fields})


def _subject(var: Var) -> str:
    return f"each row of `{var.name}`" if var.rows else f"`{var.name}`"


def _argument(
    evaluator: Evaluator, var: Var, expression: syntax.Expression
) -> tuple[str | None, Tensor]:
    x = evaluator.tensor(expression)
    with evaluator.b.doing("draw", expression.at):
        if broadcast_shapes(x.shape, var.shape) != var.shape:
            raise Fault(f"{x} does not match {_subject(var)}, which is {var.whole()}")
        size, numbers = _size_and_constant(evaluator.b, x)
        return size, numbers.broadcast(var.shape)


def _size_and_constant(b: Builder, x: Tensor) -> tuple[str | None, Tensor]:
    """`x` as the sum of a run-time size, if it needs one, and of f64 constants."""
    if x.is_known:
        return None, convert(b, x, DType.F64)
    if name := size_name(x):
        return name, known(0.0)
    if source := x.operand_of("cast"):
        return _size_and_constant(b, source)
    for op, sized in _SUMS:
        term, number = x.operand_of(op, sized), x.operand_of(op, 1 - sized)
        if term and number and number.is_known:
            name, numbers = _size_and_constant(b, term)
            return name, apply(b, op, numbers, convert(b, number, DType.F64))
    hint = "it may also be a size plus a constant: `V`, `V - 8`, `batch.size()`"
    raise Fault("a draw's argument must be known at compile time", hint=hint)
