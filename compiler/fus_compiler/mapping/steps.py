"""A kernel's calls as steps: functions inlined, and each remaining call one loop nest.

Values stay immutable, but for two kinds. One that is built from pieces is written by several
steps in a row; one that a loop carries or a branch yields is `mutable`, and written by copies.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from fus_compiler.library.primitives import Array, constant_data
from fus_compiler.mapping.inlining import body_of, copy_call, instantiate
from fus_compiler.mapping.views import AxisIndex, axis_indices, is_dense
from fus_ir import dag as ir
from fus_ir.dag import Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType, Shape, View, dense_strides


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
    """

    kind: Literal["elementwise", "contract", "reduce", "gather", "write"]
    call: ir.Call
    result: Value
    args: tuple[Access, ...]
    region: Access | None = None

    @cached_property
    def shape(self) -> Shape:
        return self.args[0].shape if self.region else self.result.shape

    @cached_property
    def inner_shape(self) -> Shape:
        """The axes that are summed over, or that run-time indices choose along."""
        return (self.region or self.args[0]).shape[len(self.shape) :]

    @cached_property
    def values(self) -> tuple[Value, ...]:
        """The result, and then the values that the step reads."""
        return (self.result, *(arg.value for arg in self.args if arg.data is None))

    @property
    def reduces(self) -> bool:
        return self.kind in ("contract", "reduce")

    @property
    def can_fail(self) -> bool:
        return isinstance(self.call, ir.Indexed) and self.call.checked and len(self.args) > 1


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


@dataclass(frozen=True, eq=False)
class Body:
    """One kernel's work, whatever its mapping."""

    calls: tuple[ir.Call, ...]
    steps: tuple[Step, ...]
    imports: tuple[Value, ...]
    exports: tuple[Value, ...]
    values: dict[str, Value]
    mutable: frozenset[str]
    origins: dict[Step, Position]
    """Where the call of the main graph stands that each outermost step comes from."""

    @cached_property
    def computes(self) -> tuple[Compute, ...]:
        return tuple(computes(self.steps))

    @cached_property
    def named(self) -> dict[str, Value]:
        """The values that a plan can name: those of the main graph."""
        results = (value for call in self.calls for value in call.results)
        return {value.id: value for value in (*self.imports, *results)}

    @cached_property
    def imported(self) -> frozenset[str]:
        return frozenset(value.id for value in self.imports)

    @cached_property
    def exported(self) -> frozenset[str]:
        return frozenset(value.id for value in self.exports)

    @cached_property
    def pieced(self) -> frozenset[str]:
        return frozenset(step.result.id for step in self.computes if step.region)

    @property
    def once(self) -> bool:
        return all(value.uniform for value in self.named.values())

    def is_per_block(self, value: Value) -> bool:
        return value.uniform and value.id in self.imported


def body_of_kernel(
    calls: Sequence[ir.Call], values: dict[str, Value], wanted: Collection[str], dag: ir.Dag
) -> Body:
    """`values` are the main graph's; `wanted` are those that are needed after this kernel."""
    made = {value.id: value for call in calls for value in call.results}
    imports = {name: values[name] for call in calls for name in call.reads if name not in made}
    exports = tuple(value for value in made.values() if value.id in wanted)
    flattener = _Flattener(dag, dict(imports))
    live = set(made)
    origins = {
        step: call.at
        for call, steps in reversed([(call, flattener.steps([call])) for call in calls])
        for step in reversed(_needed(steps, live))
    }
    steps = tuple(reversed(origins))
    kept = imports | {value.id: value for step in computes(steps) for value in step.values}
    mutable = frozenset(flattener.mutable)
    return Body(tuple(calls), steps, tuple(imports.values()), exports, kept, mutable, origins)


@dataclass
class _Flattener:
    dag: ir.Dag
    values: dict[str, Value]
    mutable: set[str] = field(default_factory=set)

    def steps(self, calls: Sequence[ir.Call]) -> tuple[Step, ...]:
        return tuple(step for call in calls for step in self._call(call))

    def _access(self, operand: ir.Operand) -> Access:
        if isinstance(operand, ir.Use):
            return Access.of(self.values[operand.value], operand.view)
        table = Value(id="", dtype=operand.dtype, shape=(len(operand.data),))
        return Access.of(table, operand.view or View.dense(()), constant_data(operand))

    def _call(self, call: ir.Call) -> Iterator[Step]:
        self.values |= {value.id: value for value in call.results}
        match call:
            case ir.Apply():
                yield from self.steps(body_of(call, self.dag))
            case ir.Branch():
                yield from self._branch(call)
            case ir.Loop():
                yield from self._loop(call)
            case ir.Assemble(results=[result]):
                for piece, region in zip(call.args, call.regions, strict=True):
                    args = (self._access(piece),)
                    yield Compute("write", call, result, args, Access.of(result, region))
            case ir.Scatter(results=[result]):
                old, *new = map(self._access, call.args)
                yield Compute("write", call, result, (old,), Access.of(result))
                yield Compute("write", call, result, tuple(new), Access.of(result, call.region))
            case ir.Elementwise() | ir.Contract() | ir.Reduce() | ir.Gather():
                yield Compute(call.kind, call, call.results[0], tuple(map(self._access, call.args)))

    def _copies(
        self, sources: Sequence[ir.Operand], targets: Sequence[Value], at: Position
    ) -> tuple[Step, ...]:
        self.mutable.update(target.id for target in targets)
        return self.steps([copy_call(*pair, at) for pair in zip(sources, targets, strict=True)])

    def _run(
        self,
        graph: ir.Graph,
        args: Sequence[ir.Operand],
        like: Sequence[Value],
        name: str,
        at: Position,
    ) -> tuple[tuple[Step, ...], list[ir.Use]]:
        """The graph's steps, and the fresh values that hold its results."""
        results = [
            Value(id=f"{name}/%result{number}", dtype=value.dtype, shape=value.shape)
            for number, value in enumerate(like)
        ]
        steps = self.steps(instantiate(graph, args, results, f"{name}/", at))
        return steps, [ir.Use(value=result.id) for result in results]

    def _control(self, call: ir.Branch | ir.Loop) -> tuple[tuple[Step, ...], Access]:
        """The call's first argument, as a constant or a scalar that every lane holds."""
        first = self._access(call.args[0])
        if first.data is not None:
            return (), first
        scalar = Value(id=f"{call.id}/%control", dtype=first.value.dtype)
        return self.steps([copy_call(call.args[0], scalar, call.at)]), Access.of(scalar)

    def _branch(self, call: ir.Branch) -> Iterator[Step]:
        before, condition = self._control(call)
        yield from before
        arms = []
        for arm, graph in zip(("then", "else"), call.graphs, strict=True):
            name = f"{call.id}/{arm}"
            steps, results = self._run(graph, call.args[1:], call.results, name, call.at)
            arms.append(steps + self._copies(results, call.results, call.at))
        yield Choose(call.at, condition, *arms)

    def _loop(self, call: ir.Loop) -> Iterator[Step]:
        before, count = self._control(call)
        yield from before
        carried = call.results
        starts, fixed = call.args[1 : 1 + len(carried)], call.args[1 + len(carried) :]
        trip = Value(id=f"{call.id}/%trip", dtype=count.value.dtype)
        self.values[trip.id] = trip
        yield from self._copies(starts, carried, call.at)

        args = [*(ir.Use(value=value.id) for value in (trip, *carried)), *fixed]
        like = [Value(id="", dtype=DType.BOOL), *carried]
        steps, (go_on, *updated) = self._run(call.body, args, like, call.id, call.at)
        steps += self._copies(updated, carried, call.at)
        stated = call.body.results[0]
        goes_on = self._access(stated if isinstance(stated, ir.Constant) else go_on)
        yield Repeat(call.at, count, trip, steps, goes_on)


def _needed(steps: Sequence[Step], live: set[str]) -> tuple[Step, ...]:
    """Drops what only a function's unused results need. Adds what the rest reads to `live`."""
    kept: list[Step] = []
    for step in reversed(steps):
        match step:
            case Compute() if step.result.id in live or step.can_fail:
                live.update(arg.value.id for arg in step.args)
                kept.append(step)
            case Choose():
                live.add(step.condition.value.id)
                then, otherwise = _needed(step.then, live), _needed(step.otherwise, live)
                kept.append(replace(step, then=then, otherwise=otherwise))
            case Repeat():
                live.update((step.count.value.id, step.go_on.value.id))
                known = 0
                while known < len(live):
                    known, body = len(live), _needed(step.body, live)
                kept.append(replace(step, body=body))
    return tuple(reversed(kept))
