"""The build cache builds each file once, notices damage and change, and stays small and private."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import fus
from fus import machine, toolchain, translation
from fus.cache import cached
from harness import build_program, call


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FUS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_racing_threads_build_once_and_a_damaged_file_is_built_again(folder):
    builds = []

    def fetch(recipe):
        return cached(recipe, ".so", lambda: builds.append(recipe) or b"content" * 100_000).path

    with ThreadPoolExecutor(16) as pool:
        (path,) = set(pool.map(fetch, ["a"] * 16))
    whole = path.read_bytes()
    path.write_bytes(whole[:1000])
    assert fetch("a").read_bytes() == whole
    assert fetch("b") != path
    assert builds == ["a", "a", "b"]


RACER = """
import fus
print(fus.compile(source="uniform i32 k; y = k + 1; output y;", target="cpu")(41))
"""


def test_racing_processes_get_the_right_result_also_after_damage(folder):
    def race(count):
        with ThreadPoolExecutor(count) as pool:
            runs = pool.map(lambda _: call(sys.executable, "-c", RACER), range(count))
            return {(done.stdout, done.stderr) for done in runs}

    assert race(16) == {("42\n", "")}
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".so"]
    for path in folder.iterdir():
        os.truncate(path, 1000)
    assert race(2) == {("42\n", "")}
    assert folder.stat().st_mode & 0o077 == 0


def test_a_change_to_a_used_file_alone_is_noticed(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "p.fus").write_text('use "lib/outer.fus"; uniform i32 k; y = f(k); output y;')
    (tmp_path / "lib/outer.fus").write_text('use "../inner.fus"; def f(k) { return g(k); }')
    for factor in (2, 3):
        (tmp_path / "inner.fus").write_text(f"def g(k) {{ return k * {factor}; }}")
        assert fus.compile(tmp_path / "p.fus", target="cpu")(5) == 5 * factor
    (tmp_path / "inner.fus").unlink()
    with pytest.raises(fus.Error, match=r"inner\.fus: cannot read"):
        fus.compile(tmp_path / "p.fus", target="cpu")


def test_a_change_to_the_compiler_the_cpu_or_fus_is_noticed(folder, tmp_path, monkeypatch):
    def count_after_compiling(suffix):
        fus.compile(source="input f32 x; output x;", target="cpu")
        return len(list(folder.glob(f"*{suffix}")))

    def compiler(version, feature):
        """The same size and flags each time, so that only its answers tell a change."""
        script = f"""case "$*" in
            --version) echo {version};; *-dM*) echo {feature};; *) exec g++ "$@";; esac"""
        monkeypatch.setenv("CXX", str(fake_tool(tmp_path / "cxx", script)))

    for version, feature, builds in [(1, "avx", 1), (1, "avx", 1), (2, "avx", 2), (2, "sse", 3)]:
        compiler(version, feature)
        assert count_after_compiling(".so") == builds
    monkeypatch.setattr(translation, "_own_code", lambda: ["edited"])
    assert count_after_compiling(".json") == 2


def test_the_entries_used_longest_ago_go_first_and_other_files_stay(folder, monkeypatch):
    def fetch(recipe):
        return cached(recipe, ".so", lambda: bytes(400_000)).path

    paths = [fetch(recipe) for recipe in "abc"]
    (notes := folder / "notes.so").write_text("the user's own")
    for age, path in enumerate([notes, *paths]):
        os.utime(path, (age, age))
    monkeypatch.setenv("FUS_CACHE_MIB", "1")
    assert {fetch("a"), fetch("d"), notes} == set(folder.iterdir())


def test_a_folder_that_others_can_write_is_refused(folder):
    folder.mkdir()
    folder.chmod(0o777)
    with pytest.raises(fus.Error, match="by you and by no one else"):
        cached("a", ".so", bytes)


def test_a_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(fus.Error, match=r"cannot run no-such-compiler\nhint: .* install"):
        build_program("input f32 x; output x;")


def test_a_missing_nvcc_or_extra_says_what_to_install(monkeypatch):
    built = replace(build_program("input f32 x; output x;"), target="cuda")
    monkeypatch.setattr(machine, "gpu_capability", lambda: 90)
    monkeypatch.setattr(toolchain, "find_nvcc", lambda: None)
    monkeypatch.setitem(sys.modules, "fus.pycuda_device", None)
    with pytest.raises(fus.Error, match=r"needs nvcc.*\nhint: .*pip install '\.\[nvcc\]'"):
        fus.compile(source="input f32 x; output x;", target="cuda")
    with pytest.raises(fus.Error, match=r"need PyCUDA.*\nhint: .*pip install '\.\[cuda\]'"):
        fus.check(built)


@pytest.mark.nvcc
def test_the_runtimes_cuda_source_builds_and_loads(monkeypatch):
    monkeypatch.setattr(toolchain, "gpu_capability", lambda: 90)
    assert ctypes.CDLL(toolchain.build_gpu_support()).fus_gpu_store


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
        ("8.6", "", "cpu", "sm_90"),
        ("No devices were found", "0", "cpu", "sm_90"),
    ],
)
def test_the_defaults_follow_the_gpu(answer, visible, target, arch, tmp_path, monkeypatch):
    fake_tool(tmp_path / "nvidia-smi", f"echo {answer}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(machine, "gpu_capability", machine.gpu_capability.__wrapped__)
    assert (fus.default_target(), fus.default_arch()) == (target, arch)
