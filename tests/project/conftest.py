"""Runs the project's Makefile as a user would, on files in a folder of the user's own."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import SAMPLES


@pytest.fixture
def checkout(tmp_path):
    """The Makefile beside a stand-in for the compiler's sources, whose times a test may change."""
    root = tmp_path / "fus"
    for folder in ("compiler", "ir_schema"):
        (root / folder).mkdir(parents=True)
        (root / folder / "source.py").touch()
    shutil.copy(SAMPLES.parent / "Makefile", root)
    return root


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "home").mkdir()
    return folder


@pytest.fixture
def make(checkout, home):
    environment = {name: text for name, text in os.environ.items() if not name.startswith("MAKE")}
    environment["PATH"] += os.pathsep + sysconfig.get_path("scripts")

    def run(*arguments, cwd: Path = home, status=0):
        command = ["make", "-f", checkout / "Makefile", "VENV=", "TARGET=emu", *arguments]
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
