"""The folder that fus-gen writes: how it is written, and that it builds with make alone."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import fus
from fus_compiler.emit.files import file_stem
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.files import to_json
from harness import SAMPLES, call, generate_folder, make, nvcc_command, run_program

HERE = Path(__file__).parent
TWICE = "input f32 x; y = 2 * x; output y;"
CHAIN = "input f32 x; y = (x + 1) * 3; output y;"
AWKWARD_NAMES = ["math", "host", "check", "3d-proj", "-my größe $(x) #1's", "fus_math"]


def fus_gen(folder, source=TWICE, planned=TWICE):
    """Returns the finished command, which writes to `folder / "out"`."""
    (folder / "d.json").write_text(to_json(parse_source(source, "twice", {})))
    (folder / "p.json").write_text(to_json(make_plan(parse_source(planned, "twice", {}))))
    command = [sys.executable, "-c", "from fus_compiler.cli.gen import main; main()"]
    return call(*command, folder / "d.json", folder / "p.json", "-o", folder / "out")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_failure_leaves_nothing_new_and_earlier_output_whole(tmp_path):
    failed = fus_gen(tmp_path, planned=CHAIN)
    assert failed.returncode == 1
    assert failed.stderr.startswith(f"{tmp_path / 'p.json'}: dag_hash: error: ")
    assert not (tmp_path / "out").exists()

    assert fus_gen(tmp_path).returncode == 0
    earlier = contents(tmp_path / "out")
    assert {"twice.cu", "twice.h", "host.cpp", "check.cpp", "Makefile"} <= set(earlier)
    assert fus_gen(tmp_path, source=CHAIN).returncode == 1
    assert contents(tmp_path / "out") == earlier


def test_the_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "Makefile").write_text("mine:\n")
    with pytest.raises(fus.Error, match="Makefile: error: this file is in the way"):
        generate_folder(TWICE, tmp_path)
    assert contents(tmp_path) == {"Makefile": b"mine:\n"}


def test_file_names_keep_what_is_harmless():
    names = ["3d-proj", "my größe", "../a`b`", "fus_math", "cuda_runtime"]
    assert list(map(file_stem, names)) == [
        "3d-proj",
        "my größe",
        ".._a_b_",
        "fus_math_",
        "cuda_runtime_",
    ]


def test_any_file_name_builds_and_checks(tmp_path):
    """One folder serves in turn, so that the support files are compiled once."""
    for name in AWKWARD_NAMES:
        done = make(generate_folder(TWICE, tmp_path, name=name), "check", "ARGS=-n 33")
        assert (done.returncode, done.stderr) == (0, ""), name
        assert done.stdout.startswith(f"{name}: N = 33 on emu\n")
    assert "% of copy speed" in make(tmp_path, "bench", "ARGS=-n 33").stdout
    assert call(tmp_path / "build/emu/check", "-n", "-1").returncode == 2


@pytest.mark.nvcc
def test_any_file_name_builds_with_nvcc(tmp_path):
    for name in ("-my größe", "cuda_runtime", "math"):
        done = make(generate_folder(CHAIN, tmp_path, "cuda", "unfused", name))
        assert (done.returncode, done.stderr) == (0, ""), name


def test_any_variable_name_works(target):
    source = """
        input f32 new, double, threadIdx, n, in_n, größe; uniform f32 stream;
        def main(frame) { return frame * stream; }  # A comment that ends in a backslash \\
        status = main(new + double + threadIdx); workspace = n - in_n * größe; n = -n;
        output status, workspace, n;
    """
    names = ["new", "double", "threadIdx", "n", "in_n", "größe"]
    arrays = {name: [i] for i, name in enumerate(names, 1)} | {"stream": 10}
    outputs = run_program(source, arrays, target, "unfused")
    np.testing.assert_equal(outputs, {"status": [60], "workspace": [-26], "n": [-4]})


def test_two_programs_link_into_one_c_executable(tmp_path):
    first = generate_folder(TWICE, tmp_path / "first", name="twice")
    shift = "input f32 x; uniform f32 s; y = -x * s + 1; output y;"
    second = generate_folder(shift, tmp_path / "second", strategy="unfused", name="math")
    strict_c = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    sources = [first / "twice.cu", second / "math.cu", first / "fus_emu.cpp"]
    sources += [first / "host.cpp", second / "host.cpp"]
    for command in (
        ["gcc", *strict_c, "-I.", "-c", HERE / "two_programs.c"],
        ["g++", "-std=c++17", "-DFUS_EMU", "two_programs.o", "-x", "c++", *sources],
    ):
        assert call(*command, cwd=tmp_path).stderr == ""
    assert call(tmp_path / "a.out").stdout.splitlines() == [
        "-19 -39 -59",
        "negative n: invalid argument",
        "null input: invalid argument",
        "no elements: 0",
        "no workspace: 1",
        "64-bit sizes: 1",
    ]


@pytest.fixture
def graph_capture(tmp_path):
    generate_folder(CHAIN, tmp_path, "cuda", "unfused", "chain")
    sources = [HERE / "graph_capture.cpp", "chain.cu", "host.cpp"]
    return call(*nvcc_command(), "-std=c++17", "-I.", *sources, cwd=tmp_path)


@pytest.mark.nvcc
def test_a_cuda_caller_builds(graph_capture):
    assert (graph_capture.returncode, graph_capture.stderr) == (0, "")


@pytest.mark.gpu
def test_a_captured_launch_replays_on_new_data(graph_capture, tmp_path):
    assert call(tmp_path / "a.out").stdout == "6\n9\n"


@pytest.mark.gpu
def test_make_checks_and_times_on_the_gpu(tmp_path):
    generate_folder((SAMPLES / "kalman.fus").read_text(), tmp_path, "cuda")
    assert make(tmp_path, "check").stdout.endswith("passed\n")
    assert "% of copy speed" in make(tmp_path, "bench").stdout


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.fus")), ids=lambda path: path.stem)
def test_compute_sanitizer_finds_nothing(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(SAMPLES)  # Where a sample's header lies.
    generate_folder(sample.read_text(), tmp_path, "cuda", name=sample.stem)
    assert make(tmp_path, "OUT=out").returncode == 0
    for tool, options in (("memcheck", []), ("memcheck", ["--misaligned"]), ("racecheck", [])):
        sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
        done = call(*sanitizer, tmp_path / "out/check", "-n", 131, *options)
        assert done.returncode == 0, done.stdout + done.stderr
