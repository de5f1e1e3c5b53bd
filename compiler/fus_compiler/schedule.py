"""A plan checked against its DAG and filled in: the mapped kernels and the buffers between them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

from fus_compiler.batch.calls import Sorting, Totals
from fus_compiler.batch.flow import Flow, Link, flow_of, needs_of
from fus_compiler.batch.passes import Abilities, passes_of
from fus_compiler.batch.spans import level_of
from fus_compiler.completion import NOTHING_STATED, best_mapping, kernel_plan
from fus_compiler.legality.faults import Path, enforce, fault, nearest
from fus_compiler.legality.order import check_buffers, check_call_order, check_calls, check_dag_hash
from fus_compiler.mapping.bodies import body_of_pass
from fus_compiler.mapping.cost import Mapping
from fus_compiler.mapping.device import Device, device_for
from fus_compiler.mapping.inlining import Opener
from fus_compiler.mapping.steps import Body
from fus_compiler.simd.mapping import SimdMapping, simd_mapping
from fus_ir.dag import BaseCall, Call, Dag, Graph, Value
from fus_ir.diagnostics import Error
from fus_ir.plan import KernelPlan, Plan


@dataclass(frozen=True)
class Schedule:
    graph: Graph
    """The main graph, with the plan's calls opened."""
    flow: Flow
    steps: tuple[Mapping | SimdMapping | Sorting, ...]
    """One for each link of the flow."""
    buffers: dict[str, int]

    @property
    def kernels(self) -> tuple[Mapping | SimdMapping, ...]:
        """The plan's own, without the passes that serve them."""
        steps = zip(self.flow.links, self.steps, strict=True)
        return tuple(s for link, s in steps if link.work.is_planned and not isinstance(s, Sorting))

    def filled(self, plan: Plan) -> Plan:
        return with_buffers(with_kernels(plan, self.kernels), self.graph, self.buffers)


def make_schedule(dag: Dag, plan: Plan) -> Schedule:
    enforce(check_dag_hash(plan, dag))
    graph, device = opened_graph(dag, plan.opened), device_of(dag, plan)
    enforce(check_calls(plan, graph, dag))
    enforce(check_call_order(plan, graph, dag))
    flow = flow_of(dag, graph, plan.kernels, abilities_of(plan, device))
    named = graph.values()
    lives = {name: life for name, life in flow.lives.items() if name in named}
    enforce(check_buffers(plan, lives))

    def step(link: Link) -> Mapping | SimdMapping | Sorting:
        if isinstance(first := link.work.calls[0], Sorting):
            return first
        stated = plan.kernels[link.kernel] if link.work.is_planned else NOTHING_STATED
        body = body_of_link(link, stated, flow, dag)
        return _mapping(body, stated, device, ("kernels", link.kernel))

    steps = tuple(map(step, flow.links))
    return Schedule(graph, flow, steps, assign_buffers(flow, plan.buffers))


def body_of_link(link: Link, stated: KernelPlan, flow: Flow, dag: Dag) -> Body:
    body = body_of_pass(link.work, flow.values, link.wanted, flow.repeated, dag)
    calls = tuple(flow.calls[name] for name in stated.calls)
    return replace(body, calls=calls, totals=stated.totals)


def device_of(dag: Dag, plan: Plan) -> Device | None:
    return None if plan.target == "cpu" else device_for(dag, plan.arch, plan.target)


def abilities_of(plan: Plan, device: Device | None) -> Abilities:
    return Abilities(
        has_f64=device is None or bool(device.has_f64),
        has_atomics=device is None or not device.is_opencl,
        splits_sums=device is not None,
        adds_in_any_order=not plan.reproducible,
    )


def plan_of(dag: Dag, header: Plan, graph: Graph, kernels: Sequence[Mapping | SimdMapping]) -> Plan:
    """The complete plan with these kernels, which a planner has mapped one by one.

    Only all of them together tell which hands on a value that several compute. One that was mapped
    for other exports is mapped again.
    """
    stated, device = with_kernels(header, kernels).kernels, device_of(dag, header)
    flow = flow_of(dag, graph, stated, abilities_of(header, device))

    def settled(link: Link, kernel: Mapping | SimdMapping) -> Mapping | SimdMapping:
        if link.wanted.difference(v.id for v in kernel.body.filled) == kernel.body.exported:
            return kernel
        body = body_of_link(link, stated[link.kernel], flow, dag)
        return _mapping(body, NOTHING_STATED, device, ())

    plan = with_kernels(header, list(map(settled, flow.planned, kernels)))
    return with_buffers(plan, graph, assign_buffers(flow, {}))


def with_kernels(plan: Plan, kernels: Sequence[Mapping | SimdMapping]) -> Plan:
    stated = tuple(m.plan if isinstance(m, SimdMapping) else kernel_plan(m) for m in kernels)
    return plan.model_copy(update={"kernels": stated})


def with_buffers(plan: Plan, graph: Graph, buffers: dict[str, int]) -> Plan:
    """A plan names only the graph's values."""
    named = graph.values()
    return plan.model_copy(update={"buffers": {n: buffers[n] for n in buffers if n in named}})


def _mapping(
    body: Body, stated: KernelPlan, device: Device | None, path: Path
) -> Mapping | SimdMapping:
    if device is None:
        return simd_mapping(body, stated, path)
    if stated.simd:
        raise Error(fault((*path, "simd"), "only the target cpu has simd"))
    return best_mapping(body, stated, device, path)


def opened_graph(dag: Dag, opened: Iterable[str]) -> Graph:
    opener = Opener(dag)
    for number, name in enumerate(opened):
        if name not in opener.closed:
            message = f"there is no function call {name!r} to open"
            hint = nearest(name, opener.closed)
            raise Error(fault(("opened", number), message, hint))
        opener.open(name)
    return opener.graph()


class Cutter:
    """Cuts kernels out of a graph, for a planner to try."""

    def __init__(
        self,
        dag: Dag,
        graph: Graph,
        abilities: Abilities | None = None,
        repeated: Collection[str] = (),
    ) -> None:
        self._dag, self._abilities, self._repeated = dag, abilities or Abilities(), repeated
        self.values, self._outputs = graph.values(), graph.result_ids()
        self._readers: dict[str, set[str]] = {name: set() for name in self.values}
        for call in graph.calls:
            for name in call.reads:
                self._readers[name].add(call.id)

    def wanted(self, calls: Sequence[BaseCall]) -> set[str]:
        """The results of these calls that are outputs, or that other calls read."""
        inside = {call.id for call in calls}
        made = (value.id for call in calls for value in call.results)
        return {name for name in made if name in self._outputs or self._readers[name] - inside}

    def body(self, calls: Sequence[BaseCall]) -> Body:
        """As `make_schedule` would make it, with the totals last."""
        own = cast(tuple[Call, ...], tuple(c for c in calls if not isinstance(c, Totals)))
        totals = [call for call in calls if isinstance(call, Totals)]
        passes = passes_of([*own, *totals], self.values, self._dag, self._abilities)
        (work,) = (each for each in passes if each.is_planned)
        needs = (needs_of(other, self._dag) for other in passes if other is not work)
        wanted = self.wanted(calls).union(*needs)
        body = body_of_pass(work, self.values, wanted, self._repeated, self._dag)
        return replace(body, calls=own, totals=tuple(call.of.id for call in totals))


def assign_buffers(flow: Flow, stated: dict[str, int]) -> dict[str, int]:
    """Largest first, so that a small value never makes a buffer grow."""
    values, lives, numbers = flow.values, flow.lives, dict(stated)
    busy: dict[int, set[int]] = {}
    for name in sorted(
        lives, key=lambda n: (n not in stated, _is_small(values[n]), -values[n].bytes)
    ):
        if name not in stated:
            numbers[name] = next(n for n in count() if busy.get(n, set()).isdisjoint(lives[name]))
        busy.setdefault(numbers[name], set()).update(lives[name])
    return {name: numbers[name] for name in lives}


def _is_small(value: Value) -> bool:
    return value.uniform or level_of(value.extent) > 0
