"""A plan checked against its DAG and filled in: the mapped kernels and the buffers between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from fus_compiler import legality
from fus_compiler.completion import best_mapping, kernel_plan
from fus_compiler.mapping.cost import Mapping
from fus_compiler.mapping.device import Device, load_device
from fus_compiler.mapping.flattening import body_of_kernel
from fus_compiler.mapping.inlining import Opener
from fus_compiler.mapping.steps import Body
from fus_compiler.simd.mapping import SimdMapping, simd_mapping
from fus_ir.dag import Call, Dag, Graph
from fus_ir.diagnostics import Error
from fus_ir.plan import KernelPlan, Plan


@dataclass(frozen=True)
class Schedule:
    graph: Graph
    """The main graph, with the plan's calls opened."""
    kernels: tuple[Mapping | SimdMapping, ...]
    buffers: dict[str, int]

    def filled(self, plan: Plan) -> Plan:
        kernels = tuple(
            m.plan if isinstance(m, SimdMapping) else kernel_plan(m) for m in self.kernels
        )
        return plan.model_copy(update={"kernels": kernels, "buffers": self.buffers})


def make_schedule(dag: Dag, plan: Plan) -> Schedule:
    legality.enforce(legality.check_dag_hash(plan, dag))
    graph = opened_graph(dag, plan.opened)
    device = None if plan.target == "cpu" else load_device(plan.arch)
    legality.enforce(legality.check_each_call_once(plan, graph))
    legality.enforce(legality.check_call_order(plan, graph))

    calls, cutter = {call.id: call for call in graph.calls}, Cutter(dag, graph)
    bodies = [cutter.body([calls[name] for name in kernel.calls]) for kernel in plan.kernels]
    lives = buffer_lives(graph, bodies)
    legality.enforce(legality.check_buffers(plan, lives))
    kernels = tuple(
        _mapping(body, stated, device, ("kernels", number))
        for number, (body, stated) in enumerate(zip(bodies, plan.kernels, strict=True))
    )
    return Schedule(graph, kernels, assign_buffers(graph, lives, plan.buffers))


def _mapping(
    body: Body, stated: KernelPlan, device: Device | None, path: legality.Path
) -> Mapping | SimdMapping:
    if device is None:
        return simd_mapping(body, stated, path)
    if stated.simd:
        raise Error(legality.fault((*path, "simd"), "only the target cpu has simd"))
    return best_mapping(body, stated, device, path)


def opened_graph(dag: Dag, opened: Iterable[str]) -> Graph:
    opener = Opener(dag)
    for number, name in enumerate(opened):
        if name not in opener.closed:
            message = f"there is no function call {name!r} to open"
            hint = legality.nearest(name, opener.closed)
            raise Error(legality.fault(("opened", number), message, hint))
        opener.open(name)
    return opener.graph()


class Cutter:
    """Cuts kernels out of a main graph."""

    def __init__(self, dag: Dag, graph: Graph) -> None:
        self._dag, self.values, self._outputs = dag, graph.values(), graph.result_ids()
        self._readers: dict[str, set[str]] = {name: set() for name in self.values}
        for call in graph.calls:
            for name in call.reads:
                self._readers[name].add(call.id)

    def wanted(self, calls: Sequence[Call]) -> set[str]:
        """The results of these calls that are outputs, or that other calls read."""
        inside = {call.id for call in calls}
        made = (value.id for call in calls for value in call.results)
        return {name for name in made if name in self._outputs or self._readers[name] - inside}

    def body(self, calls: Sequence[Call]) -> Body:
        return body_of_kernel(calls, self.values, self.wanted(calls), self._dag)


def buffer_lives(graph: Graph, bodies: Sequence[Body]) -> dict[str, range]:
    """For each value that only passes between kernels, the kernels during which it is needed."""
    outputs = graph.result_ids()
    last_reader = {value.id: n for n, body in enumerate(bodies) for value in body.imports}
    return {
        value.id: range(number, last_reader[value.id] + 1)
        for number, body in enumerate(bodies)
        for value in body.exports
        if value.id not in outputs
    }


def assign_buffers(graph: Graph, lives: dict[str, range], stated: dict[str, int]) -> dict[str, int]:
    """Largest first, so that a small value never makes a buffer grow."""
    values, numbers = graph.values(), dict(stated)
    busy: dict[int, set[int]] = {}
    for name in sorted(lives, key=lambda n: (n not in stated, values[n].uniform, -values[n].bytes)):
        if name not in stated:
            numbers[name] = next(n for n in count() if busy.get(n, set()).isdisjoint(lives[name]))
        busy.setdefault(numbers[name], set()).update(lives[name])
    return {name: numbers[name] for name in lives}
