"""Each program of the gallery, unchanged and untuned, matches its definition in NumPy."""

import re

import numpy as np
import pytest

import fus
from bench.ours import plan_for
from bench.styles import Broadcast, Unrolled
from bench.workload import widened
from bench.workloads import SUITE
from gallery.catalogue import GALLERY
from harness import SAMPLES

N = 15 * 67
"""It fills several blocks and part of another, and is the area of an image."""
FOR_USE_ONLY = {"pixels", "random"}
NEW = [name for name in GALLERY if name not in SUITE]  # tests/golden runs the others.
SLOW_TO_BUILD = {"adpcm", "arm_torques", "attention", "flow_field", "hex_forces", "viterbi"}
TESTED_ELSEWHERE = {"fractal", "joseph_track", "kalman_track", "newton", "sensor_modes"}


def cases():
    for name in NEW:
        marks = pytest.mark.long if name in SLOW_TO_BUILD | TESTED_ELSEWHERE else ()
        yield from (pytest.param(name, target, marks=marks) for target in ("cpu", "emu"))
        yield pytest.param(name, "cuda", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("name", "on"), list(cases()))
def test_the_program_matches_its_definition(name, on):
    workload, arrays = GALLERY[name], GALLERY[name].draw(N)
    built = fus.build(workload.dag, plan_for(workload, "auto", on), optimize=False)
    outputs = fus.run(built, arrays, N).values()
    assert workload.distance(outputs, workload.expected(arrays, N)) <= workload.most_error


@pytest.mark.long
@pytest.mark.parametrize("name", NEW)
def test_its_own_draws_pass_its_own_check(name, target):
    workload = GALLERY[name]
    built = fus.build(workload.dag, plan_for(workload, "auto", target))
    assert fus.check(built, N).problems == ()


@pytest.mark.parametrize("style", [Broadcast, Unrolled])
@pytest.mark.parametrize("name", GALLERY)
def test_every_style_computes_the_same(name, style):
    workload, arrays = GALLERY[name], GALLERY[name].draw(6)
    function, operands = workload.spelt(style(np), map(widened, arrays.values()), 6)
    assert workload.distance(function(*operands), workload.expected(arrays, 6)) < 1e-11


@pytest.mark.long
@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
@pytest.mark.parametrize("name", NEW)
def test_a_peer_computes_the_same(name, library):
    xp, workload, arrays = pytest.importorskip(library), GALLERY[name], GALLERY[name].draw(6)
    function, operands = workload.spelt(Broadcast(xp), map(xp.asarray, arrays.values()), 6)
    expected = workload.expected(arrays, 6)
    # JAX pads what it filters.
    pairs = zip(map(np.asarray, function(*operands)), expected, strict=True)
    found = [output[: len(right)] if right.ndim else output for output, right in pairs]
    assert workload.distance(found, expected) < 1e-3


def test_the_catalogue_and_the_docs_list_every_program():
    files = {*SAMPLES.glob("*.fus"), *SAMPLES.glob("gallery/*.fus")}
    programs = {file for file in files if file.stem not in FOR_USE_ONLY}
    assert {workload.source for workload in GALLERY.values()} == programs
    page = (SAMPLES.parent / "docs/gallery.md").read_text()
    links = re.findall(r"^\| \[\w+\]\(\.\./samples/([\w/.]+)\)", page, re.MULTILINE)
    assert sorted(SAMPLES / link for link in links) == sorted(programs)
