"""Run-time indices: their range checks, and reading and writing registers by them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import FALSE, TRUE, ZERO, literal
from fus_compiler.lower.lanes import Index, Point
from fus_compiler.lower.values import Fetch, Values, flat_offset, static_points
from fus_compiler.mapping.layout import used_mask
from fus_compiler.mapping.routes import Nest, Route
from fus_compiler.mapping.steps import Access, Compute
from fus_ir.dag import Dag
from fus_ir.diagnostics import Position
from fus_ir.types import DType


class Indexing:
    def __init__(self, values: Values, dag: Dag, fault_sites: list[Position]) -> None:
        self.values, self.b, self.fault_sites = values, values.b, fault_sites
        # What proved an index in range may lie in an earlier kernel, and not hold for rubbish.
        handed_in = set(values.placement.body.imports).difference(dag.main.parameters)
        self.may_import_indices = any(not (v.uniform or v.dtype.real.is_float) for v in handed_in)
        self._outside: dict[k.Expression, None] = {}
        self._deferred: dict[Position, k.Variable] = {}

    def chosen(self, step: Compute, point: Point, indices: Sequence[Fetch]) -> Point:
        """A point's run-time indices, each in range."""
        b, chosen = self.b, []
        if (step.region or step.args[0]).value.id in self.values.mapping.storage.streams:
            return (Index.of(self.values.window_row),)
        for fetch, extent in zip(indices, step.inner_shape, strict=True):
            index = fetch(point)
            if step.can_fail:
                index = self._checked(index, extent, point)
            elif self.may_import_indices and not isinstance(index, k.Literal):
                index = b.op("where", k.ACTIVE, index, literal(0, index.dtype))
            chosen.append(Index.of(b.op("cast", index, dtype=DType.I32)))
        return tuple(chosen)

    def _checked(self, index: k.Expression, extent: int, point: Point) -> k.Expression:
        """One that is out of range is noted, and becomes 0."""
        b = self.b
        wrapped = b.op("add", index, literal(extent, index.dtype))
        index = b.op("where", b.index("less", index, 0), wrapped, index)
        below, above = b.index("less", index, 0), b.index("greater_equal", index, extent)
        outside = b.op("bitwise_or", below, above)
        self.note(outside, point)
        return b.op("where", outside, literal(0, index.dtype), index)

    def note(self, outside: k.Expression, point: Point) -> None:
        self._outside[self.values.all_of([outside, *(i.valid for i in point)])] = None

    def report(self, at: Position) -> None:
        """Once for all that a step has noted."""
        outside: k.Expression = FALSE
        for each in self._outside:
            outside = self.b.op("bitwise_or", outside, each)
        self._outside.clear()
        if outside is not FALSE and (flag := self._deferred.get(at)):
            self.b.add(k.Assign(flag, self.b.op("bitwise_or", self.b.read(flag), outside)))
        elif outside is not FALSE:
            if at not in self.fault_sites:
                self.fault_sites.append(at)
            with self.b.when(self.values.all_of([outside, k.ACTIVE])):
                self.b.add(k.Report(self.fault_sites.index(at)))

    @contextmanager
    def deferring(self, steps: Iterable[Compute]) -> Iterator[None]:
        """Reports these steps' faults afterwards, which keeps branches out of a loop."""
        sites = dict.fromkeys(step.call.at for step in steps if step.can_fail)
        fresh = [at for at in sites if at not in self._deferred]
        self._deferred |= {at: self.b.declare("outside", FALSE) for at in fresh}
        yield
        for at in fresh:
            self.note(self.b.read(self._deferred.pop(at)), ())
            self.report(at)

    def gather(self, step: Compute, nest: Nest, point: Point, args: list[Fetch]) -> k.Expression:
        source, chosen = args[0], self.chosen(step, point, args[1:])
        if nest.routes[0] is not Route.LOCAL or not step.has_choices:
            return source(point + chosen)
        if used_mask(nest.layout[nest.rank :]):
            return self._from_its_lane(step, nest, lambda inner: source((*point, inner)), chosen[0])
        anywhere = next(static_points(step.inner_shape)), FALSE
        (first, _), *others = list(self._possibilities(step, chosen)) or [anywhere]
        picked = source(point + first)
        for inner, meant in others:
            picked = self.b.op("where", meant, source(point + inner), picked)
        return picked

    def _from_its_lane(
        self, step: Compute, nest: Nest, entry: Callable[[Index], k.Expression], chosen: Index
    ) -> k.Expression:
        """Every lane picks the slot that the index names, and then takes its owner's pick."""
        b, lanes, spread = self.b, self.values.lanes, nest.layout[-1]
        index = b.index("add", chosen.base, chosen.offset)
        in_first_lane = b.index("bitwise_and", index, ~spread.entry_mask)
        [[slots]] = lanes.tiles(nest, [nest.rank])
        possible = {spread.slot_of(at.offset) for (at,), _ in self._possibilities(step, (chosen,))}
        first, *others = [each for each in slots if each.slot in possible] or slots
        picked = entry(first)
        for other in others:
            picked = b.op(
                "where", b.index("equal", in_first_lane, other.offset), entry(other), picked
            )
        return b.shuffle(picked, lanes.owner(spread, index), self.values.divergent)

    def write_registers(
        self, step: Compute, region: Access, points: list[Point], scalars: list[k.Expression]
    ) -> list[k.Expression]:
        """Gives all of the result's scalars, as they now stand."""
        result, rank = step.result, len(step.shape)
        held = self.values.registers.setdefault(result.id, [literal(0, result.dtype)] * result.size)
        for point, scalar in zip(points, scalars, strict=True):
            for inner, meant in self._possibilities(step, point[rank:]):
                slot = flat_offset(region, point[:rank] + inner)
                held[slot] = self.b.op("where", meant, scalar, held[slot])
        return held

    def _possibilities(self, step: Compute, chosen: Point) -> Iterator[tuple[Point, k.Expression]]:
        """Registers have no address, so each entry that might be meant is tested for."""
        if all(index.base is ZERO for index in chosen):
            yield chosen, TRUE
            return
        for inner in static_points(step.inner_shape):
            pairs = zip(chosen, inner, strict=True)
            tests = (self.b.index("equal", i.base, its.offset - i.offset) for i, its in pairs)
            if (meant := self.values.all_of(tests)) is not FALSE:
                yield inner, meant
