"""Understands an index as NumPy does: which part is constant, and where the picked axes go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fus_compiler.frontend.arithmetic import as_signed, common_shape
from fus_compiler.frontend.bounds import bounds_of
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.layout import Box, Layout, box_shape, whole_box
from fus_compiler.frontend.source import Fault, counted
from fus_compiler.frontend.tables import LONGEST, Table
from fus_compiler.frontend.values import Value, as_integer, as_tensor, describe
from fus_ir.types import DType, Shape

_SPELT_OUT_PICKS = 64
"""Up to this many constant positions in index arrays are each a slice of their own."""


@dataclass(frozen=True)
class Selection:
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

    def needs_check(self, b: Builder, x: Tensor | Table) -> bool:
        ranges = ((bounds_of(pick), x.shape[axis]) for axis, pick in self.picks.items())
        in_range = all(low >= 0 and high < size for (low, high), size in ranges)
        return not (in_range or b.at.source.is_library)


def select(b: Builder, x: Tensor | Table, indices: Sequence[Value]) -> Selection:
    box: list[int | range] = []
    picks: dict[int, Tensor] = {}
    sliced_axes: list[int] = []
    sizes: list[int] = []
    # NumPy leaves the picks' axes where the picks stand if they are adjacent, else puts them first.
    pick_places: list[tuple[int, int]] = []
    is_adjacent = True
    previous_was_pick = False
    for index in expanded(x, indices):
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
        previous_was_pick = isinstance(index, Tensor | tuple | Table)

    picks_shape = common_shape(list(picks.values())) if picks else ()
    picks = {axis: pick.broadcast(picks_shape) for axis, pick in picks.items()}
    position, place = pick_places[0] if picks and is_adjacent else (0, 0)
    shape = (*sizes[:place], *picks_shape, *sizes[place:])
    return Selection(tuple(box), picks, picks_shape, tuple(sliced_axes), position, shape)


def expanded(x: Tensor | Table, indices: Sequence[Value]) -> list[Value]:
    """With a full slice for each axis that `...` stands for, or that is left over."""
    if len(indices) == 1 and isinstance(indices[0], tuple):
        indices = indices[0]
    given = sum(index is not None and index is not ... for index in indices)
    if given > x.ndim:
        has = f"has {counted(x.ndim, 'axis', 'axes')}" if x.ndim else "is a scalar"
        message = f"{x} {has}, so it cannot take {counted(given, 'index', 'indices')}"
        hint = "a program sees one element, so there is no batch axis to index"
        raise Fault(message, hint=hint if isinstance(x, Tensor) else None)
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


def as_index(b: Builder, index: Value) -> Tensor:
    """Integers, in 32 bits if they can be."""
    pick = as_tensor(b, index) if isinstance(index, tuple | Table) else index
    if not isinstance(pick, Tensor) or (pick.size and not pick.dtype.reads_as.is_integer):
        hint = "`/` gives a float and `//` an integer; `i32(x)` converts"
        if isinstance(pick, Tensor) and pick.dtype is DType.BOOL:
            hint = "no shape depends on data, so there are no masks; use `where(mask, a, b)`"
        raise Fault(f"an index must be an integer, not {describe(pick)}", hint=hint)
    return as_signed(b, pick)


def check_range(pick: Tensor, size: int, where: str, counts_back: bool) -> None:
    """Refuses an index that is certain to be out of range."""
    (low, high), least = bounds_of(pick), -size if counts_back else 0
    is_sure = pick.is_known or low >= size or high < least
    if size == 0 or (is_sure and not least <= low <= high < size):
        hint = f"indices run from 0 to {size - 1}" if 0 < size < LONGEST else None
        if low < 0 and not counts_back:
            hint = "a table's indices do not count from the end; write `t[len(t) - 1]`"
        raise Fault(f"index {high if high >= size else low} is out of range for {where}", hint=hint)


def _pick(b: Builder, index: Value, x: Tensor | Table, axis: int) -> Tensor:
    """A constant index is made non-negative."""
    pick, size = as_index(b, index), x.shape[axis]
    if pick.size:
        where = f"axis {axis} of {x}" if x.ndim > 1 else str(x)
        check_range(pick, size, where, counts_back=isinstance(x, Tensor))
    if pick.is_known and isinstance(x, Tensor):
        positions = pick.compact_array.astype(np.int32) % max(size, 1)
        return known(positions, pick.weak).broadcast(pick.shape)
    return pick
