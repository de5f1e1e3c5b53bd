"""Random programs, under random plans and under the planner's own, give what NumPy gives."""

import pytest
from hypothesis import note

import fus
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.files import to_json
from random_programs.plans import random_plan
from random_programs.programs import examples, seeds
from random_programs.trying import EXAMPLES, assert_dag_matches, assert_kernels_match, search

STREAMS = range(3)
"""Fixed seeds. Each is a test of its own, so that they run side by side."""


@pytest.mark.parametrize("stream", STREAMS)
def test_the_dag_is_sound_and_means_what_numpy_means(stream):
    search(assert_dag_matches, stream, 3 * EXAMPLES, examples)


@pytest.mark.parametrize("stream", STREAMS)
def test_the_kernels_match_numpy(stream, target):
    """A third of the streams leave the plan to fus."""

    def test(example, plan_seed):
        def plan(dag):
            return (
                random_plan(dag, plan_seed, target) if stream % 3 else make_plan(dag, target=target)
            )

        assert_kernels_match(example, target, plan)

    search(test, stream, EXAMPLES, examples, seeds)


@pytest.mark.nvcc
def test_nvcc_builds_the_kernels():
    def test(example, plan_seed):
        dag = parse_source(example.source, "random")
        plan = random_plan(dag, plan_seed)
        note(to_json(plan))
        assert fus.build(dag, plan, "cuda").library.kernel_count == len(plan.kernels)

    search(test, len(STREAMS), EXAMPLES, examples, seeds)
