"""Kernels are right for any number of elements and any scalar-aligned pointer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fus
from fus_compiler.planner.plan import make_plan
from fus_ir.plan import KernelPlan, ValuePlan
from harness import build_program, run_program

PRODUCT = "input f32[3, 3] A; uniform f32[3, 3] U; B = A @ U.T + A; output B;"


@pytest.fixture(scope="module", params=["fused", "unfused"])
def product(request, target):
    return build_program(PRODUCT, target, request.param)


@pytest.mark.parametrize("misaligned", [False, True])
@pytest.mark.parametrize("n", [0, 1, 5, 31, 33, 257, 65_537])
def test_partial_blocks(product, n, misaligned):
    report = fus.check(product, n, misaligned=misaligned)
    assert report.problems == ()
    assert report.relative_error < 1e-6


@pytest.mark.gpu
@pytest.mark.parametrize("n", [524_281, 59_652_324, 238_609_295])
def test_past_grid_and_32_bit_limits(n):
    assert fus.check(build_program(PRODUCT, "cuda"), n).problems == ()


@pytest.mark.parametrize("n", [0, 3, 257])
def test_any_strides_run_as_the_dense_copy(product, n):
    whole = np.random.default_rng(0).integers(-9, 9, (2 * n + 1, 3, 3)).astype(np.float32)
    uniform = np.arange(9, dtype=np.float32).reshape(3, 3).T
    for a in (whole[1 : n + 1], whole[:0:-2], whole[:n].mT, np.broadcast_to(whole[0], (n, 3, 3))):
        got = fus.run(product, {"A": a, "U": uniform})["B"]
        np.testing.assert_array_equal(got, a @ uniform.T + a, strict=True)


def test_a_uniform_output_is_computed_with_no_elements(target):
    source = "input f32 x; uniform f32[2] u; s = sum(u) * 2; y = x * s; output y, s;"
    outputs = run_program(source, {"x": np.zeros(0), "u": [1, 2]}, target)
    assert (outputs["y"].shape, outputs["s"].shape, outputs["s"]) == ((0,), (), 6)


def test_threads_run_one_program_at_once(product):
    arrays = fus.draw(product, 1000)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fus.run(product, arrays)["B"], range(8)))
    assert all((result == results[0]).all() for result in results)


def test_one_trial_serves_many_plans(target):
    builds = [build_program(PRODUCT, target, strategy) for strategy in ("fused", "unfused")]
    with fus.open_trial(builds[0], 5000) as trial:
        assert all(trial.check(built).passed for built in builds * 2)
        assert [len(trial.bench(built).kernels) for built in builds] == [1, 2]


@pytest.mark.parametrize("target", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_block_may_use_more_than_48_kib_of_shared_memory(target):
    def large_blocks(dag):
        plan = make_plan(dag, "fused", target, fus.default_arch(target))
        staged = {value: ValuePlan(place="shared") for value in ("A", "B")}
        kernel = KernelPlan(calls=plan.kernels[0].calls, elements_per_block=256, values=staged)
        return plan.model_copy(update={"kernels": (kernel,)})

    built = build_program("input f32[7, 7] A; B = A.T + 1; output B;", target, plan=large_blocks)
    assert built.library.kernels()[0].shared_bytes > 48 * 1024
    assert fus.check(built, 1031).problems == ()


def test_an_element_larger_than_the_chip_and_the_stack(target):
    source = "input f64[1100, 1100] A; B = A * 2 + 1; y = sum(B * B.T, axis=0); output y;"
    assert fus.check(build_program(source, target, "fused"), 2).problems == ()
