"""A hand-written function runs inside the kernels, under any plan and any condition."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fus
from fus_compiler.frontend.parse import parse_file
from fus_compiler.planner.plan import make_plan
from harness import SAMPLES, build_program
from random_programs.plans import random_plan

# Its names and macros are those of generated code, and of the other header.
ROWS = """\
#include <assert.h>
#include <cstring>
#define block 2
#define n 5
__host__ __device__ int helper(int k) { return block * k; }
__host__ __device__ void first(const double (&A)[n][4], long long k, bool flip,
                               double (&row)[4], int& twice, bool& is_last) {
    assert(0 <= k && k < n);
    for (int j = 0; j < 4; ++j) row[j] = A[k][flip ? 3 - j : j];
    twice = helper(k);
    is_last = k == n - 1;
}
"""
SCALE = """\
__host__ __device__ int helper(int k) { return 3 * k; }
__host__ __device__ void scale(double x, double& y) { y = helper(1) * fabs(x); }
"""
PROGRAM = """
extern def first(f64[5, 4] A, i64 k, bool flip) -> f64[4], i32, bool from "rows.h";
extern def scale(f64 x) -> f64 from "scale.h";
input f64[4, 5] B; input i64 k; uniform f64 u;
f64[4] y; i32 count;
for i in range(k) {
    if i >= 5 { continue; }
    row, twice, is_last = first(B.T * scale(u), i, i % 2 == 1);
    y += row * scale(-1);
    count += twice + is_last;
}
output y, count;
"""
SCALED = 'extern def scale(f64 x) -> f64 from "scale.h";\ninput f64 x; y = scale(x); output y;'


@pytest.fixture(autouse=True)
def headers(tmp_path, monkeypatch):
    (tmp_path / "rows.h").write_text(ROWS)
    (tmp_path / "scale.h").write_text(SCALE)
    monkeypatch.chdir(tmp_path)


def test_the_sample_is_one_kernel_that_matches_scipy(target):
    dag = parse_file(SAMPLES / "extern_quaternion.fus")
    built = fus.build(dag, make_plan(dag, "auto", target, fus.default_arch(target)))
    rotations = Rotation.from_quat(np.random.default_rng(0).standard_normal((257, 4)))
    F = rotations.as_matrix() @ [[2, 0.3, -1], [0, 0.5, 0.2], [0, 0, 1]]
    q, angle = fus.run(built, {"F": F.astype(np.float32)}).values()
    np.testing.assert_allclose(q, rotations.as_quat(canonical=True), atol=1e-5)
    np.testing.assert_allclose(angle, rotations.magnitude(), atol=1e-5)
    assert built.library.kernel_count == 1
    assert fus.check(built).problems == ()


@pytest.mark.parametrize("plan_seed", range(4))
def test_only_the_elements_that_reach_a_call_make_it(target, plan_seed):
    plan = partial(random_plan, seed=plan_seed, target=target) if plan_seed else None
    built = build_program(PROGRAM, target, plan=plan)
    B, k = np.arange(37 * 20.0).reshape(37, 4, 5), np.arange(37) % 9 - 1
    arrays = {"B": B, "k": k, "u": np.array(-2.0)}
    reached = np.arange(5) < k[:, None]
    rows = np.where(np.arange(5) % 2, B[:, ::-1], B)
    expected = {
        "y": 18 * np.einsum("eji,ei->ej", rows, reached),
        "count": reached @ [0, 2, 4, 6, 9],
    }
    np.testing.assert_equal(fus.run(built, arrays), expected)
    assert fus.check(built, arrays=arrays).problems == ()


def test_a_changed_header_is_built_again(tmp_path):
    (program := tmp_path / "scaled.fus").write_text(SCALED)
    assert fus.compile(program, target="cpu")(np.ones(1)) == [3]
    (tmp_path / "scale.h").write_text(SCALE.replace("3 * k", "4 * k"))
    assert fus.compile(program, target="cpu")(np.ones(1)) == [4]


@pytest.mark.nvcc
def test_nvcc_builds_the_calls():
    assert build_program(PROGRAM, "cuda").library.kernel_count > 0


@pytest.mark.parametrize(
    "compiled_for", ["cpu", "emu", pytest.param("cuda", marks=pytest.mark.nvcc)]
)
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fabs(x)", "fabs(oops)", r"scale\.h[:(]2\b.*error.*oops"),
        ("double& y", "double y", r"program\.fus[:(]1\b.*error.*scale\.h must define"),
    ],
    ids=["header", "signature"],
)
def test_a_compile_error_names_the_users_line(tmp_path, compiled_for, old, new, message):
    (tmp_path / "scale.h").write_text(SCALE.replace(old, new))
    with pytest.raises(fus.Error, match=message):
        build_program(SCALED, compiled_for)


@pytest.mark.nvcc
def test_nvcc_refuses_a_host_function_at_its_declaration(tmp_path):
    (tmp_path / "scale.h").write_text(SCALE.replace("__device__ void", "void"))
    with pytest.raises(fus.Error, match=r"program\.fus\(1\): error: calling a __host__ function"):
        build_program(SCALED, "cuda")
