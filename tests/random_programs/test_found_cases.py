"""The smallest case of each fault that a random program has found."""

import numpy as np
import pytest

import fus
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_compiler.schedule import make_schedule
from fus_ir.plan import KernelPlan, Plan
from harness import build_program, run_program
from random_programs.batch.trying import parsed
from random_programs.batch.values import EXTERN


def one_kernel(**stated):
    def plan(dag):
        kernel = KernelPlan(calls=[call.id for call in dag.main.calls], **stated)
        return Plan(format="fus.plan", version=1, dag_hash=dag.hash, kernels=[kernel])

    return plan


def test_a_barrier_for_the_second_operand_does_not_cover_the_reads_of_the_first():
    source = """
        input f32[4, 4, 7] x;
        y = flip(x, axis=1) + concatenate([x[:, :, :4], x[:, :, :3]], axis=2);
        output y;
    """
    x = np.arange(3 * 112, dtype=np.float32).reshape(3, 4, 4, 7)
    outputs = fus.run(build_program(source, plan=one_kernel(lanes=16)), {"x": x})
    np.testing.assert_array_equal(outputs["y"], x[:, :, ::-1] + x[..., [0, 1, 2, 3, 0, 1, 2]])


def test_what_a_rolled_sum_fetched_is_fetched_again_for_its_remainder():
    source = 'input f32[67, 9] a; input f32[9] b; y = einsum("pj,i->ij", a, b); output y;'
    a, b = np.ones((1, 67, 9), np.float32), np.arange(9, dtype=np.float32)[None]
    outputs = fus.run(build_program(source, plan=one_kernel(lanes=1)), {"a": a, "b": b})
    np.testing.assert_array_equal(outputs["y"], np.einsum("npj,ni->nij", a, b))


def test_an_index_from_an_earlier_kernel_is_not_trusted_past_the_end_of_the_batch():
    def two_kernels(dag):
        index, update = (call.id for call in dag.main.calls)
        kernels = [KernelPlan(calls=[index]), KernelPlan(calls=[update], lanes=4)]
        return Plan(format="fus.plan", version=1, dag_hash=dag.hash, kernels=kernels)

    source = "input f32[2, 4] x; input f32[2] y; input i32 i; x[:, i % 4] = y; output x;"
    arrays = {"x": np.ones((1, 2, 4), np.float32), "y": np.zeros((1, 2), np.float32)}
    built = build_program(source, plan=two_kernels)
    for reverse in (False, True):
        built.library.reverse_emulated_threads(reverse)
        outputs = fus.run(built, arrays | {"i": np.array([5], np.int32)})
        np.testing.assert_array_equal(outputs["x"], [[[1, 0, 1, 1]] * 2])


def test_a_loop_whose_result_is_unused_takes_its_count_along():
    source = """
        input i32 x, k;
        def f(a, b) { for i in range(b % 3) { b += i; } return a + 1, b; }
        y = f(x, k)[0];
        output y;
    """
    assert run_program(source, {"x": [1], "k": [2]})["y"] == [2]


def test_our_plan_is_accepted_when_a_kernel_ends_across_a_value_that_two_stages_compute():
    source = """
        input f32[32] x;
        y = x * 2;
        s = y / batch.max(y);
        for i in range(9) { for j in range(30) { s = sin(s) + 1; } }
        s += y;
        output s;
    """
    plan = make_plan(dag := parse_source(source, "program"))
    assert "y" in plan.buffers
    assert make_schedule(dag, plan).filled(plan) == plan


def test_a_chain_of_cheap_uniforms_is_not_repeated_from_its_start_in_every_stage():
    source = """
        input f32 x; uniform f32 step;
        for i in range(60) { step *= 0.9; x = step * batch.sort(x); }
        output x;
    """
    plan = make_plan(dag := parse_source(source, "program"), target="cpu")
    assert sum(len(kernel.calls) for kernel in plan.kernels) < 5 * len(dag.main.calls)


@pytest.mark.parametrize(("mapped", "simd"), [("exp(x)", "element"), ("z * x", "batch")])
def test_a_repeated_call_has_the_same_bits_in_any_kernel(mapped, simd):
    def repeating(dag):
        *mapping, index, take, subtract = (call.id for call in dag.main.calls)
        again = KernelPlan(calls=[index, take, *mapping, subtract], simd=simd)
        kernels = [KernelPlan(calls=mapping, simd="batch"), again]
        return Plan(format="fus.plan", version=1, dag_hash=dag.hash, kernels=kernels)

    source = f"input f32 x; input c64 z; y = {mapped}; gap = y - batch.take(y, batch.index());"
    x, real, imag = np.random.default_rng(0).standard_normal((3, 200))
    arrays = {"x": x, "z": real + 1j * imag}
    assert not run_program(f"{source} output gap;", arrays, "cpu", plan=repeating)["gap"].any()


def test_an_extern_is_called_in_a_kernel_that_also_looks_up():
    dag = parsed(f"{EXTERN} table i32[V] t; input i32 i; y = mix_mod_7(t[i], i)[0]; output y;")
    built = fus.build(dag, make_plan(dag, target="emu"), optimize=False)
    assert fus.run(built, {"t": np.int32([5, 4]), "i": np.int32([1])})["y"] == [5]


def test_a_large_total_is_not_carried_as_a_vector_for_each_scalar():
    """The C++ compiler would take forty times as long."""
    dag = parse_source("input f32[15, 15] x; y = batch.sum(x); output y;", "program")
    schedule = make_schedule(dag, make_plan(dag, target="cpu"))
    assert {step.simd for step in schedule.steps} == {"element"}
