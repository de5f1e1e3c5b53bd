"""Reads and writes of tables, which stay in global memory. No row outside one is ever touched."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from fus_compiler.batch.calls import Put
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import ZERO, literal
from fus_compiler.lower.indexing import Indexing
from fus_compiler.lower.lanes import Index, Point
from fus_compiler.lower.values import Fetch, Values, flat_offset
from fus_compiler.mapping.layout import used_mask
from fus_compiler.mapping.routes import Nest
from fus_compiler.mapping.steps import Access, Compute
from fus_ir.dag import Take
from fus_ir.types import DType


class Tables:
    def __init__(self, values: Values, indexing: Indexing) -> None:
        self.values, self.b, self.indexing = values, values.b, indexing

    def look_up(
        self, step: Compute, points: Sequence[Point], args: Sequence[Fetch]
    ) -> list[k.Expression]:
        """An entry outside the table reads as zero."""
        b, table = self.b, _table_of(step)
        lengths = [*map(self._length, table.value.extent)]
        lengths += (literal(extent, DType.I64) for extent in table.shape[len(step.shape) :])
        rank, memory = len(table.value.extent), self.values.tables[table.value.id, False]
        wanted: dict[k.Expression, list[tuple[k.Variable, k.Expression, int]]] = {}
        variables = []
        for point in points:
            indices, inside = self._checked(step, point, [arg(point) for arg in args], lengths)
            row = indices[0]
            for index, length in zip(indices[1:rank], lengths[1:], strict=False):
                row = b.op("add", b.op("multiply", row, length), index)
            chosen = (Index.of(b.op("cast", i, dtype=DType.I32)) for i in indices[rank:])
            variables.append(b.declare(b.hint, literal(0, step.result.dtype)))
            place = self._place(table, row, (*point, *chosen))
            wanted.setdefault(inside, []).append((variables[-1], *place))
        for inside, entries in wanted.items():
            with b.when(inside):
                for variable, index, offset in entries:
                    b.add(k.Assign(variable, b.load(memory, index, offset)))
        return list(map(b.read, variables))

    def put(
        self, step: Compute, nest: Nest, points: Sequence[Point], args: Sequence[Fetch]
    ) -> list[k.Expression]:
        b, scalars = self.b, list(map(args[0], points))
        memory = self.values.tables[_table_of(step).value.id, True]
        entries = zip(self._destinations(step, nest, points, args), scalars, strict=True)
        if sink := self.values.sinks.get(step):
            listed = list(entries)
            for start in range(0, len(listed), sink.width):
                places, run = zip(*listed[start : start + sink.width], strict=True)
                wanted, index, offset = places[0]
                b.add(k.Deposit(sink, b.index("add", index, offset), run, wanted))
            return scalars
        for wanted, guarded in groupby(list(entries), key=lambda entry: entry[0][0]):
            with b.when(wanted):
                for (_, index, offset), scalar in guarded:
                    b.add(k.Store(k.Address(memory, index, offset), (scalar,)))
        return scalars

    def _destinations(
        self, step: Compute, nest: Nest, points: Sequence[Point], args: Sequence[Fetch]
    ) -> Iterator[tuple[k.Expression, k.Expression, int]]:
        """Whether this lane puts each point, and where. Of lanes that share one, the first does."""
        assert isinstance(step.call, Put)
        table, lanes = _table_of(step), self.values.lanes
        is_first = lanes.is_first((lanes.count - 1) & ~used_mask(nest.layout))
        rows: k.Expression = literal(1, DType.I64)
        for length in table.value.extent:
            rows = self.b.op("multiply", self._length(length), rows)
        for point in points:
            (row,), inside = self._checked(step, point, [args[1](point)], [rows])
            wanted = self.values.all_of(
                [args[2](point), inside, is_first, *(i.valid for i in point)]
            )
            yield wanted, *self._place(table, row, point)

    def _length(self, length: str | int) -> k.Expression:
        return self.values.sizes[length] if isinstance(length, str) else literal(length, DType.I64)

    def _checked(
        self,
        step: Compute,
        point: Point,
        indices: Sequence[k.Expression],
        lengths: Sequence[k.Expression],
    ) -> tuple[list[k.Expression], k.Expression]:
        """The indices as i64, and whether all are in range."""
        b, wide, tests = self.b, [], []
        for index, length in zip(indices, lengths, strict=True):
            index = b.op("cast", index, dtype=DType.I64)
            if isinstance(step.call, Take):
                index = b.op("where", b.index("less", index, 0), b.op("add", index, length), index)
            wide.append(index)
            # As an unsigned number, a negative index is too large.
            tests.append(b.op("less", *(b.op("cast", n, dtype=DType.U64) for n in (index, length))))
        inside = self.values.all_of(tests)
        if step.can_fail:
            self.indexing.note(b.op("invert", inside), point)
        return wide, inside

    def _place(self, table: Access, row: k.Expression, point: Point) -> tuple[k.Expression, int]:
        """An entry's i64 index, and a constant offset. A row outside may wrap, but is not used."""
        b = self.b
        index = b.op("multiply", row, literal(table.value.size, DType.I64))
        within, _ = self.values.dynamic_part(table.strides, point)
        if within is not ZERO:
            index = b.op("add", index, b.op("cast", within, dtype=DType.I64, exact=True))
        return index, flat_offset(table, point)


def _table_of(step: Compute) -> Access:
    assert step.table
    return step.table
