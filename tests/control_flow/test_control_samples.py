"""The samples with run-time control flow match NumPy, and their benchmark and picture work."""

import sys

import numpy as np
import pytest

import fus
from bench_control.__main__ import table
from bench_control.job import Job
from bench_control.measuring import measure
from bench_control.problems import PROBLEMS
from harness import SAMPLES, build_program, call


def build(name, target):
    return build_program((SAMPLES / f"{name}.fus").read_text(), target, name=name)


@pytest.mark.parametrize(
    ("name", "n"), [("newton", 999), ("fractal", 999), ("kalman_track", 37), ("joseph_track", 37)]
)
def test_the_sample_matches_numpy_and_passes_its_own_check(name, n, target):
    built, arrays = build(name, target), PROBLEMS[name].draw(n)
    PROBLEMS[name].check(arrays, fus.run(built, arrays).values())
    assert fus.check(built, n).problems == ()


def test_newton_finds_the_root_and_stops_there(target):
    arrays = PROBLEMS["newton"].draw(999)
    x, steps = fus.run(build("newton", target), arrays).values()
    np.testing.assert_allclose(
        np.einsum("eij,ej->ei", arrays["A"], x) + x**3, arrays["b"], atol=1e-4
    )
    assert steps.min() < steps.max() < 32


@pytest.mark.parametrize(("output", "reason"), [(0, "relative error"), (1, "step counts")])
def test_the_benchmark_refuses_a_wrong_result(output, reason):
    arrays = PROBLEMS["newton"].draw(50)
    outputs = PROBLEMS["newton"].workload.expected(arrays)
    outputs[output][7] += 1
    with pytest.raises(ValueError, match=reason):
        PROBLEMS["newton"].check(arrays, outputs)


def test_a_row_that_fails_costs_no_other():
    ours, misfit = Job("newton", "fus", "cpu", 99), Job("joseph_track", "numba parallel", "cpu", 2)
    *_, row, _, note = table(measure([misfit, ours], deadline_s=300))
    assert row.startswith("| newton | 99 | fus | ") and row.endswith(" | 1.00x |")
    assert note.startswith("- numba parallel on joseph_track: ")


def test_the_picture_is_black_inside_the_set(tmp_path):
    image = pytest.importorskip("matplotlib.image")
    done = call(sys.executable, SAMPLES / "draw_fractal.py", tmp_path / "set.png", "--width", 100)
    assert done.returncode == 0, done.stderr
    brightness = image.imread(tmp_path / "set.png")[..., :3].sum(axis=-1)
    assert brightness.shape == (80, 100)
    assert brightness[40, 66] < 0.1 < brightness[40, 95]
