"""Turns one step's loop nest into the statements that one lane runs."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from fus_compiler.batch.calls import Fact, Neighbour
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import ZERO, literal
from fus_compiler.lower.externs import Externs
from fus_compiler.lower.indexing import Indexing
from fus_compiler.lower.lanes import Point
from fus_compiler.lower.reductions import reduce_points
from fus_compiler.lower.tables import Tables
from fus_compiler.lower.values import Fetch, Values, stem
from fus_compiler.mapping.layout import slot_shape
from fus_compiler.mapping.routes import Nest, Route
from fus_compiler.mapping.steps import Access, Compute
from fus_ir.dag import Dag, ElementIndex, Elementwise, Extern, Size, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType

_FACTS = {"place": k.PLACE, "last_place": k.LAST_PLACE, "span_number": k.SPAN_NUMBER}


class Computing:
    def __init__(self, values: Values, dag: Dag, fault_sites: list[Position]) -> None:
        self.values, self.b, self.placement = values, values.b, values.placement
        self.indexing, self.externs = Indexing(values, dag, fault_sites), Externs(self.b)
        self.tables = Tables(values, self.indexing)

    def compute(self, step: Compute) -> None:
        b, values, result, nest = self.b, self.values, step.result, self.placement.nests[step]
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
                written = self.indexing.write_registers(step, step.region, points, scalars)
                self._name(result, written)
            else:
                values.define(result, scalars)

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
            return self.values.agreed(reduce_points(self.values, step, nest, points, args), nest)
        if step.kind == "gather":
            return [self.indexing.gather(step, nest, point, args) for point in points]
        return [args[0](point) for point in points]

    def _fact(self, call: Size | ElementIndex | Fact) -> k.Expression:
        if isinstance(call, Size):
            return self.values.sizes[call.name]
        if isinstance(call, ElementIndex):
            return k.ELEMENT_NUMBER
        if call.name == "group_doublings":
            return self.group_doublings()
        return ZERO if call.name == "place" and self.values.group == 1 else _FACTS[call.name]

    def group_doublings(self) -> k.Expression:
        group = self.values.group
        return literal(group.bit_length() - 1, DType.I32) if group else k.GROUP_DOUBLINGS

    def _name(self, value: Value, scalars: Sequence[k.Expression]) -> None:
        for scalar, name in zip(scalars, self.values.slot_names(value), strict=False):
            self.b.name(scalar, name, own=stem(value)[1])

    def export(self, value: Value) -> None:
        layout = self.placement.layouts[value.id]
        nest = Nest(value.shape, layout, slot_shape(value.shape, layout), (), len(layout))
        self.b.add(k.Touch(value.id, writes=True))
        for indices in self.values.lanes.tiles(nest, range(nest.rank)):
            entries = zip(product(*indices), self.values.registers[value.id], strict=True)
            self.values.store(Access.of(value), layout, entries)
