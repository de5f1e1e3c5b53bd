"""Each benchmark workload's sample, unchanged and untuned, matches its NumPy definition."""

import pytest

import fus
from bench.ours import build
from bench.workload import relative_error
from bench.workloads import SUITE

PARTIAL_BLOCKS = 67


@pytest.mark.parametrize("name", SUITE)
def test_the_sample_matches_its_definition(name, target):
    workload = SUITE[name]
    arrays = workload.draw(PARTIAL_BLOCKS)
    outputs = fus.run(build(workload, "auto", target), arrays)
    expected = workload.expected(arrays)
    assert [output.shape for output in outputs.values()] == [e.shape for e in expected]
    assert relative_error(outputs.values(), expected) < workload.most_error
