"""The benchmark's command, tables and plot, at a tiny size."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.batches import Batch
from bench.report import report
from bench.results import Result, load, save
from bench.workloads import SUITE, WORKLOADS
from bench_gallery.job import INTERFACES, SMALL
from bench_gallery.report import report as gallery_report
from harness import SAMPLES

GIB = 1 << 30
COPY = Result(workload="copy", spelling="copy", device="A GPU", traffic_bytes=GIB, ms=0.4)


def timed(workload, spelling, ms, error=1e-7, **more):
    return Result(
        workload=workload, spelling=spelling, traffic_bytes=GIB, ms=ms, error=error, **more
    )


def run_module(*arguments):
    paths = os.pathsep.join([str(SAMPLES), *sys.path])
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )


def test_every_batch_moves_the_traffic_asked_for():
    for workload in SUITE.values():
        drawn, repeats = workload.batch(GIB)
        assert 0.99 * GIB < drawn * repeats * workload.bytes_per_element <= GIB


def test_the_mesh_has_120_nodes_a_side():
    assert WORKLOADS["mesh_forces"].batch(GIB) == (6 * 119**3, 1)


@pytest.mark.parametrize(("name", "repeats"), [("running_share", 1), ("splat", 3)])
def test_a_wrong_last_element_is_noticed(name, repeats, tmp_path):
    batch = Batch(WORKLOADS[name], 70_000, repeats, tmp_path / "answer")
    whole = dict(zip(batch.arrays, batch.uploaded(np.tile), strict=True))
    outputs = batch.workload.expected(whole)
    assert batch.error(outputs) < 1e-15
    outputs[-1][-1] *= 2
    assert batch.error(outputs) > 1e-4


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
    for result in (
        quick_copy,
        *(timed(f"sandwich_f32:{n}", "auto", 0.5, n=16_384) for n in (2, 64)),
    ):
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


def test_the_gallery_is_ranked_by_its_share_of_the_limit():
    results = [
        COPY,
        timed("just_sort", "auto", 3, n=9),
        timed("just_sort", "cupy", 2, n=9),
        timed("fft", "auto", 0.5, n=9),
        timed("running_share", "auto", 3, n=9),
        timed("sobel", "auto", 0.1, error=0.1, n=9),
        timed("fft", "unfused", 7, target="cpu", n=9),
    ]
    lines = gallery_report(results).splitlines()
    assert [line for line in lines if " | 9 | " in line][:4] == [
        "| running_share | 9 | 3.000 | 0.600 | 20% |  |  |  | 1e-07 |",
        "| fft | 9 | 0.500 | 0.400 | 80% |  |  |  | 1e-07 |",
        "| sobel | 9 |  | 0.400 |  |  |  |  | 1e-01 |",
        "| just_sort | 9 | 3.000 |  |  | 2.000 | cupy | 0.67x | 1e-07 |",
    ]
    assert "The 2 with a limit reach 40% of it, as a geometric mean." in lines
    assert "Behind the best peer: just_sort." in lines
    assert "- auto on sobel: wrong, with an error of 1e-01" in lines
    assert "| fft | 0.500 | 7.000 |" in lines


@pytest.mark.parametrize("command", ["bench", "bench_gallery"])
def test_a_misspelt_word_is_refused(command):
    done = run_module(command, "--skip", "splot")
    assert done.returncode == 2 and "splot" in done.stderr


@pytest.mark.long
def test_each_interface_is_timed_and_right(tmp_path, target):
    raw, names = tmp_path / "raw.jsonl", ("twist", "sobel")
    options = ["--target", target, "--mib", 0.2, "--jobs", 2, "--out", raw, "--interfaces"]
    done = run_module("bench_gallery", *(f"--only={name}" for name in names), *options)
    assert done.returncode == 0, done.stderr
    ways = INTERFACES if target == "cuda" else INTERFACES[:-1]
    timed_ways = {(result.workload, result.spelling) for result in load([raw]) if result.ms}
    assert timed_ways > {(n, way + size) for n in names for way in ways for size in (SMALL, "")}
    assert done.stdout == run_module("bench_gallery.report", raw).stdout
