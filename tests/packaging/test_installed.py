"""Installed outside the checkout, from a wheel or a git URL, fus is whole and does its main job."""

import os
import shutil
import site
import sys

import numpy as np
import pytest

from harness import SAMPLES, call

ROOT = SAMPLES.parent
SOURCE_ROOTS = ("ir_schema", "compiler", "runtime")
PIP_OPTIONS = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")
SOLVE = "input f32[2, 2] A; input f32[2] b; x = solve(A, b); output x;"


def succeed(*command, cwd=None):
    done = call(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    """A copy, since building leaves files in the tree."""
    folder = tmp_path / "checkout"
    for name in SOURCE_ROOTS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(checkout):
    succeed(sys.executable, "-m", "pip", "wheel", *PIP_OPTIONS, ".", cwd=checkout)
    return next(checkout.glob("fus_compiler-*.whl"))


def git_url(checkout):
    git = ("git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=All"]):
        succeed(*git, *arguments)
    return f"git+{checkout.as_uri()}"


def package_files(*folders):
    paths = (path.relative_to(f) for f in folders for path in f.glob("fus*/**/*") if path.is_file())
    return {
        path for path in paths if not {"__pycache__"} & {*path.parts} and "-" not in path.parts[0]
    }


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_copy_runs(origin, checkout, tmp_path, monkeypatch):
    installed = tmp_path / "installed"
    options = *PIP_OPTIONS, "--no-compile", "--target", installed
    succeed(sys.executable, "-m", "pip", "install", *options, origin(checkout))
    assert package_files(installed) == package_files(*(checkout / name for name in SOURCE_ROOTS))
    shutil.rmtree(checkout)

    # Without `site` the dependencies are found, and an editable install of the checkout is not.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(installed), *site.getsitepackages()]))
    monkeypatch.chdir(tmp_path)
    python = sys.executable, "-S"
    (tmp_path / "solve.fus").write_text(SOLVE)
    np.savez("in.npz", A=np.float32([[[0, 2], [4, 0]]]), b=np.float32([[2, 8]]))

    succeed(*python, installed / "bin/fus", "run", "solve.fus", "--in", "in.npz", "--out", "x.npz")
    assert np.load("x.npz")["x"].tolist() == [[2, 1]]
    script = (
        "import fus, numpy; print(fus.compile('solve.fus')(**numpy.load('in.npz')), fus.__file__)"
    )
    assert succeed(*python, "-c", script) == f"[[2. 1.]] {installed}/fus/__init__.py\n"
