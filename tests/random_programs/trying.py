"""Searches for an example that fails, the same way on every run, and tries one on a target."""

import os

import hypothesis
from hypothesis import HealthCheck, Phase, given, note, settings

import dag_interpreter
import fus
from fus_compiler.frontend.parse import parse_source
from fus_ir.files import to_json
from fus_ir.verify import verify_dag

EXAMPLES = int(os.environ.get("FUS_RANDOM_EXAMPLES", 4))
"""For each stream and target. `make test-long` raises it."""
IS_LONG_RUN = "FUS_RANDOM_EXAMPLES" in os.environ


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


def assert_dag_matches(example):
    dag = parse_source(example.source, "random")
    verify_dag(dag)
    for number in (0, -1):
        outputs = dag_interpreter.run(dag, example.element(number))
        example.assert_matches(dict(zip(dag.outputs, outputs, strict=True)), number)


def assert_kernels_match(example, target, plan_for):
    dag = parse_source(example.source, "random")
    plan = plan_for(dag)
    note(to_json(plan))
    plan = plan.model_copy(update={"arch": fus.default_arch(target)})
    built = fus.build(dag, plan, target, optimize=False)
    for _ in thread_orders(built):
        example.assert_matches(fus.run(built, example.arrays))


def thread_orders(built):
    """On the emulator a missing barrier shows in only one of the two."""
    if built.target != "emu":
        yield
        return
    for reverse in (True, False):
        built.library.reverse_emulated_threads(reverse)
        yield
