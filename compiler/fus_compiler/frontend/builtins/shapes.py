"""The shape family: functions that make arrays, or rearrange them, mostly as views."""

import math

import numpy as np

from fus_compiler.frontend.arithmetic import convert, where
from fus_compiler.frontend.arrays import along, concatenate, permute, reshape, stack, zeros_like
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.signatures import Builtins
from fus_compiler.frontend.graph import Tensor, check_shape, filled, known
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.values import (
    Type,
    Value,
    as_axes,
    as_axis,
    as_integer,
    as_integers,
    as_known,
    as_shape,
    as_tensor,
    describe,
)
from fus_ir import limits
from fus_ir.types import DType, Shape


def _typed(b: Builder, x: Tensor, dtype: Value) -> Tensor:
    if dtype is None:
        return x
    if not isinstance(dtype, Type) or dtype.shape:
        hint = (
            f"a shape is one tuple: `{b.label}((3, 3))`" if b.label in ("zeros", "ones") else None
        )
        raise Fault(f"`dtype` must be a type such as f32, not {describe(dtype)}", hint=hint)
    return convert(b, x, dtype.dtype)


def _zeros(b: Builder, shape: Value, dtype: Value = None) -> Tensor:
    return _typed(b, filled(as_shape(shape), 0, DType.F64, weak=True), dtype)


def _ones(b: Builder, shape: Value, dtype: Value = None) -> Tensor:
    return _typed(b, filled(as_shape(shape), 1, DType.F64, weak=True), dtype)


def _zeros_like(b: Builder, a: Tensor, dtype: Value = None) -> Tensor:
    return _typed(b, zeros_like(b, a), dtype)


def _diagonal_numbers(shape: Shape, k: Value | int) -> Tensor:
    """For each entry of a matrix, how many diagonals it lies above the `k`th."""
    check_shape(shape, limits.CONSTANT_SCALARS)
    rows, columns = shape
    return known(np.arange(columns) - np.arange(rows)[:, None] - as_integer(k, "`k`"))


def _eye(b: Builder, N: Value, M: Value = None, k: Value | int = 0, dtype: Value = None) -> Tensor:
    is_one = _diagonal_numbers(as_shape((N, N if M is None else M)), k).array == 0
    return _typed(b, known(is_one.astype(float)), dtype)


def _arange(
    b: Builder, start: Value, stop: Value = None, step: Value = None, dtype: Value = None
) -> Tensor:
    given = (known(0), start) if stop is None else (start, stop)
    bounds = [as_known(x, "an argument of `arange`") for x in (*given, step or known(1))]
    are_fit = all(not x.shape and not x.dtype.is_complex and np.isfinite(x.array) for x in bounds)
    if not are_fit or bounds[2].is_all(0):
        raise Fault("`arange` takes finite scalars, and a step that is not 0")
    first, last, stride = (x.array.item() + 0 for x in bounds)
    count = math.ceil(min(max((last - first) / stride, 0), 2.0**62))
    check_shape((count,), limits.CONSTANT_SCALARS)
    return _typed(b, known(np.arange(first, last if count else first, stride)), dtype)


def _len(b: Builder, a: Value) -> Tensor:
    if isinstance(a, tuple):
        return known(len(a))
    if isinstance(a, Table):
        return a.lengths(b)[0]
    if not (x := as_tensor(b, a)).shape:
        raise Fault(f"{x} is a scalar, so it has no length")
    return known(x.shape[0])


def _reshape(b: Builder, a: Tensor, *shape: Value) -> Tensor:
    given = as_integers(shape[0] if len(shape) == 1 else shape, "a size")
    sizes = given
    if given.count(-1) == 1 and (rest := -math.prod(given)) > 0:
        sizes = tuple(a.size // rest if size == -1 else size for size in given)
    if min(sizes, default=0) < 0 or math.prod(sizes) != a.size:
        raise Fault(f"cannot reshape {a}, which has {a.size} entries, to {list(given)}")
    return reshape(b, a, sizes)


def _transpose(b: Builder, a: Tensor, *axes: Value) -> Tensor:
    if axes in ((), (None,)):
        return permute(a, range(a.ndim)[::-1])
    order = as_axes(axes[0] if len(axes) == 1 else axes, a)
    if len(order) != a.ndim:
        raise Fault(
            f"`transpose` needs each of the {a.ndim} axes of {a}, and is given {len(order)}"
        )
    return permute(a, order)


def _swapaxes(b: Builder, a: Tensor, axis1: Value, axis2: Value) -> Tensor:
    first, second = as_axis(axis1, a), as_axis(axis2, a)
    return permute(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


def _sequence(b: Builder, value: Value) -> list[Tensor]:
    if not isinstance(value, tuple):
        x = as_tensor(b, value)
        b.spend(count := int(_len(b, x).array))
        value = tuple(x.selected(along(x.shape, 0, i)) for i in range(count))
    if not value:
        raise Fault(f"`{b.label}` needs at least one array")
    return [as_tensor(b, item) for item in value]


def _stack(b: Builder, arrays: Value, *, axis: Value | int = 0) -> Tensor:
    items = _sequence(b, arrays)
    return stack(b, items, as_axis(axis, items[0], extra_axes=1))


def _concatenate(b: Builder, arrays: Value, *, axis: Value | int = 0) -> Tensor:
    items = _sequence(b, arrays)
    if axis is None:
        items, axis = [reshape(b, x, (x.size,)) for x in items], 0
    if any(not x.shape for x in items):
        raise Fault("cannot concatenate a scalar", hint="make it an array of one: `[x]`")
    first = items[0]
    joined = as_axis(axis, first)
    for x in items:
        if x.ndim != first.ndim or along(x.shape, joined, 0) != along(first.shape, joined, 0):
            message = f"cannot concatenate {first} and {x} along axis {joined}"
            raise Fault(message, hint="their other axes must agree")
    return concatenate(b, items, joined)


def diagonal(x: Tensor, k: int) -> Tensor:
    """The `k`th diagonal of the last two axes."""
    *lead, rows, columns = map(range, x.shape)
    rows, columns = rows[max(-k, 0) :], columns[max(k, 0) :]
    square = x.selected((*lead, rows[: len(columns)], columns[: len(rows)]))
    axes = range(x.ndim - 1)
    return square.viewed(
        square.layout.arranged([*axes, axes[-1]], axes, dict(enumerate(square.shape)))
    )


def _diag(b: Builder, v: Tensor, k: Value | int = 0) -> Tensor:
    offset = as_integer(k, "`k`")
    if v.ndim == 2:
        return diagonal(v, offset)
    if v.ndim != 1:
        raise Fault(f"`diag` takes a vector or a matrix, not {v}")
    size = v.size + abs(offset)
    is_on = known(_diagonal_numbers((size, size), offset).array == 0)
    padded = concatenate(b, [v, filled((abs(offset),), 0, v.dtype, v.weak)], 0)
    spread = padded if offset < 0 else reshape(b, padded, (size, 1))
    return where(b, is_on, spread, filled((), 0, v.dtype, v.weak))


def _triangle(b: Builder, m: Tensor, k: Value | int, sign: int) -> Tensor:
    if not m.shape:
        raise Fault(f"`{b.label}` takes a matrix, not {m}")
    numbers = _diagonal_numbers((m.shape[-1], *m.shape)[-2:], k)
    return where(b, known(sign * numbers.array >= 0), m, filled((), 0, m.dtype, m.weak))


def _tril(b: Builder, m: Tensor, k: Value | int = 0) -> Tensor:
    return _triangle(b, m, k, -1)


def _triu(b: Builder, m: Tensor, k: Value | int = 0) -> Tensor:
    return _triangle(b, m, k, 1)


def _flip(b: Builder, m: Tensor, *, axis: Value = None) -> Tensor:
    for flipped in range(m.ndim) if axis is None else as_axes(axis, m):
        m = m.selected(along(m.shape, flipped, range(m.shape[flipped])[::-1]))
    return m


def _roll(b: Builder, a: Tensor, shift: Value, *, axis: Value = None) -> Tensor:
    x = reshape(b, a, (a.size,)) if axis is None else a
    axes = [as_axis(given, x) for given in as_integers(0 if axis is None else axis, "an axis")]
    shifts = as_integers(shift, "a shift")
    count = max(len(axes), len(shifts))
    if {len(axes), len(shifts)} - {1, count}:
        raise Fault(f"`roll` is given {len(shifts)} shifts for {len(axes)} axes")
    for turn in range(count if a.size else 0):
        rolled = axes[turn % len(axes)]
        positions = range(x.shape[rolled])
        cut = -shifts[turn % len(shifts)] % len(positions)
        parts = [x.selected(along(x.shape, rolled, p)) for p in (positions[cut:], positions[:cut])]
        x = concatenate(b, parts, rolled)
    return reshape(b, x, a.shape)


# fmt: off
BUILTINS: Builtins = {
    function.__name__.removeprefix("_"): function
    for function in (
        _zeros, _ones, _zeros_like, _eye, _arange, _len, _reshape, _transpose, _swapaxes, _stack,
        _concatenate, _diag, _tril, _triu, _flip, _roll,
    )
}
# fmt: on
