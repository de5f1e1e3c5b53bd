"""Random nests of branches, loops and exits give each element what Python gives it."""

import pytest

from random_programs.control_flow import examples
from random_programs.plans import random_plan
from random_programs.programs import seeds
from random_programs.trying import EXAMPLES, assert_dag_matches, assert_kernels_match, search


def test_the_dag_means_what_python_means():
    search(assert_dag_matches, 0, 6 * EXAMPLES, examples)


@pytest.mark.parametrize(("stream", "simd"), [(0, "batch"), (1, "element")])
def test_the_kernels_match_python(stream, simd, target):
    """Only the cpu target has a `simd`."""

    def test(example, plan_seed):
        assert_kernels_match(
            example, target, lambda dag: random_plan(dag, plan_seed, target, [simd])
        )

    search(test, stream, EXAMPLES, examples, seeds)
