"""The fronts of the routines in `library/*.fus`: each checks a call in the user's terms.

A routine is given only what it is written for: one float or complex matrix, or a first axis to
work along.
"""

from collections.abc import Sequence

import numpy as np

from fus_compiler.frontend.arithmetic import broadcast_shapes, convert, promote
from fus_compiler.frontend.arrays import assemble, permute, reshape
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.reductions import summable
from fus_compiler.frontend.builtins.signatures import Builtins
from fus_compiler.frontend.complex_numbers import conj
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.layout import whole_box
from fus_compiler.frontend.promotion import Kind, check_order
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import (
    Function,
    Value,
    as_axis,
    as_integer,
    as_tensor,
    describe,
    leaves,
    with_leaves,
)
from fus_ir.types import DType, Shape


def _run(routine: Function, args: Sequence[Tensor], **options: Value) -> Value:
    """A routine never sees a weak value, yet its results on constants are constants."""
    result = routine.call([x.with_weak(False) for x in args], options)
    weak = all(x.weak for x in (*args, *leaves(tuple(options.values()))))
    return with_leaves(result, (x.with_weak(weak) for x in leaves(result)))


def _run_on_each(
    b: Builder, routine: Function, args: Sequence[Tensor], stacked: Shape, **options: Value
) -> Value:
    """Once for each position in the leading axes `stacked`, which all arguments have."""
    if not stacked:
        return _run(routine, args, **options)
    results = {}
    for position in np.ndindex(stacked):
        b.spend()
        parts = [x.selected((*position, *whole_box(x.shape[len(stacked) :]))) for x in args]
        results[position] = result = _run(routine, parts, **options)

    def gathered(index: int, shape: Shape) -> Tensor:
        pieces = [((*at, *whole_box(shape)), leaves(x)[index]) for at, x in results.items()]
        return assemble(b, (*stacked, *shape), pieces)

    return with_leaves(result, (gathered(i, x.shape) for i, x in enumerate(leaves(result))))


def _flag(value: Value | bool, name: str) -> Tensor:
    return known(bool(as_integer(value, f"`{name}`")))


def _choice(value: Value, name: str, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        *others, last = (f'"{choice}"' for choice in choices)
        given = f'"{value}"' if isinstance(value, str) else describe(value)
        raise Fault(f"`{name}` is {', '.join(others)} or {last}, not {given}")
    return value


def _cutoff(value: Value) -> Value:
    if value is not None and (not isinstance(value, Tensor) or value.shape):
        raise Fault(f"a cut-off must be a scalar or `None`, not {describe(value)}")
    if value is not None and value.dtype.is_complex:
        raise Fault(f"a cut-off must be real, not {value}")
    return value


def _check_matrix(routine: Function, a: Tensor) -> None:
    if a.ndim < 2 or a.size == 0:
        raise Fault(f"`{routine.name}` takes a matrix, not {a}")


def _check_square(routine: Function, a: Tensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or a.size == 0:
        raise Fault(f"`{routine.name}` takes a square matrix, not {a}")


def _run_on_matrices(b: Builder, routine: Function, a: Tensor, **options: Value) -> Value:
    _check_matrix(routine, a)
    return _run_on_each(b, routine, promote(b, [a], Kind.FLOAT), a.shape[:-2], **options)


def _run_on_systems(
    builder: Builder, routine: Function, a: Tensor, b: Tensor, **options: Value
) -> Value:
    stacked, rows = broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2]
    if stacked is None or b.shape[-2:][:1] != (rows,) or b.size == 0:
        hint = f"the right side is a vector of {rows}, or a matrix of {rows} rows"
        raise Fault(f"`{routine.name}` cannot solve {a} for the right side {b}", hint=hint)
    args = [x.broadcast(stacked + x.shape[-2:]) for x in promote(builder, [a, b], Kind.FLOAT)]
    return _run_on_each(builder, routine, args, stacked, **options)


def _of_square(b: Builder, routine: Function, a: Tensor) -> Value:
    _check_square(routine, a)
    return _run_on_matrices(b, routine, a)


def _of_symmetric(b: Builder, routine: Function, a: Tensor, UPLO: Value = "L") -> Value:
    _check_square(routine, a)
    if _choice(UPLO, "UPLO", "L", "U") == "U":
        a = conj(b, permute(a, [*range(a.ndim - 2), a.ndim - 1, a.ndim - 2]))
    return _run_on_matrices(b, routine, a)


def _of_system(builder: Builder, routine: Function, a: Tensor, b: Tensor) -> Value:
    _check_square(routine, a)
    return _run_on_systems(builder, routine, a, b)


def _solve_triangular(
    builder: Builder,
    routine: Function,
    a: Tensor,
    b: Tensor,
    trans: Value = "N",
    lower: Value | bool = False,
    unit_diagonal: Value | bool = False,
) -> Value:
    _check_square(routine, a)
    if isinstance(trans, Tensor):
        number = as_integer(trans, "`trans`")
        trans = dict(enumerate("NTC")).get(number, str(number))
    options: dict[str, Value] = {
        "trans": _choice(trans, "trans", *"NTC"),
        "lower": _flag(lower, "lower"),
        "unit_diagonal": _flag(unit_diagonal, "unit_diagonal"),
    }
    return _run_on_systems(builder, routine, a, b, **options)


def _cho_solve(builder: Builder, routine: Function, c_and_lower: Value, b: Tensor) -> Value:
    if not isinstance(c_and_lower, tuple) or len(c_and_lower) != 2:
        hint = "write `cho_solve((cholesky(A), True), b)`"
        raise Fault("`cho_solve` takes a factor and whether it is lower, as a pair", hint=hint)
    factor, lower = as_tensor(builder, c_and_lower[0]), _flag(c_and_lower[1], "lower")
    _check_square(routine, factor)
    return _run_on_systems(builder, routine, factor, b, lower=lower)


def _qr(b: Builder, routine: Function, a: Tensor, mode: Value = "reduced") -> Value:
    return _run_on_matrices(b, routine, a, mode=_choice(mode, "mode", "reduced", "complete", "r"))


def _svd(
    b: Builder,
    routine: Function,
    a: Tensor,
    full_matrices: Value | bool = True,
    compute_uv: Value | bool = True,
) -> Value:
    is_full, has_vectors = _flag(full_matrices, "full_matrices"), _flag(compute_uv, "compute_uv")
    return _run_on_matrices(b, routine, a, full_matrices=is_full, compute_uv=has_vectors)


def _svdvals(b: Builder, routine: Function, a: Tensor) -> Value:
    return _run_on_matrices(b, routine, a)


def _polar(b: Builder, routine: Function, a: Tensor, side: Value = "right") -> Value:
    return _run_on_matrices(b, routine, a, side=_choice(side, "side", "right", "left"))


def _pinv(
    b: Builder,
    routine: Function,
    a: Tensor,
    rcond: Value = None,
    hermitian: Value | bool = False,
    *,
    rtol: Value = None,
) -> Value:
    if rcond is not None and rtol is not None:
        raise Fault("`pinv` takes `rcond` or `rtol`, not both")
    if (is_symmetric := _flag(hermitian, "hermitian")).array:
        _check_square(routine, a)
    cutoff = _cutoff(rtol if rcond is None else rcond)
    return _run_on_matrices(b, routine, a, cutoff=cutoff, hermitian=is_symmetric)


def _lstsq(builder: Builder, routine: Function, a: Tensor, b: Tensor, rcond: Value = None) -> Value:
    _check_matrix(routine, a)
    return _run_on_systems(builder, routine, a, b, cutoff=_cutoff(rcond))


def _along_axis(b: Builder, routine: Function, a: Tensor, axis: Value | int) -> Tensor:
    if axis is None:
        a, axis = reshape(b, a, (a.size,)), 0
    first = as_axis(axis, a)
    order = [first, *(index for index in range(a.ndim) if index != first)]
    if a.size == 0:
        return convert(b, a, DType.I64, a.weak) if routine.name == "argsort" else a
    result = as_tensor(b, _run(routine, [permute(a, order)]))
    return permute(result, [order.index(index) for index in range(a.ndim)])


def _sorting(b: Builder, routine: Function, a: Tensor, *, axis: Value | int = -1) -> Tensor:
    check_order(a)
    return _along_axis(b, routine, a, axis)


def _cumsum(b: Builder, routine: Function, a: Tensor, *, axis: Value = None) -> Tensor:
    return _along_axis(b, routine, summable(b, a), axis)


FRONTS: Builtins = {
    **dict.fromkeys(("det", "inv", "cholesky", "slogdet", "expm"), _of_square),
    **dict.fromkeys(("eigh", "eigvalsh"), _of_symmetric),
    **dict.fromkeys(("solve", "solve_spd"), _of_system),
    **dict.fromkeys(("sort", "argsort"), _sorting),
    **{f.__name__[1:]: f for f in (_solve_triangular, _cho_solve, _pinv, _lstsq)},
    **{f.__name__[1:]: f for f in (_qr, _svd, _svdvals, _polar, _cumsum)},
}
"""Each takes the builder and the routine of its name first."""
