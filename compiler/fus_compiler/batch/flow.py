"""All of a plan's passes in order, and the values that go from one to another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fus_compiler.batch.calls import Put, Sorting, Totals
from fus_compiler.batch.passes import Abilities, Pass, flags_name, passes_of
from fus_compiler.batch.reads import own_reads, whole_reads
from fus_ir import dag as ir
from fus_ir.plan import KernelPlan


class Link(NamedTuple):
    """A pass, with the number of the plan's kernel that it is or serves."""

    kernel: int
    work: Pass
    wanted: frozenset[str]
    """What it must leave in global memory."""


class Flow(NamedTuple):
    links: tuple[Link, ...]
    calls: dict[str, ir.Call]
    """The graph's."""
    values: dict[str, ir.Value]
    """The graph's, and those that only the passes have."""
    lives: dict[str, range]
    """For each value that needs a buffer, the kernels during which it does."""
    repeated: frozenset[str]
    """The values that several kernels compute."""

    @property
    def planned(self) -> list[Link]:
        """One for each of the plan's kernels."""
        return [link for link in self.links if link.work.is_planned]


def flow_of(
    dag: ir.Dag, graph: ir.Graph, kernels: Sequence[KernelPlan], abilities: Abilities
) -> Flow:
    values, outputs = graph.values(), graph.result_ids()
    passes = list(_numbered_passes(dag, graph, kernels, abilities))
    makers: dict[str, int] = {}
    last_users: dict[str, int] = {}
    for place, (number, work) in enumerate(passes):
        values |= {value.id: value for call in work.calls for value in call.results}
        last_users |= dict.fromkeys(needs_of(work, dag), number)
        for call in work.calls:
            for value in call.results:
                # A kernel for each element may repeat uniform work, but cannot hand it on.
                earlier = makers.setdefault(value.id, place)
                if passes[earlier][1].extent != value.extent == work.extent:
                    makers[value.id] = earlier if value.id in last_users else place

    kept = {name: place for name, place in makers.items() if name in last_users or name in outputs}
    wanted: list[set[str]] = [set() for _ in passes]
    for name, place in kept.items():
        wanted[place].add(name)
    lives = {
        name: range(passes[place][0], last_users[name] + 1)
        for name, place in kept.items()
        if name not in outputs
    }
    counts = Counter(name for kernel in kernels for name in kernel.calls)
    repeated = (value.id for call in graph.calls if counts[call.id] > 1 for value in call.results)
    links = (Link(*numbered, frozenset(its)) for numbered, its in zip(passes, wanted, strict=True))
    calls = {call.id: call for call in graph.calls}
    return Flow(tuple(links), calls, values, lives, frozenset(repeated))


def needs_of(work: Pass, dag: ir.Dag) -> Iterator[str]:
    """The values that must be in global memory, or have room there, when the pass starts."""
    made: set[str] = set()
    for call in work.calls:
        yield from (name for name in own_reads(call, dag) if name not in made)
        yield from whole_reads(call, dag)
        if isinstance(call, Sorting) or (isinstance(call, Put) and call.op != "set"):
            yield from (table.id for table in call.results)
        made.update(value.id for value in call.results)


def first_passes(calls: Sequence[ir.BaseCall]) -> dict[str, Totals]:
    """Those that these calls need, each once."""
    scans = (call for call in calls if isinstance(call, ir.BatchScan | ir.BatchFilter))
    return {flags_name(call): Totals.for_call(call) for call in scans}


def _numbered_passes(
    dag: ir.Dag, graph: ir.Graph, kernels: Sequence[KernelPlan], abilities: Abilities
) -> Iterator[tuple[int, Pass]]:
    """A scan whose totals no kernel has taken gets a pass for them just before its own."""
    calls, values = {call.id: call for call in graph.calls}, graph.values()
    done: set[str] = set()

    def still_to_do(scans: Sequence[ir.BaseCall]) -> list[ir.BaseCall]:
        fresh = {name: call for name, call in first_passes(scans).items() if name not in done}
        done.update(fresh)
        return list(fresh.values())

    for number, kernel in enumerate(kernels):
        own = [calls[name] for name in kernel.calls]
        if implied := still_to_do(own):
            for work in passes_of(implied, values, dag, abilities):
                yield number, work._replace(is_planned=False)
        totals = still_to_do([calls[name] for name in kernel.totals])
        yield from ((number, work) for work in passes_of([*own, *totals], values, dag, abilities))
