"""A kernel's calls as steps: functions inlined, and each remaining call one loop nest.

Values stay immutable, but for two kinds. One that is built from pieces is written by several
steps in a row; one that a loop carries or a branch yields is `mutable`, and written by copies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from fus_compiler.batch.calls import Put
from fus_compiler.library.primitives import Array
from fus_compiler.mapping.views import AxisIndex, axis_indices, is_dense
from fus_ir import dag as ir
from fus_ir.dag import Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType, Extent, Shape, View, dense_strides


@dataclass(frozen=True, eq=False)
class Access:
    """A view of a value, or of constant `data`."""

    value: Value
    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0
    data: Array | None = None

    @classmethod
    def of(cls, value: Value, view: View | None = None, data: Array | None = None) -> "Access":
        if view is None:
            return cls(value, value.shape, dense_strides(value.shape), 0, data)
        axes = zip(view.shape, view.strides, strict=True)
        strides = tuple(stride if length > 1 else 0 for length, stride in axes)
        return cls(value, view.shape, strides, view.offset, data)

    @property
    def first_constant(self) -> int:
        assert self.data is not None
        return int(self.data[self.offset])

    @cached_property
    def indices(self) -> tuple[AxisIndex, ...] | None:
        return axis_indices(self.value.shape, self.shape, self.strides, self.offset)

    @cached_property
    def is_whole(self) -> bool:
        return self.shape == self.value.shape and is_dense(self.shape, self.strides)


@dataclass(frozen=True, eq=False)
class Compute:
    """Visits each point of `shape`; what it does there is as in the DAG's call of that kind.

    A `write` puts `args[0]` in `region` of the result, at the indices `args[1:]` if there are any.
    An `extern` call has a step for each of its results, which reads its arguments whole.
    A `lookup`'s arguments are indices into `table`. A `put` is a copy that also goes to `table`.
    """

    kind: Literal["elementwise", "contract", "reduce", "gather", "write", "extern", "lookup", "put"]
    call: ir.BaseCall
    result: Value
    args: tuple[Access, ...]
    region: Access | None = None
    which: int = 0
    """Which of its call's results it makes."""
    table: Access | None = None
    """A view of one row."""
    rounds_apart: bool = False
    """It may not be contracted to an FMA, since another kernel must come to the same bits."""
    in_place: bool = False
    """It changes part of a value that lasts beyond it, which must therefore be in memory."""

    @cached_property
    def shape(self) -> Shape:
        return self.args[0].shape if self.region else self.result.shape

    @cached_property
    def inner_shape(self) -> Shape:
        """The axes that are summed over, or that run-time indices choose along."""
        if self.kind == "extern" or not self.args:
            return ()
        return (self.region or self.args[0]).shape[len(self.shape) :]

    @property
    def working_dtype(self) -> DType:
        """What it computes in; a comparison's result says nothing of that."""
        return (self.args[-1].value if self.args else self.result).dtype

    @cached_property
    def values(self) -> tuple[Value, ...]:
        """The result, and then the values that the step reads."""
        return (self.result, *(arg.value for arg in self.args if arg.data is None))

    @property
    def reduces(self) -> bool:
        return self.kind in ("contract", "reduce")

    @property
    def has_choices(self) -> bool:
        """Whether what a gather reads depends on its indices; from a broadcast it may not."""
        return any(self.args[0].strides[len(self.shape) :])

    @property
    def can_fail(self) -> bool:
        if isinstance(self.call, ir.Indexed | Put):
            return self.call.checked and (len(self.args) > 1 or self.table is not None)
        return isinstance(self.call, ir.Take)


@dataclass(frozen=True, eq=False)
class Choose:
    at: Position
    condition: Access
    then: tuple["Step", ...]
    otherwise: tuple["Step", ...]


@dataclass(frozen=True, eq=False)
class Repeat:
    at: Position
    count: Access
    trip: Value
    body: tuple["Step", ...]
    go_on: Access
    doubles: bool = False
    """It makes a trip for each doubling of the group's size, of which `count` is the most."""

    @property
    def diverges(self) -> bool:
        """Whether elements may make different numbers of trips."""
        return self.count.data is None or self.go_on.data is None


Step = Compute | Choose | Repeat


def blocks(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """These steps, and each run of steps nested in them."""
    yield steps
    for step in steps:
        match step:
            case Choose():
                yield from blocks(step.then)
                yield from blocks(step.otherwise)
            case Repeat():
                yield from blocks(step.body)


def computes(steps: Sequence[Step]) -> Iterator[Compute]:
    for step in steps:
        match step:
            case Compute():
                yield step
            case Choose():
                yield from computes(step.then + step.otherwise)
            case Repeat():
                yield from computes(step.body)


class Sweep(NamedTuple):
    """Those of a body's steps that run once for a span, and not for each of its elements."""

    before: frozenset[Step]
    after: frozenset[Step]
    carried: frozenset[str]
    """The values that last from one group of elements to the next."""


@dataclass(frozen=True, eq=False)
class Body:
    """One kernel's work, whatever its mapping."""

    calls: tuple[ir.Call, ...]
    """As a plan names them; none for a pass that only serves another."""
    steps: tuple[Step, ...]
    imports: tuple[Value, ...]
    exports: tuple[Value, ...]
    values: dict[str, Value]
    mutable: frozenset[str]
    origins: dict[Step, Position]
    """Where the call of the main graph stands that each outermost step comes from."""
    extent: Extent
    """The kernel runs once for each point of this, and calls each an element."""
    sweep: Sweep | None = None
    totals: tuple[str, ...] = ()

    @cached_property
    def computes(self) -> tuple[Compute, ...]:
        return tuple(computes(self.steps))

    @cached_property
    def named(self) -> dict[str, Value]:
        """The values that a plan can name: those of the main graph."""
        results = (value for call in self.calls for value in call.results)
        return {v.id: v for v in (*self.imports, *results) if v.id in self.values}

    @cached_property
    def looked_up(self) -> tuple[Value, ...]:
        """The tables that it reads where they lie."""
        lookups = (step for step in self.computes if step.kind == "lookup")
        return tuple(dict.fromkeys(step.table.value for step in lookups if step.table))

    @cached_property
    def filled(self) -> tuple[Value, ...]:
        """The tables that it writes where they lie."""
        return tuple(v for step in self.computes if step.kind == "put" for v in step.call.results)

    @cached_property
    def scatters(self) -> tuple[Compute, ...]:
        """The puts that combine with what the table holds."""
        return tuple(s for s in self.computes if isinstance(s.call, Put) and s.call.op != "set")

    @property
    def arguments(self) -> tuple[tuple[Value, bool], ...]:
        """The arrays that the kernel takes, each with whether it is written."""
        read, written = (*self.imports, *self.looked_up), (*self.exports, *self.filled)
        return (*((value, False) for value in read), *((value, True) for value in written))

    @cached_property
    def sizes(self) -> tuple[str, ...]:
        """The run-time sizes that it needs to know."""
        asked = (step.call.name for step in self.computes if isinstance(step.call, ir.Size))
        lengths = (length for extent, _ in self.indexed for length in extent)
        return tuple(dict.fromkeys(n for n in (*asked, *lengths) if isinstance(n, str)))

    @cached_property
    def indexed(self) -> tuple[tuple[Extent, int], ...]:
        """What it computes indices into: rows, and the scalars in each. Its own are among them
        if it asks for an element's number."""
        counts = any(isinstance(step.call, ir.ElementIndex) for step in self.computes)
        tables = ((table.extent, table.size) for table in (*self.looked_up, *self.filled))
        return (*tables, *[(self.extent, 1)] * counts)

    @cached_property
    def imported(self) -> frozenset[str]:
        return frozenset(value.id for value in self.imports)

    @cached_property
    def exported(self) -> frozenset[str]:
        return frozenset(value.id for value in self.exports)

    @cached_property
    def pieced(self) -> frozenset[str]:
        """The values that lanes cannot each make their own part of."""
        return frozenset(s.result.id for s in self.computes if s.region or s.kind == "extern")

    @cached_property
    def steering(self) -> frozenset[str]:
        """The scalars that tell loops to go on. Control flow reads them from registers."""
        loops = (s for block in blocks(self.steps) for s in block if isinstance(s, Repeat))
        return frozenset(loop.go_on.value.id for loop in loops)

    @property
    def once(self) -> bool:
        return not self.extent

    def is_per_block(self, value: Value) -> bool:
        return value.uniform and value.id in self.imported
