"""Joins a run of large elementwise steps into one loop over their rows.

Each step alone would be a pass from memory to memory. A row fits in the vector registers, so in
such a loop only the values that outlast the run are stored.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise, starmap

import numpy as np

from fus_compiler.library.primitives import Array, seen_through
from fus_compiler.mapping.device import round_up
from fus_compiler.mapping.inlining import copy_call
from fus_compiler.mapping.steps import Access, Body, Choose, Compute, Repeat, Step, computes
from fus_compiler.mapping.weights import needed_entries
from fus_ir.dag import Indexed, Use, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType, Shape, View

_MOST_BANDS = 3


def fused_by_rows(
    body: Body, lanes: int, most_vectors: int, only_in_loops: bool = False
) -> tuple[Body, frozenset[str]]:
    """Fuses steps with more than `most_vectors`, whose rows have no more than that.

    Also gives the values that the new loops need in memory.
    """
    reads = Counter(value.id for step in body.computes for value in step.values[1:])
    reads.update([*body.exported, *body.mutable, *body.pieced])
    fuser = _Fuser(lanes, most_vectors * lanes, reads, needed_entries(body))
    # A sweep's own steps keep their place and their identity.
    fixed = set(body.sweep.before | body.sweep.after if body.sweep else ())
    if only_in_loops:
        fixed.update(step for step in body.steps if isinstance(step, Compute))
    origins = {new: body.origins[old] for new, old in fuser.block(body.steps, fixed)}
    made = {value.id: value for step in computes(tuple(origins)) for value in step.values}
    values = {value.id: value for value in body.imports} | made
    fused = replace(body, steps=tuple(origins), origins=origins, values=values)
    return fused, frozenset(fuser.in_memory)


@dataclass
class _Fuser:
    lanes: int
    most_scalars: int
    reads: Counter[str]
    needed: dict[Compute, Array]
    in_memory: set[str] = field(default_factory=set)
    numbers: Iterator[int] = field(default_factory=count)

    def block(
        self, steps: Sequence[Step], fixed: Collection[Step] = ()
    ) -> Iterator[tuple[Step, Step]]:
        """Each new step, with an old one that it stands for."""
        run: list[Compute] = []
        for step in steps:
            if step in fixed or not isinstance(step, Compute):
                yield from self._closed(run)
                yield step if step in fixed else self._nested(step), step
            elif self._is_large(step):
                if not _joins(step, run):
                    yield from self._closed(run)
                run.append(step)
            else:
                if not _may_overtake(step, run):
                    yield from self._closed(run)
                yield step, step
        yield from self._closed(run)

    def _nested(self, step: Step) -> Step:
        def inside(steps: Sequence[Step]) -> tuple[Step, ...]:
            return tuple(new for new, _ in self.block(steps))

        if isinstance(step, Choose):
            return replace(step, then=inside(step.then), otherwise=inside(step.otherwise))
        assert isinstance(step, Repeat)
        return replace(step, body=inside(step.body))

    def _is_large(self, step: Compute) -> bool:
        """An operand that is read across its rows is better transposed a tile at a time."""
        size = step.result.size
        return (
            step.kind == "elementwise"
            and size > self.most_scalars >= size // step.shape[0] > 1
            and all(arg.strides[-1] in (0, 1) or not arg.strides[0] for arg in step.args)
        )

    def _closed(self, run: list[Compute]) -> Iterator[tuple[Step, Step]]:
        """Empties the run."""
        yield from ((step, run[0]) for step in (self._loop(run) if len(run) > 1 else run))
        run.clear()

    def _loop(self, run: list[Compute]) -> Iterator[Step]:
        inner_reads = Counter(value.id for step in run for value in step.values[1:])
        lasting = [step for step in run if self.reads[step.result.id] > inner_reads[step.result.id]]
        rows, *rest = self._needed_box(lasting, run[0].shape)
        for band in _bands(run, rows):
            trip = Value(id=f"%row{next(self.numbers)}", dtype=DType.I32)
            loop = _RowLoop(run[0].call.at, trip, [band, *rest])
            for step in run:
                loop.compute(step)
            for step in lasting:
                loop.write(step.result)
            self.in_memory |= loop.in_memory
            yield from loop.before
            trips, go_on = _constant(len(band), DType.I32), _constant(True, DType.BOOL)
            yield Repeat(loop.at, trips, trip, tuple(loop.body), go_on)

    def _needed_box(self, steps: list[Compute], shape: Shape) -> list[range]:
        """Most of a factorisation's step is never read. Rows still start at a whole vector."""
        needed = np.zeros(shape, bool)
        for step in steps:
            needed |= self.needed.get(step, True)
        entries = np.nonzero(needed) if needed.any() else np.zeros((len(shape), 1), int)
        box = [range(each.min(), each.max() + 1) for each in entries]
        stop = min(round_up(box[-1].stop, self.lanes), shape[-1])
        return [*box[:-1], range(box[-1].start // self.lanes * self.lanes, stop)]


@dataclass
class _RowLoop:
    at: Position
    trip: Value
    box: list[range]
    before: list[Compute] = field(default_factory=list)
    body: list[Compute] = field(default_factory=list)
    rows: dict[str, Value] = field(default_factory=dict)
    """This trip's row of each value that the loop has computed."""
    in_memory: set[str] = field(default_factory=set)

    def compute(self, step: Compute) -> None:
        args = tuple(map(self._row_of, step.args))
        row = self.rows[step.result.id] = self._fresh(step.result, args[0].shape)
        self.body.append(replace(step, result=row, args=args))

    def write(self, value: Value) -> None:
        row = self.rows[value.id]
        region, index = self._this_row(self._boxed(Access.of(value)), row.shape)
        args = (Access.of(row), index)
        self.body.append(Compute("write", self._indexed, value, args, region, in_place=True))

    def _row_of(self, arg: Access) -> Access:
        """Each distinct entry is fetched once, and before the loop if all rows share it."""
        if arg.value.id in self.rows:
            return Access.of(self.rows[arg.value.id])
        arg = self._boxed(arg)
        extents = zip(arg.shape[1:], arg.strides[1:], strict=True)
        row = self._fresh(arg.value, tuple(extent if stride else 1 for extent, stride in extents))
        if _changes(arg).any() or (arg.strides[0] and arg.data is None):
            self.body.append(Compute("gather", self._indexed, row, self._this_row(arg, row.shape)))
        else:
            source = replace(arg, shape=row.shape, strides=arg.strides[1:])
            copy = copy_call(Use(value=arg.value.id), row, self.at)
            self.before.append(Compute("elementwise", copy, row, (source,)))
        return replace(Access.of(row, View.dense(row.shape)), shape=arg.shape[1:])

    @property
    def _indexed(self) -> Indexed:
        """Stands for the call that reads or writes a row."""
        return Indexed(id=self.trip.id, label="row", at=self.at, args=(), results=(), checked=False)

    def _boxed(self, whole: Access) -> Access:
        starts = (span.start * stride for span, stride in zip(self.box, whole.strides, strict=True))
        return replace(whole, shape=tuple(map(len, self.box)), offset=whole.offset + sum(starts))

    def _this_row(self, whole: Access, shape: Shape) -> tuple[Access, Access]:
        """The view whose last axis chooses among the rows, and the index that does so."""
        self.in_memory.add(whole.value.id)
        strides = (*whole.strides[1:], whole.strides[0])
        rows = replace(whole, shape=(*shape, whole.shape[0]), strides=strides)
        return rows, Access(self.trip, shape, (0,) * len(shape))

    def _fresh(self, like: Value, shape: Shape) -> Value:
        name = f"{self.trip.id}/{len(self.before) + len(self.body)}/{like.id or 'mask'}"
        return Value(id=name, dtype=like.dtype, shape=shape)


def _bands(run: Sequence[Compute], rows: range) -> list[range]:
    """Within a band no constant differs between rows, so that its masks fold away."""
    constants = [arg for step in run for arg in step.args if arg.data is not None]
    starts = {int(row) + 1 for arg in constants for row in np.flatnonzero(_changes(arg))}
    edges = sorted({rows.start, rows.stop, *starts.intersection(rows)})
    return list(starmap(range, pairwise(edges))) if len(edges) <= _MOST_BANDS + 1 else [rows]


def _changes(arg: Access) -> Array:
    """Whether each row but the last may differ from the next."""
    if arg.data is None or not arg.strides[0]:
        return np.full(arg.shape[0] - 1, bool(arg.strides[0]))
    rows = seen_through(arg.data, View(shape=arg.shape, strides=arg.strides, offset=arg.offset))
    return np.array([one.tobytes() != other.tobytes() for one, other in pairwise(rows)])


def _joins(step: Compute, run: Sequence[Compute]) -> bool:
    """What the run writes may be read only in the row where it is written."""
    written = {each.result.id for each in (*run, step)}
    args = (arg for each in (*run, step) for arg in each.args if arg.value.id in written)
    is_fresh = len(written) > len(run) and all(each.shape == step.shape for each in run)
    return is_fresh and all(arg.is_whole for arg in args)


def _may_overtake(step: Compute, run: Sequence[Compute]) -> bool:
    return not any(each.result in step.values or step.result in each.values for each in run)


def _constant(number: int, dtype: DType) -> Access:
    table = Value(id="", dtype=dtype, shape=(1,))
    return Access(table, (), (), data=np.array([number], dtype.numpy_name))
