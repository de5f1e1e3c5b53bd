"""Tells a program where its chunk stands in the batch, through two new uniforms."""

from collections.abc import Iterator, Set

from fus_compiler.chunking.reach import is_positional
from fus_ir.dag import (
    Apply,
    Branch,
    Call,
    Combining,
    Dag,
    ElementIndex,
    Elementwise,
    ElementwiseOp,
    Graph,
    Loop,
    Size,
    Use,
    Value,
)
from fus_ir.types import DType

FIRST = "batch.first"
"""The number of the chunk's first element."""
TOTAL = "batch.total"
"""The whole batch's N."""


def with_position(dag: Dag) -> Dag:
    """Its `batch.index()` and `batch.size()` are those of the whole batch."""
    functions, placed = {}, set[str]()
    for name, function in dag.functions.items():
        if any(_asks(call, placed) for call in function.calls):
            function = _placed_graph(function, placed)
            placed.add(name)
        functions[name] = function
    main = _placed_graph(dag.main, placed, is_main=True)
    return dag.model_copy(update={"main": main, "functions": functions})


def _asks(call: Call, placed: Set[str]) -> bool:
    """`placed` are the functions that have been given the two parameters."""
    if isinstance(call, Apply | Combining):
        return call.function in placed
    inner = (each for graph in call.graphs for each in graph.calls)
    return is_positional(call) or any(_asks(each, placed) for each in inner)


def _placed_graph(graph: Graph, placed: Set[str], is_main: bool = False) -> Graph:
    position = (Value(id=name, dtype=DType.I64, uniform=is_main) for name in (FIRST, TOTAL))
    return Graph(
        parameters=(*graph.parameters, *position),
        calls=tuple(new for call in graph.calls for new in _placed_call(call, placed)),
        results=graph.results,
    )


def _placed_call(call: Call, placed: Set[str]) -> Iterator[Call]:
    if not _asks(call, placed):
        yield call
    elif isinstance(call, Size):
        yield _instead_of(call, "copy", TOTAL)
    elif isinstance(call, ElementIndex):
        [index] = call.results
        in_chunk = index.model_copy(update={"id": f"{call.id}:in_chunk"})
        yield call.model_copy(update={"id": f"{call.id}.in_chunk", "results": (in_chunk,)})
        yield _instead_of(call, "add", in_chunk.id, FIRST)
    else:
        fields = {Branch: ("then", "otherwise"), Loop: ("body",)}.get(type(call), ())
        graphs = {field: _placed_graph(getattr(call, field), placed) for field in fields}
        args = (*call.args, Use(value=FIRST), Use(value=TOTAL))
        yield call.model_copy(update={"args": args, **graphs})


def _instead_of(call: Call, op: ElementwiseOp, *values: str) -> Elementwise:
    args = tuple(Use(value=value) for value in values)
    return Elementwise(
        kind="elementwise",
        op=op,
        id=call.id,
        label=call.label,
        args=args,
        results=call.results,
        at=call.at,
    )
