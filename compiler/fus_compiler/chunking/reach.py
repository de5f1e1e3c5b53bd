"""How far beyond its own element a program looks."""

from collections.abc import Iterator

from fus_ir.dag import BatchCall, BatchReduce, BatchSort, Call, Dag, ElementIndex, Graph, Size, Take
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


def needs_elements(dag: Dag) -> bool:
    """Whether it fails on an empty batch."""
    operations = (call.op for call in dag.main.calls if isinstance(call, BatchReduce))
    return any(op in ("min", "max", "argmin", "argmax") for op in operations)


def obstacle_to_chunks(dag: Dag) -> str | None:
    """Why the program cannot run a chunk at a time; None if it can."""
    for call in dag.main.calls:
        if isinstance(call, BatchSort | Take):
            name = call.op if isinstance(call, BatchSort) else "take"
            return f"batch.{name} at {call.at} needs the whole batch at once"
    return None


def every_call(graph: Graph) -> Iterator[Call]:
    for call in graph.calls:
        yield call
        for inner in call.graphs:
            yield from every_call(inner)
