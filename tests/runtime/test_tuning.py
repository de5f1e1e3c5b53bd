"""Tuning: what it tries, which plan it keeps, and how it fails."""

import sys
from itertools import islice
from pathlib import Path

import pytest

import fus
from fus import machine, tuning
from fus_compiler.cli import plan as plan_command
from fus_compiler.frontend.parse import parse_file
from fus_compiler.planner.plan import make_plan
from fus_compiler.planner.shortlist import shortlist
from fus_compiler.schedule import make_schedule
from fus_ir.files import read_plan, to_json

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture
def dag(tmp_path):
    (source := tmp_path / "p.fus").write_text("input f32[2] x; y = x * x; output y;")
    return parse_file(source, {})


@pytest.fixture
def fus_plan(dag, tmp_path, monkeypatch, capsys):
    """Calls the command on p.dag.json. Returns (status, stderr)."""
    monkeypatch.chdir(tmp_path)
    Path("p.dag.json").write_text(to_json(dag))

    def call(options):
        monkeypatch.setattr(sys, "argv", f"fus-plan p.dag.json -o p.plan.json {options}".split())
        with pytest.raises(SystemExit) as exit_:
            plan_command.main()
        return exit_.value.code, capsys.readouterr().err

    return call


def first_plans(name, strategy, count, **params):
    dag = parse_file(SAMPLES / f"{name}.fus", params)
    return dag, [each.plan for each in islice(shortlist(dag, strategy, "cuda", "sm_90"), count)]


def test_the_shortlist_starts_untuned_and_is_legal_and_diverse():
    dag, plans = first_plans("sandwich", "auto", 10, n="16")
    assert plans[0] == make_plan(dag)
    assert len({to_json(plan) for plan in plans}) == 10
    assert all(make_schedule(dag, plan).filled(plan) == plan for plan in plans)
    for choice in ("lanes", "threads_per_block", "register_cap"):
        assert len({getattr(plan.kernels[0], choice) for plan in plans}) > 1


def test_a_cpu_tries_both_uses_of_a_vector(dag):
    plans = [candidate.plan for candidate in shortlist(dag, "auto", "cpu", "sm_90")]
    assert [plan.kernels[0].simd for plan in plans] == ["batch", "element"]


def test_several_kernels_vary_together():
    _, (untuned, varied) = first_plans("sandwich", "unfused", 2)
    assert len(untuned.kernels) > 1
    assert all(a != b for a, b in zip(untuned.kernels, varied.kernels, strict=True))


@pytest.mark.parametrize(
    ("times_ms", "winner"),
    [
        ([(1.0, 1.0), (0.9, 0.9), (0.8, 0.8)], 2),
        ([(1.0, 1.0), (0.995, 0.995)], 0),
        ([(1.0, 0.9, 1.0), (0.92, 0.92, 0.92)], 0),
        ([(1.0, 1.0), (0.5,)], 0),
        ([(), (2.0, 2.0)], 1),
    ],
    ids=["fastest", "too close", "within noise", "timed only once", "untuned failed"],
)
def test_the_untuned_plan_stays_unless_clearly_beaten(dag, times_ms, winner):
    attempts = [tuning.Attempt(make_plan(dag), "", times) for times in times_ms]
    assert tuning.choose(attempts) is attempts[winner]


def test_it_is_an_error_if_no_plan_passes(dag):
    with pytest.raises(fus.Error, match=r"no plan passed its check.*\ny is wrong"):
        tuning.choose([tuning.Attempt(make_plan(dag), "", problem="y is wrong")])


@pytest.mark.parametrize("target", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_wrong_and_unbuildable_plans_are_reported_and_never_win(dag, tmp_path, target, monkeypatch):
    (source := tmp_path / "p.fus").write_text("input f32[2] x; y = x + x; output y;")
    other, arch, generate = parse_file(source, {}), fus.default_arch(target), tuning.generate
    wrong = generate(other, make_plan(other, target=target, arch=arch))
    planted = iter([wrong, {"host.cpp": "#error planted", "p.cu": ""}, {}])
    monkeypatch.setattr(tuning, "generate", lambda *job: generate(*job) | next(planted))

    result = tuning.tune(dag, "auto", target, arch, float("inf"), n=67, most_candidates=4)
    assert [bool(attempt.times_ms) for attempt in result.attempts] == [True, False, False, True]
    assert result.winner.problem is None
    report = "\n".join(tuning.report_lines(result))
    assert report.count("warning: a plan failed") == 2
    assert "planted" in report


def test_fus_plan_writes_an_ordinary_plan_and_keeps_its_budget(fus_plan, dag, target):
    status, report = fus_plan(f"--tune --budget 0 --target {target}")
    assert status == 0
    assert report.startswith("tried 1 plan at N = ")
    untuned = make_plan(dag, target=target, arch=fus.default_arch(target))
    assert read_plan(Path("p.plan.json")) == untuned


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [("--tune", 1, "needs an NVIDIA GPU"), ("--budget 5", 2, "only --tune has a budget")],
)
def test_a_refusal_leaves_no_plan(fus_plan, monkeypatch, options, status, message):
    monkeypatch.setattr(machine, "gpu_capability", lambda: None)
    got, report = fus_plan(options)
    assert (got, message in report, Path("p.plan.json").exists()) == (status, True, False)
