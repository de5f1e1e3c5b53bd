"""Reads and writes `x[index]` with NumPy's meaning.

Constant positions and slices become views and assemblies. Only an index that is known at run
time, or a long array of constant ones, becomes a gather or a scatter.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from fus_compiler.frontend.arithmetic import (
    broadcast_shapes,
    convert_to_store,
    promote,
)
from fus_compiler.frontend.arrays import assemble, permute, reshape
from fus_compiler.frontend.bounds import bounds_of
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, Var, check_shape, known
from fus_compiler.frontend.layout import (
    Box,
    Layout,
    box_shape,
    box_within,
    overlap,
    whole_box,
)
from fus_compiler.frontend.operations import Assemble, Gather, Scatter
from fus_compiler.frontend.selection import Selection, select
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import Value

_REMEMBERED_WRITES = 128


def read(b: Builder, x: Tensor, indices: Sequence[Value]) -> Tensor:
    selection = select(b, x, indices)
    check_shape(selection.shape)
    if 0 in selection.shape:
        return x.viewed(Layout.dense(selection.shape))
    if not selection.picks:
        return reshape(b, read_box(b, x, selection.box), selection.shape)
    shape = selection.plain_shape
    if all(pick.is_known for pick in selection.picks.values()):
        b.spend(prod(shape if x.is_known else selection.picks_shape) // 256)
    if layout := _strided_picks(selection, x):
        plain = x.viewed(layout)
    elif x.is_known and all(pick.is_known for pick in selection.picks.values()):
        source = x.viewed(selection.region(x.layout)).array
        picks = (pick.array for pick in selection.index_args())
        plain = known(source[(*np.indices(shape, sparse=True), *picks)], x.weak)
    elif selection.is_spelt_out:
        pieces = [(place, read_box(b, x, box)) for box, place in selection.spelt_out()]
        plain = assemble(b, shape, pieces)
    else:
        weak = all(pick.weak for pick in selection.picks.values())
        [x] = promote(b, [x], weak=weak)
        args = [x.viewed(selection.region(x.layout)), *selection.index_args()]
        bounds = bounds_of(x) if x.dtype.is_integer else None
        result = Var(x.dtype, shape, bounds=bounds)
        plain = b.compute(Gather(selection.needs_check(b, x)), args, result, x.weak)
    return reshape(b, permute(plain, selection.order), selection.shape)


def read_box(b: Builder, x: Tensor, box: Box) -> Tensor:
    """Takes the part from the value that was written there, if one was, so that writes merge."""
    shape, weak = box_shape(box), x.weak
    for _ in range(_REMEMBERED_WRITES if 0 not in shape else 0):
        if not (node := x.maker) or not isinstance(node.operation, Assemble):
            break
        pieces = zip(reversed(node.operation.boxes), reversed(node.args), strict=True)
        written, piece = next((w, piece) for w, piece in pieces if overlap(w, box))
        if (inner := box_within(written, box)) is None:
            break
        x, box = piece, inner
    return reshape(b, x.selected(box), shape).with_weak(weak)


def _strided_picks(selection: Selection, x: Tensor) -> Layout | None:
    """The view that constant picks amount to, if they are evenly spaced."""
    if not all(pick.is_known for pick in selection.picks.values()):
        return None
    region, count = selection.region(x.layout), len(selection.picks_shape)
    offsets = np.zeros(selection.picks_shape, np.int64)
    for axis, pick in selection.picks.items():
        offsets += pick.array.astype(np.int64) * x.layout.strides[axis]
    strides = []
    for axis in range(count):
        steps = np.unique(np.diff(offsets, axis=axis))
        if len(steps) > 1:
            return None
        strides.append(int(steps.sum()))
    strides += region.strides[count : len(selection.plain_shape)]
    return Layout.of(selection.plain_shape, strides, region.offset + int(offsets.flat[0]))


def write(b: Builder, x: Tensor, indices: Sequence[Value], value: Tensor) -> Tensor:
    """`x` with a part replaced."""
    selection = select(b, x, indices)
    check_shape(selection.shape)
    given = value
    while value.ndim > len(selection.shape) and value.shape[0] == 1:
        value = reshape(b, value, value.shape[1:])
    if broadcast_shapes(value.shape, selection.shape) != selection.shape:
        raise Fault(f"cannot store {given} in a part of shape {list(selection.shape)}")
    stored = convert_to_store(b, value, x.dtype, f"a part of {x}")
    if x.weak:
        weak = all(pick.weak for pick in selection.picks.values())
        x, stored = promote(b, [x, value], weak=weak)
    if 0 in selection.shape:
        return x

    order = selection.order
    ordered_shape = tuple(selection.plain_shape[axis] for axis in order)
    ordered = reshape(b, stored.broadcast(selection.shape), ordered_shape)
    plain = permute(ordered, [order.index(axis) for axis in range(len(order))])
    if selection.is_spelt_out:
        pieces = [(box, plain.selected(place)) for box, place in selection.spelt_out()]
        return assemble(b, x.shape, [(whole_box(x.shape), x), *pieces])
    scatter = Scatter(selection.region(Layout.dense(x.shape)), selection.needs_check(b, x))
    return b.compute(scatter, [x, plain, *selection.index_args()], Var(x.dtype, x.shape), x.weak)
