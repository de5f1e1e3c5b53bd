"""Reads and writes of tables, which stay in global memory. No row outside one is ever touched."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, groupby
from math import gcd
from typing import NamedTuple

from fus_compiler.batch.calls import Put
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import ZERO, literal
from fus_compiler.kernel_ir.narrowing import SMALL, Range
from fus_compiler.lower.indexing import Indexing
from fus_compiler.lower.lanes import Index, Point
from fus_compiler.lower.values import Fetch, Values, flat_offset
from fus_compiler.mapping.layout import used_mask
from fus_compiler.mapping.routes import Nest
from fus_compiler.mapping.steps import Access, Compute
from fus_ir.dag import Take
from fus_ir.types import DType, Extent


class _Place(NamedTuple):
    start: k.Expression
    offset: int
    multiple: int
    """A number that divides `start`."""


class Tables:
    def __init__(self, values: Values, indexing: Indexing) -> None:
        self.values, self.b, self.indexing = values, values.b, indexing

    def are_small(self) -> k.Expression:
        """Whether no size is 0, and all that the kernel indexes is `SMALL`."""
        b = self.b
        sizes = self.values.sizes.values()
        tests = [b.index("greater", size, 0) for size in sizes]
        bounded: list[tuple[k.Expression, int]] = [(size, 1) for size in sizes]
        bounded += ((self._rows(extent), size) for extent, size in self.values.mapping.body.indexed)
        tests += (b.index("greater", rows, 0) for rows, _ in bounded if isinstance(rows, k.Literal))
        tests += (b.index("less_equal", rows, SMALL // max(size, 1)) for rows, size in bounded)
        return self.values.all_of(dict.fromkeys(tests))

    def small_ranges(self) -> dict[k.Expression, Range]:
        sizes = ((size, Range(1, SMALL)) for size in self.values.sizes.values())
        return dict([*sizes, (k.ELEMENT_NUMBER, Range(0, SMALL + SMALL // 2))])

    def look_up(
        self, step: Compute, points: Sequence[Point], args: Sequence[Fetch]
    ) -> list[k.Expression]:
        """If any index is outside the table, all entries are rubbish. One test is cheapest."""
        b, table = self.b, _table_of(step)
        lengths = [*map(self._length, table.value.extent)]
        lengths += (literal(extent, DType.I64) for extent in table.shape[len(step.shape) :])
        indices = (self._indices(step, [arg(point) for arg in args], lengths) for point in points)
        bounded = [list(zip(each, lengths, strict=True)) for each in indices]
        inside = self._inside(step, (), chain.from_iterable(bounded))
        if b.ranges:  # A small table is not empty, so an entry of its own can stand in.
            clamped = [[self._clamped(*pair) for pair in each] for each in bounded]
            return self._loads(table, clamped, points)
        variables = [b.declare(b.hint, literal(0, step.result.dtype)) for _ in points]
        with b.when(inside):
            loads = self._loads(table, [[index for index, _ in each] for each in bounded], points)
            b.extend(map(k.Assign, variables, loads))
        return list(map(b.read, variables))

    def _clamped(self, index: k.Expression, length: k.Expression) -> k.Expression:
        b, as_u32 = self.b, partial(self.b.op, "cast", dtype=DType.U32)
        last = b.op("subtract", as_u32(length), literal(1, DType.U32))
        return b.op("minimum", as_u32(index), last)

    def _loads(
        self, table: Access, indices: Sequence[Sequence[k.Expression]], points: Sequence[Point]
    ) -> list[k.Expression]:
        places = [self._place(table, *pair) for pair in zip(indices, points, strict=True)]
        memory, width = self.values.tables[table.value.id, False], self._width(table, places)
        return [self.b.load(memory, index, offset, width) for index, offset, _ in places]

    def _width(self, table: Access, places: Sequence[_Place]) -> int:
        """The widest aligned vectors of which every scalar is wanted."""
        width = gcd(self.values.widest_load(table.value), *(place.multiple for place in places))
        while len({(p.start, p.offset // width) for p in places}) * width > len(set(places)):
            width = 1 if width % 2 else width // 2
        return width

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
                first = b.op("add", index, literal(offset, index.dtype))
                b.add(k.Deposit(sink, b.op("cast", first, dtype=DType.I64), run, wanted))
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
        rows = self._rows(table.value.extent)
        for point in points:
            (row,) = self._indices(step, [args[1](point)], [rows])
            tests = args[2](point), self._inside(step, point, [(row, rows)]), is_first
            wanted = self.values.all_of([*tests, *(index.valid for index in point)])
            yield wanted, *self._place(table, [row], point)[:2]

    def _rows(self, extent: Extent) -> k.Expression:
        one: k.Expression = literal(1, DType.I64)
        return reduce(partial(self.b.op, "multiply"), map(self._length, extent), one)

    def _length(self, length: str | int) -> k.Expression:
        return self.values.sizes[length] if isinstance(length, str) else literal(length, DType.I64)

    def _indices(
        self, step: Compute, indices: Sequence[k.Expression], lengths: Sequence[k.Expression]
    ) -> list[k.Expression]:
        """As i64. Only those of a `take` count from the end."""
        b, wide = self.b, [self.b.op("cast", index, dtype=DType.I64) for index in indices]
        if isinstance(step.call, Take):
            pairs = zip(wide, lengths, strict=True)
            return [b.op("where", b.index("less", i, 0), b.op("add", i, n), i) for i, n in pairs]
        return wide

    def _inside(
        self, step: Compute, point: Point, bounded: Iterable[tuple[k.Expression, k.Expression]]
    ) -> k.Expression:
        """As an unsigned number, a negative index is too large."""
        b = self.b
        tests = []
        for pair in dict.fromkeys(bounded):
            b.narrowed += 2 * (fits := b.fits(*pair))  # The test, and then the address.
            unsigned = DType.U32 if fits else DType.U64
            tests.append(b.op("less", *(b.op("cast", n, dtype=unsigned) for n in pair)))
        inside = self.values.all_of(tests)
        if step.can_fail:
            self.indexing.note(b.op("invert", inside), point)
        return inside

    def _place(self, table: Access, indices: Sequence[k.Expression], point: Point) -> _Place:
        """`indices` choose a row, and then along the view's last axes."""
        b, extent = self.b, table.value.extent
        rank = len(indices) - (len(table.shape) - len(point))
        # A row outside the table may wrap, but is not used.
        narrow = partial(b.op, "cast", dtype=DType.I32 if b.ranges else DType.I64)
        row = narrow(indices[0])
        for index, length in zip(indices[1:rank], extent[1:], strict=False):
            row = b.op("add", b.op("multiply", row, narrow(self._length(length))), narrow(index))
        point += tuple(Index.of(b.op("cast", index, dtype=DType.I32)) for index in indices[rank:])
        start = b.op("multiply", row, literal(table.value.size, row.dtype))
        within, multiple = self.values.dynamic_part(table.strides, point)
        if within is not ZERO:
            start = b.op("add", start, narrow(within, exact=True))
        return _Place(start, flat_offset(table, point), gcd(table.value.size, multiple))


def _table_of(step: Compute) -> Access:
    assert step.table
    return step.table
