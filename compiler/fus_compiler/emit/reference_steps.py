"""Cuts a DAG's main graph into the steps of the reference, at as few places as it can.

A step is a call across the batch, or a stretch of calls that runs once for each row: of the batch,
of a table, or the one row of the uniforms. Only what passes between steps is stored for all rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fus_ir.dag import (
    BatchCall,
    Call,
    Combining,
    Constant,
    Dag,
    Elementwise,
    Graph,
    Take,
    Use,
    Value,
)
from fus_ir.types import BATCH_SIZE, Extent

_TURNS: tuple[Extent, ...] = ((), (BATCH_SIZE,))


@dataclass(frozen=True)
class Step:
    calls: tuple[Call, ...]
    reads: tuple[Value, ...]
    """For a call across the batch, its arguments: whole, and in order."""
    writes: tuple[Value, ...]

    @property
    def extent(self) -> Extent:
        return _extent(self.calls[0])

    @property
    def graph(self) -> Graph:
        results = tuple(Use(value=value.id) for value in self.writes)
        return Graph(parameters=self.reads, calls=self.calls, results=results)


def reference_steps(dag: Dag) -> list[Step]:
    values = dag.main.values()
    calls = [each for call in dag.main.calls for each in _with_whole_arguments(call, values)]
    values |= {value.id: value for call in calls for value in call.results}
    stretches = _stretches(calls)
    reads = [_reads(stretch) for stretch in stretches]
    stored = dag.main.result_ids().union(*reads)

    def step(stretch: Sequence[Call], ids: Sequence[str]) -> Step:
        results = (value for call in stretch for value in call.results)
        writes = (v for v in results if v.id in stored or isinstance(stretch[0], BatchCall))
        return Step(tuple(stretch), tuple(values[id_] for id_ in ids), tuple(writes))

    return list(map(step, stretches, reads))


def _with_whole_arguments(call: Call, values: dict[str, Value]) -> Iterator[Call]:
    """Before a call across the batch, copies each argument that is not an array as it needs it."""
    if not isinstance(call, BatchCall):
        yield call
        return
    args = list(call.args)
    for number, arg in enumerate(args):
        uniform = number >= _count_of_each_element(call)
        whole = Value(id="", dtype=arg.dtype) if isinstance(arg, Constant) else values[arg.value]
        if isinstance(arg, Use) and not arg.view and (uniform or not whole.uniform):
            continue
        shape = arg.view.shape if arg.view else whole.shape
        name = f"{call.id} argument {number}"
        copy = Value(id=name, dtype=whole.dtype, shape=shape, uniform=uniform)
        yield Elementwise(
            kind="elementwise",
            op="copy",
            id=name,
            label="copy",
            args=(arg,),
            results=(copy,),
            at=call.at,
        )
        args[number] = Use(value=name)
    yield call.model_copy(update={"args": tuple(args)})


def _count_of_each_element(call: BatchCall) -> int:
    """The arguments after so many are uniforms and tables."""
    if isinstance(call, Combining) or (isinstance(call, Take) and call.results[0].uniform):
        return len(call.results)
    return len(call.args)


def _stretches(calls: Sequence[Call]) -> list[list[Call]]:
    """In rounds: the uniform calls that can run, then the elements', then each other call alone."""
    ready_in: dict[str, int] = defaultdict(int)
    stretches: dict[tuple[int, int], list[Call]] = defaultdict(list)
    for number, call in enumerate(calls):
        round_ = max((ready_in[id_] for id_ in call.reads), default=0)
        is_alone = isinstance(call, BatchCall) or _extent(call) not in _TURNS
        turn = len(_TURNS) + number if is_alone else _TURNS.index(_extent(call))
        stretches[round_, turn].append(call)
        ready_in |= {value.id: round_ + is_alone for value in call.results}
    return [stretches[when] for when in sorted(stretches)]


def _extent(call: Call) -> Extent:
    """The rows that it goes through."""
    is_own = call.results and not isinstance(call, BatchCall)
    return call.results[0].extent if is_own else (BATCH_SIZE,)


def _reads(stretch: Sequence[Call]) -> list[str]:
    if isinstance(stretch[0], BatchCall):
        return list(stretch[0].reads)
    own = {value.id for call in stretch for value in call.results}
    return list(dict.fromkeys(id_ for call in stretch for id_ in call.reads if id_ not in own))
