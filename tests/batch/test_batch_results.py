"""Calls across the batch give NumPy's results at every size, under every kind of plan."""

from functools import cache

import numpy as np
import pytest
from batch_cases import CASES, assert_right, matrices

import fus
from fus_compiler.planner.plan import make_plan
from fus_ir.plan import KernelPlan
from harness import build_program, run_program


def around_powers_of_four(first, last):
    return [4**power + step for power in range(first, last + 1) for step in (-1, 0, 1)]


@cache
def built_case(name, target):
    return build_program(CASES[name].source, target)


def restated(target, **fields):
    """Our kernels, mapped as the fields say."""

    def plan(dag):
        ours = make_plan(dag, target=target)
        kernels = (KernelPlan(calls=k.calls, totals=k.totals, **fields) for k in ours.kernels)
        return ours.model_copy(update={"kernels": tuple(kernels)})

    return plan


@pytest.mark.parametrize("name", CASES)
def test_small_batches(name, target):
    for n in [33, 700, *around_powers_of_four(0, 3 if target == "emu" else 7)]:
        if n >= CASES[name].least_n:
            assert_right(built_case(name, target), CASES[name], n)


@pytest.mark.parametrize(
    "machine",
    [pytest.param("cpu", marks=pytest.mark.long), pytest.param("cuda", marks=pytest.mark.gpu)],
)
@pytest.mark.parametrize("n", around_powers_of_four(8, 12))
def test_large_batches(n, machine):
    small = ["in_order", "tables"] if n < 2**21 else []
    for name in ["scalars", "extremes", *small]:
        assert_right(built_case(name, machine), CASES[name], n)


def test_spans_of_spans_on_the_emulator():
    """Stated blocks are short enough for a few thousand elements to reach every level."""
    built = build_program(CASES["in_order"].source, plan=restated("emu", elements_per_block=32))
    assert_right(built, CASES["in_order"], 32 * 32 * 3 + 5)


@pytest.mark.parametrize("name", ["extremes", "tables"])
def test_a_kernel_for_each_call(name, target):
    built = build_program(CASES[name].source, target, "unfused")
    assert_right(built, CASES[name], 300)


@pytest.mark.parametrize("gpu", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("size", "lanes"), [(3, 2), (5, 8), (9, 32), (12, 64), (17, 1)])
def test_elements_of_several_lanes(size, lanes, gpu):
    built = build_program(matrices(size).source, gpu, plan=restated(gpu, lanes=lanes))
    for n in (0, 1, 37):
        assert_right(built, matrices(size), n)


def test_vectors_within_an_element():
    built = build_program(matrices(5).source, "cpu", plan=restated("cpu", simd="element"))
    for n in (0, 1, 301):
        assert_right(built, matrices(5), n)


@pytest.mark.parametrize("name", ["tables", "complex"])
def test_a_reproducible_scatter_is_right_and_gives_the_same_bits(name, target):
    built = build_program(
        CASES[name].source,
        target,
        plan=lambda dag: make_plan(dag, target=target, reproducible=True),
    )
    for n in (0, 1, 200):
        assert_right(built, CASES[name], n)
    if target != "emu":
        arrays = fus.arrays.converted(
            built.ports, CASES[name].draw(np.random.default_rng(1), 300_000)
        )[0]
        first, *others = ([a.tobytes() for a in fus.run(built, arrays).values()] for _ in range(4))
        assert all(other == first for other in others)


def test_a_recomputed_value_has_the_same_bits(target, rng):
    source = """
        input f32 a, b, c;
        y = a * b + c * exp(a);
        slack = batch.max(y) - y; z = a * b; gap = z - batch.min(z);
        output slack, gap;
    """
    arrays = {name: rng.random(500) for name in "abc"}
    for values in run_program(source, arrays, target).values():
        assert values.min() == 0
