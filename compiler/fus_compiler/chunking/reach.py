"""How far beyond its own element a program looks."""

from collections.abc import Iterator

from fus_ir.dag import BatchCall, Call, Dag, ElementIndex, Graph, Size
from fus_ir.types import BATCH_SIZE


def is_positional(call: Call) -> bool:
    """Whether it asks for N, or for the element's number."""
    return isinstance(call, ElementIndex) or (isinstance(call, Size) and call.name == BATCH_SIZE)


def is_batch_wide(dag: Dag) -> bool:
    """Whether an element's results depend on the batch that it stands in."""
    calls = (call for graph in (dag.main, *dag.functions.values()) for call in every_call(graph))
    return any(isinstance(call, BatchCall) or is_positional(call) for call in calls)


def needs_n(dag: Dag) -> bool:
    values = dag.main.values().values()
    return any(value.extent == (BATCH_SIZE,) for value in values) or is_batch_wide(dag)


def every_call(graph: Graph) -> Iterator[Call]:
    for call in graph.calls:
        yield call
        for inner in call.graphs:
            yield from every_call(inner)
