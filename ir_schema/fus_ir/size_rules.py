"""Keeps a DAG that no parser has seen within the limits, so that no later stage need look."""

from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple

from fus_ir import limits
from fus_ir.dag import (
    Apply,
    Assemble,
    Call,
    Combining,
    Constant,
    Dag,
    Graph,
    Operand,
    Scatter,
    Value,
)
from fus_ir.expectations import Steps, refuse
from fus_ir.types import Shape, View

_MOST_STRIDE = 2**63 - 1


class _Inlined(NamedTuple):
    """A graph's size once each function stands at each of its calls."""

    calls: int = 0
    depth: int = 0


def check_sizes(dag: Dag) -> None:
    """Relies on no other rule, since those take time that grows with what this one bounds."""
    tally = _Tally()
    for name, function in dag.functions.items():
        tally.functions[name] = tally.graph(function, ("functions", name))
    tally.graph(dag.main, ("main",))
    for name, draw in dag.draws.items():
        tally.operands(draw.arguments, ("draws", name, "arguments"))


class _Tally:
    def __init__(self) -> None:
        self.functions: dict[str, _Inlined] = {}
        self._constant_scalars = 0

    def graph(self, graph: Graph, where: Steps) -> _Inlined:
        _check_values(graph.parameters, (*where, "parameters"))
        self.operands(graph.results, (*where, "results"))
        calls = depth = 0
        for number, call in enumerate(graph.calls):
            at = (*where, "calls", number)
            self._check_call(call, at)
            calls += 1 + len(call.args) // 32 * isinstance(call, Assemble)
            for inner in self._inside(call, at):
                calls, depth = calls + inner.calls, max(depth, inner.depth + 1)
            _at_most(at, "calls, with each function written out", calls, limits.INLINED_WEIGHT)
            _at_most(at, "levels of functions, branches and loops", depth, limits.INLINED_DEPTH)
        return _Inlined(calls, depth)

    def operands(self, operands: Iterable[Operand], where: Steps) -> None:
        for number, operand in enumerate(operands):
            at = (*where, number)
            if operand.view:
                _check_view(operand.view, (*at, "view"))
            if isinstance(operand, Constant):
                scalars = len(operand.data) // (2 if operand.dtype.is_complex else 1)
                self._constant_scalars += scalars
                _at_most(at, "scalars in a constant", scalars, limits.CONSTANT_SCALARS)
                so_far = self._constant_scalars
                _at_most(at, "scalars in all constants", so_far, limits.ALL_CONSTANT_SCALARS)

    def _check_call(self, call: Call, where: Steps) -> None:
        self.operands(call.args, (*where, "args"))
        _check_values(call.results, (*where, "results"))
        if isinstance(call, Scatter):
            _check_view(call.region, (*where, "region"))
        for number, region in enumerate(call.regions if isinstance(call, Assemble) else ()):
            _check_view(region, (*where, "regions", number))

    def _inside(self, call: Call, where: Steps) -> Iterator[_Inlined]:
        if isinstance(call, Apply | Combining) and call.function:
            yield self.functions.get(call.function, _Inlined())
        for field, graph in call if call.graphs else ():
            if isinstance(graph, Graph):
                yield self.graph(graph, (*where, field))


def _check_values(values: Iterable[Value], where: Steps) -> None:
    for number, value in enumerate(values):
        at = (*where, number)
        _check_shape(value.shape, (*at, "shape"), limits.AXES, limits.VALUE_SCALARS)
        if value.rows:
            lengths = tuple(1 if isinstance(length, str) else length for length in value.rows)
            _check_shape(lengths, (*at, "rows"), limits.AXES, limits.TABLE_LENGTH)


def _check_view(view: View, where: Steps) -> None:
    """A product's view has the axes of its result, and those of one more value to sum over."""
    _check_shape(view.shape, (*where, "shape"), 2 * limits.AXES, limits.VALUE_SCALARS**2)
    if any(abs(stride) > _MOST_STRIDE for stride in view.strides):
        refuse((*where, "strides"), "a stride must fit in 64 bits")


def _check_shape(shape: Shape, where: Steps, most_axes: int, most_entries: int) -> None:
    _at_most(where, "axes", len(shape), most_axes)
    if 0 in shape:
        refuse(where, "this holds nothing; leave out the calls on it")
    _at_most(where, "entries", max(shape, default=1), most_entries)
    _at_most(where, "entries", prod(shape), most_entries)


def _at_most(where: Steps, what: str, count: int, limit: int) -> None:
    if count > limit:
        refuse(where, f"this makes more than {limit:,} {what}")
