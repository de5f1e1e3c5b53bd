"""Turns a mapped kernel's steps into the statements that one lane runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import FALSE, ZERO, literal
from fus_compiler.lower.lanes import Index, Point
from fus_compiler.lower.reductions import reduce_points
from fus_compiler.lower.values import Fetch, Values, flat_offset, scalar_name, static_points, stem
from fus_compiler.mapping.layout import slot_shape
from fus_compiler.mapping.routes import Nest, Route
from fus_compiler.mapping.steps import Access, Choose, Compute, Repeat, Step
from fus_compiler.mapping.streams import row_size
from fus_ir.dag import Elementwise, Extern, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType


class BodyLowering:
    def __init__(
        self,
        values: Values,
        lines: dict[str, dict[int, str]],
        fault_sites: list[Position],
        transfers: dict[str, k.Transfer] | None = None,
    ) -> None:
        self.values, self.b, self.placement = values, values.b, values.placement
        self.lines, self.fault_sites = lines, fault_sites
        self.transfers, self.streams = transfers or {}, values.mapping.storage.streams
        self.window_row: k.Expression = ZERO
        self.variables: dict[str, list[k.Variable]] = {}
        self.invoked: dict[str, tuple[k.Passed[k.Variable], ...]] = {}
        self.shown: dict[bool, tuple[str, int]] = {}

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
                points = [point + self._chosen(step, point, args[1:]) for point in points]
            else:
                self._name(result, scalars)
            if stored:
                if not nest.is_tiled:
                    b.add(k.Touch(result.id, writes=True))
                region = step.region or Access.of(result)
                values.store(region, nest.layout[: nest.rank], zip(points, scalars, strict=True))
            elif step.region:
                self._write_registers(step, step.region, points, scalars)
            else:
                self._define(result, scalars)

    def _results(
        self, step: Compute, nest: Nest, points: list[Point], args: list[Fetch]
    ) -> list[k.Expression]:
        if step in self.placement.absorbed:
            return list(self.values.registers[self.placement.absorbed[step].result.id])
        if isinstance(step.call, Elementwise):
            op, dtype = step.call.op, step.result.dtype
            return [self.b.op(op, *(arg(point) for arg in args), dtype=dtype) for point in points]
        if isinstance(step.call, Extern):
            return self._invoked(step, step.call, args)
        if step.reduces:
            return reduce_points(self.values, step, nest, points, *self._with_addend(step, args))
        if step.kind == "gather":
            return [self._gather(step, nest, point, args) for point in points]
        return [args[0](point) for point in points]

    def _with_addend(
        self, product: Compute, factors: list[Fetch]
    ) -> tuple[list[Fetch], Fetch | None]:
        """The factors and the start of a sum that also does the next step's work."""
        if not (addition := self.placement.additions.get(product)):
            return factors, None
        nest = self.placement.nests[addition]
        other = 1 if addition.args[0].value.id == product.result.id else 0
        if nest.routes[other] is Route.MEMORY:
            self.b.add(k.Touch(addition.args[other].value.id, writes=False))
        addend = self.values.fetcher(addition.args[other], nest.routes[other], nest)
        if isinstance(addition.call, Elementwise) and addition.call.op == "add":
            return factors, addend

        def negated(fetch: Fetch) -> Fetch:
            return lambda point: self.b.op("negative", fetch(point))

        return (factors, negated(addend)) if other else ([negated(factors[0]), factors[1]], addend)

    def _invoked(self, step: Compute, call: Extern, args: list[Fetch]) -> list[k.Expression]:
        """Each result has a step, and the first of them makes the call for all."""
        b = self.b
        if call.id not in self.invoked:
            inputs = tuple(
                k.Passed(arg.value.dtype, arg.shape, tuple(map(fetch, static_points(arg.shape))))
                for arg, fetch in zip(step.args, args, strict=True)
            )
            outputs = self.invoked[call.id] = tuple(map(self._returned, call.results))
            with b.when(k.ACTIVE):  # On rubbish the function might never return.
                b.add(k.Invoke(call, inputs, outputs))
        returned = self.invoked[call.id][step.which]
        return [b.op("cast", b.read(each), dtype=returned.dtype) for each in returned.scalars]

    def _returned(self, value: Value) -> k.Passed[k.Variable]:
        # A lane of a CPU's mask cannot be assigned, so a bool comes back as an integer.
        zero = literal(0, DType.I32 if value.dtype is DType.BOOL else value.dtype)
        names = (scalar_name(stem(value)[0], index) for index in np.ndindex(value.shape))
        return k.Passed(value.dtype, value.shape, tuple(self.b.declare(n, zero) for n in names))

    def _name(self, value: Value, scalars: Sequence[k.Expression]) -> None:
        for scalar, name in zip(scalars, self.values.slot_names(value), strict=False):
            self.b.name(scalar, name, own=stem(value)[1])

    def _chosen(self, step: Compute, point: Point, indices: Sequence[Fetch]) -> Point:
        """A point's run-time indices; one that is out of range is reported and becomes 0."""
        b, chosen = self.b, []
        if (step.region or step.args[0]).value.id in self.streams:
            return (Index.of(self.window_row),)
        for fetch, extent in zip(indices, step.inner_shape, strict=True):
            index = fetch(point)
            if step.can_fail:
                wrapped = b.op("add", index, literal(extent, index.dtype))
                index = b.op("where", b.index("less", index, 0), wrapped, index)
                outside = b.op(
                    "bitwise_or", b.index("less", index, 0), b.index("greater_equal", index, extent)
                )
                if outside is not FALSE:
                    with b.when(self.values.all_of([outside, k.ACTIVE, *(i.valid for i in point)])):
                        b.add(k.Report(self._site(step.call.at)))
                index = b.op("where", outside, literal(0, index.dtype), index)
            elif not isinstance(index, k.Literal) and any(
                not (value.uniform or value.dtype.is_float) for value in self.placement.body.imports
            ):  # What proved it in range may lie in an earlier kernel, and not hold for rubbish.
                index = b.op("where", k.ACTIVE, index, literal(0, index.dtype))
            chosen.append(Index.of(b.op("cast", index, dtype=DType.I32)))
        return tuple(chosen)

    def _site(self, at: Position) -> int:
        if at not in self.fault_sites:
            self.fault_sites.append(at)
        return self.fault_sites.index(at)

    def _possibilities(self, step: Compute, chosen: Point) -> Iterator[tuple[Point, k.Expression]]:
        """Registers have no address, so each entry that might be meant is tested for."""
        if all(index.base is ZERO for index in chosen):
            yield chosen, self.values.all_of([])
            return
        for inner in static_points(step.inner_shape):
            pairs = zip(chosen, inner, strict=True)
            tests = (
                self.b.index("equal", mine.base, its.offset - mine.offset) for mine, its in pairs
            )
            if (meant := self.values.all_of(tests)) is not FALSE:
                yield inner, meant

    def _gather(self, step: Compute, nest: Nest, point: Point, args: list[Fetch]) -> k.Expression:
        source, chosen = args[0], self._chosen(step, point, args[1:])
        if nest.routes[0] is not Route.LOCAL or not step.has_choices:
            return source(point + chosen)
        (first, _), *others = list(self._possibilities(step, chosen)) or [
            (next(static_points(step.inner_shape)), FALSE)
        ]
        picked = source(point + first)
        for inner, meant in others:
            picked = self.b.op("where", meant, source(point + inner), picked)
        return picked

    def _write_registers(
        self, step: Compute, region: Access, points: list[Point], scalars: list[k.Expression]
    ) -> None:
        result, rank = step.result, len(step.shape)
        held = self.values.registers.setdefault(result.id, [literal(0, result.dtype)] * result.size)
        for point, scalar in zip(points, scalars, strict=True):
            for inner, meant in self._possibilities(step, point[rank:]):
                slot = flat_offset(region, point[:rank] + inner)
                held[slot] = self.b.op("where", meant, scalar, held[slot])
        self._name(result, held)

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
            zeros: list[k.Expression] = [
                literal(0, value.dtype) for _ in self.values.slot_names(value)
            ]
            self._define(value, zeros)
        with self._diverging(True) as divergent:
            with self.b.block() as then:
                self.steps(step.then)
            with self.b.block() as otherwise:
                self.steps(step.otherwise)
        self.b.add(k.If(self._scalar(step.condition), tuple(then), tuple(otherwise), divergent))
        self._reread(assigned)

    @contextmanager
    def _trips(self, step: Repeat, count: k.Expression) -> Iterator[k.Expression]:
        """A loop that streams is two: over the windows, and over the rows of each."""
        b = self.b
        names = [name for name, stream in self.streams.items() if stream.loop is step]
        if not names:
            with self._diverging(step.diverges) as apart, b.loop("trip", count, apart) as trip:
                yield trip
            return
        trips, rows = (
            step.count.first_constant,
            self.values.mapping.storage.tiles[names[0]].shape[0],
        )
        with b.loop("window", literal(-(-trips // rows), DType.I32)) as window:
            first = b.index("multiply", window, rows)
            left = b.index("subtract", literal(trips, DType.I32), first)
            length = b.index("minimum", left, rows) if trips % rows else literal(rows, DType.I32)
            self._move_windows(names, "in", first, length)
            b.add(k.WaitForCopies())
            b.add(k.Barrier(k.Scope.BLOCK))
            with b.loop("row", length) as self.window_row:
                yield b.op("cast", b.index("add", first, self.window_row), dtype=count.dtype)
            b.add(k.Barrier(k.Scope.BLOCK))
            self._move_windows(names, "out", first, length)

    def _move_windows(
        self, names: list[str], direction: str, first: k.Expression, rows: k.Expression
    ) -> None:
        for name in names:
            if self.transfers[name].direction == direction:
                b, value = self.b, self.placement.body.values[name]
                row = b.index("add", first, self.streams[name].first_row)
                start, scalars = (b.index("multiply", n, row_size(value)) for n in (row, rows))
                b.add(k.MoveWindow(self.transfers[name], value.size, start, scalars))

    def _repeat(self, step: Repeat) -> None:
        b, count = self.b, self._scalar(step.count)
        carried = [value for value in self._assigned(step.body) if value.id in self.variables]
        if step.diverges:  # Rubbish past the batch's end could keep a loop going for hours.
            count = b.op("where", k.ACTIVE, count, literal(0, count.dtype))
        with self._trips(step, count) as trip:
            self.values.registers[step.trip.id] = [trip]
            self._reread(carried)
            self.steps(step.body)
            with b.when(b.op("invert", self._scalar(step.go_on))):
                b.add(k.Break())
        self._reread(carried)
