"""The benchmark's command, tables and plot, at a tiny size."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.report import report
from bench.results import Result, load, save
from bench.styles import Broadcast, Unrolled
from bench.workloads import SUITE, WORKLOADS, relative_error
from harness import SAMPLES

GIB = 1 << 30
COPY = Result(workload="copy", spelling="copy", device="A GPU", traffic_bytes=GIB, ms=0.4)


def timed(workload, spelling, ms, error=1e-7):
    return Result(workload=workload, spelling=spelling, traffic_bytes=GIB, ms=ms, error=error)


def run_module(*arguments):
    paths = os.pathsep.join([str(SAMPLES), *sys.path])
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )


@pytest.mark.parametrize("style", [Broadcast, Unrolled])
@pytest.mark.parametrize("name", SUITE)
def test_every_style_computes_the_same(name, style):
    arrays = SUITE[name].draw(5)
    found = SUITE[name].formula(style(np), *(array.astype(float) for array in arrays.values()))
    assert relative_error(found, SUITE[name].expected(arrays)) < 1e-11


def test_every_batch_moves_the_traffic_asked_for():
    for workload in WORKLOADS.values():
        drawn, repeats = workload.batch(GIB)
        assert 0.99 * GIB < drawn * repeats * workload.bytes_per_element <= GIB


def test_the_table_names_the_fastest_peer_that_is_right():
    results = [
        COPY,
        timed("splat", "auto", 0.5),
        timed("splat", "unfused", 9),
        timed("splat", "torch.eager", 3),
        timed("splat", "jax.jit/Unrolled", 2),
        timed("splat", "jax.jit/Broadcast", 1, error=float("nan")),
        Result(workload="splat", spelling="cupy", failure="out of memory"),
    ]
    lines = report(results).splitlines()
    assert "| splat | 0.500 | 80% | 9.000 | 2.000 | jax.jit/Unrolled | 4.00x | 1e-07 |" in lines
    assert lines[-2:] == [
        "- jax.jit/Broadcast on splat: wrong, with an error of nan",
        "- cupy on splat: out of memory",
    ]


def test_a_sweep_is_held_to_the_slower_of_traffic_and_arithmetic(tmp_path):
    pytest.importorskip("matplotlib")
    raw, picture = tmp_path / "raw.jsonl", tmp_path / "sweep.svg"
    quick_copy = COPY.model_copy(update={"ms": 0.1})
    for result in (quick_copy, *(timed(f"sandwich_f32:{n}", "auto", 0.5) for n in (2, 64))):
        save(raw, result)
    # 16,384 elements of 4 * 64 ** 3 flops each take 0.344 ms at 50 TFLOP/s.
    assert report(load([raw])).splitlines()[-2:] == [
        "| sandwich_f32:2 | 0.500 | 20% | 20% | 1e-07 |",
        "| sandwich_f32:64 | 0.500 | 20% | 69% | 1e-07 |",
    ]
    assert run_module("bench.plot", "sandwich_f32", raw, "-o", picture).returncode == 0
    assert "share of the limit" in ElementTree.parse(picture).getroot().itertext()


def test_one_run_times_and_checks_ours_and_the_copy(tmp_path, target):
    raw = tmp_path / "raw.jsonl"
    options = ["--target", target, "--skip", "peers", "--mib", 0.02, "--jobs", 2, "--out", raw]
    done = run_module("bench", "norm_chain", "sandwich_f64:3", *options)
    assert done.returncode == 0, done.stderr
    assert {(r.workload, r.spelling) for r in load([raw]) if r.ms} == {
        ("copy", "copy"),
        ("norm_chain", "auto"),
        ("norm_chain", "unfused"),
        ("sandwich_f64:3", "auto"),
    }
    assert done.stdout == run_module("bench", "--replay", "--out", raw).stdout


def test_what_the_deadline_cuts_off_is_reported_and_fails_the_run(tmp_path):
    raw = tmp_path / "raw.jsonl"
    done = run_module("bench", "splat", "--target", "emu", "--deadline", 0, "--out", raw)
    assert done.returncode == 1
    assert "- auto on splat: unfinished at the deadline" in done.stdout
    assert all("ms" not in json.loads(line) for line in raw.read_text().splitlines())
