"""Takes a DAG with a plan or a strategy, and gives all that the terminal and the page show."""

from dataclasses import dataclass

from fus.explain.boundaries import endings
from fus.explain.kernels import Line, facts, source_lines
from fus.explain.passes import passes_by_kernel, seconds_of, serving_facts
from fus.explain.wording import counted, printable
from fus_compiler.mapping.cost import Mapping, usual_batch
from fus_compiler.mapping.device import Device
from fus_compiler.planner.plan import Strategy, make_plan
from fus_compiler.schedule import Schedule, make_schedule
from fus_compiler.simd.mapping import SimdMapping
from fus_ir.dag import Dag
from fus_ir.plan import Arch, Plan, Target

MOST_KERNELS_SHOWN = 48


@dataclass(frozen=True)
class Kernel:
    number: int
    """Its place in the plan's `kernels`."""
    mapping: Mapping | SimdMapping
    seconds: float
    """With the passes that serve it. On a CPU, a rough guess for one core."""
    lines: list[Line]
    facts: dict[str, str]
    ending: str
    """Why it ends where it does."""


@dataclass(frozen=True)
class Explanation:
    dag: Dag
    plan: Plan
    schedule: Schedule
    strategy: Strategy | None
    """None if the plan was given."""
    batch: int
    kernels: tuple[Kernel, ...]

    @property
    def name(self) -> str:
        return printable(self.dag.name)

    @property
    def device(self) -> Device | None:
        """None for a CPU, of which there is no model."""
        first = self.schedule.kernels[0]
        return first.device if isinstance(first, Mapping) else None

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels)

    @property
    def setting(self) -> str:
        calls, kernels = len(self.schedule.graph.calls), len(self.kernels)
        planned = f"strategy {self.strategy}" if self.strategy else "the given plan"
        name = self.plan.arch if isinstance(self.plan.arch, str) else "the described device"
        where = f"{name} ({printable(self.device.card)})" if self.device else "a CPU"
        return (
            f"{counted(calls, 'call')} in {counted(kernels, 'kernel')}, by {planned}, for {where}"
        )

    @property
    def prediction(self) -> str:
        """What `seconds` is."""
        return f"{'predicted' if self.device else 'guessed, on one core,'} for N = {self.batch:,}"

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
    return _explain(dag, plan, None)


def explain_strategy(
    dag: Dag, strategy: Strategy, target: Target, arch: Arch, reproducible: bool = False
) -> Explanation:
    """Goes through the plan, as a build does, so that it describes the very same kernels."""
    return _explain(dag, make_plan(dag, strategy, target, arch, reproducible), strategy)


def _explain(dag: Dag, plan: Plan, strategy: Strategy | None) -> Explanation:
    schedule = make_schedule(dag, plan)
    batch, passes = usual_batch(schedule.graph), passes_by_kernel(schedule)
    with_files = len({call.at.file for call in schedule.graph.calls}) > 1
    reasons = endings(dag, plan, schedule, strategy, batch)
    kernels = tuple(
        Kernel(
            number=number,
            mapping=mapping,
            seconds=sum(seconds_of(step, batch) for _, step in passes[number]),
            lines=source_lines(mapping.body, dag, with_files),
            facts=facts(mapping, batch, schedule.flow.repeated)
            | dict(serving_facts(passes[number])),
            ending=reasons[number],
        )
        for number, mapping in enumerate(schedule.kernels)
    )
    return Explanation(dag, plan, schedule, strategy, batch, kernels)
