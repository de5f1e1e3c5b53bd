"""The generated folder, its C interface, and the choice of a device."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from opencl_programs import FUS, build_for_opencl

import fus
from harness import call, generate_folder, make

pytestmark = pytest.mark.pocl

DOUBLES = "input f32[3] x; y = 2 * x; output y;"
X = np.ones((5, 3), np.float32)


def test_the_folder_builds_with_make_alone_and_serves_a_callers_queue(tmp_path):
    source = "input f32[3] x; s = sum(x); y = batch.max(s) - s; output y;"
    folder = generate_folder(source, tmp_path / "folder", "opencl", name="3d proj")
    done = make(folder, "check", "CXXFLAGS=-O0 -Wall -Wextra -Werror", "ARGS=-n 1000")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Portable Computing Language" in done.stdout and done.stdout.endswith("passed\n")

    caller, host = tmp_path / "caller", folder / "build/opencl/host.o"
    sources = "-x", "c", Path(__file__).with_name("caller.c"), "-x", "none", host
    assert call("g++", "-I", folder, *sources, "-lOpenCL", "-o", caller).stderr == ""
    shutil.rmtree(folder)
    assert call(caller).stdout.splitlines() == [
        "no error",
        "999 0",
        "invalid argument",
        "invalid argument",
        "the queue must run its commands in order",
    ]


def test_a_device_is_chosen_by_part_of_its_name_or_by_number(monkeypatch):
    built = build_for_opencl(DOUBLES)
    monkeypatch.setenv("FUS_OPENCL_DEVICE", "no such")
    with pytest.raises(fus.Error, match="FUS_OPENCL_DEVICE=no such is none of these") as refusal:
        fus.run(built, {"x": X})
    listed = next(line for line in str(refusal.value).splitlines() if "Portable" in line)
    for wish in (listed.split(":")[0].strip(), "portable comp"):
        monkeypatch.setenv("FUS_OPENCL_DEVICE", wish)
        assert (fus.run(built, {"x": X})["y"] == 2).all()
        assert "Portable Computing Language" in fus.bench(built, 100).device


def test_a_machine_without_a_driver_says_so(tmp_path):
    (program := tmp_path / "doubles.fus").write_text(DOUBLES)
    command = *FUS, "run", program, "--target", "opencl"
    done = call("env", f"OCL_ICD_VENDORS={tmp_path}", *command)
    assert done.returncode == 1 and "there is no OpenCL device" in done.stderr


def test_results_may_replace_inputs():
    x = X.copy()
    fus.compile(source=DOUBLES, target="opencl")(x, out=x)
    assert (x == 2).all()
