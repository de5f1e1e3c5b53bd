"""Turns calls into steps: functions inlined, control flow made imperative."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from fus_compiler.batch.calls import Fact, Neighbour, Put
from fus_compiler.batch.drafts import Term, term_of
from fus_compiler.library.primitives import constant_data
from fus_compiler.mapping.inlining import body_of, copy_call, instantiate
from fus_compiler.mapping.steps import Access, Choose, Compute, Repeat, Step
from fus_ir import dag as ir
from fus_ir.dag import Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType, View, dense_strides


@dataclass
class Flattener:
    dag: ir.Dag
    values: dict[str, Value]
    mutable: set[str] = field(default_factory=set)

    def steps(self, calls: Sequence[ir.BaseCall]) -> tuple[Step, ...]:
        return tuple(step for call in calls for step in self._call(call))

    def access(self, operand: ir.Operand) -> Access:
        if isinstance(operand, ir.Use):
            return Access.of(self.values[operand.value], operand.view)
        data = constant_data(operand)
        table = Value(id="", dtype=operand.dtype, shape=data.shape)
        return Access.of(table, operand.view or View.dense(()), data)

    def _call(self, call: ir.BaseCall) -> Iterator[Step]:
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
                    pieces = (self.access(piece),)
                    yield Compute("write", call, result, pieces, Access.of(result, region))
            case ir.Scatter(results=[result]):
                old, *new = map(self.access, call.args)
                yield Compute("write", call, result, (old,), Access.of(result))
                yield Compute("write", call, result, tuple(new), Access.of(result, call.region))
            case ir.Extern():
                args = tuple(map(self.access, call.args))
                for which, result in enumerate(call.results):
                    yield Compute("extern", call, result, args, which=which)
            case ir.Elementwise() | ir.Contract() | ir.Reduce() | ir.Gather():
                args = tuple(map(self.access, call.args))
                yield Compute(call.kind, call, call.results[0], args)
            case ir.Size() | ir.ElementIndex() | Fact() | Neighbour():
                args = tuple(map(self.access, call.args))
                yield Compute("elementwise", call, call.results[0], args)
            case ir.Lookup(results=[result]) | ir.Take(results=[result]):
                table, *indices = map(self.access, call.args)
                yield Compute("lookup", call, result, tuple(indices), table=table)
            case Put():
                yield self._put(call)
            case _:
                raise AssertionError(call)

    def _put(self, call: Put) -> Compute:
        (table, *_), (item, *others) = (
            call.results,
            (term_of(arg, self.values) for arg in call.args),
        )
        terms: list[Term] = [item, *(term.broadcast(item.shape) for term in others)]
        strides = (0,) * (len(item.shape) - len(table.shape)) + dense_strides(table.shape)
        copy = Value(id=f"{call.id}/%put", dtype=item.dtype, shape=item.shape)
        args = tuple(self.access(term.operand) for term in terms)
        return Compute("put", call, copy, args, table=Access(table, item.shape, strides))

    def copies(
        self, sources: Sequence[ir.Operand], targets: Sequence[Value], at: Position
    ) -> tuple[Step, ...]:
        self.mutable.update(target.id for target in targets)
        return self.steps([copy_call(*pair, at) for pair in zip(sources, targets, strict=True)])

    def run(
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
        first = self.access(call.args[0])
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
            steps, results = self.run(graph, call.args[1:], call.results, name, call.at)
            arms.append(steps + self.copies(results, call.results, call.at))
        yield Choose(call.at, condition, *arms)

    def _loop(self, call: ir.Loop) -> Iterator[Step]:
        before, count = self._control(call)
        yield from before
        carried = call.results
        starts, fixed = call.args[1 : 1 + len(carried)], call.args[1 + len(carried) :]
        trip = Value(id=f"{call.id}/%trip", dtype=count.value.dtype)
        self.values[trip.id] = trip
        yield from self.copies(starts, carried, call.at)

        args = [*(ir.Use(value=value.id) for value in (trip, *carried)), *fixed]
        like = [Value(id="", dtype=DType.BOOL), *carried]
        steps, (go_on, *updated) = self.run(call.body, args, like, call.id, call.at)
        steps += self.copies(updated, carried, call.at)
        stated = call.body.results[0]
        goes_on = self.access(stated if isinstance(stated, ir.Constant) else go_on)
        yield Repeat(call.at, count, trip, steps, goes_on)
