"""A wrong kernel fails its check, in both drivers, and a right one does not.

Most faults go into a hand-written kernel, so that they outlive changes in the compiler's output.
"""

import re
from dataclasses import replace

import pytest

import fus
from fus.building import build_files
from fus_compiler.emit.files import program_files, write_files
from fus_compiler.frontend.parse import parse_source
from fus_compiler.lower.host import lower
from fus_compiler.planner.plan import make_plan
from harness import SAMPLES, build_program, make

SOURCE = "input f32[2] x; y = x[::-1] * 3; output y;"
KERNEL = """
#include "fus_hardware.cuh"
extern "C" __global__ void NAME(const float* x, float* y, long long n) {
    float* tile = reinterpret_cast<float*>(fus::shared_memory());
    const int t = threadIdx.x, across = 63 - t;
    const long long first = 64LL * blockIdx.x;
    if (first + across < 2 * n) fus::copy_async<4>(tile + across, x + first + across);
    fus::wait_for_copies();
    __syncthreads();
    const float other = __shfl_xor_sync(3u << (t & 30), tile[t], 1);
    if (first + t < 2 * n) y[first + t] = other * 3;
}
"""
STORE = "if (first + t < 2 * n) y"
FAULTS = {
    "dropped barrier": ("__syncthreads();", "", r"y\[0, 0\] is -?nan"),
    "warp barrier for a block's": ("__syncthreads();", "__syncwarp();", "is -?nan"),
    "dropped wait": ("fus::wait_for_copies();", "", "is -?nan"),
    "wrong index": ("tile[t], 1", "tile[t], 0", r"y\[0, 0\] is .* but should be"),
    "slightly wrong": ("other * 3", "other * 3.00001f", "but should be"),
    "unwritten output": (STORE, "if (first + t < 2 * n - 1) y", r"y differs between .* and 4999,"),
    "write past the end": (STORE, "y", "wrote outside y"),
    "write past shared memory": (STORE, f"tile[64] = 0; {STORE}", "outside its block's shared"),
    "misaligned copy": ("copy_async<4>", "copy_async<8>", "misaligned"),
    "wrong mask": ("3u << (t & 30)", "3u", "missing from its own mask"),
    "deadlock": ("__syncthreads();", "t % 2 ? __syncthreads() : __syncwarp();", "deadlock"),
    "race in one order": (STORE, f"if (t == 0) y[first + 1] = 0; {STORE}", "in reverse order"),
}


def planted(right="", wrong=""):
    """The DAG, the symbol and the files, with `wrong` in the kernel in place of `right`."""
    dag = parse_source(SOURCE, "swap", {})
    program = lower(dag, make_plan(dag, "fused", "emu"))
    (launch,) = program.launches
    launch = replace(launch, threads=64, elements_per_block=32, shared_bytes=256)
    files = program_files(dag, replace(program, steps=(launch,)))
    assert right in KERNEL
    kernel = KERNEL.replace("NAME", launch.kernel.name).replace(right, wrong)
    return dag, program.symbol, files | {"swap.cu": kernel}


def problems(built):
    try:
        return "\n".join(fus.check(built, n=5000).problems)
    except fus.Error as error:
        return str(error)


def test_the_right_kernel_passes():
    assert problems(build_files(*planted(), "emu", optimize=False)) == ""


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_the_check(fault):
    right, wrong, message = FAULTS[fault]
    assert re.search(message, problems(build_files(*planted(right, wrong), "emu", optimize=False)))


def test_a_generated_kernel_fails_without_its_first_or_last_barrier():
    built = build_program((SAMPLES / "norm_chain.fus").read_text(), name="chain")
    kernels = built.files["chain.cu"]
    barriers = list(re.finditer(r"block\.sync\(\);", kernels))
    assert barriers
    for barrier in (barriers[0], barriers[-1]):
        files = built.files | {"chain.cu": kernels[: barrier.start()] + kernels[barrier.end() :]}
        assert problems(build_files(built.dag, built.symbol, files, "emu", optimize=False))


def test_make_check_fails_too(tmp_path):
    write_files(planted()[2], tmp_path)
    assert make(tmp_path, "check").stdout.endswith("passed\n")
    for fault in ("dropped barrier", "unwritten output", "write past the end", "race in one order"):
        right, wrong, message = FAULTS[fault]
        (tmp_path / "swap.cu").write_text(planted(right, wrong)[2]["swap.cu"])
        done = make(tmp_path, "check", "ARGS=-n 5000")
        assert done.returncode != 0, fault
        assert "FAILED" in done.stderr
        assert re.search(message, done.stdout + done.stderr), fault


def test_only_the_sanitizer_sees_a_read_past_the_end(tmp_path):
    files = planted("if (first + across < 2 * n) ", "")
    assert problems(build_files(*files, "emu", optimize=False)) == ""
    write_files(files[2], tmp_path)
    assert "heap-buffer-overflow" in make(tmp_path, "check", "SANITIZE=1").stderr

    (tmp_path / "swap.cu").write_text(planted()[2]["swap.cu"])
    done = make(tmp_path, "check", "SANITIZE=1", "ARGS=-n 257 --misaligned")
    assert (done.returncode, done.stderr) == (0, "")


# ---- Across the batch

WHOLE_BATCH = """
    table f32[V] mass; input f32 x; input i32 row;
    draw x as between(1, 2);
    i = batch.index();
    total = batch.sum(x * x);
    running = batch.cumsum(x / 3);
    order = batch.argsort(f32(row));
    force = batch.scatter_add(V, row, x * mass[row]);
    large = batch.filter(x > 1.5, x);
    peak = batch.max(x);
    output total, running, order, force, large, peak;
"""
DRAWN_ROW = "draw row as between(0, V);"
BATCH_FAULTS = {
    "dropped tail": ("sum(x * x)", "sum(x * x * (i < 1024))", "total is "),
    "exclusive scan": ("cumsum(x / 3)", "cumsum(x / 3) - x / 3", r"running\[0\] is "),
    "unstable sort": ("f32(row)", "row - f32(i) / 2048", r"order\[0\] is "),
    "lost scatter": ("x * mass[row]", "x * mass[row] * (i != 700)", r"force\[\d+\] is "),
    "wrong count": ("x > 1.5", "x > 1.5 and i < 1000", r"large keeps \d+ elements, but should"),
}


def test_faults_across_the_batch_fail_both_drivers(tmp_path):
    """The kernels are those of another program, with the same arguments and outputs."""
    source = right_source = WHOLE_BATCH + DRAWN_ROW
    for right, wrong, _ in BATCH_FAULTS.values():
        source = source.replace(right, wrong)
    right, wrong = (build_program(each) for each in (right_source, source))
    assert fus.check(right, 1031).problems == fus.check(right, 0).problems == ()
    found = fus.check(replace(right, library=wrong.library), 1031, sizes={"V": 9}).problems

    write_files(wrong.files | {"check.cpp": right.files["check.cpp"]}, tmp_path)
    done = make(tmp_path, "check", "ARGS=-n 1031 -D V=9")
    assert done.stdout.startswith("program: N = 1031, V = 9 on emu")
    for problem, (_, _, message) in zip(found, BATCH_FAULTS.values(), strict=True):
        assert re.match(message, problem)
        assert f"error: {problem}\n" in done.stderr
    assert make(tmp_path, "check", "ARGS=-n 0").stdout.endswith("passed\n")
    assert "no table has a size called W" in make(tmp_path, "check", "ARGS=-D W=9").stderr


def test_an_index_that_is_not_drawn_gets_a_hint_and_given_arrays_are_repeated():
    built = build_program(WHOLE_BATCH)
    for command in (fus.check, fus.bench):
        with pytest.raises(fus.ElementError, match=re.escape(f"like `{DRAWN_ROW}`")):
            command(built, 100)

    arrays = fus.draw(built, 100, sizes={"V": 7})
    arrays["row"] %= 7
    assert fus.check(built, 250, arrays).problems == ()
    report = fus.bench(built, 200, arrays)
    kept_bytes = 2 * arrays["x"][arrays["x"] > 1.5].nbytes
    assert report.traffic_bytes == 2 * 7 * 4 + 200 * (4 + 4 + 4 + 8) + 2 * 4 + kept_bytes
    assert report.sizes == {"V": 7}
