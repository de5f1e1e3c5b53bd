"""Which values of the main graph are per element, uniform or tables, and what may read them."""

from collections.abc import Collection, Iterable, Mapping

from fus_ir.dag import (
    MOST_FILTERS,
    Apply,
    BatchCall,
    BatchFilter,
    BatchReduce,
    BatchScatter,
    Call,
    Combining,
    ElementIndex,
    Graph,
    Operand,
    Take,
    Use,
    Value,
)
from fus_ir.expectations import Steps, refuse


def reads_index(call: Call, such_functions: Collection[str]) -> bool:
    """Whether `call` holds an `index` call, at any depth."""
    if isinstance(call, Apply | Combining):
        return call.function in such_functions
    inner = (reads_index(inner, such_functions) for graph in call.graphs for inner in graph.calls)
    return isinstance(call, ElementIndex) or any(inner)


def check_extents(main: Graph, where: Steps, functions_with_index: Collection[str]) -> None:
    values = main.values()
    for number, call in enumerate(main.calls):
        at, first = (*where, "calls", number), call.results[0] if call.results else None
        has_index = reads_index(call, functions_with_index)
        for index, result in enumerate(call.results):
            at_result = (*at, "results", index, "rows" if result.rows else "uniform")
            if reason := _why_not(call, result, values, has_index):
                refuse(at_result, f"'{result.id}' {reason}")
            if first and (result.uniform, result.rows) != (first.uniform, first.rows):
                same = (
                    "have the same rows"
                    if result.rows != first.rows
                    else "both be uniform, or neither"
                )
                refuse(at_result, f"'{result.id}' and '{first.id}' must {same}")
        _check_arguments(call, at, values, has_index)
    _check_filters(main, where)


def _varying(operands: Iterable[Operand], values: Mapping[str, Value]) -> str | None:
    """The first of them that differs between elements."""
    read = (values[operand.value] for operand in operands if isinstance(operand, Use))
    return next((value.id for value in read if not value.uniform and not value.rows), None)


def _why_not(call: Call, result: Value, values: Mapping[str, Value], has_index: bool) -> str | None:
    if isinstance(call, BatchReduce):
        return None if result.uniform else "must be uniform"
    if isinstance(call, BatchScatter):
        return None if len(result.rows) == 1 else "must be a table with one axis of rows"
    if not result.uniform and not result.rows:
        return None
    refusal = f"cannot be {'a table' if result.rows else 'uniform'}"
    if has_index or (isinstance(call, BatchCall) and (result.rows or not isinstance(call, Take))):
        return f"{refusal}: this call's results differ between elements"
    varying = _varying(call.args[isinstance(call, Take) :], values)
    return varying and f"{refusal}: '{varying}' differs between elements"


def _check_arguments(
    call: Call, where: Steps, values: Mapping[str, Value], has_index: bool
) -> None:
    if isinstance(call, Take) and not _varying(call.args[:1], values):
        refuse((*where, "args", 0), "each element must have its own value of this, to be taken")
    if isinstance(call, Combining):
        if has_index:
            refuse((*where, "function"), "a function that combines elements has no element's index")
        if varying := _varying(call.args[len(call.results) :], values):
            refuse(
                (*where, "args"), f"'{varying}' differs between elements, so it must be combined"
            )


def _check_filters(main: Graph, where: Steps) -> None:
    read, outputs = {name for call in main.calls for name in call.reads}, main.result_ids()
    filters = [(n, call) for n, call in enumerate(main.calls) if isinstance(call, BatchFilter)]
    for count, (number, call) in enumerate(filters, start=1):
        if call.results[0].id in read or call.results[0].id not in outputs:
            refuse((*where, "calls", number), "a filter's result must be output, and not be read")
        if count > MOST_FILTERS:
            refuse((*where, "calls", number), f"a program has at most {MOST_FILTERS} filters")
