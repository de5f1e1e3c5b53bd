"""The build cache builds each file once, notices damage and change, and stays private."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import fus
from fus import machine
from fus.cache import cached
from harness import build_program, call


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FUS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_racing_threads_build_once_and_a_damaged_file_is_built_again(folder):
    builds = []

    def fetch(recipe):
        return cached(recipe, ".so", lambda: builds.append(recipe) or b"content" * 100_000)

    with ThreadPoolExecutor(16) as pool:
        (path,) = set(pool.map(fetch, ["a"] * 16))
    whole = path.read_bytes()
    path.write_bytes(whole[:1000])
    assert fetch("a").read_bytes() == whole
    assert fetch("b") != path
    assert builds == ["a", "a", "b"]


def test_racing_processes_all_get_the_right_result(folder, tmp_path):
    (tmp_path / "one.fus").write_text("y = 41 + 1; output y;")
    command = [sys.executable, "-m", "fus", "run", tmp_path / "one.fus", "--target", "emu"]
    with ThreadPoolExecutor(3) as pool:
        assert {done.stdout.split()[-1] for done in pool.map(lambda _: call(*command), "abc")} == {
            "42"
        }
    assert folder.stat().st_mode & 0o077 == 0


def test_a_folder_that_others_can_write_is_refused(folder):
    folder.mkdir()
    folder.chmod(0o777)
    with pytest.raises(fus.Error, match="by you and by no one else"):
        cached("a", ".so", bytes)


def test_a_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(fus.Error, match=r"cannot run no-such-compiler\nhint: .* install"):
        build_program("input f32 x; output x;")


def fake_tool(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_nvcc_is_sought_on_the_path_then_in_cuda_home_then_in_the_wheels(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    assert machine.find_nvcc() is None
    for place in ("site/nvidia/cu13/bin", "home/bin", "path"):
        assert fake_tool(tmp_path / place / "nvcc") == machine.find_nvcc()


@pytest.mark.parametrize(
    ("answer", "visible", "target", "arch"),
    [
        ("8.6", "0", "cuda", "sm_86"),
        ("8.8", "1,0", "cuda", "sm_87"),
        ("8.6", "", "emu", "sm_90"),
        ("No devices were found", "0", "emu", "sm_90"),
    ],
)
def test_the_defaults_follow_the_gpu(answer, visible, target, arch, tmp_path, monkeypatch):
    fake_tool(tmp_path / "nvidia-smi", f"echo {answer}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(machine, "gpu_capability", machine.gpu_capability.__wrapped__)
    assert (fus.default_target(), fus.default_arch()) == (target, arch)
