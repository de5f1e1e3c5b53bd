"""Makes a complete plan for a DAG, by one of three strategies."""

from collections.abc import Sequence
from typing import Literal

from fus_compiler.batch.calls import Totals
from fus_compiler.batch.reads import extent_of
from fus_compiler.completion import NOTHING_STATED, best_mapping
from fus_compiler.mapping.cost import Mapping, least_cycles, seconds, usual_batch
from fus_compiler.mapping.device import Device, usual_arch
from fus_compiler.mapping.inlining import Opener
from fus_compiler.mapping.steps import Body
from fus_compiler.planner.ordering import ordered
from fus_compiler.planner.partition import fit_one_kernel, in_chunks, partitions
from fus_compiler.planner.stages import Stages, stages_of
from fus_compiler.schedule import (
    Cutter,
    abilities_of,
    device_of,
    plan_of,
)
from fus_compiler.simd.mapping import SimdMapping, simd_mapping
from fus_ir.dag import Apply, Call, Dag, Graph
from fus_ir.plan import Arch, Plan, Target

Strategy = Literal["auto", "fused", "unfused"]
Kernels = Sequence[Sequence[Call]]

_MOST_REPEATED_CALLS = 64
_LIGHT_FLOPS = 8
_LAUNCH_SAVING = 0.98
_MOST_MAPPED_STEPS = 900
_STEPS_PER_MAPPING = 25
_SEARCHED_STAGES = 8
"""The longest. Each other stage is one kernel, if it can be."""


def make_plan(
    dag: Dag,
    strategy: Strategy = "auto",
    target: Target = "cuda",
    arch: Arch | None = None,
    reproducible: bool = False,
) -> Plan:
    planner = Planner(dag, strategy, target, arch, reproducible)
    return planner.plan(planner.on_cpu() if planner.device is None else planner.on_gpu(1)[0])


class Planner:
    def __init__(
        self,
        dag: Dag,
        strategy: Strategy,
        target: Target,
        arch: Arch | None = None,
        reproducible: bool = False,
    ) -> None:
        opener = Opener(dag)
        waiting = list(reversed(dag.main.calls)) if strategy == "auto" else []
        while waiting:
            if _is_own_function(call := waiting.pop(), dag):
                waiting += reversed(opener.open(call.id))
        self.dag, self.graph, self.strategy = dag, opener.graph(), strategy
        self.header = Plan(
            format="fus.plan",
            version=1,
            dag_hash=dag.hash,
            target=target,
            arch=usual_arch(target) if target == "cpu" else arch or usual_arch(target),
            reproducible=reproducible,
            opened=tuple(opener.bodies),
            kernels=(),
        )
        self.device, self.batch = device_of(dag, self.header), usual_batch(self.graph)
        self.abilities = abilities_of(self.header, self.device)
        stages = (
            Stages([self.graph], frozenset())
            if strategy == "unfused"
            else stages_of(dag, self.graph)
        )
        self.stages = [(g, Cutter(dag, g, self.abilities, stages.repeated)) for g in stages.graphs]

    def plan(self, kernels: Sequence[Mapping | SimdMapping]) -> Plan:
        return plan_of(self.dag, self.header, self.graph, kernels)

    def on_cpu(self) -> list[SimdMapping]:
        """A launch costs nothing and a cache has no limit, so only heavy uniform work is apart."""
        bodies: list[Body] = []
        for graph, cutter in self.stages:
            kernels = _without_search(graph, self.strategy)
            if self.strategy == "auto" and not _stays_whole(graph):
                kernels = [part for calls in _uniform_and_each(graph) for part in in_chunks(calls)]
            bodies += (cutter.body(ordered(calls)) for calls in kernels if _is_stated(calls))
        return [simd_mapping(body, NOTHING_STATED) for body in bodies]

    def on_gpu(self, most: int) -> list[list[Mapping]]:
        """The best few ways to cut the program, best first. All stages move on together."""
        assert self.device
        searches = [_Search(*stage, self.device, self.batch) for stage in self.stages]
        for search in sorted(searches, key=lambda s: -len(s.graph.calls))[_SEARCHED_STAGES:]:
            search.effort = 0
        found = [
            search.partitions()
            if self.strategy == "auto"
            else [_without_search(search.graph, self.strategy)]
            for search in searches
        ]
        return [
            [
                search.mapping(calls)
                for search, ways in zip(searches, found, strict=True)
                for calls in ways[rank if rank < len(ways) else 0]
                if _is_stated(calls)
            ]
            for rank in range(min(max(map(len, found)), most))
        ]


def _is_stated(calls: Sequence[Call]) -> bool:
    """A pass that only takes totals is implied."""
    return not all(isinstance(call, Totals) for call in calls)


def _without_search(graph: Graph, strategy: Strategy) -> Kernels:
    if strategy == "unfused":
        return [[call] for call in graph.calls]
    return _uniform_and_each(graph) if _hands_on_uniform(graph) else [graph.calls]


def _stays_whole(graph: Graph) -> bool:
    """Light uniform work is often on sizes, whose ranges a kernel knows only if it does it."""
    uniform, _ = _uniform_and_each(graph)
    return sum(call.flops for call in uniform) <= _LIGHT_FLOPS and fit_one_kernel(graph.calls)


def _uniform_and_each(graph: Graph) -> tuple[list[Call], list[Call]]:
    uniform = [call for call in graph.calls if not extent_of(call)]
    return uniform, [call for call in graph.calls if extent_of(call)]


def _hands_on_uniform(graph: Graph) -> bool:
    """A kernel that runs for each element cannot."""
    uniform, _ = _uniform_and_each(graph)
    return not graph.result_ids().isdisjoint(v.id for call in uniform for v in call.results)


class _Search:
    """For a GPU's best kernels within one stage."""

    def __init__(self, graph: Graph, cutter: Cutter, device: Device, batch: int) -> None:
        self.graph, self.cutter, self.device, self.batch = graph, cutter, device, batch
        self.effort = _MOST_MAPPED_STEPS
        self.mapped: dict[tuple[str, ...], Mapping] = {}

    def mapping(self, calls: Sequence[Call]) -> Mapping:
        key = tuple(call.id for call in calls)
        if key not in self.mapped:
            body = self.cutter.body(ordered(calls))
            self.mapped[key] = best_mapping(body, NOTHING_STATED, self.device)
        return self.mapped[key]

    def partitions(self) -> list[Kernels]:
        """Best first."""
        uniform, each = _uniform_and_each(self.graph)
        found: list[Kernels] = (
            [*partitions(each, self._bound, self._seconds, self._has_effort_left)] if each else [[]]
        )
        if not uniform:
            return found
        hoisted = [[uniform, *kernels] for kernels in found]
        if (
            _hands_on_uniform(self.graph)
            or len(found[0]) != 1
            or len(uniform) > len(each) + _MOST_REPEATED_CALLS
        ):
            return list(hoisted)
        # A second launch is worth it only where repeating the uniform work slows the kernel.
        together = _LAUNCH_SAVING * self._seconds(self.graph.calls)
        apart = sum(map(self._seconds, hoisted[0]))
        return (
            [[self.graph.calls], *hoisted] if together <= apart else [*hoisted, [self.graph.calls]]
        )

    def _has_effort_left(self) -> bool:
        """Counted in steps and not in seconds, so that a plan does not depend on the machine."""
        steps = (
            len(mapping.body.computes) + _STEPS_PER_MAPPING for mapping in self.mapped.values()
        )
        return sum(steps) < self.effort

    def _seconds(self, calls: Sequence[Call]) -> float:
        return self.mapping(calls).seconds(self.batch)

    def _bound(self, calls: Sequence[Call]) -> float:
        made = {value.id for call in calls for value in call.results}
        crossing = {name for call in calls for name in call.reads} - made
        values = (self.cutter.values[name] for name in crossing | self.cutter.wanted(calls))
        extent = extent_of(calls[0])
        size_bytes = sum(value.bytes for value in values if value.extent == extent)
        device = self.device
        cycles = least_cycles(size_bytes, sum(call.flops for call in calls), device)
        return seconds(cycles * self.batch / device.multiprocessors, device)


def _is_own_function(call: Call, dag: Dag) -> bool:
    """A kernel seldom gains from ending inside one of the library's."""
    inner = dag.functions[call.function].calls if isinstance(call, Apply) else ()
    return bool(inner) and not inner[0].at.file.startswith("<")
