"""The family that reduces along axes, with NumPy's `axis` and `keepdims`."""

from collections.abc import Callable

from fus_compiler.frontend.arithmetic import apply, convert, promote, readable, truth
from fus_compiler.frontend.arrays import permute, reduce, reshape
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.signatures import Builtins
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.values import Value, as_axes, as_axis, as_integer
from fus_ir.dag import ReduceOp
from fus_ir.types import DType


def summable(b: Builder, x: Tensor) -> Tensor:
    """As in NumPy, integers and bools are added up in 64 bits."""
    if kind_of(x.dtype) >= Kind.FLOAT:
        return readable(b, x)
    return convert(b, x, DType.U64 if x.dtype.is_unsigned else DType.I64, x.weak)


def reduce_axes(
    b: Builder, op: ReduceOp, x: Tensor, axis: Value | int, keepdims: Value | int = False
) -> Tensor:
    if op in ("argmin", "argmax") and axis is not None:
        axis = as_axis(axis, x)
    reduced = range(x.ndim) if axis is None else sorted(as_axes(axis, x))
    kept = [index for index in range(x.ndim) if index not in reduced]
    result = reduce(b, op, permute(x, [*kept, *reduced]), len(kept))
    if not as_integer(keepdims, "`keepdims`"):
        return result
    return reshape(b, result, tuple(size if i in kept else 1 for i, size in enumerate(x.shape)))


def _reduction(op: ReduceOp) -> Callable[..., Tensor]:
    def run(b: Builder, a: Tensor, *, axis: Value = None, keepdims: Value | int = False) -> Tensor:
        if op in ("sum", "prod"):
            a = summable(b, a)
        if op in ("any", "all"):
            a = truth(b, a)
        return reduce_axes(b, op, a, axis, keepdims)

    return run


def _mean(b: Builder, a: Tensor, *, axis: Value = None, keepdims: Value | int = False) -> Tensor:
    total = reduce_axes(b, "sum", promote(b, [a], Kind.FLOAT)[0], axis, keepdims)
    return apply(b, "divide", total, known(a.size // max(total.size, 1)))


_OPS: tuple[ReduceOp, ...] = ("sum", "prod", "min", "max", "argmin", "argmax", "any", "all")
BUILTINS: Builtins = {**{op: _reduction(op) for op in _OPS}, "mean": _mean}
