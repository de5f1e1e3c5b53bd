"""Random programs with tables, calls across the batch and every type give what NumPy gives."""

from functools import partial
from typing import get_args

from hypothesis import strategies as st

import dag_interpreter
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.verify import verify_dag
from random_programs.batch.statements import examples
from random_programs.batch.trying import assert_kernels_match, parsed
from random_programs.plans import random_plan
from random_programs.programs import seeds
from random_programs.trying import EXAMPLES, search

most_spans = st.sampled_from([3, 64, 1, None])


def test_the_dag_is_sound_and_means_what_numpy_means():
    def test(example):
        verify_dag(dag := parsed(example.source))
        if not dag.headers:  # The interpreter cannot call C++.
            arrays, meaning = example.trial(example.sizes[0] | {"N": 5})
            outputs = dag_interpreter.run_batch(dag, arrays, meaning.n)
            example.assert_matches(dict(zip(dag.outputs, outputs, strict=True)), meaning)

    search(test, 0, 6 * EXAMPLES, examples)


def test_our_own_plans(target):
    def test(example, strategy, reproducible, spans):
        plan = partial(make_plan, strategy=strategy, target=target, reproducible=reproducible)
        assert_kernels_match(example, target, plan, spans)

    strategies = st.sampled_from(get_args(Strategy))
    search(test, 1, EXAMPLES, examples, strategies, st.booleans(), most_spans)


def test_random_plans(target):
    def test(example, plan_seed, spans):
        plan = partial(random_plan, seed=plan_seed, target=target)
        assert_kernels_match(example, target, plan, spans)

    search(test, 2, EXAMPLES, examples, seeds, most_spans)
