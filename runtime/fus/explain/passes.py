"""The passes that serve a kernel with calls across the batch: their time, and what they do."""

from collections.abc import Iterator
from itertools import groupby
from math import prod

from fus.explain.wording import counted, each
from fus_compiler.batch.calls import Sorting
from fus_compiler.batch.flow import Link
from fus_compiler.batch.spans import level_of
from fus_compiler.mapping.cost import Mapping
from fus_compiler.schedule import Schedule
from fus_compiler.simd.mapping import SimdMapping

Pass = tuple[Link, Mapping | SimdMapping | Sorting]


def passes_by_kernel(schedule: Schedule) -> list[list[Pass]]:
    """For each of the plan's kernels, itself and those that serve it, as they run."""
    passes = zip(schedule.flow.links, schedule.steps, strict=True)
    return [list(its) for _, its in groupby(passes, key=lambda each: each[0].kernel)]


def seconds_of(step: Mapping | SimdMapping | Sorting, batch: int) -> float:
    """A table is as long as the batch, totals are too few to count, and a sort has no model."""
    if isinstance(step, Sorting):
        return 0
    extent = step.body.extent
    count = prod(length for length in extent if isinstance(length, int))
    if any(isinstance(length, str) for length in extent) and not level_of(extent):
        count *= batch
    return step.seconds(count) if isinstance(step, Mapping) else step.nanoseconds * 1e-9 * count


def serving_facts(passes: list[Pass]) -> Iterator[tuple[str, str]]:
    own = next(place for place, (link, _) in enumerate(passes) if link.work.is_planned)
    for name, others in (("before it", passes[:own]), ("after it", passes[own + 1 :])):
        runs = ((what, len(list(alike))) for what, alike in groupby(others, key=_purpose))
        if listed := [what.format(counted(count, "kernel")) for what, count in runs]:
            yield name, ", then ".join(listed)


def _purpose(served: Pass) -> str:
    link, step = served
    if isinstance(step, Sorting):
        return "a sort, which is not in the prediction"
    return "{} over " + ("the totals" if level_of(link.work.extent) else each(link.work.extent))
