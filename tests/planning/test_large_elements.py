"""Elements that need lanes, tiles, or more memory than the chip has."""

import numpy as np
import pytest
from stated_plans import one_kernel

import fus
from fus_compiler.emit.files import generate, write_files
from fus_compiler.frontend.parse import parse_file, parse_source
from fus_compiler.mapping.device import ARCHITECTURES
from fus_compiler.planner.plan import make_plan
from fus_compiler.schedule import make_schedule
from harness import SAMPLES, build_program, call, nvcc_command, run_program

SANDWICH = (SAMPLES / "sandwich.fus").read_text()


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape)


@pytest.mark.parametrize(("n", "real"), [(13, "f32"), (27, "f64"), (57, "f32"), (64, "f64")])
def test_a_product_of_any_size(cuda_target, n, real):
    A, B, C = normal(3, 5, n, n)
    arrays = {"A": A, "B": B, "C": C}
    got = run_program(SANDWICH, arrays, cuda_target, params={"n": n, "real": real})
    np.testing.assert_allclose(got["D"], A @ B @ A.mT + C, atol=1e-3 if real == "f32" else 1e-11)


@pytest.mark.parametrize("lanes", [1, 4, 32, 128])
def test_rectangles_and_four_axes(cuda_target, lanes):
    source = """
    input f64[3, 5, 2, 7] T;
    uniform f64[7, 11] W;
    U = einsum("abcd,de->aebc", T, W);
    top = argmax(reshape(U, (3, -1)), axis=1);
    total = sum(U * U);
    output U, top, total;
    """
    T, W = normal(37, 3, 5, 2, 7), normal(7, 11)
    got = run_program(source, {"T": T, "W": W}, cuda_target, plan=one_kernel(lanes=lanes))
    U = np.einsum("nabcd,de->naebc", T, W)
    np.testing.assert_allclose(got["U"], U, atol=1e-12)
    np.testing.assert_array_equal(got["top"], U.reshape(37, 3, -1).argmax(axis=2))
    np.testing.assert_allclose(got["total"], (U * U).sum(axis=(1, 2, 3, 4)))


def test_an_element_too_large_for_the_chip_runs_in_a_bounded_workspace(cuda_target):
    source = "input f64[190, 190] A; B = tanh(A); C = B.T @ B[:, :3]; output C;"
    A = normal(2, 190, 190)
    got = run_program(source, {"A": A}, cuda_target, strategy="fused")
    np.testing.assert_allclose(got["C"], np.tanh(A).mT @ np.tanh(A)[..., :3], atol=1e-11)
    library = build_program(source, cuda_target, "fused").library
    assert 0 < library.workspace_bytes(10**4) == library.workspace_bytes(10**9) <= 2**30


SERIES = """
input f32[300] z;
f32[300] kept;
f32[300] before;
for t in range(1, 300) {
    if t == 200 { before = kept; }
    if z[t] > 0 { kept[t] = kept[t - 1] + z[t]; }
}
output kept, before;
"""


def test_an_array_that_is_updated_in_place_keeps_its_earlier_copies(target):
    z = normal(5, 300).astype("float32")
    kept = np.zeros_like(z)
    for t in range(1, 300):
        kept[:, t] = np.where(z[:, t] > 0, kept[:, t - 1] + z[:, t], 0)
    got = run_program(SERIES, {"z": z}, target)
    np.testing.assert_array_equal(got["kept"], kept)
    np.testing.assert_array_equal(got["before"], np.where(np.arange(300) < 200, kept, 0))


def test_a_long_loop_does_not_copy_the_array_that_it_fills():
    dag = parse_file(SAMPLES / "kalman_track.fus")
    (kernel,) = make_schedule(dag, make_plan(dag, "fused")).kernels
    runs = [w.runs for step, w in kernel.placement.weights.items() if step.shape == (256, 4)]
    assert runs == [1]


def test_dead_values_lend_their_memory_to_later_ones():
    dag = parse_source("input f64[64, 64] A, B; for i in range(20) { A = A @ B; } output A;")
    (kernel,) = make_schedule(dag, make_plan(dag, "fused")).kernels
    assert kernel.allocation.scratch_bytes == 0
    assert kernel.allocation.shared_bytes < 3 * 64 * 66 * 8 + 1024


@pytest.mark.nvcc
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_generated_code_compiles_for_each_architecture(arch, tmp_path):
    dag = parse_file(SAMPLES / "sandwich.fus", {"n": "47", "real": "f64"})
    write_files(generate(dag, make_plan(dag, arch=arch)), tmp_path)
    nvcc = nvcc_command()[0]
    done = call(nvcc, f"-arch={arch}", "-std=c++17", "-cubin", "sandwich.cu", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


WALK = """
param steps = 70;
input f32[steps + 3, 3] z;
input f64[steps] weight;
f32[steps, 2] kept;
f32 total;
for t in range(steps) {
    if weight[t] > 0 { total += sum(z[t + 2]); }
    kept[t] = [total, z[t + 2, 1]];
}
output kept;
"""


@pytest.mark.parametrize("lanes", [None, 4, 64])
@pytest.mark.parametrize("misaligned", [False, True])
def test_series_stream_through_windows(cuda_target, lanes, misaligned):
    streamed = {name: {"place": "streamed"} for name in ("z", "weight", "kept")}
    plan = one_kernel(lanes=lanes, values=streamed)
    built = build_program(WALK, cuda_target, plan=plan, params={"steps": 1030})
    report = fus.check(built, n=37, misaligned=misaligned)
    assert report.problems == ()


def test_a_longer_series_takes_no_more_code_and_no_more_shared_memory():
    def size(steps):
        dag = parse_file(SAMPLES / "kalman_track.fus", {"steps": str(steps)})
        plan = make_plan(dag)
        (kernel,) = make_schedule(dag, plan).kernels
        return generate(dag, plan)["kalman_track.cu"].count("\n"), kernel.allocation.shared_bytes

    assert size(256) == size(20_000)
