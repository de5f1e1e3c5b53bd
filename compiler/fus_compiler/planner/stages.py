"""Divides a graph where a result across the batch must be complete before the program goes on.

Each call across the batch runs in the earliest stage that has its arguments, so independent ones
share a pass. Other calls follow whoever needs them. What a later stage needs again is stored or
computed again, whichever costs less.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from fus_compiler.batch.flow import first_passes
from fus_compiler.batch.reads import (
    ENDS_A_PASS,
    extent_of,
    is_repeatable,
    kernel_extent,
    own_reads,
    whole_reads,
)
from fus_compiler.library.primitives import PRIMITIVES
from fus_compiler.planner.min_cut import SINK, SOURCE, source_side
from fus_ir.dag import BaseCall, BatchCall, Combining, Dag, Elementwise, Graph, Lookup, Take, Use
from fus_ir.types import Extent

_INSTRUCTIONS_PER_BYTE = 10
"""What a GPU or a CPU gets through, roughly, while it moves one byte."""
_MOST_REPEATED_UNIFORM_INSTRUCTIONS = 4
"""Above this a uniform is worth a launch of its own."""
_MOST_REPEATED_CALLS = 128
"""How far a stage looks back, so that a long chain of stages is planned in linear time."""
_LONGEST_REPEATED_CHAIN = 16
"""Of cheaper ones. A loop that scales a step would else repeat all its history in every stage."""


class Stages(NamedTuple):
    graphs: list[Graph]
    """In order. Any calls of one can share a kernel. Its results are what later ones need."""
    repeated: frozenset[str]
    """The values that several of them compute."""


def stages_of(dag: Dag, graph: Graph) -> Stages:
    staging = _Staging(dag, graph)
    extents = set(map(extent_of, graph.calls)) - {()}
    is_plain = not any(isinstance(call, BatchCall) for call in graph.calls) and len(extents) < 2
    if is_plain and not any(staging.times.values()):
        return Stages([graph], frozenset())
    return staging.stages()


class _Staging:
    def __init__(self, dag: Dag, graph: Graph) -> None:
        self.dag, self.graph, self.values = dag, graph, graph.values()
        self.calls: list[BaseCall] = []
        """The graph's, each scan and filter after its first pass."""
        self.makers = {value.id: call for call in graph.calls for value in call.results}
        self.times: dict[str, int] = {}
        """By call, the earliest stage in which it can run."""
        self.stored = graph.result_ids() | {value.id for value in graph.parameters}
        """The values that reach global memory."""
        self.computed: set[str] = set()
        """The calls that the stages so far hold."""
        totalled: dict[str, int] = {}
        for call in graph.calls:
            earliest = 0
            for name, first in first_passes([call]).items():
                if name not in totalled:
                    totalled[name] = self._add(first, 0)
                earliest = totalled[name] + 1
            self._add(call, earliest)
        self.numbers = {_node(call): number for number, call in enumerate(self.calls)}

    def _add(self, call: BaseCall, earliest: int) -> int:
        whole = [*whole_reads(call, self.dag)]
        own = (self._ready(name, 0) for name in own_reads(call, self.dag))
        time = max([earliest, *own, *(self._ready(name, 1) for name in whole)])
        self.calls.append(call)
        self.times[call.id] = time
        self.stored.update(whole, _read_by_later_passes(call))
        self.stored.update(v.id for v in call.results if isinstance(call, ENDS_A_PASS))
        return time

    def _ready(self, name: str, wait: int) -> int:
        if (maker := self.makers.get(name)) is None:
            return 0
        return self.times[maker.id] + (1 if isinstance(maker, ENDS_A_PASS) else wait)

    def stages(self) -> Stages:
        self._store_uniforms()
        read = {name for call in self.calls for name in call.reads}
        roots: dict[tuple[int, Extent], list[BaseCall]] = defaultdict(list)
        for call in self.calls:
            made = [value.id for value in call.results]
            if not self.stored.isdisjoint(made) or read.isdisjoint(made):
                roots[self.times[call.id], extent_of(call)].append(call)
        slices = [self._slice(roots[key]) for key in sorted(roots, key=lambda k: (k[0], len(k[1])))]

        counts = Counter(value.id for calls in slices for call in calls for value in call.results)
        unmade = self.graph.result_ids().union(*map(self._from_memory, slices))
        graphs = [self._graph(calls, unmade) for calls in slices]
        return Stages(graphs, frozenset(name for name, count in counts.items() if count > 1))

    def _store_uniforms(self) -> None:
        """Each element works out only the cheapest for itself."""
        chains: dict[str, int] = {}
        for call in filter(lambda call: not extent_of(call), self.calls):
            made = [value.id for value in call.results]
            chain = 1 + max((chains.get(name, 0) for name in call.reads), default=0)
            if (
                _instructions(call) <= _MOST_REPEATED_UNIFORM_INSTRUCTIONS
                and chain <= _LONGEST_REPEATED_CHAIN
                and is_repeatable(call, self.dag)
            ):
                chains |= dict.fromkeys(made, chain)
            else:
                self.stored.update(made)

    def _slice(self, roots: Sequence[BaseCall]) -> list[BaseCall]:
        """The roots, and what they need that is not better read from memory: a minimum cut."""
        side = source_side(self._costs(roots))
        numbers = sorted(self.numbers[node] for node in side if node in self.numbers)
        calls = [self.calls[number] for number in numbers]
        made = {value.id for call in calls for value in call.results}
        self.stored.update(name for name in side if name in self.values and name not in made)
        self.computed.update(call.id for call in calls)
        return calls

    def _costs(self, roots: Sequence[BaseCall]) -> dict[tuple[str, str], float]:
        """A cut pays at a call for computing it again, and at a value for loading it."""
        edges = {(SOURCE, _node(call)): inf for call in roots}
        pending, seen, repeats = list(roots), {call.id for call in roots}, 0
        for call in pending:
            edges[_node(call), SINK] = _cost_bytes(call) if call.id in self.computed else 0
            for name in own_reads(call, self.dag):
                maker, value = self.makers.get(name), self.values[name]
                edges[_node(call), name] = inf
                load_bytes = 0.0 if value.uniform else value.bytes * (2 - (name in self.stored))
                is_far = repeats > _MOST_REPEATED_CALLS and not value.uniform
                if maker is None or self._must_load(maker, name, is_far and maker.id not in seen):
                    edges[name, SINK] = load_bytes
                    continue
                can_load = maker.id in self.computed and not value.uniform
                edges[name, _node(maker)] = load_bytes if can_load else inf
                if maker.id not in seen:
                    seen.add(maker.id)
                    pending.append(maker)
                    repeats += maker.id in self.computed
        return edges

    def _must_load(self, maker: BaseCall, name: str, is_far: bool) -> bool:
        if maker.id not in self.computed:
            return False
        if is_far or (self.values[name].uniform and name in self.stored):
            return True
        return not is_repeatable(maker, self.dag)

    def _from_memory(self, calls: Sequence[BaseCall]) -> Iterator[str]:
        made = {value.id for call in calls for value in call.results}
        for call in calls:
            yield from (name for name in own_reads(call, self.dag) if name not in made)
            yield from (*whole_reads(call, self.dag), *_read_by_later_passes(call))

    def _graph(self, calls: Sequence[BaseCall], unmade: set[str]) -> Graph:
        """Takes from `unmade` the values that these calls are the first to hand on."""
        extent = kernel_extent(calls)
        own = (call for call in calls if extent_of(call) == extent)
        results = [value.id for call in own for value in call.results if value.id in unmade]
        unmade.difference_update(results)
        made = {value.id for call in calls for value in call.results}
        read = dict.fromkeys(name for call in calls for name in call.reads if name not in made)
        return Graph.model_construct(
            parameters=tuple(self.values[name] for name in read),
            calls=tuple(calls),  # type: ignore[arg-type]
            results=tuple(Use(value=name) for name in results),
        )


def _node(call: BaseCall) -> str:
    """A call and a value may have the same id, but no id holds a space."""
    return f"call {call.id}"


def _read_by_later_passes(call: BaseCall) -> Iterator[str]:
    """A function that combines elements also combines their totals."""
    if isinstance(call, Combining):
        yield from (arg.value for arg in call.args[len(call.results) :] if isinstance(arg, Use))


def _instructions(call: BaseCall) -> int:
    if isinstance(call, Elementwise):
        return PRIMITIVES[call.op].instructions * call.results[0].size
    return call.flops


def _cost_bytes(call: BaseCall) -> float:
    """A scattered read brings a sector that is seldom all used."""
    gathered = 2 * call.results[0].bytes if isinstance(call, Lookup | Take) else 0
    return gathered + _instructions(call) / _INSTRUCTIONS_PER_BYTE if extent_of(call) else 0
