"""Says why each kernel of a schedule ends where it does, and what joining it to the next would do.

The planner's own search maps the joined kernel. That takes long, so in a long schedule only the
boundaries that the most bytes cross are tried.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from fus.explain.kernels import occupancy, occupancy_limit
from fus.explain.passes import seconds_of
from fus.explain.wording import counted, duration, each, size
from fus_compiler.batch.reads import ENDS_A_PASS, TAKES_TWO_PASSES, whole_reads
from fus_compiler.completion import best_mapping
from fus_compiler.legality.kernel import check_kernel
from fus_compiler.mapping.cost import Mapping, traffic_bytes
from fus_compiler.mapping.steps import Body
from fus_compiler.planner.ordering import ordered
from fus_compiler.planner.partition import MOST_CALLS_TO_SEARCH, fit_one_kernel
from fus_compiler.planner.plan import Strategy
from fus_compiler.schedule import Cutter, Schedule, abilities_of, device_of
from fus_ir.dag import Dag
from fus_ir.plan import KernelPlan, Plan

_MOST_JOINS = 16


def endings(
    dag: Dag, plan: Plan, schedule: Schedule, strategy: Strategy | None, batch: int
) -> list[str]:
    """One for each kernel. `strategy` is None if the plan was given."""
    outputs = schedule.graph.result_ids()
    on_gpu = [kernel for kernel in schedule.kernels if isinstance(kernel, Mapping)]
    abilities = abilities_of(plan, device_of(dag, plan))
    cutter = Cutter(dag, schedule.graph, abilities, schedule.flow.repeated)
    joinable = [(a, b) for a, b in pairwise(on_gpu) if not _obstacle(a.body, b.body, dag)]
    comparisons = dict(_comparisons(cutter, joinable, batch))

    def sentences(body: Body, following: Body) -> Iterator[str]:
        if obstacle := _obstacle(body, following, dag):
            yield obstacle
            return
        if strategy is None:
            yield "The given plan says so."
        elif strategy == "unfused":
            yield "The strategy unfused gives each call a kernel."
        if body.once and not following.once:
            yield "It computes once what is the same for every element."
            if body.exported & outputs:
                yield "A kernel that runs for each element could not give its uniform output."
        if not fit_one_kernel(calls := (*body.calls, *following.calls)):
            yield f"With the next it would hold {len(calls):,} calls, too many to compile quickly."
        if body in comparisons:
            yield comparisons[body]
        elif not body.once:
            yield f"It hands the next kernel {size(_handed_bytes(body, following))} per element."

    pairs = pairwise(kernel.body for kernel in schedule.kernels)
    return [*(" ".join(sentences(*pair)) for pair in pairs), "It holds all that is left."]


def _obstacle(body: Body, following: Body, dag: Dag) -> str | None:
    """Why no plan can join the two."""
    makers = {value.id: call for call in body.calls for value in call.results}
    for call in following.calls:
        start = f"In the next kernel, `{call.label}` on line {call.at.line} needs"
        if call.id in body.totals:
            return f"{start} the totals that this one takes."
        ended = (n for n in call.reads if isinstance(makers.get(n), ENDS_A_PASS))
        scanned = call.reads if isinstance(call, TAKES_TWO_PASSES) else ()
        awaited = (makers[n] for n in (*ended, *whole_reads(call, dag), *scanned) if n in makers)
        if maker := next(awaited, None):
            return f"{start} the whole result of `{maker.label}` on line {maker.at.line}."
    if body.extent and following.extent not in ((), body.extent):
        return f"It runs for {each(body.extent)}, and the next for {each(following.extent)}."
    return None


def _handed_bytes(body: Body, following: Body) -> int:
    handed = (value for value in following.imports if value.id in body.exported)
    return sum(value.bytes for value in handed if not value.uniform)


def _comparisons(
    cutter: Cutter, pairs: Sequence[tuple[Mapping, Mapping]], batch: int
) -> Iterator[tuple[Body, str]]:
    """Stops when the calls that it has mapped would fill two long kernels."""
    calls_left = 2 * MOST_CALLS_TO_SEARCH
    pairs = sorted(pairs, key=lambda pair: -_handed_bytes(pair[0].body, pair[1].body))
    for kernel, following in pairs[:_MOST_JOINS]:
        calls = tuple({c.id: c for c in (*kernel.body.calls, *following.body.calls)}.values())
        takes_totals = kernel.body.totals or following.body.totals
        if takes_totals or len(calls) > min(calls_left, MOST_CALLS_TO_SEARCH):
            continue
        body, stated = cutter.body(ordered(calls)), KernelPlan(calls=tuple(c.id for c in calls))
        if not any(check_kernel(stated, body, ())):
            calls_left -= len(calls)
            joined = best_mapping(body, stated, kernel.device)
            yield kernel.body, _comparison(kernel, following, joined, batch)


def _comparison(kernel: Mapping, following: Mapping, joined: Mapping, batch: int) -> str:
    apart, together = (
        seconds_of(kernel, batch) + seconds_of(following, batch),
        seconds_of(joined, batch),
    )
    if together < apart:
        saved_bytes = sum(traffic_bytes(k.body) for k in (kernel, following))
        saved_bytes -= traffic_bytes(joined.body)
        cause = "it would save a launch" + f" and {size(saved_bytes)} per element" * (
            saved_bytes > 0
        )
    elif kernel.body.once:
        cause = "every element would repeat that work"
    else:
        cause = _handicap(joined)
    times = f"{duration(together)} against {duration(apart)} for the two"
    return f"Joined with the next kernel it is predicted to take {times}, because {cause}."


def _handicap(joined: Mapping) -> str:
    if scratch_bytes := joined.allocation.scratch_bytes:
        return f"{size(scratch_bytes)} of each block's values would not fit on the chip"
    if (wanted := joined.placement.registers) > joined.register_cap:
        return (
            f"it would need about {wanted} registers of the {joined.register_cap} that it can have"
        )
    return (
        f"it would be bound by {joined.bounds.tightest}, with "
        f"{counted(joined.placement.lanes, 'lane')} per element and an occupancy of "
        f"{occupancy(joined):.0%}, limited by {occupancy_limit(joined)}"
    )
