"""Turns a mapped kernel's steps into the statements that one lane runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product

from fus_compiler.batch.calls import Fact, Neighbour
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import FALSE, TRUE, ZERO, literal
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.lower.externs import Externs
from fus_compiler.lower.frame import Frame
from fus_compiler.lower.indexing import Indexing
from fus_compiler.lower.lanes import Point
from fus_compiler.lower.reductions import reduce_points
from fus_compiler.lower.tables import Tables
from fus_compiler.lower.values import Fetch, stem
from fus_compiler.lower.windows import windowed_loop
from fus_compiler.mapping.layout import slot_shape
from fus_compiler.mapping.routes import Nest, Route
from fus_compiler.mapping.steps import Access, Choose, Compute, Repeat, Step, Sweep, computes
from fus_ir.dag import Dag, ElementIndex, Elementwise, Extern, Size, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType

_LEAST_NARROWED_SHARE = 0.08
_FACTS = {"place": k.PLACE, "last_place": k.LAST_PLACE, "span_number": k.SPAN_NUMBER}


class BodyLowering:
    def __init__(self, frame: Frame, dag: Dag, fault_sites: list[Position]) -> None:
        values = self.values = frame.values
        self.frame, self.lines, self.b, self.placement = (
            frame,
            dag.lines,
            values.b,
            values.placement,
        )
        self.indexing, self.externs = Indexing(values, dag, fault_sites), Externs(self.b)
        self.tables, self.streams = Tables(values, self.indexing), values.mapping.storage.streams
        self.variables: dict[str, list[k.Variable]] = {}
        self.shown: dict[bool, tuple[str, int]] = {}

    def statements(self, for_block: Callable[[k.Statements], k.Statements]) -> k.Statements:
        """The whole kernel. `for_block` puts the staging around what each element does."""
        b, body = self.b, self.placement.body
        sweep = body.sweep or Sweep(frozenset(), frozenset(), frozenset())
        before, after = ([s for s in body.steps if s in part] for part in sweep[:2])
        once = sweep.before | sweep.after
        with b.block() as span:
            span += self.frame.pointers({v.id for s in computes(before + after) for v in s.values})
            self.steps(before)
            carried = [body.values[name] for name in self.variables if name in sweep.carried]
            with b.block() as each:
                each += self.frame.pointers()
                self._reread(carried)
                self._in_fewest_bits([step for step in body.steps if step not in once])
            block = for_block(tuple(each))
            span += [k.Sweep(block)] if body.sweep else block
            self._reread(carried)
            self.steps(after)
        return tuple(span)

    def _in_fewest_bits(self, steps: Sequence[Step]) -> None:
        """Twice, if that lets much of the work on indices be in 32 bits."""
        b, body = self.b, self.placement.body
        if body.once or not body.indexed or (are_small := self.tables.are_small()) is FALSE:
            return self.steps(steps)
        with self._apart() as narrow, b.narrowing(self.tables.small_ranges()):
            self.steps(steps)
        with self._apart() as wide:
            self.steps(steps)
        work = sum(isinstance(s, k.Let) for s in every_statement(tuple(wide)))
        if b.narrowed < work * _LEAST_NARROWED_SHARE:
            b.extend(wide)
        elif are_small is TRUE:
            b.extend(narrow)
        else:
            b.add(k.If(are_small, tuple(narrow), tuple(wide), is_shortcut=True))

    @contextmanager
    def _apart(self) -> Iterator[list[k.Statement]]:
        """Collects statements, and then forgets what they define."""
        known = dict(self.variables), dict(self.values.registers), dict(self.shown)
        with self.b.block() as statements:
            yield statements
        self.variables, self.values.registers, self.shown = known
        self.externs.returned.clear()

    def steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if origin := self.placement.body.origins.get(step):
                self._show(origin, nested=False)
            self._show(step.call.at if isinstance(step, Compute) else step.at, nested=True)
            match step:
                case Compute() if step.result.id in self.streams and not step.inner_shape:
                    pass  # The loop overwrites all that the series starts with.
                case Compute():
                    self._compute(step, self.placement.nests[step])
                case Choose():
                    self._choose(step)
                case Repeat():
                    self._repeat(step)
            for name in self.placement.leaving.get(step, ()):
                self._export(self.placement.body.values[name])

    def _show(self, at: Position, nested: bool) -> None:
        if self.shown.get(nested) != (line := (at.file, at.line)):
            self.shown[nested] = self.shown[True] = line
            text = self.lines.get(at.file, {}).get(at.line, "").strip()
            self.b.add(k.Comment(f"{at.file}:{at.line}: {text}", nested))

    def _compute(self, step: Compute, nest: Nest) -> None:
        b, values, result = self.b, self.values, step.result
        b.hint = stem(result)[0]
        if values.lanes.count > 1:
            b.forget_loads()  # Loading again is cheaper than holding a large operand.
        for arg, route in zip(step.args, nest.routes, strict=True):
            if route is Route.MEMORY:
                b.add(k.Touch(arg.value.id, writes=False))
        stored = result.id in self.placement.in_memory
        if nest.is_tiled:
            b.add(k.Touch(result.id, writes=True))

        for indices in values.lanes.tiles(nest, range(nest.rank)):
            points: list[Point] = list(product(*indices))
            args = [
                values.fetcher(arg, route, nest.of_operand(step, arg), step.kind == "gather")
                for arg, route in zip(step.args, nest.routes, strict=True)
            ]
            scalars = self._results(step, nest, points, args)
            if step.region:
                points = [point + self.indexing.chosen(step, point, args[1:]) for point in points]
            else:
                self._name(result, scalars)
            self.indexing.report(step.call.at)
            if stored:
                if not nest.is_tiled:
                    b.add(k.Touch(result.id, writes=True))
                region = step.region or Access.of(result)
                values.store(region, nest.layout[: nest.rank], zip(points, scalars, strict=True))
            elif step.region:
                self._name(
                    result, self.indexing.write_registers(step, step.region, points, scalars)
                )
            else:
                self._define(result, scalars)

    def _results(
        self, step: Compute, nest: Nest, points: list[Point], args: list[Fetch]
    ) -> list[k.Expression]:
        if step in self.placement.absorbed:
            return list(self.values.registers[self.placement.absorbed[step].result.id])
        if isinstance(step.call, Elementwise):
            op, dtype = step.call.op, step.result.dtype
            apply = partial(self.b.op, op, dtype=dtype, exact=step.rounds_apart)
            return [apply(*(arg(point) for arg in args)) for point in points]
        if isinstance(step.call, Size | ElementIndex | Fact):
            return [self._fact(step.call)]
        if isinstance(step.call, Neighbour) and self.values.group != 1:
            back = step.call.backwards
            return [self.b.neighbour(args[0](point), args[1](point), back) for point in points]
        if step.kind == "lookup":
            return self.tables.look_up(step, points, args)
        if step.kind == "put":
            return self.tables.put(step, nest, points, args)
        if isinstance(step.call, Extern):
            return self.externs.result(step, step.call, args)
        if step.reduces:
            return reduce_points(self.values, step, nest, points, args)
        if step.kind == "gather":
            return [self.indexing.gather(step, nest, point, args) for point in points]
        return [args[0](point) for point in points]

    def _fact(self, call: Size | ElementIndex | Fact) -> k.Expression:
        if isinstance(call, Size):
            return self.values.sizes[call.name]
        if isinstance(call, ElementIndex):
            return k.ELEMENT_NUMBER
        if call.name == "group_doublings":
            return self._group_doublings()
        return ZERO if call.name == "place" and self.values.group == 1 else _FACTS[call.name]

    def _group_doublings(self) -> k.Expression:
        group = self.values.group
        return literal(group.bit_length() - 1, DType.I32) if group else k.GROUP_DOUBLINGS

    def _name(self, value: Value, scalars: Sequence[k.Expression]) -> None:
        for scalar, name in zip(scalars, self.values.slot_names(value), strict=False):
            self.b.name(scalar, name, own=stem(value)[1])

    def _define(self, value: Value, scalars: list[k.Expression]) -> None:
        self.values.registers[value.id] = scalars
        if value.id in self.variables:
            for variable, scalar in zip(self.variables[value.id], scalars, strict=True):
                self.b.add(k.Assign(variable, scalar))
        elif value.id in self.placement.body.mutable:
            names = self.values.slot_names(value)
            self.variables[value.id] = list(map(self.b.declare, names, scalars))

    def _export(self, value: Value) -> None:
        layout = self.placement.layouts[value.id]
        nest = Nest(value.shape, layout, slot_shape(value.shape, layout), (), len(layout))
        self.b.add(k.Touch(value.id, writes=True))
        for indices in self.values.lanes.tiles(nest, range(nest.rank)):
            entries = zip(product(*indices), self.values.registers[value.id], strict=True)
            self.values.store(Access.of(value), layout, entries)

    def _scalar(self, access: Access) -> k.Expression:
        if access.data is not None:
            return literal(access.first_constant, access.value.dtype)
        return self.values.registers[access.value.id][0]

    def _assigned(self, steps: Sequence[Step]) -> list[Value]:
        """The variables in registers that these steps themselves write."""
        results = {step.result.id: step.result for step in steps if isinstance(step, Compute)}
        mutable = self.placement.body.mutable - self.placement.in_memory
        return [value for name, value in results.items() if name in mutable]

    def _reread(self, assigned: Sequence[Value]) -> None:
        for value in assigned:
            self.values.registers[value.id] = list(map(self.b.read, self.variables[value.id]))

    @contextmanager
    def _diverging(self, may_diverge: bool) -> Iterator[bool]:
        outside = self.values.divergent
        self.values.divergent = outside or (may_diverge and self.values.mapping.block.elements > 1)
        yield self.values.divergent
        self.values.divergent = outside

    def _choose(self, step: Choose) -> None:
        assigned = self._assigned(step.then + step.otherwise)
        for value in assigned:
            if value.id not in self.variables:
                self._define(
                    value, [literal(0, value.dtype) for _ in self.values.slot_names(value)]
                )
        with self._diverging(True) as divergent:
            with self.b.block() as then:
                self.steps(step.then)
            with self.b.block() as otherwise:
                self.steps(step.otherwise)
        self.b.add(k.If(self._scalar(step.condition), tuple(then), tuple(otherwise), divergent))
        self._reread(assigned)

    @contextmanager
    def _trips(self, step: Repeat, count: k.Expression) -> Iterator[k.Expression]:
        series = {n: self.frame.transfers[n] for n, s in self.streams.items() if s.loop is step}
        with self._diverging(step.diverges) as apart:
            if series:
                with windowed_loop(self.values, step, series) as trip:
                    yield trip
                return
            counter = k.Symbol(count.dtype, self.b.identifiers.fresh("i_", "trip"))
            with self.b.block() as body:
                yield counter
            self.b.add(k.For(counter, count, tuple(body), apart, unrolled=step.doubles))

    def _repeat(self, step: Repeat) -> None:
        b = self.b
        count = self._group_doublings() if step.doubles else self._scalar(step.count)
        if step.doubles and count is ZERO:
            return
        assigned = self._assigned(tuple(computes(step.body)))
        carried = [value for value in assigned if value.id in self.variables]
        if step.diverges:  # Rubbish past the batch's end could keep a loop going for hours.
            count = b.op("where", k.ACTIVE, count, literal(0, count.dtype))
        with self.indexing.deferring(computes(step.body)), self._trips(step, count) as trip:
            self.values.registers[step.trip.id] = [trip]
            self._reread(carried)
            self.steps(step.body)
            with b.when(b.op("invert", self._scalar(step.go_on))):
                b.add(k.Break())
        self._reread(carried)
