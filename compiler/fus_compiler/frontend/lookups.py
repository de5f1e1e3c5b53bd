"""`table[index]`: one `Lookup` of just the entries that are asked for, or a view of each row."""

from collections.abc import Sequence

import numpy as np

from fus_compiler.frontend import indexing
from fus_compiler.frontend.arithmetic import as_signed
from fus_compiler.frontend.arrays import permute, reshape
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, Var, check_shape, filled, known
from fus_compiler.frontend.layout import Layout, whole_box
from fus_compiler.frontend.operations import Lookup
from fus_compiler.frontend.selection import Selection, expanded, select
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.tables import Table, table_of
from fus_compiler.frontend.values import Value
from fus_ir import limits


def read_table(b: Builder, table: Table, indices: Sequence[Value]) -> Tensor | Table:
    selection, row_axes = select(b, table, indices), len(table.rows)
    within_row = _within_row(table, indices)
    if within_row is not None and _picks_leave_rows(b, table, selection):
        return table_of(b, indexing.read(b, table.row, within_row), table.rows)

    for axis, (length, part) in enumerate(zip(table.rows, selection.box, strict=False)):
        is_long = isinstance(part, range) and len(part) > limits.WHOLE_TABLE_SCALARS
        if axis in selection.sliced_axes and (is_long or isinstance(length, str)):
            hint = "that axis takes no slice; give an integer, or an array such as `i + arange(3)`"
            raise Fault(f"{table} needs an index for its axis of size {length}", hint=hint)
    check_shape(selection.shape)
    if 0 in selection.shape:
        return filled(selection.shape, 0, table.row.dtype)

    picks = dict(zip(selection.picks, selection.index_args(), strict=True))
    row = [picks.pop(a) if a in picks else _positions(b, selection, a) for a in range(row_axes)]
    has_named_rows = any(isinstance(length, str) for length in table.rows)
    lookup = Lookup(checked=has_named_rows or selection.needs_check(b, table))
    args = [_source(table, selection), *row, *picks.values()]
    plain = b.compute(lookup, args, Var(table.row.dtype, selection.plain_shape), weak=False)
    return reshape(b, permute(plain, selection.order), selection.shape)


def _within_row(table: Table, indices: Sequence[Value]) -> list[Value] | None:
    """The rest of an index that starts with a `:` for each axis of rows."""
    rest = expanded(table, indices)
    for _ in table.rows:
        while rest[0] is ...:
            del rest[0]
        if rest.pop(0) != slice(None):
            return None
    return rest


def _picks_leave_rows(b: Builder, table: Table, selection: Selection) -> bool:
    """Whether index arrays can be applied to each row, and had better be."""
    if not selection.picks:
        return True
    are_known = all(pick.is_known for pick in selection.picks.values())
    come_after = selection.picks_position >= len(table.rows)
    return are_known and come_after and (b.is_in_main or not table.is_small)


def _positions(b: Builder, selection: Selection, axis: int) -> Tensor:
    """A constant index or a slice of an axis of rows, as an index for each entry of the result."""
    shape, positions = selection.plain_shape, as_signed(b, known(np.asarray(selection.box[axis])))
    first_sliced = len(selection.picks_shape)
    labels = [first_sliced + selection.sliced_axes.index(axis)] if positions.shape else []
    layout = positions.layout.arranged(labels, range(len(shape)), dict(enumerate(shape)))
    return positions.viewed(layout)


def _source(table: Table, selection: Selection) -> Tensor:
    """The view of a row: the result's axes, and then those of the row that are picked from."""
    _, strides, offset = table.row.layout
    region = selection.region(Layout(table.shape, (0,) * len(table.rows) + strides, offset))
    box = list(whole_box(region.shape[: len(selection.plain_shape)]))
    picked = [0 if axis < len(table.rows) else range(table.shape[axis]) for axis in selection.picks]
    return table.row.viewed(region.selected((*box, *picked)))
