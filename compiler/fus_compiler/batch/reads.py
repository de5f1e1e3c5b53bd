"""What a call runs for, how it reads its arguments, and whether it may be computed twice."""

from collections.abc import Iterable, Iterator

from fus_compiler.batch.calls import Prefix, Sorting, Sweeping, Totals
from fus_ir import dag as ir
from fus_ir.types import BATCH_SIZE, Extent

BATCH: Extent = (BATCH_SIZE,)
ENDS_A_PASS = (ir.BatchReduce, ir.BatchSort, ir.BatchScatter, ir.BatchFilter)
"""Their results exist only once every element has been seen."""
TAKES_TWO_PASSES = (ir.BatchScan, ir.BatchFilter)


def extent_of(call: ir.BaseCall) -> Extent:
    """The call runs once for each point of this: each element, each row of a table, or once."""
    return BATCH if isinstance(call, (*ENDS_A_PASS, Totals)) else call.results[0].extent


def kernel_extent(calls: Iterable[ir.BaseCall]) -> Extent:
    return next(filter(None, map(extent_of, calls)), ())


def own_reads(call: ir.BaseCall, dag: ir.Dag) -> Iterator[str]:
    """The values of which the call reads this element's, or this row's, part."""
    return _reads(call, dag, whole=False)


def whole_reads(call: ir.BaseCall, dag: ir.Dag) -> Iterator[str]:
    """The values of which it may read any part, and which must therefore be complete."""
    yield from _reads(call, dag, whole=True)
    if isinstance(call, Prefix):
        yield from (base.id for base in call.bases)


def _reads(call: ir.BaseCall, dag: ir.Dag, whole: bool) -> Iterator[str]:
    tables = _table_positions(call.of if isinstance(call, Totals) else call, dag)
    # A filter follows the flags that its first pass kept.
    skipped = isinstance(call, ir.BatchFilter)
    for position, arg in enumerate(call.args):
        if isinstance(arg, ir.Use) and (position in tables) == whole and position >= skipped:
            yield arg.value


def _table_positions(call: ir.BaseCall, dag: ir.Dag) -> set[int]:
    if isinstance(call, ir.Lookup | ir.Take | Sorting):
        return {0}
    parameters = next((graph.parameters for graph in inner_graphs(call, dag)), ())
    # A graph's last parameters are the call's last arguments, whatever the kind of call.
    positions = range(len(call.args) - 1, -1, -1)
    return {n for n, value in zip(positions, reversed(parameters), strict=False) if value.rows}


def inner_graphs(call: ir.BaseCall, dag: ir.Dag) -> tuple[ir.Graph, ...]:
    if isinstance(call, ir.Apply | ir.Combining) and call.function:
        return (dag.functions[call.function],)
    return (call.combine,) if isinstance(call, Sweeping) else call.graphs


def nested_calls(call: ir.BaseCall, dag: ir.Dag) -> Iterator[ir.BaseCall]:
    """The call and all inside it, each function's once."""
    pending, seen = [call], set()
    while pending:
        yield (call := pending.pop())
        for graph in inner_graphs(call, dag):
            if id(graph) not in seen:
                seen.add(id(graph))
                pending += graph.calls


def is_repeatable(call: ir.BaseCall, dag: ir.Dag) -> bool:
    """Whether any two kernels would give the same bits. `y == batch.max(y)` relies on that."""
    return not any(map(_depends_on_mapping, nested_calls(call, dag)))


def _depends_on_mapping(call: ir.BaseCall) -> bool:
    """The order of a sum's terms does, and so does what the compiler makes of foreign code."""
    dtype = call.results[0].dtype if call.results else None
    match call:
        case ir.Contract() | ir.Reduce(op="sum" | "prod"):
            return bool(dtype and dtype.real.is_float)
        case ir.Elementwise(op="multiply"):
            return bool(dtype and dtype.is_complex)
        case ir.Take():
            return False
    return isinstance(call, ir.Extern | ir.BatchCall | Totals)
