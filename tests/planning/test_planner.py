"""The optimizer's decisions."""

from itertools import product
from random import Random

import pytest

from fus_compiler.frontend.parse import parse_file, parse_source
from fus_compiler.planner.ordering import ordered, peak_bytes
from fus_compiler.planner.partition import partitions
from fus_compiler.planner.plan import make_plan
from fus_compiler.schedule import make_schedule
from harness import SAMPLES


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.fus")), ids=lambda path: path.stem)
def test_a_complete_plan_is_filled_in_as_itself(sample):
    dag = parse_file(sample)
    plan = make_plan(dag)
    assert make_schedule(dag, plan).filled(plan) == plan


def test_a_kernel_ends_where_the_best_number_of_lanes_changes():
    dag = parse_file(SAMPLES / "sensor_modes.fus")
    covariance, eigenvalues = make_plan(dag).kernels
    assert covariance.lanes > eigenvalues.lanes == 1
    assert len(make_plan(dag, "fused").kernels) == 1


@pytest.mark.parametrize(("work", "kernel_count"), [("inv(U)", 2), ("U.T * 2", 1)])
def test_uniform_work_is_done_once_if_it_is_heavy(work, kernel_count):
    dag = parse_source(f"input f32[8] x; uniform f32[8, 8] U; y = {work} @ x; output y;")
    assert len(make_plan(dag).kernels) == kernel_count


def test_an_unfused_chain_takes_turns_in_two_buffers():
    dag = parse_source("input f32[4] x; y = sin(cos(exp(tan(sin(cos(x)))))); output y;")
    plan = make_plan(dag, "unfused")
    assert len(plan.kernels) == 6
    assert list(plan.buffers.values()) == [0, 1, 0, 1, 0]


def test_calls_are_ordered_to_keep_few_values_live():
    made = "".join(f"a{n} = sin(x + {n + 1});" for n in range(8))
    total = " + ".join(f"sum(a{n})" for n in range(8))
    calls = parse_source(f"input f32[50] x; {made} y = {total}; output y;").main.calls
    assert peak_bytes(calls) > 8 * 200 > 3 * 200 > peak_bytes(ordered(calls))


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_partition_of_a_small_graph(seed):
    source = "input f32 x; a = sin(x); b = cos(a); c = exp(a); d = tan(c); y = b + d; output y;"
    calls = parse_source(source).main.calls
    makers = {value.id: number for number, call in enumerate(calls) for value in call.results}
    edges = [(makers[v], n) for n, call in enumerate(calls) for v in call.reads if v in makers]

    def cost(kernel):
        return len(kernel) * Random(f"{seed}{[call.id for call in kernel]}").uniform(1, 3)

    def total(kernel_of):
        groups = [[c for c, k in zip(calls, kernel_of, strict=True) if k == n] for n in range(5)]
        return sum(map(cost, groups))

    every = product(range(5), repeat=5)
    best = min(total(each) for each in every if all(each[a] <= each[b] for a, b in edges))
    found = partitions(
        calls, bound=lambda kernel: len(kernel) / 2, cost=cost, may_go_on=lambda: True
    )
    assert sum(map(cost, found[0])) == pytest.approx(best)


def test_a_very_long_program_is_cut_into_kernels_that_nvcc_can_take():
    lines = "".join(f"x = sin(x) + {n + 1};" for n in range(600))
    plan = make_plan(parse_source(f"input f32[32] x; {lines} output x;"))
    assert [len(kernel.calls) for kernel in plan.kernels] == [512, 512, 176]
