"""Random programs, under random plans and under the planner's own, give what NumPy gives."""

import os

import hypothesis
import pytest
from hypothesis import HealthCheck, Phase, given, note, settings

import dag_interpreter
import fus
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.files import to_json
from fus_ir.verify import verify_dag
from random_programs.plans import random_plan
from random_programs.programs import examples, seeds

EXAMPLES = int(os.environ.get("FUS_RANDOM_EXAMPLES", 4))
"""For each stream and target. `make test-long` raises it."""
STREAMS = range(6)
"""Fixed seeds. Each is a test of its own, so that they run side by side."""


def search(test, stream, examples_to_try, *strategies):
    options = settings(
        max_examples=examples_to_try,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
    )
    hypothesis.seed(stream)(options(given(*strategies)(test)))()


@pytest.mark.parametrize("stream", STREAMS)
def test_the_dag_is_sound_and_means_what_numpy_means(stream):
    def test(example):
        dag = parse_source(example.source, "random")
        verify_dag(dag)
        for number in (0, -1):
            outputs = dag_interpreter.run(dag, example.element(number))
            example.assert_matches(dict(zip(dag.outputs, outputs, strict=True)), number)

    search(test, stream, 3 * EXAMPLES, examples)


@pytest.mark.parametrize("stream", STREAMS)
def test_the_kernels_match_numpy(stream, target):
    """A third of the streams leave the plan to fus."""

    def test(example, plan_seed):
        dag = parse_source(example.source, "random")
        plan = random_plan(dag, plan_seed, target) if stream % 3 else make_plan(dag, target=target)
        note(to_json(plan))
        plan = plan.model_copy(update={"arch": fus.default_arch(target)})
        built = fus.build(dag, plan, target, optimize=False)
        example.assert_matches(fus.run(built, example.arrays))
        if target == "emu":  # A missing barrier shows in only one of the two orders.
            built.library.reverse_emulated_threads(True)
            example.assert_matches(fus.run(built, example.arrays))

    search(test, stream, EXAMPLES, examples, seeds)


@pytest.mark.nvcc
def test_nvcc_builds_the_kernels():
    def test(example, plan_seed):
        dag = parse_source(example.source, "random")
        plan = random_plan(dag, plan_seed)
        note(to_json(plan))
        assert fus.build(dag, plan, "cuda").library.kernel_count == len(plan.kernels)

    search(test, len(STREAMS), EXAMPLES, examples, seeds)
