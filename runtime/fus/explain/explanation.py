"""Takes a DAG with a plan or a strategy, and gives all that the terminal and the page show."""

from dataclasses import dataclass

from fus.explain.boundaries import endings
from fus.explain.kernels import Line, facts, source_lines, tightest_bound
from fus.explain.wording import counted, duration, printable
from fus_compiler.mapping.cost import Mapping, usual_batch
from fus_compiler.mapping.device import Device
from fus_compiler.planner.plan import Planner, Strategy
from fus_compiler.schedule import Schedule, assign_buffers, buffer_lives, make_schedule
from fus_ir.dag import Dag
from fus_ir.plan import Plan, Target

MOST_KERNELS_SHOWN = 48


@dataclass(frozen=True)
class Kernel:
    number: int
    """Its place in the plan's `kernels`."""
    mapping: Mapping
    seconds: float
    lines: list[Line]
    facts: dict[str, str]
    ending: str
    """Why it ends where it does."""


@dataclass(frozen=True)
class Explanation:
    dag: Dag
    schedule: Schedule
    arch: str
    strategy: Strategy | None
    """None if the plan was given."""
    batch: int
    kernels: tuple[Kernel, ...]

    @property
    def name(self) -> str:
        return printable(self.dag.name)

    @property
    def device(self) -> Device:
        return self.schedule.kernels[0].device

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels)

    @property
    def setting(self) -> str:
        calls, kernels = len(self.schedule.graph.calls), len(self.kernels)
        planned = f"strategy {self.strategy}" if self.strategy else "the given plan"
        return (
            f"{counted(calls, 'call')} in {counted(kernels, 'kernel')}, by {planned}, "
            f"for {self.arch} ({self.device.card})"
        )

    @property
    def shown(self) -> list[Kernel]:
        """All kernels, or else the slowest, in the order of their launches."""
        slowest = sorted(self.kernels, key=lambda kernel: -kernel.seconds)[:MOST_KERNELS_SHOWN]
        return sorted(slowest, key=lambda kernel: kernel.number)

    @property
    def omission(self) -> str | None:
        hidden = len(self.kernels) - MOST_KERNELS_SHOWN
        return f"{counted(hidden, 'faster kernel')} not shown" if hidden > 0 else None


def explain_plan(dag: Dag, plan: Plan) -> Explanation:
    return _explain(dag, make_schedule(dag, plan), plan.arch, None)


def explain_strategy(dag: Dag, strategy: Strategy, target: Target, arch: str) -> Explanation:
    planner = Planner(dag, strategy, target, arch)
    kernels = tuple(map(planner.mapping, planner.partitions()[0]))
    lives = buffer_lives(planner.graph, [kernel.body for kernel in kernels])
    schedule = Schedule(planner.graph, kernels, assign_buffers(planner.graph, lives, {}))
    return _explain(dag, schedule, arch, strategy)


def _explain(dag: Dag, schedule: Schedule, arch: str, strategy: Strategy | None) -> Explanation:
    batch, kernels = usual_batch(schedule.graph), []
    has_several_files = len({call.at.file for call in schedule.graph.calls}) > 1
    reasons = endings(dag, schedule, strategy, batch)
    for number, (mapping, ending) in enumerate(zip(schedule.kernels, reasons, strict=True)):
        seconds = mapping.seconds(batch)
        time = {"predicted": f"{duration(seconds)}, bound by {tightest_bound(mapping)}"}
        lines = source_lines(mapping.body, dag, has_several_files)
        kernels.append(Kernel(number, mapping, seconds, lines, facts(mapping) | time, ending))
    return Explanation(dag, schedule, arch, strategy, batch, tuple(kernels))
