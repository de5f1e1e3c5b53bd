"""The sample optimizers stand in for `fus-plan`, do what they say, and their plans check."""

import json
import shutil

import pytest

from harness import SAMPLES

OPTIMIZERS = SAMPLES / "optimizers"
PROGRAM = """input f32[8, 8] A;
uniform f32 s;
B = A @ A.T * exp(s);
c = sum(B, axis=0);
d = tanh(c) + 1;
output d;
"""


@pytest.fixture
def kernels_by(make, home):
    """Runs a goal with a planner, and gives each kernel with its calls' labels."""
    (home / "mine.fus").write_text(PROGRAM)

    def run(planner, goal):
        make(goal, f"PLANNER={OPTIMIZERS}/{planner}")
        dag, plan = (json.loads((home / f"mine.{s}.json").read_text()) for s in ("dag", "plan"))
        labels = {call["id"]: call["label"] for call in dag["main"]["calls"]}
        return [k | {"calls": " ".join(map(labels.get, k["calls"]))} for k in plan["kernels"]]

    return run


def test_live_bytes_fuses_as_far_as_its_budget_allows(kernels_by):
    roomy = kernels_by("live_bytes.py --budget 512", "mine.plan.json")
    assert roomy == [{"calls": "exp"}, {"calls": "@ * sum tanh +"}]
    tight = kernels_by("live_bytes.py --budget 300", "mine.check")
    assert tight == [{"calls": calls} for calls in ("exp", "@", "*", "sum tanh +")]


@pytest.mark.skipif(not shutil.which("perl"), reason="needs Perl")
def test_by_line_gives_each_line_a_kernel_and_its_lanes(kernels_by):
    found = [
        (kernel["calls"], kernel["lanes"]) for kernel in kernels_by("by_line.pl", "mine.check")
    ]
    assert found == [("exp", 1), ("@ *", 2), ("sum", 1), ("tanh +", 1)]
