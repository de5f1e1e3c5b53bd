"""The pattern rules chain the stages for any file, and rerun just those that a change affects."""

import json
import os
import re
import shutil
import time

import pytest

from harness import SAMPLES

PROGRAM = """
use "parts/twice.fus";
param n = 2;
input f32[n] x;
y = twice(x) + 1;
output y;
"""
PLANNER = '#!/bin/sh\nexec fus-plan --strategy unfused "$@"\n'
ALL = ["parse", "plan", "gen"]


@pytest.fixture(autouse=True)
def program(home):
    (home / "parts").mkdir()
    (home / "parts/twice.fus").write_text("def twice(x) { return 2 * x; }\n")
    (home / "mine.fus").write_text(PROGRAM)
    (home / "planner").write_text(PLANNER)
    (home / "planner").chmod(0o755)


def touch(path):
    """The file system's own clock is coarse, and might repeat the time of the last build."""
    os.utime(path, ns=(time.time_ns(),) * 2)


def stages(output):
    made = re.findall(r" -o \S*mine\.(dag|plan|gen)", output)
    return ["parse" if stage == "dag" else stage for stage in made]


def test_the_stages_run_once_and_keep_their_files(make, home):
    assert stages(make("mine.gen")) == ALL
    assert {"mine.dag.json", "mine.plan.json", "mine.gen"} < {path.name for path in home.iterdir()}
    assert stages(make("mine.gen")) == []


def test_a_changed_file_reruns_the_stages_after_it(make, home, checkout):
    make("mine.gen", "PLANNER=./planner")
    for changed, rerun in [
        (home / "mine.fus", ALL),
        (home / "parts/twice.fus", ALL),
        (checkout / "compiler/source.py", ALL),
        (home / "planner", ["plan", "gen"]),
        (home / "mine.plan.json", ["gen"]),
    ]:
        touch(changed)
        assert stages(make("mine.gen", "PLANNER=./planner")) == rerun, changed


def test_a_changed_setting_reruns_the_stages_after_it(make, home):
    def changing(*settings):
        made = stages(make("mine.plan.json", *settings))
        return made, json.loads((home / "mine.plan.json").read_text())

    make("mine.plan.json")
    made, plan = changing("STRATEGY=unfused")
    assert (made, len(plan["kernels"]), plan["target"]) == (["plan"], 2, "emu")
    made, plan = changing("STRATEGY=unfused", "TARGET=cuda")
    assert (made, plan.get("target", "cuda")) == (["plan"], "cuda")
    assert changing("PLANNER=./planner")[0] == ["plan"]
    assert changing("PLANNER=./planner", "DEFINES=n=5")[0] == ["parse", "plan"]
    assert json.loads((home / "mine.dag.json").read_text())["params"] == {"n": "5"}


def test_a_used_file_is_tracked_from_any_folder_and_may_be_dropped(make, home, checkout):
    make("mine.dag.json")
    touch(home / "parts/twice.fus")
    assert stages(make(home / "mine.dag.json", cwd=checkout)) == ["parse"]
    assert stages(make(home / "mine.dag.json", cwd=checkout)) == []
    touch(home / "parts/twice.fus")
    assert stages(make(home / "mine.dag.json", cwd=checkout)) == ["parse"]
    shutil.rmtree(home / "parts")
    (home / "mine.fus").write_text("input f32 x; y = -x; output y;")
    assert stages(make(home / "mine.dag.json", cwd=checkout)) == ["parse"]


def test_a_failed_stage_stops_the_chain_and_is_tried_again(make, home):
    (home / "planner").write_text('#!/bin/sh\necho half > "$3"\nexit 1\n')
    assert stages(make("mine.gen", "PLANNER=./planner", status=2)) == ["parse", "plan"]
    assert not (home / "mine.plan.json").exists()
    assert stages(make("mine.gen", "PLANNER=./planner", status=2)) == ["plan"]


def test_check_and_bench_build_and_run_the_program(make, target):
    assert "passed" in make("mine.check", f"TARGET={target}")
    output = make("mine.bench", f"TARGET={target}", "ARGS=-n 1000")
    assert "GB/s" in output
    assert stages(output) == []


def test_the_demo_checks_a_sample(make, checkout):
    shutil.copytree(SAMPLES, checkout / "samples", ignore=shutil.ignore_patterns("*.gen", ".*"))
    assert "passed" in make("demo", cwd=checkout)
