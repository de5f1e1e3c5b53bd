"""Operations that move or combine the entries of tensors: reshape, assemble, reduce, contract.

Callers have checked the shapes. Known arguments fold, and no node ever sees an empty tensor.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from fus_compiler.frontend.arithmetic import apply, convert, promote, readable
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, Var, check_shape, filled, known
from fus_compiler.frontend.layout import Box, Layout, box_index, box_shape, whole_box
from fus_compiler.frontend.operations import Assemble, Contract, Elementwise, Reduce
from fus_compiler.frontend.promotion import check_order
from fus_compiler.frontend.source import Fault
from fus_compiler.library import primitives
from fus_ir import limits
from fus_ir.dag import ReduceOp
from fus_ir.types import DType, Shape

_DENSE_SCALARS = 4096
"""A larger constant that is mostly one broadcast number is assembled at run time."""


def reshape(b: Builder, x: Tensor, shape: Shape) -> Tensor:
    check_shape(shape)
    if x.size == 0:
        return filled(shape, 0, x.dtype, x.weak)
    if layout := x.layout.reshaped(shape):
        return x.viewed(layout)
    if x.is_known:
        check_shape(shape, limits.CONSTANT_SCALARS)
        b.spend(x.size // 256)
        return known(x.array.reshape(shape), x.weak)
    copy = b.compute(Elementwise("copy"), [x], Var(x.dtype, x.shape), x.weak)
    return copy.viewed(Layout.dense(shape))


def zeros_like(b: Builder, x: Tensor) -> Tensor:
    return convert(b, filled(x.shape, 0, x.dtype, x.weak), x.dtype, x.weak)


def permute(x: Tensor, axes: Sequence[int]) -> Tensor:
    return x.viewed(x.layout.permuted(axes))


def along(shape: Shape, axis: int, part: int | range) -> Box:
    """The box that takes `part` of one axis, and all of the others."""
    box = whole_box(shape)
    return (*box[:axis], part, *box[axis + 1 :])


def assemble(b: Builder, shape: Shape, pieces: Sequence[tuple[Box, Tensor]]) -> Tensor:
    """Writes each piece, broadcast, to its box. They have one type, and together cover `shape`."""
    check_shape(shape)
    dtype, weak = pieces[0][1].dtype, pieces[0][1].weak
    pieces = [(box, x.broadcast(box_shape(box))) for box, x in pieces if 0 not in box_shape(box)]
    if not pieces:
        return filled(shape, 0, dtype, weak)
    dtype = pieces[0][1].dtype  # An empty piece has no storage type.
    if pieces[-1][0] == whole_box(shape):
        return pieces[-1][1]
    boxes, args = zip(*pieces, strict=True)
    if all(x.is_known for x in args):
        stored = sum(x.compact_array.size for x in args)
        if prod(shape) <= min(max(_DENSE_SCALARS, 8 * stored), limits.CONSTANT_SCALARS):
            b.spend(prod(shape) // 1024)
            array = np.empty(shape, dtype.numpy_name)
            for box, x in pieces:
                array[box_index(box)] = x.array
            return known(array, weak)
    return b.compute(Assemble(boxes), args, Var(dtype, shape), weak)


def stack(b: Builder, items: Sequence[Tensor], axis: int = 0) -> Tensor:
    if not items:
        return filled((0,), 0, DType.F64, weak=True)
    first = items[0]
    for item in items:
        if item.shape != first.shape:
            raise Fault(
                f"cannot stack {first} and {item}: their shapes differ",
                hint="`concatenate([a, b])` joins arrays end to end",
            )
    shape = (*first.shape[:axis], len(items), *first.shape[axis:])
    items = promote(b, items)
    if len(items) == 1:
        return reshape(b, items[0], shape)
    return assemble(b, shape, [(along(shape, axis, i), x) for i, x in enumerate(items)])


def concatenate(b: Builder, items: Sequence[Tensor], axis: int) -> Tensor:
    first = items[0].shape
    shape = (*first[:axis], sum(x.shape[axis] for x in items), *first[axis + 1 :])
    pieces, start = [], 0
    for x in promote(b, items):
        pieces.append((along(shape, axis, range(start, start + x.shape[axis])), x))
        start += x.shape[axis]
    return assemble(b, shape, pieces)


def reduce(b: Builder, op: ReduceOp, x: Tensor, kept_axes: int) -> Tensor:
    """Reduces every axis of `x` after the first `kept_axes`."""
    x, shape, count = readable(b, x), x.shape[:kept_axes], prod(x.shape[kept_axes:])
    if op not in ("sum", "prod"):
        check_order(x)
    finds_index = op in ("argmin", "argmax")
    dtype = DType.I64 if finds_index else x.dtype
    if count == 0 and op not in ("sum", "prod", "any", "all"):
        raise Fault(f"`{b.label}` of no entries has no value")
    if x.size == 0 or (count == 1 and finds_index):
        return filled(shape, op in ("prod", "all"), dtype, x.weak)
    if count == 1:
        return reshape(b, x, shape)
    if x.is_known:
        b.spend(x.size // 1024)
        with np.errstate(all="ignore"):
            folded = getattr(np, op)(_precisely(x).reshape(*shape, count), axis=-1)
        return known(primitives.convert(np.asarray(folded), dtype), x.weak)
    if finds_index:
        index = b.compute(Reduce(op), [x], Var(DType.I32, shape, bounds=(0, count - 1)), x.weak)
        return convert(b, index, dtype, x.weak)
    return b.compute(Reduce(op), [x], Var(dtype, shape), x.weak)


def contract(b: Builder, x: Tensor, y: Tensor, kept_axes: int) -> Tensor:
    """Sums `x * y`, of one type and shape, over every axis after the first `kept_axes`."""
    shape = x.shape[:kept_axes]
    if x.size == 0:
        return filled(shape, 0, x.dtype, x.weak)
    if prod(shape) == x.size:
        return reshape(b, apply(b, "multiply", x, y), shape)
    if x.is_known and y.is_known and x.size <= limits.CONSTANT_SCALARS:
        b.spend(x.size // 256)
        with np.errstate(all="ignore"):
            folded = (_precisely(x) * _precisely(y)).sum(axis=tuple(range(kept_axes, x.ndim)))
        return known(primitives.convert(np.asarray(folded), x.dtype), x.weak)
    return b.compute(Contract(), [x, y], Var(x.dtype, shape), x.weak)


def _precisely(x: Tensor) -> primitives.Array:
    """Extended precision hides the order in which this machine's NumPy adds."""
    return (
        x.array.astype(np.result_type(x.array, np.longdouble)) if x.dtype.real.is_float else x.array
    )
