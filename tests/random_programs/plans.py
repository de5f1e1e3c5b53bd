"""Draws a legal plan for a DAG: any opened calls, order, partition, lanes, places and spreads."""

from itertools import pairwise
from random import Random

from fus_compiler.completion import best_mapping
from fus_compiler.mapping.device import WARP_LANES, load_device
from fus_compiler.schedule import Cutter, opened_graph
from fus_ir.dag import Apply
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
    bodies = random_partition(Cutter(dag, graph), random_order(graph, random), random)
    kernels = [
        KernelPlan(calls=[call.id for call in body.calls], simd=random.choice(simd_modes))
        if target == "cpu"
        else as_much_as_is_legal(body, random_kernel(body, random))
        for body in bodies
    ]
    header = {"format": "fus.plan", "version": 1, "dag_hash": dag.hash, "target": target}
    return Plan(**header, opened=opened, kernels=kernels)


def random_order(graph, random):
    """Mostly near the program's own order, since a wild one keeps everything alive at once."""
    known, waiting, order = {value.id for value in graph.parameters}, list(graph.calls), []
    while waiting:
        ready = [call for call in waiting if known.issuperset(call.reads)]
        call = random.choice(ready if random.random() < 0.1 else ready[:2])
        waiting.remove(call)
        order.append(call)
        known.update(value.id for value in call.results)
    return order


def random_partition(cutter, calls, random):
    cuts = {random.randrange(len(calls)) for _ in range(random.randint(0, MOST_CUTS))}
    for start, stop in pairwise(sorted({0, *cuts, len(calls)})):
        body = cutter.body(group := calls[start:stop])
        if body.once or not any(value.uniform for value in body.exports):
            yield body
        else:  # Only a kernel of uniform calls may hand on a uniform.
            uniform = [call for call in group if all(value.uniform for value in call.results)]
            yield cutter.body(uniform)
            yield cutter.body([call for call in group if call not in uniform])


def random_kernel(body, random):
    lanes = random.choice(LANES)
    threads = max(lanes, WARP_LANES) * random.choice([1, 1, 2, 3])
    rounds = random.choice([1, 1, 2]) if lanes == 1 else 1
    share = random.choice([0, 0.1, 0.5])
    stated = [name for name in body.named if random.random() < share]
    return KernelPlan(
        calls=[call.id for call in body.calls],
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


def as_much_as_is_legal(body, kernel):
    """States less and less until fus accepts it. The calls alone must always be accepted."""
    device = load_device(Plan.model_fields["arch"].default)
    movable = {name: v for name, v in kernel.values.items() if v.place != "registers"}
    unplaced = {name: ValuePlan(spread=value.spread) for name, value in kernel.values.items()}
    for values in (kernel.values, movable, unplaced, {}):
        try:
            best_mapping(body, candidate := kernel.model_copy(update={"values": values}), device)
        except Error:
            continue
        return candidate
    return KernelPlan(calls=kernel.calls)
