"""Small matrices for Numba: of constant shape and on the stack, with no allocation or counting.

With constant shapes LLVM unrolls and vectorises these loops, as it would in C.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numba
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bench.styles import Array

LEAST_LONG_ROW = 12

Function = TypeVar("Function", bound=Callable[..., Any])


class Decorator(Protocol):
    def __call__(self, function: Function, /) -> Function: ...


inlined: Decorator = numba.njit(fastmath=True, error_model="numpy", inline="always")
vectorised: Decorator = numba.njit(fastmath=True, error_model="numpy", forceinline=True)
"""Optimised before it is inlined, while its sizes are unknown."""
parallel: Decorator = numba.njit(fastmath=True, error_model="numpy", parallel=True)
primitive: Callable[[Any], Callable[..., Array]] = intrinsic(prefer_literal=True)


def _matrix(*types: Any, find_data: Callable[..., Any]) -> tuple[Any, Any]:
    """A signature and its code. The first type gives the scalar, and the last two the shape."""
    matrix_type = numba.types.Array(types[0].dtype, 2, "C")
    rows, columns = (each.literal_value for each in types[-2:])
    scalar_bytes = types[0].dtype.bitwidth // 8

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrix = context.make_array(matrix_type)(context, builder)
        populate_array(
            matrix,
            data=find_data(context, builder, args, rows * columns),
            shape=[cgutils.intp_t(rows), cgutils.intp_t(columns)],
            strides=[cgutils.intp_t(columns * scalar_bytes), cgutils.intp_t(scalar_bytes)],
            itemsize=scalar_bytes,
            meminfo=None,
        )
        return matrix._getvalue()

    return matrix_type(*types), generate


@primitive
def local(_: Any, like: Any, rows: Any, columns: Any) -> tuple[Any, Any]:
    """`local(like, rows, columns)` is an uninitialised matrix of `like`'s scalars."""

    def find_data(context: Any, builder: Any, args: Any, size: int) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(like.dtype), size)

    return _matrix(like, rows, columns, find_data=find_data)


@primitive
def part(_: Any, array: Any, number: Any, rows: Any, columns: Any) -> tuple[Any, Any]:
    """`part(array, i, rows, columns)` is `array.reshape(-1, rows, columns)[i]`."""

    def find_data(context: Any, builder: Any, args: Any, size: int) -> Any:
        start = context.make_array(array)(context, builder, args[0]).data
        index = context.cast(builder, args[1], number, numba.intp)
        return builder.gep(start, [builder.mul(index, cgutils.intp_t(size))])

    return _matrix(array, number, rows, columns, find_data=find_data)


def _helpers(compiled: Decorator) -> tuple[Callable[..., Array], ...]:
    """Each writes its last matrix, and gives it back."""

    @compiled
    def copy(a: Array, out: Array) -> Array:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = a[i, j]
        return out

    @compiled
    def transpose(a: Array, out: Array) -> Array:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = a[j, i]
        return out

    @compiled
    def add_product(a: Array, b: Array, out: Array, sign: int) -> Array:
        """`out += sign * a @ b`, a row at a time, so that the innermost loop is dense."""
        for i in range(out.shape[0]):
            for k in range(b.shape[0]):
                factor = a[i, k] if sign > 0 else -a[i, k]
                for j in range(out.shape[1]):
                    out[i, j] += factor * b[k, j]
        return out

    @compiled
    def product(a: Array, b: Array, out: Array) -> Array:
        for i in range(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = 0
        return add_product(a, b, out, 1)

    return copy, transpose, add_product, product


SHORT_ROWS, LONG_ROWS = _helpers(inlined), _helpers(vectorised)
"""LLVM unrolls the first. It would unroll a long row too, and then vectorise the wrong loop."""


def helpers_for(row_length: int) -> tuple[Callable[..., Array], ...]:
    return SHORT_ROWS if row_length < LEAST_LONG_ROW else LONG_ROWS


@inlined
def solve_spd(a: Array, b: Array) -> Array:
    """Elimination with no pivoting. It overwrites both, and gives `b`."""
    n = a.shape[0]
    for k in range(n):
        a[k, k] = a.dtype.type(1) / a[k, k]
        for i in range(k + 1, n):
            factor = a[k, i] * a[k, k]
            for j in range(i, n):
                a[i, j] -= factor * a[k, j]
            for j in range(b.shape[1]):
                b[i, j] -= factor * b[k, j]
    for k in range(n - 1, -1, -1):
        for i in range(k + 1, n):
            for j in range(b.shape[1]):
                b[k, j] -= a[k, i] * b[i, j]
        for j in range(b.shape[1]):
            b[k, j] *= a[k, k]
    return b


@inlined
def cofactors(a: Array, out: Array) -> Array:
    """Of a 3 x 3 matrix; gives the determinant."""
    for i in range(3):
        for j in range(3):
            i1, i2, j1, j2 = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
            out[i, j] = a[i1, j1] * a[i2, j2] - a[i1, j2] * a[i2, j1]
    return a[0, 0] * out[0, 0] + a[0, 1] * out[0, 1] + a[0, 2] * out[0, 2]
