"""The smallest case of each fault that a random program has found."""

import numpy as np

import fus
from fus_ir.plan import KernelPlan, Plan
from harness import build_program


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
