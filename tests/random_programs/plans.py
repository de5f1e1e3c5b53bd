"""Draws a legal plan for a DAG: any opened calls, order, cuts, repeated calls, totals, lanes,
places and spreads."""

from random import Random

from fus_compiler.batch.flow import first_passes, flow_of
from fus_compiler.batch.reads import (
    BATCH,
    ENDS_A_PASS,
    extent_of,
    is_repeatable,
    kernel_extent,
    own_reads,
    whole_reads,
)
from fus_compiler.completion import best_mapping
from fus_compiler.mapping.device import WARP_LANES, usual_arch
from fus_compiler.schedule import abilities_of, body_of_link, device_of, opened_graph
from fus_ir.dag import Apply, BatchFilter, Combining
from fus_ir.diagnostics import Error
from fus_ir.plan import AxisSpread, KernelPlan, Plan, ValuePlan

LANES = (1, 2, 4, 8, 16, 32, 64)
MOST_CUTS, MOST_OPENED = 4, 3


def random_plan(dag, seed, target="cuda", simd_modes=("batch", "element")):
    random = Random(seed)
    opened = []
    for _ in range(random.randint(0, MOST_OPENED)):
        functions = [call.id for call in opened_graph(dag, opened).calls if isinstance(call, Apply)]
        opened += random.sample(functions, min(1, len(functions)))
    graph = opened_graph(dag, opened)
    plan = Plan(
        format="fus.plan",
        version=1,
        dag_hash=dag.hash,
        target=target,
        arch=usual_arch(target),
        reproducible=random.random() < 0.4,
        opened=opened,
        kernels=Cuts(dag, graph, random).kernels(),
    )
    device = device_of(dag, plan)
    flow = flow_of(dag, graph, plan.kernels, abilities_of(plan, device))

    def mapped(link, kernel):
        if device is None:
            return kernel.model_copy(update={"simd": random.choice(simd_modes)})
        body = body_of_link(link, kernel, flow, dag)
        return as_much_as_is_legal(body, random_kernel(body, random), device)

    return plan.model_copy(update={"kernels": tuple(map(mapped, flow.planned, plan.kernels))})


class Cuts:
    """Puts a graph's calls in kernels."""

    def __init__(self, dag, graph, random):
        self.dag, self.graph, self.random = dag, graph, random
        self.makers = {value.id: call for call in graph.calls for value in call.results}
        self.repeating = random.choice([0, 0.3, 0.8])

    def kernels(self):
        whole = list(map(self.with_repeats, self.groups()))
        handed_on = self.graph.result_ids().union(*map(_from_memory, whole))
        groups = [part for group in whole for part in _without_uniforms(group, handed_on)]
        totals = [[] for _ in groups]
        for number, group in enumerate(groups):
            for first in first_passes(group).values():
                hosts = [n for n in range(number) if self.can_host(first, groups[n], groups[:n])]
                if hosts and self.random.random() < 0.7:
                    totals[self.random.choice(hosts)].append(first.of.id)
        return [
            KernelPlan(calls=[call.id for call in group], totals=its_totals)
            for group, its_totals in zip(groups, totals, strict=True)
        ]

    def can_host(self, totals, group, earlier):
        complete = _results(call for other in earlier for call in other)
        return kernel_extent(group) == BATCH and all(
            name not in self.makers
            or (name in complete - _results(group))
            or (name in _results(group) and not self.waits(totals, name))
            for name in totals.reads
        )

    def groups(self):
        """Mostly near the program's own order, since a wild one keeps everything alive at once."""
        random, waiting, group = self.random, list(self.graph.calls), []
        known = {value.id for value in self.graph.parameters}
        cuts = {random.randrange(len(waiting)) for _ in range(random.randint(0, MOST_CUTS))}
        while waiting:
            ready = [call for call in waiting if known.issuperset(call.reads)]
            fitting = [call for call in ready if self.can_join(call, group)]
            if group and (not fitting or len(waiting) in cuts):
                yield group
                group, fitting = [], ready
            group.append(call := random.choice(fitting if random.random() < 0.1 else fitting[:2]))
            waiting.remove(call)
            known.update(_results([call]))
        yield group

    def can_join(self, call, group):
        needs = {name for name in call.reads if self.waits(call, name)}
        needs.update(name for first in first_passes([call]).values() for name in first.reads)
        extents = {extent_of(call), kernel_extent(group)} - {()}
        return len(extents) < 2 and needs.isdisjoint(_results(group))

    def waits(self, call, name):
        """Whether the call can read the value only in a later kernel than its maker's."""
        return isinstance(self.makers.get(name), ENDS_A_PASS) or name in whole_reads(call, self.dag)

    def with_repeats(self, group):
        """Puts before the calls some of those that made their arguments in earlier kernels."""
        extents, own = ((), kernel_extent(group)), {call.id for call in group}
        read, repeated = {name for call in group for name in own_reads(call, self.dag)}, []
        for call in reversed(self.graph.calls):
            if (
                call.id not in own
                and not read.isdisjoint(_results([call]))
                and extent_of(call) in extents
                and is_repeatable(call, self.dag)
                and self.random.random() < self.repeating
            ):
                repeated.insert(0, call)
                read.update(own_reads(call, self.dag))
        return [*repeated, *group]


def _from_memory(group):
    """A scan's first pass, and the passes over totals, are kernels of their own."""
    made = _results(group)
    apart = (call for call in group if isinstance(call, Combining | BatchFilter))
    reads = {name for call in group for name in call.reads}
    return (reads - made).union(*(call.reads for call in apart))


def _without_uniforms(group, handed_on):
    """Only a kernel of uniform calls may hand on a uniform."""
    uniform = [call for call in group if not extent_of(call)]
    each = [call for call in group if extent_of(call)]
    return [group] if handed_on.isdisjoint(_results(uniform)) else filter(None, (uniform, each))


def _results(calls):
    return {value.id for call in calls for value in call.results}


def random_kernel(body, random):
    lanes = random.choice(LANES)
    threads = max(lanes, WARP_LANES) * (1 if body.sweep else random.choice([1, 1, 2, 3]))
    rounds = random.choice([1, 1, 2]) if lanes == 1 else 1
    share = random.choice([0, 0.1, 0.5])
    stated = [name for name in body.named if random.random() < share]
    return KernelPlan(
        calls=[call.id for call in body.calls],
        totals=body.totals,
        lanes=lanes,
        elements_per_block=threads * rounds // lanes,
        threads_per_block=threads,
        values={name: random_value(body, name, lanes, random) for name in stated},
    )


def random_value(body, name, lanes, random):
    places = [None, "shared", "global"]
    if name not in body.imported | body.exported:
        places.append("registers")
    if name in body.imported or random.random() < 0.3:
        return ValuePlan(place=random.choice(places))
    axes = range(len(body.named[name].shape))
    axis_of_bit = [random.choice([None, *axes, *axes]) for _ in range(lanes.bit_length() - 1)]
    spread = [
        AxisSpread(axis=axis, lane_bits=bits, run=random.choice([1, 1, 2, 4]))
        for axis in axes
        if (bits := [bit for bit, owner in enumerate(axis_of_bit) if owner == axis])
    ]
    return ValuePlan(place=random.choice(places), spread=spread)


def as_much_as_is_legal(body, kernel, device):
    """States less and less until fus accepts it. The calls alone must always be accepted."""
    movable = {name: v for name, v in kernel.values.items() if v.place != "registers"}
    unplaced = {name: ValuePlan(spread=value.spread) for name, value in kernel.values.items()}
    for values in (kernel.values, movable, unplaced, {}):
        try:
            best_mapping(body, candidate := kernel.model_copy(update={"values": values}), device)
        except Error:
            continue
        return candidate
    return KernelPlan(calls=kernel.calls, totals=kernel.totals)
