"""What OpenCL does its own way: operations, lanes that meet as a group, sorts, faults, externs."""

import numpy as np
import pytest
from opencl_programs import build_for_opencl, problems_in_oclgrind

import fus
from edge_cases import ROWS
from every_operation import assert_each_means_its_primitive, every_operation
from fus_compiler.planner.plan import make_plan
from storage_cases import CASTS, assert_casts_are_right

APART = """
    input f32[8, 8] A; input f32[8] x; input i32 k;
    draw k as between(-2, 6);
    y = x;
    for i in range(k) {
        y = A @ y;
        if sum(y) > 0 { y = A.T @ y / norm(y); } elif i > 2 { break; } else { y[i] = max(y); }
        for j in range(i) { y = y / norm(y) + A[j]; }
    }
    B = (A @ A).T @ A if k > 2 else A;
    output y, B;
"""

EXTERN = """
#pragma once
#define active 3
#ifdef __OPENCL_VERSION__
void corner(const float m[2][3], float scale, float row[3], int* count) {
    *count = active;
#else
__host__ __device__ inline void corner(const float (&m)[2][3], float scale, float (&row)[3],
                                       int& count) {
    count = active;
#endif
    for (int j = 0; j < 3; ++j) row[j] = m[1][j] * scale;
}
"""
CALLS_EXTERN = """
extern def corner(f32[2, 3] m, f32 scale) -> f32[3], i32 from "corner.h";
input f32[2, 3] m;
row, count = corner(m, 2.0);
output row, count;
"""


def test_each_operation_means_what_its_primitive_does(driver):
    dag, arrays = every_operation()
    built = fus.build(dag, make_plan(dag, "fused", "opencl"))
    assert_each_means_its_primitive(fus.run(built, arrays, ROWS))


def test_storage_types_round_once_to_nearest_even(driver):
    built = build_for_opencl(CASTS)
    assert_casts_are_right(lambda arrays: fus.run(built, arrays))


def test_a_constant_table_may_hold_what_is_not_finite(driver):
    built = build_for_opencl(
        "input i32 k; t = [nan, inf, -inf, 1.0]; y = 0.0 + t[arange(300) % 4][k]; output y;"
    )
    found = fus.run(built, {"k": np.arange(4, dtype=np.int32)})["y"]
    np.testing.assert_array_equal(found, [np.nan, np.inf, -np.inf, 1])


@pytest.mark.oclgrind
@pytest.mark.parametrize("lanes", [4, pytest.param(64, marks=pytest.mark.long)])
def test_elements_that_part_ways_still_meet_as_a_work_group(lanes):
    built = build_for_opencl(APART, lanes=lanes)
    assert "fus_any(" in built.files["program.cl"]
    assert problems_in_oclgrind(built, 21) == ()


@pytest.mark.parametrize("lanes", [4, pytest.param(64, marks=pytest.mark.long)])
def test_elements_that_part_ways_get_their_own_results(lanes, driver):
    assert fus.check(build_for_opencl(APART, lanes=lanes), 203).problems == ()


@pytest.mark.parametrize(
    "key", ["f32", *(pytest.param(t, marks=pytest.mark.long) for t in ("f64", "u32", "i64", "u64"))]
)
def test_sorts_are_stable_across_any_number_of_merges(key, driver):
    built = build_for_opencl(
        f"input {key} x; y = batch.sort(x); i = batch.argsort(x); output y, i;"
    )
    dtype, rng = built.ports[0].value.dtype, np.random.default_rng(3)
    for n in (0, 1, 511, 512, 513, 1025, 2048, 5000):
        x = rng.integers(-20, 20, n).astype(dtype.numpy_name)
        if dtype.is_float:
            x[::5] = rng.choice([np.nan, -np.nan, -0.0, np.inf, -np.inf], len(x[::5]))
        y, i = fus.run(built, {"x": x}).values()
        np.testing.assert_array_equal(i, np.argsort(x, kind="stable"))
        np.testing.assert_array_equal(y, x[i])
        np.testing.assert_array_equal(np.signbit(y[y == 0]), np.signbit(x[x == 0]))


def test_the_first_fault_of_any_line_is_reported_with_that_line(driver):
    source = """input f32[3] x; input i32 i, j;
        a = x[i];
        b = x[j];
        y = batch.filter(a < b, a); output y;"""
    program = fus.compile(source=source, target="opencl")
    x, (i, j) = np.arange(3000, dtype=np.float32).reshape(-1, 3), np.zeros((2, 1000), np.int32)
    j[::2] = 1
    np.testing.assert_array_equal(program(x, i, j), x[::2, 0])
    i[[700, 900]], j[[300, 800]] = 3, -4
    with pytest.raises(fus.ElementError, match=r"(?s):3:.* element 300\b"):
        program(x, i, j)
    with pytest.raises(fus.ElementError, match=r"(?s):2:.* element 300\b"):
        program(x[400:], i[400:], j[400:])


def test_a_header_may_serve_opencl_too(driver, tmp_path):
    (tmp_path / "corner.h").write_text(EXTERN)
    (path := tmp_path / "corner.fus").write_text(CALLS_EXTERN)
    m = np.arange(60, dtype=np.float32).reshape(10, 2, 3)
    row, count = fus.compile(path, target="opencl")(m)
    assert (row == 2 * m[:, 1]).all() and (count == 3).all()

    (tmp_path / "corner.h").write_text(EXTERN.replace("*count = active;", "*count = unknown;"))
    place = "corner.h" if driver == "pocl" else ""  # NVIDIA's compiler ignores #line.
    with pytest.raises(fus.Error, match=rf"(?s)cannot build the kernels.*{place}.*unknown"):
        fus.compile(path, target="opencl")(m)


def test_a_header_for_cuda_alone_is_refused_with_what_to_write(tmp_path):
    (tmp_path / "corner.h").write_text(EXTERN.replace("__OPENCL_VERSION__", "NEVER"))
    (path := tmp_path / "corner.fus").write_text(CALLS_EXTERN)
    with pytest.raises(fus.Error) as refusal:
        fus.compile(path, target="opencl")
    assert "corner.fus:4:14: error: the target opencl cannot call `corner`" in str(refusal.value)
    assert "corner(const float a0[2][3], const float a1, float r0[3], int* r1)" in str(
        refusal.value
    )


@pytest.mark.long
def test_a_loop_of_barriers_may_end_in_a_branch(driver):
    built = build_for_opencl("""
        input i64[70] x;
        def add(a, b) { for t in range(len(a)) { a[t] = (a[t] + b[t]) % 7; } return a; }
        y = batch.reduce(add, x % 7, 0); output y;
    """)
    x = np.random.default_rng(0).integers(0, 7, (40, 70))
    np.testing.assert_array_equal(fus.run(built, {"x": x})["y"], x.sum(0) % 7)
