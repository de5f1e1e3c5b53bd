"""Reads and writes `x[index]` with NumPy's meaning.

Constant positions and slices become views and assemblies. Only an index that is known at run
time, or a long array of constant ones, becomes a gather or a scatter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fus_compiler.frontend.arithmetic import (
    as_signed,
    broadcast_shapes,
    common_shape,
    convert_to_store,
    promote,
)
from fus_compiler.frontend.arrays import assemble, permute, reshape
from fus_compiler.frontend.bounds import bounds_of
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Assemble, Gather, Scatter, Tensor, Var, check_shape, known
from fus_compiler.frontend.layout import (
    Box,
    Layout,
    box_shape,
    box_within,
    overlap,
    whole_box,
)
from fus_compiler.frontend.source import Fault, counted
from fus_compiler.frontend.values import Value, as_integer, as_tensor, describe
from fus_ir.types import DType, Shape

_SPELT_OUT_PICKS = 64
"""Up to this many constant positions in index arrays are each a slice of their own."""
_REMEMBERED_WRITES = 128


@dataclass(frozen=True)
class _Selection:
    """An index, understood. It gives `picks_shape` followed by the sliced axes, then rearranged."""

    box: Box
    """The constant part. An axis that is picked from is whole here."""
    picks: dict[int, Tensor]
    """By axis: integer arrays and run-time integers, broadcast to `picks_shape`."""
    picks_shape: Shape
    sliced_axes: tuple[int, ...]
    picks_position: int
    """How many sliced axes come before the picks' axes in the result."""
    shape: Shape
    """The result's, with an axis for each `None`."""

    @property
    def plain_shape(self) -> Shape:
        sizes = box_shape(tuple(self.box[axis] for axis in self.sliced_axes))
        return (*self.picks_shape, *sizes)

    @property
    def order(self) -> list[int]:
        """For each axis of the result, `None`s aside, its place in `plain_shape`."""
        picked = range(len(self.picks_shape))
        sliced = range(len(picked), len(self.plain_shape))
        return [*sliced[: self.picks_position], *picked, *sliced[self.picks_position :]]

    @property
    def is_spelt_out(self) -> bool:
        are_known = all(pick.is_known for pick in self.picks.values())
        return are_known and prod(self.picks_shape) <= _SPELT_OUT_PICKS

    def spelt_out(self) -> Iterator[tuple[Box, Box]]:
        """For each constant pick, its box in the indexed value and its box in `plain_shape`."""
        rest = whole_box(self.plain_shape[len(self.picks_shape) :])
        for position in np.ndindex(self.picks_shape):
            picked = {axis: int(pick.array[position]) for axis, pick in self.picks.items()}
            box = tuple(picked.get(axis, part) for axis, part in enumerate(self.box))
            yield box, (*position, *rest)

    def region(self, layout: Layout) -> Layout:
        """`plain_shape`, followed by the axes that are picked from."""
        axes = [axis for axis, part in enumerate(self.box) if isinstance(part, range)]
        order = [axes.index(axis) for axis in (*self.sliced_axes, *self.picks)]
        layout = layout.selected(self.box).permuted(order)
        return layout.broadcast((*self.picks_shape, *layout.shape))

    def index_args(self) -> list[Tensor]:
        shape = self.plain_shape
        axes = range(len(self.picks_shape)), range(len(shape)), dict(enumerate(shape))
        return [pick.viewed(pick.layout.arranged(*axes)) for pick in self.picks.values()]

    def needs_check(self, b: Builder, x: Tensor) -> bool:
        ranges = ((bounds_of(pick), x.shape[axis]) for axis, pick in self.picks.items())
        in_range = all(low >= 0 and high < size for (low, high), size in ranges)
        return not (in_range or b.at.source.is_library)


def read(b: Builder, x: Tensor, indices: Sequence[Value]) -> Tensor:
    selection = _select(b, x, indices)
    shape = selection.plain_shape
    if 0 in shape:
        return x.viewed(Layout.dense(selection.shape))
    if not selection.picks:
        plain = read_box(b, x, selection.box)
    elif layout := _strided_picks(selection, x):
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


def _strided_picks(selection: _Selection, x: Tensor) -> Layout | None:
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
    selection = _select(b, x, indices)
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


def _select(b: Builder, x: Tensor, indices: Sequence[Value]) -> _Selection:
    box: list[int | range] = []
    picks: dict[int, Tensor] = {}
    sliced_axes: list[int] = []
    sizes: list[int] = []
    # NumPy leaves the picks' axes where the picks stand if they are adjacent, else puts them first.
    pick_places: list[tuple[int, int]] = []
    is_adjacent = True
    previous_was_pick = False
    for index in _expanded(x, indices):
        axis = len(box)
        if index is None:
            sizes.append(1)
        elif isinstance(index, slice):
            box.append(span := _span(index, x.shape[axis]))
            sliced_axes.append(axis)
            sizes.append(len(span))
        elif index is not ...:
            pick = _pick(b, index, x, axis)
            is_adjacent &= previous_was_pick or not pick_places
            pick_places.append((len(sliced_axes), len(sizes)))
            if pick.is_known and not pick.shape:
                box.append(int(pick.array))
            else:
                box.append(range(x.shape[axis]))
                picks[axis] = pick
        previous_was_pick = isinstance(index, Tensor | tuple)

    picks_shape = common_shape(list(picks.values())) if picks else ()
    picks = {axis: pick.broadcast(picks_shape) for axis, pick in picks.items()}
    position, place = pick_places[0] if picks and is_adjacent else (0, 0)
    shape = (*sizes[:place], *picks_shape, *sizes[place:])
    check_shape(shape)
    return _Selection(tuple(box), picks, picks_shape, tuple(sliced_axes), position, shape)


def _expanded(x: Tensor, indices: Sequence[Value]) -> list[Value]:
    """With a full slice for each axis that `...` stands for, or that is left over."""
    if len(indices) == 1 and isinstance(indices[0], tuple):
        indices = indices[0]
    given = sum(index is not None and index is not ... for index in indices)
    if given > x.ndim:
        has = f"has {counted(x.ndim, 'axis', 'axes')}" if x.ndim else "is a scalar"
        raise Fault(
            f"{x} {has}, so it cannot take {counted(given, 'index', 'indices')}",
            hint="a program sees one element, so there is no batch axis to index",
        )
    ellipses = [place for place, index in enumerate(indices) if index is ...]
    if len(ellipses) > 1:
        raise Fault("an index may hold only one `...`")
    place = ellipses[0] if ellipses else len(indices)
    return [*indices[:place], *[slice(None)] * (x.ndim - given), *indices[place:]]


def _span(index: slice, size: int) -> range:
    bounds = (index.start, index.stop, index.step)
    start, stop, step = (None if v is None else as_integer(v, "a slice's bound") for v in bounds)
    if step == 0:
        raise Fault("a slice's step cannot be 0")
    return range(size)[start:stop:step]


def _pick(b: Builder, index: Value, x: Tensor, axis: int) -> Tensor:
    """An integer index, in 32 bits if it can be. A constant one is made non-negative."""
    pick = as_tensor(b, index) if isinstance(index, tuple) else index
    if not isinstance(pick, Tensor) or (pick.size and not pick.dtype.reads_as.is_integer):
        hint = "`/` gives a float and `//` an integer; `i32(x)` converts"
        if isinstance(pick, Tensor) and pick.dtype is DType.BOOL:
            hint = "no shape depends on data, so there are no masks; use `where(mask, a, b)`"
        raise Fault(f"an index must be an integer, not {describe(pick)}", hint=hint)
    size = x.shape[axis]
    low, high = bounds_of(pick) if pick.size else (0, 0)
    is_sure = pick.is_known or low >= size or high < -size
    if pick.size and (size == 0 or (is_sure and not -size <= low <= high < size)):
        where = f"axis {axis} of {x}" if x.ndim > 1 else str(x)
        message = f"index {high if high >= size else low} is out of range for {where}"
        raise Fault(message, hint=f"indices run from 0 to {size - 1}" if size else None)
    if pick.is_known:
        positions = pick.compact_array.astype(np.int32) % max(size, 1)
        return known(positions, pick.weak).broadcast(pick.shape)
    return as_signed(b, pick)
