"""Makes a complete plan for a DAG, by one of three strategies."""

from collections.abc import Sequence
from typing import Literal

from fus_compiler.completion import best_mapping
from fus_compiler.mapping.cost import Mapping, least_cycles, seconds, usual_batch
from fus_compiler.mapping.device import load_device
from fus_compiler.mapping.inlining import Opener
from fus_compiler.planner.ordering import ordered
from fus_compiler.planner.partition import in_chunks, partitions
from fus_compiler.schedule import Cutter, Schedule, assign_buffers, buffer_lives
from fus_compiler.simd.mapping import SimdMapping, simd_mapping
from fus_ir.dag import Apply, Call, Dag, Graph
from fus_ir.plan import KernelPlan, Plan, Target

Strategy = Literal["auto", "fused", "unfused"]
Kernels = Sequence[Sequence[Call]]

_MOST_REPEATED_CALLS = 64
_LAUNCH_SAVING = 0.98
_MOST_MAPPED_STEPS = 900
_STEPS_PER_MAPPING = 25


def make_plan(
    dag: Dag, strategy: Strategy = "auto", target: Target = "cuda", arch: str = "sm_90"
) -> Plan:
    if target == "cpu":
        return _cpu_plan(dag, strategy)
    planner = Planner(dag, strategy, target, arch)
    return planner.plan([planner.mapping(calls) for calls in planner.partitions()[0]])


def _cpu_plan(dag: Dag, strategy: Strategy) -> Plan:
    """A launch costs nothing and a cache has no limit, so only the uniform work stands apart."""
    graph, header = _opened(dag, strategy, "cpu")
    kernels: Kernels = (
        [kernel for calls in _uniform_and_each(graph) for kernel in in_chunks(calls)]
        if strategy == "auto"
        else _without_search(graph, strategy)
    )
    cutter = Cutter(dag, graph)
    bodies = [cutter.body(ordered(calls)) for calls in kernels if calls]
    mappings = [simd_mapping(b, KernelPlan(calls=tuple(c.id for c in b.calls))) for b in bodies]
    return _completed(header, graph, mappings)


def _opened(dag: Dag, strategy: Strategy, target: Target) -> tuple[Graph, Plan]:
    """The graph that is cut into kernels, and a plan that has none yet."""
    opener = Opener(dag)
    waiting = list(reversed(dag.main.calls)) if strategy == "auto" else []
    while waiting:
        if _is_own_function(call := waiting.pop(), dag):
            waiting += reversed(opener.open(call.id))
    return opener.graph(), Plan(
        format="fus.plan",
        version=1,
        dag_hash=dag.hash,
        target=target,
        opened=tuple(opener.bodies),
        kernels=(),
    )


def _completed(header: Plan, graph: Graph, kernels: Sequence[Mapping | SimdMapping]) -> Plan:
    lives = buffer_lives(graph, [kernel.body for kernel in kernels])
    return Schedule(graph, tuple(kernels), assign_buffers(graph, lives, {})).filled(header)


def _without_search(graph: Graph, strategy: Strategy) -> Kernels:
    if strategy == "unfused":
        return [[call] for call in graph.calls]
    if _has_uniform_output(graph):
        return [calls for calls in _uniform_and_each(graph) if calls]
    return [graph.calls]


def _uniform_and_each(graph: Graph) -> tuple[list[Call], list[Call]]:
    uniform = [call for call in graph.calls if all(v.uniform for v in call.results)]
    return uniform, [call for call in graph.calls if not all(v.uniform for v in call.results)]


def _has_uniform_output(graph: Graph) -> bool:
    """A kernel that runs for each element cannot give one."""
    values = graph.values()
    return any(values[name].uniform for name in graph.result_ids())


class Planner:
    """Searches for a GPU's best kernels."""

    def __init__(self, dag: Dag, strategy: Strategy, target: Target, arch: str) -> None:
        graph, header = _opened(dag, strategy, target)
        self.header = header.model_copy(update={"arch": arch})
        self.graph, self.strategy, self.device = graph, strategy, load_device(arch)
        self.cutter, self.batch = Cutter(dag, graph), usual_batch(graph)
        self.mapped: dict[tuple[str, ...], Mapping] = {}

    def plan(self, kernels: Sequence[Mapping]) -> Plan:
        return _completed(self.header, self.graph, kernels)

    def mapping(self, calls: Sequence[Call]) -> Mapping:
        key = tuple(call.id for call in calls)
        if key not in self.mapped:
            body = self.cutter.body(ordered(calls))
            self.mapped[key] = best_mapping(body, KernelPlan(calls=key), self.device)
        return self.mapped[key]

    def partitions(self) -> list[Kernels]:
        """Best first."""
        if self.strategy != "auto":
            return [_without_search(self.graph, self.strategy)]
        uniform, each = _uniform_and_each(self.graph)
        must_hoist = _has_uniform_output(self.graph)
        found: list[Kernels] = (
            [*partitions(each, self._bound, self._seconds, self._has_effort_left)] if each else [[]]
        )
        if not uniform:
            return found
        hoisted = [[uniform, *kernels] for kernels in found]
        if must_hoist or len(found[0]) > 1 or len(uniform) > len(each) + _MOST_REPEATED_CALLS:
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
        return sum(steps) < _MOST_MAPPED_STEPS

    def _seconds(self, calls: Sequence[Call]) -> float:
        return self.mapping(calls).seconds(self.batch)

    def _bound(self, calls: Sequence[Call]) -> float:
        made = {value.id for call in calls for value in call.results}
        crossing = {name for call in calls for name in call.reads} - made | self.cutter.wanted(
            calls
        )
        values = (self.cutter.values[name] for name in crossing)
        size_bytes = sum(value.bytes for value in values if not value.uniform)
        device = self.device
        cycles = least_cycles(size_bytes, sum(call.flops for call in calls), device)
        return seconds(cycles * self.batch / device.multiprocessors, device)


def _is_own_function(call: Call, dag: Dag) -> bool:
    """A kernel seldom gains from ending inside one of the library's."""
    inner = dag.functions[call.function].calls if isinstance(call, Apply) else ()
    return bool(inner) and not inner[0].at.file.startswith("<")
