"""Turns a kernel's calls into its body: functions inlined, control flow made imperative."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fus_compiler.library.primitives import constant_data
from fus_compiler.mapping.in_place import update_in_place
from fus_compiler.mapping.inlining import body_of, copy_call, instantiate
from fus_compiler.mapping.steps import Access, Body, Choose, Compute, Repeat, Step, computes
from fus_ir import dag as ir
from fus_ir.dag import Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType, View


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
    outermost = tuple(reversed(origins))
    updated = update_in_place(outermost, named={*imports, *made}, read_only=imports, kept=wanted)
    origins = {new: origins[old] for old, new in zip(outermost, updated, strict=True) if new}
    steps = tuple(origins)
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
                    pieces = (self._access(piece),)
                    yield Compute("write", call, result, pieces, Access.of(result, region))
            case ir.Scatter(results=[result]):
                old, *new = map(self._access, call.args)
                yield Compute("write", call, result, (old,), Access.of(result))
                yield Compute("write", call, result, tuple(new), Access.of(result, call.region))
            case ir.Extern():
                args = tuple(map(self._access, call.args))
                for which, result in enumerate(call.results):
                    yield Compute("extern", call, result, args, which=which)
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
