"""The rules for a plan as a whole: which calls run when, and what passes between kernels."""

from collections.abc import Iterator

from fus_compiler.batch.calls import Totals
from fus_compiler.batch.flow import first_passes
from fus_compiler.batch.reads import (
    BATCH,
    ENDS_A_PASS,
    TAKES_TWO_PASSES,
    extent_of,
    is_repeatable,
    kernel_extent,
    own_reads,
    whole_reads,
)
from fus_compiler.legality.faults import Path, fault, nearest
from fus_ir.dag import BaseCall, Dag, Graph
from fus_ir.diagnostics import Diagnostic, json_path
from fus_ir.plan import KernelPlan, Plan
from fus_ir.types import Extent


def check_dag_hash(plan: Plan, dag: Dag) -> Iterator[Diagnostic]:
    if plan.dag_hash != dag.hash:
        message = f"this plan is for another DAG; the hash of {dag.name!r} is {dag.hash}"
        yield fault(("dag_hash",), message, "plan again whenever the program or a param changes")


def check_calls(plan: Plan, graph: Graph, dag: Dag) -> Iterator[Diagnostic]:
    calls = {call.id: call for call in graph.calls}
    seen: dict[str, Path] = {}
    for name, path in _listed(plan, "calls"):
        if name not in calls:
            yield fault(path, f"the DAG has no call {name!r}", nearest(name, calls))
        elif name in seen and (seen[name][1] == path[1] or not is_repeatable(calls[name], dag)):
            hint = "another kernel may repeat a call only if both are sure to get the same bits"
            yield fault(path, f"call {name!r} already runs at {json_path(*seen[name])}", hint)
        seen[name] = path
    for name, call in calls.items():
        if name not in seen:
            yield fault(("kernels",), f"call {name!r} ({call.label} at {call.at}) is in no kernel")
    for name, path in _listed(plan, "totals"):
        if not isinstance(calls.get(name), TAKES_TWO_PASSES):
            yield fault(path, f"{name!r} is no scan or filter of the DAG")
        elif name in seen and seen[name][1] <= path[1]:  # type: ignore[operator]
            yield fault(path, f"the totals of {name!r} must be taken before the kernel that has it")


def check_call_order(plan: Plan, graph: Graph, dag: Dag) -> Iterator[Diagnostic]:
    """A cycle between kernels shows here too: one of them reads what a later one makes."""
    order = _Order(plan, graph, dag)
    for number, kernel in enumerate(plan.kernels):
        yield from order.check(kernel, ("kernels", number))


class _Order:
    """Walks a plan's kernels, knowing what those so far have left."""

    def __init__(self, plan: Plan, graph: Graph, dag: Dag) -> None:
        self.dag, self.calls = dag, {call.id: call for call in graph.calls}
        self.makers = {value.id: call for call in graph.calls for value in call.results}
        self.paths = dict(reversed(list(_listed(plan, "calls"))))
        self.complete = {value.id for value in graph.parameters}
        self.totalled: set[str] = set()

    def check(self, kernel: KernelPlan, path: Path) -> Iterator[Diagnostic]:
        own = [self.calls[name] for name in kernel.calls]
        totals = first_passes([self.calls[name] for name in kernel.totals])
        places: list[tuple[BaseCall, Path]] = [
            *((call, (*path, "calls", place)) for place, call in enumerate(own)),
            *((call, (*path, "totals")) for call in totals.values()),
        ]
        self.paths |= {call.id: here for call, here in places}
        coming = {value.id for call in own for value in call.results}
        ready: set[str] = set()
        extent = kernel_extent(call for call, _ in places)
        for call, here in places:
            if extent_of(call) not in ((), extent):
                message = f"call {call.id!r} runs for {_each(extent_of(call))}"
                yield fault(here, f"{message}, but this kernel for {_each(extent)}")
            for name in dict.fromkeys(own_reads(call, self.dag)):
                if name not in ready and (name in coming or name not in self.complete):
                    yield self._too_early(call, name, here)
            whole = [*whole_reads(call, self.dag)]
            for name, first in first_passes([call]).items():
                whole += first.reads if name not in self.totalled else ()
            missing = (name for name in dict.fromkeys(whole) if name not in self.complete)
            yield from (self._too_early(call, name, here) for name in missing)
            ready.update(() if isinstance(call, ENDS_A_PASS) else (v.id for v in call.results))
        self.complete |= coming
        self.totalled.update(totals, first_passes(own))

    def _too_early(self, call: BaseCall, name: str, path: Path) -> Diagnostic:
        maker = self.makers[name]
        reader, later = call.of.id if isinstance(call, Totals) else call.id, self.paths[maker.id]
        if later[1] == path[1] and later < path:
            message = f"call {reader!r} needs all of {name!r}, which this kernel is still making"
            hint = "put it in a later kernel"
            if isinstance(call, TAKES_TWO_PASSES):
                hint += ", or list it in the `totals` of an earlier one"
            return fault(path, message, hint)
        message = f"call {reader!r} reads {name!r} before call {maker.id!r} makes it"
        hint = "kernels run in order, so they cannot depend on each other in a cycle"
        return fault(
            path, f"{message}, at {json_path(*later)}", hint * (later[1] != path[1]) or None
        )


def _each(extent: Extent) -> str:
    return "each element" if extent == BATCH else f"each row of [{', '.join(map(str, extent))}]"


def _listed(plan: Plan, field: str) -> Iterator[tuple[str, Path]]:
    for number, kernel in enumerate(plan.kernels):
        for place, name in enumerate(getattr(kernel, field)):
            yield name, ("kernels", number, field, place)


def check_buffers(plan: Plan, lives: dict[str, range]) -> Iterator[Diagnostic]:
    """`lives` are the kernels during which each value that passes between kernels is needed."""
    sharing: dict[int, list[str]] = {}
    for name, number in plan.buffers.items():
        if name not in lives:
            message = (
                f"{name!r} needs no buffer: only what passes between kernels does, outputs aside"
            )
            yield fault(("buffers", name), message, nearest(name, lives))
            continue
        for other in sharing.setdefault(number, []):
            if both := set(lives[name]) & set(lives[other]):
                message = f"{name!r} and {other!r} share buffer {number}"
                yield fault(("buffers", name), f"{message}, but kernels[{min(both)}] needs both")
        sharing[number].append(name)
