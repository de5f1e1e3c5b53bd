"""The sample optimizers stand in for `fus-plan`, do what they say, and their plans check."""

import json
import shutil

import pytest

import fus
from fus_ir.files import read_plan, to_json
from harness import SAMPLES, build_program, call

OPTIMIZERS = SAMPLES / "optimizers"
PROGRAM = """input f32[8, 8] A;
uniform f32 s;
B = A @ A.T * exp(s);
c = sum(B, axis=0);
d = tanh(c) + 1;
output d;
"""
# Each way in which a call cannot share a kernel with the one before it.
ACROSS_THE_BATCH = """input i32 row;
input c64 z;
input f16 h;
table f32[V] weight;
draw row as between(0, V);
draw weight as between(1, 2);
y = abs(z) * h / weight[row]; low = batch.min(y); scale = exp(low / 100); above = y - low * scale;
running = batch.cumsum(abs(above)); before = batch.take(running * 2, batch.index() - 1);
sums = batch.scatter_add(V, row, before); means = sums / weight; first = means + (means * 2)[0];
kept = batch.filter(row % 2 == 0, first[row]);
output kept, scale;
"""
needs_perl = pytest.mark.skipif(not shutil.which("perl"), reason="needs Perl")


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


@needs_perl
def test_by_line_gives_each_line_a_kernel_and_its_lanes(kernels_by):
    found = [
        (kernel["calls"], kernel["lanes"]) for kernel in kernels_by("by_line.pl", "mine.check")
    ]
    assert found == [("exp", 1), ("@ *", 2), ("sum", 1), ("tanh +", 1)]


@pytest.mark.parametrize("name", ["live_bytes.py", pytest.param("by_line.pl", marks=needs_perl)])
def test_tables_and_calls_across_the_batch_are_planned_by_the_rules(name, tmp_path):
    def planned(dag):
        (tmp_path / "dag.json").write_text(to_json(dag))
        done = call(OPTIMIZERS / name, "dag.json", "-o", "plan.json", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return read_plan(tmp_path / "plan.json")

    assert fus.check(build_program(ACROSS_THE_BATCH, plan=planned), n=257).problems == ()
