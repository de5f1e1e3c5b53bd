"""Cuts a program that looks across its batch into passes, each an ordinary program on a chunk.

A pass computes again all that it needs from the inputs, so only partial results go between passes.
Whoever runs them binds each program's arguments by name: the original ones, `FIRST`, `TOTAL`, and
the ids in `Partial`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fus_compiler.chunking.partials import Partial, Pieces, Splittable
from fus_compiler.chunking.positions import with_position
from fus_compiler.chunking.reach import every_call, obstacle_to_chunks
from fus_ir.dag import Apply, Call, Combining, Dag, Graph, Size, Use, Value
from fus_ir.files import with_hash
from fus_ir.types import BATCH_SIZE


@dataclass(frozen=True)
class Pass:
    over_chunk: Dag
    """Gives each partial's `of_chunk`. The last pass also gives the outputs that have an N axis."""
    partials: tuple[Partial, ...]
    merge: Dag | None
    """Takes each partial's `earlier` and `later`, and gives its `merged`."""


@dataclass(frozen=True)
class Passes:
    passes: tuple[Pass, ...]
    finish: Dag | None
    """Gives the outputs that have no N axis."""


def split_into_passes(dag: Dag) -> Passes:
    assert obstacle_to_chunks(dag) is None
    whole, partials = _taken_apart(with_position(dag))
    ready = _first_passes(whole.main, partials)
    values = whole.main.values()
    results = zip(dag.outputs, dag.main.results, strict=True)
    outputs = {name: use.value for name, use in results if isinstance(use, Use)}
    batched = {name: v for name, v in outputs.items() if values[v].extent == (BATCH_SIZE,)}
    shared = {name: value for name, value in outputs.items() if name not in batched}
    wanted = (*batched.values(), *(partial.of_chunk for partial in partials))
    last = max((ready[value] for value in wanted), default=-1)

    passes = []
    for number in range(last + 1):
        own = tuple(partial for partial in partials if ready[partial.of_chunk] == number)
        of_chunk = {p.of_chunk: p.of_chunk for p in own} | (batched if number == last else {})
        merged = {partial.merged: partial.merged for partial in own}
        merge = _program_for(whole, f"merge{number}", merged) if own else None
        passes.append(Pass(_program_for(whole, f"pass{number}", of_chunk), own, merge))
    return Passes(tuple(passes), _program_for(whole, "finish", shared) if shared else None)


def _taken_apart(dag: Dag) -> tuple[Dag, list[Partial]]:
    parameters, values = list(dag.main.parameters), dag.main.values()
    calls: list[Call] = []
    partials: list[Partial] = []
    for call in dag.main.calls:
        if isinstance(call, Splittable):
            pieces = Pieces(call, values)
            parameters += pieces.parameters
            calls += pieces.calls
            partials += pieces.partials
        else:
            calls.append(call)
    main = Graph(parameters=tuple(parameters), calls=tuple(calls), results=dag.main.results)
    return dag.model_copy(update={"main": main}), partials


def _first_passes(graph: Graph, partials: Sequence[Partial]) -> dict[str, int]:
    """For each value, the number of the first pass that can compute it."""
    ready = dict.fromkeys((parameter.id for parameter in graph.parameters), 0)
    known = {partial.of_chunk: partial.known for partial in partials}
    for call in graph.calls:
        number = max((ready[value] for value in call.reads), default=0)
        for result in call.results:
            ready[result.id] = number
            if result.id in known:
                ready[known[result.id]] = number + 1
    return ready


def _program_for(dag: Dag, role: str, outputs: Mapping[str, str]) -> Dag:
    """The part of `dag` that computes these values, by output name."""
    needed = set(outputs.values())
    calls: list[Call] = []
    for call in reversed(dag.main.calls):
        if any(result.id in needed for result in call.results):
            needed.update(call.reads)
            calls.append(call)
    results = tuple(Use(value=value) for value in outputs.values())
    body = Graph(parameters=(), calls=tuple(reversed(calls)), results=results)
    functions = _called_functions(body, dag.functions)

    # A size is known only through a table that has it, even if no row of that is read.
    read = [parameter for parameter in dag.main.parameters if parameter.id in needed]
    used_sizes = {size for graph in (body, *functions.values()) for size in _sizes_in(graph)}
    for size in used_sizes - {length for parameter in read for length in parameter.rows}:
        needed.add(_first_table_with(size, dag.main.parameters).id)

    parameters = tuple(parameter for parameter in dag.main.parameters if parameter.id in needed)
    fields = {
        "name": f"{dag.name}_{role}",
        "draws": {},
        "outputs": tuple(outputs),
        "main": body.model_copy(update={"parameters": parameters}),
        "functions": functions,
    }
    return with_hash(dag.model_copy(update=fields))


def _called_functions(main: Graph, functions: Mapping[str, Graph]) -> dict[str, Graph]:
    def callees(graph: Graph) -> set[str | None]:
        return {call.function for call in every_call(graph) if isinstance(call, Apply | Combining)}

    called = callees(main)
    for name in reversed(list(functions)):
        if name in called:
            called |= callees(functions[name])
    return {name: function for name, function in functions.items() if name in called}


def _sizes_in(graph: Graph) -> Iterator[str]:
    for call in every_call(graph):
        if isinstance(call, Size):
            yield call.name
        yield from (size for value in call.results for size in value.rows if isinstance(size, str))


def _first_table_with(size: str, parameters: Sequence[Value]) -> Value:
    return next(parameter for parameter in parameters if size in parameter.rows)
