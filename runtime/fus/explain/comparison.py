"""Simulates a plan and the unfused one on the same data, and sets their counts side by side."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fus.building import build
from fus.explain.explanation import Explanation, explain_strategy
from fus.explain.simulation import Run, simulate
from fus.explain.wording import counted, printable
from fus_compiler.batch.calls import Sorting
from fus_compiler.mapping.cost import Mapping

COLUMNS = {
    "instructions": "instructions",
    "barriers": "barriers",
    "global read": "load global",
    "global written": "store global",
    "local read": "load local",
    "local written": "store local",
}


@dataclass(frozen=True)
class Comparison:
    n: int
    kernels: tuple[Counter[str], ...]
    """The plan's, each with the passes that serve it."""
    unfused: tuple[Counter[str], ...]
    problems: tuple[str, ...]
    is_optimised: bool

    @property
    def heading(self) -> str:
        how = "" if self.is_optimised else ", unoptimised,"
        return f"Simulated in Oclgrind{how} for N = {self.n:,}; per element, with traffic in bytes"

    @property
    def rows(self) -> dict[str, list[str]]:
        named = {f"kernel {number}": counts for number, counts in enumerate(self.kernels)}
        for name, kernels in (("this plan", self.kernels), ("unfused", self.unfused)):
            named[f"{name}, {counted(len(kernels), 'kernel')}"] = sum(kernels, Counter())
        return {
            name: [f"{counts[key] / self.n:,.1f}" for key in COLUMNS.values()]
            for name, counts in named.items()
        }

    @property
    def findings(self) -> list[str]:
        return [f"error: {printable(p)}" for p in self.problems] or ["No race and no bad access."]


def compare(explanation: Explanation, n: int | None = None) -> Comparison:
    """By default N fills a few work-groups of every kernel, and leaves the last one short."""
    dag, plan, device = explanation.dag, explanation.plan, explanation.device
    assert device
    unfused = explain_strategy(dag, "unfused", "opencl", plan.arch, plan.reproducible)
    steps = (*explanation.schedule.steps, *unfused.schedule.steps)
    n = n or 4 * max(step.block.elements for step in steps if isinstance(step, Mapping)) - 1
    builds = [build(dag, each.plan) for each in (explanation, unfused)]
    own, other = (simulate(built, device, n) for built in builds)
    if own.is_optimised != other.is_optimised:
        own, other = (simulate(built, device, n, optimise=False) for built in builds)
    problems = (*own.problems, *(f"in the unfused plan: {each}" for each in other.problems))
    counts = _by_kernel(explanation, own), _by_kernel(unfused, other)
    return Comparison(n, *counts, problems, own.is_optimised)


def _by_kernel(explanation: Explanation, run: Run) -> tuple[Counter[str], ...]:
    totals: tuple[Counter[str], ...] = tuple(Counter() for _ in explanation.kernels)
    for launch, owner in zip(run.launches, _owners(explanation, run), strict=True):
        totals[owner].update(launch.counts)
    return totals


def _owners(explanation: Explanation, run: Run) -> Iterator[int]:
    """For each launch, the plan's kernel that it is or serves."""
    passes = list(zip(explanation.schedule.flow.links, explanation.schedule.steps, strict=True))
    generated = [link.kernel for link, step in passes if not isinstance(step, Sorting)]
    sorts = (link.kernel for link, step in passes if isinstance(step, Sorting))
    owner = 0
    for launch in run.launches:
        if (number := launch.kernel.rpartition("_kernel_")[2]).isdigit():
            owner = generated[int(number)]
        elif launch.kernel == "fus_sort_tiles":
            owner = next(sorts)
        yield owner
