"""The CMake project in samples/cpp builds and runs."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import fus
from harness import SAMPLES, call


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_two_programs_in_a_cmake_project(target, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    options = f"-DFUS_TARGET={target}", f"-DFUS_ARCH={fus.default_arch(target)}"
    for arguments in (["-S", SAMPLES / "cpp", "-B", tmp_path, *options], ["--build", tmp_path]):
        done = call("cmake", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
    assert call(tmp_path / "particles").stdout.splitlines() == [
        "before: last height 0, mean energy 14.25",
        "after: last height 4, mean energy 14.25",
    ]
