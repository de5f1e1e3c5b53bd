"""Operators and builtins on whole tables, which run once for each row and give tables.

A call means what it means in NumPy on the tables' whole shapes. A rule finds the call on one row
that comes to the same. Where there is none, a small table is used as an ordinary array.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fus_compiler.frontend.arrays import reshape
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.origins import origins_of
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.tables import Table, table_of
from fus_compiler.frontend.values import Function, Value, as_integers, as_tensor, describe

Arguments = dict[str, Value]
Rule = Callable[[Builder, Table, Arguments], Arguments]
"""Adapts the arguments that are not tables to one row, or raises a `Fault`.

All tables among them have the rows and the rank of the one that it is given.
"""


def lifted(b: Builder, function: Function, rule: Rule) -> Function:
    return replace(function, run=lambda given: over_rows(b, rule, given, function.run))


def over_rows(b: Builder, rule: Rule, given: Arguments, run: Callable[[Arguments], Value]) -> Value:
    """`run(given)`, where `run` knows nothing of tables."""
    if not (tables := list(_tables_in(tuple(given.values())))):
        return run(given)
    lead = max(tables, key=lambda table: (not table.is_small, table.ndim))
    if lead.is_small and not b.is_in_main:
        return run(_replaced(given, lambda table: table.whole(b)))
    b.require_main("work on a whole table")
    try:
        _check_uniform(lead, given)
        of_row = rule(b, lead, _replaced(given, lambda table: _aligned(b, table, lead)))
    except Fault:
        if not lead.is_small:
            raise
        return run(_replaced(given, lambda table: table.whole(b)))
    try:
        return _as_tables(b, run(_replaced(of_row, lambda table: table.row)), lead)
    except Fault as fault:
        fault.notes.append(f"this works on each row of {lead}")
        raise


def entry_by_entry(b: Builder, lead: Table, given: Arguments) -> Arguments:
    def adapted(value: Value) -> Value:
        x = as_tensor(b, value) if isinstance(value, tuple) else value
        if not isinstance(x, Tensor) or (extra := x.ndim - lead.row.ndim) <= 0:
            return x
        if extra > len(lead.rows) or set(x.shape[:extra]) != {1}:
            raise _mismatch(lead, x)
        return reshape(b, x, x.shape[extra:])

    return {name: adapted(value) for name, value in given.items()}


def along_axes(b: Builder, lead: Table, given: Arguments, default: int | None = None) -> Arguments:
    return entry_by_entry(b, lead, given | {"axis": None}) | _axis(b, lead, given, default, 0)


def joining(b: Builder, lead: Table, given: Arguments, new_axes: int) -> Arguments:
    arrays = given["arrays"]
    if not isinstance(arrays, tuple) or not all(isinstance(item, Table) for item in arrays):
        raise Fault(f"`{b.label}` can join {lead} only with other tables")
    return given | _axis(b, lead, given, 0, new_axes)


def on_matrices(b: Builder, lead: Table, given: Arguments) -> Arguments:
    if lead.row.ndim < 2:
        raise _across_rows(b, lead)
    return entry_by_entry(b, lead, given)


def by_vectors(b: Builder, lead: Table, given: Arguments) -> Arguments:
    """A product of the table's last axis with a vector or a matrix."""
    left, right = given["x1"], given["x2"]
    if isinstance(left, Table) and left.row.shape and isinstance(right, Tensor) and right.ndim <= 2:
        return given
    raise _across_rows(b, lead)


def as_matmul(b: Builder, lead: Table, given: Arguments) -> Arguments:
    return (by_vectors if lead.row.ndim < 2 else on_matrices)(b, lead, given)


def _axis(
    b: Builder, lead: Table, given: Arguments, default: int | None, new_axes: int
) -> Arguments:
    """Counted from the end, an axis is the same of a row as of the table."""
    axis, count = given.get("axis", default), lead.ndim + new_axes
    axes = as_integers(0 if axis is None else axis, "an axis")
    if any(-count <= given < count and given % count < len(lead.rows) for given in axes):
        raise _across_rows(b, lead)
    if beyond := [given for given in axes if not -count <= given < count]:
        raise Fault(f"{lead} has no axis {beyond[0]}")
    from_end = tuple(known(given % count - count) for given in axes)
    return {"axis": from_end[0] if len(from_end) == 1 else from_end}


def _across_rows(b: Builder, table: Table) -> Fault:
    hint = "loop over its rows, or pass them as an `input` and use a call such as `batch.sum`"
    return Fault(f"`{b.label}` cannot work across the rows of {table}", hint=hint)


def _mismatch(table: Table, other: Value) -> Fault:
    hint = "tables need the same rows and as many axes; `counts[:, None]` adds an axis"
    return Fault(f"the shapes of {table} and {describe(other)} do not match", hint=hint)


def _check_uniform(table: Table, given: Arguments) -> None:
    if origins_of(*given.values()):
        message = f"{table} cannot be combined with a value that differs between elements"
        raise Fault(message, hint="look up this element's row first: `t[i]`")


def _aligned(b: Builder, table: Table, lead: Table) -> Table | Tensor:
    if (table.rows, table.ndim) == (lead.rows, lead.ndim):
        return table
    if not table.is_small:
        raise _mismatch(lead, table)
    return table.whole(b)


def _tables_in(value: Value) -> Iterator[Table]:
    if isinstance(value, Table):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _tables_in(item)


def _replaced(given: Arguments, change: Callable[[Table], Value]) -> Arguments:
    def replaced(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(replaced, value))
        return change(value) if isinstance(value, Table) else value

    return {name: replaced(value) for name, value in given.items()}


def _as_tables(b: Builder, result: Value, lead: Table) -> Value:
    if isinstance(result, tuple):
        return tuple(_as_tables(b, item, lead) for item in result)
    return table_of(b, as_tensor(b, result), lead.rows)
