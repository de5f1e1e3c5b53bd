"""The fronts of the routines in `library/*.fus`: each checks a call in the user's terms.

A routine is given only what it is written for: one float matrix, or a first axis to work along.
"""

from collections.abc import Sequence

import numpy as np

from fus_compiler.frontend.arithmetic import Kind, broadcast_shapes, convert, promote
from fus_compiler.frontend.arrays import assemble, permute, reshape
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.reductions import summable
from fus_compiler.frontend.builtins.signatures import Builtins
from fus_compiler.frontend.graph import Tensor
from fus_compiler.frontend.layout import whole_box
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import Function, Value, as_axis, as_tensor
from fus_ir.types import DType, Shape


def _run(b: Builder, routine: Function, args: Sequence[Tensor]) -> Tensor:
    """A routine never sees a weak value, yet its result on constants is a constant."""
    result = as_tensor(b, routine.call([x.with_weak(False) for x in args], {}))
    return result.with_weak(all(x.weak for x in args))


def _run_on_each(b: Builder, routine: Function, args: Sequence[Tensor], stacked: Shape) -> Tensor:
    """Once for each position in the leading axes `stacked`, which all arguments have."""
    if not stacked:
        return _run(b, routine, args)
    pieces = []
    for position in np.ndindex(stacked):
        b.spend()
        parts = [x.selected((*position, *whole_box(x.shape[len(stacked) :]))) for x in args]
        result = _run(b, routine, parts)
        pieces.append(((*position, *whole_box(result.shape)), result))
    return assemble(b, (*stacked, *result.shape), pieces)


def _check_square(routine: Function, a: Tensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.size == 0:
        raise Fault(f"`{routine.name}` takes a square matrix, not {a}")


def _of_matrix(b: Builder, routine: Function, a: Tensor) -> Tensor:
    _check_square(routine, a)
    return _run_on_each(b, routine, promote(b, [a], Kind.FLOAT), a.shape[:-2])


def _of_system(builder: Builder, routine: Function, a: Tensor, b: Tensor) -> Tensor:
    _check_square(routine, a)
    stacked = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if stacked is None or b.shape[-2:][:1] != a.shape[-1:] or b.size == 0:
        hint = f"the right side is a vector of {a.shape[-1]}, or a matrix of {a.shape[-1]} rows"
        raise Fault(f"`{routine.name}` cannot solve {a} for the right side {b}", hint=hint)
    args = [x.broadcast(stacked + x.shape[-2:]) for x in promote(builder, [a, b], Kind.FLOAT)]
    return _run_on_each(builder, routine, args, stacked)


def _along_axis(b: Builder, routine: Function, a: Tensor, axis: Value | int) -> Tensor:
    if axis is None:
        a, axis = reshape(b, a, (a.size,)), 0
    first = as_axis(axis, a)
    order = [first, *(index for index in range(a.ndim) if index != first)]
    if a.size == 0:
        return convert(b, a, DType.I64, a.weak) if routine.name == "argsort" else a
    result = _run(b, routine, [permute(a, order)])
    return permute(result, [order.index(index) for index in range(a.ndim)])


def _sorting(b: Builder, routine: Function, a: Tensor, *, axis: Value | int = -1) -> Tensor:
    return _along_axis(b, routine, a, axis)


def _cumsum(b: Builder, routine: Function, a: Tensor, *, axis: Value = None) -> Tensor:
    return _along_axis(b, routine, summable(b, a), axis)


FRONTS: Builtins = {
    **dict.fromkeys(("det", "inv", "cholesky", "eigvalsh"), _of_matrix),
    **dict.fromkeys(("solve", "solve_spd"), _of_system),
    **dict.fromkeys(("sort", "argsort"), _sorting),
    "cumsum": _cumsum,
}
"""Each takes the builder and the routine of its name first."""
