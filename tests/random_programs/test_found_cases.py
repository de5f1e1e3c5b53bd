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
