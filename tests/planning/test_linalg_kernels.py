"""The factorisations as kernels: on hard input, and across lanes."""

import numpy as np
import pytest
from stated_plans import one_kernel, plan_of

from harness import run_program

M = np.array([[4, 1, 0], [1, 4, 0], [0, 0, 1]], float)
J, EYE = np.ones((3, 3)), np.eye(3)

HARD = """
input f32[3, 3] A;
input f32[3] b;
d = det(A); inverse = inv(A); x = solve(A, b);
L = cholesky(A); y = solve_spd(A, b); w = eigvalsh(A);
output d, inverse, x, L, y, w;
"""
CASES = {
    "plain": M,
    "large": 1e14 * M,
    "small": 1e-16 * M,
    "huge": 1e36 * M,
    "tiny": 1e-36 * M,
    "cancelling": 10000 * J + EYE,
    "graded": np.diag([1e30, 1e30, 1e-30]),
    "tiny pivot": [[1e-8, 1, 0], [1, 1, 0], [0, 0, 1]],
    "zero pivots": [[0, 2, 0], [0, 0, 4], [-8, 0, 0]],
    "singular": np.diag([1.0, 0, 1]),
    "repeated row": [[41, 7, 3], [41, 7, 3], [1, 2, 5]],
    "indefinite": [[1, 3, 0], [3, 1, 0], [0, 0, 1]],
    "diagonal": np.diag([4.0, 1, 9]),
    "repeated eigenvalue": J + 2 * EYE,
    "rubbish above": np.tril(M) + np.triu(np.full((3, 3), np.nan), 1),
    "infinite": M + np.diag([np.inf, 0, 0]),
    "plain again": M,
}


@pytest.fixture(scope="module")
def hard(target):
    A = np.array(list(CASES.values()), "float32")
    got = run_program(HARD, {"A": A, "b": np.tile([2, 3, 1], (len(A), 1))}, target)
    return {case: {name: got[name][n] for name in got} for n, case in enumerate(CASES)}


@pytest.mark.parametrize("case", ["plain", "large", "small", "huge", "tiny"])
def test_results_scale_with_the_matrix(hard, case):
    scale, got = CASES[case][2, 2], hard[case]
    np.testing.assert_allclose(got["inverse"], np.linalg.inv(M) / scale, rtol=1e-6)
    np.testing.assert_allclose(got["w"], scale * np.array([1, 3, 5]), rtol=1e-6)
    np.testing.assert_allclose(got["L"], np.linalg.cholesky(M) * scale**0.5, rtol=1e-6)
    np.testing.assert_allclose(got["y"], np.linalg.solve(M, [2, 3, 1]) / scale, rtol=1e-6)


def test_a_determinant_neither_cancels_nor_overflows_on_the_way(hard):
    assert hard["cancelling"]["d"] == pytest.approx(30001, rel=1e-3)
    assert hard["graded"]["d"] == pytest.approx(1e30, rel=1e-6)
    assert hard["zero pivots"]["d"] == -64


def test_elimination_pivots(hard):
    np.testing.assert_allclose(hard["tiny pivot"]["x"], [1, 2, 1], rtol=1e-6)
    expected = [[0, 0, -0.125], [0.5, 0, 0], [0, 0.25, 0]]
    np.testing.assert_array_equal(hard["zero pivots"]["inverse"], expected)


@pytest.mark.parametrize("case", ["singular", "repeated row"])
def test_a_zero_pivot_gives_nan_and_a_zero_determinant(hard, case):
    assert hard[case]["d"] == 0
    assert np.isnan(hard[case]["inverse"]).all()
    assert np.isnan(hard[case]["x"]).all()


def test_a_bad_element_is_nan_and_leaves_its_neighbours_alone(hard):
    assert np.isnan(hard["indefinite"]["L"]).all()
    assert np.isnan(hard["indefinite"]["y"]).all()
    assert np.isnan(hard["infinite"]["w"]).all()
    for name, first in hard["plain"].items():
        assert first.tobytes() == hard["plain again"][name].tobytes()


def test_diagonal_and_repeated_eigenvalues(hard):
    np.testing.assert_array_equal(hard["diagonal"]["w"], [1, 4, 9])
    np.testing.assert_array_equal(hard["singular"]["w"], [0, 1, 1])
    np.testing.assert_allclose(hard["repeated eigenvalue"]["w"], [2, 2, 5], rtol=1e-6)


def test_symmetric_routines_read_only_the_lower_triangle(hard):
    for name in ("L", "y", "w"):
        np.testing.assert_array_equal(hard["rubbish above"][name], hard["plain"][name])


SOLVERS = """
param scalar = f64, n = 3;
input scalar[n, n] A, S;
input scalar[n, 2] B;
d = det(A); X = solve(A, B); Y = solve_spd(S, B); w = eigvalsh(S);
output d, X, Y, w;
"""


def assert_solves(target, scalar, n, plan):
    """The last element has a repeated row, and is not definite."""
    random, parts = np.random.default_rng(n), [1, 1j] if scalar == "c128" else [1, 0]
    A, root, B = (random.standard_normal((4, n, columns, 2)) @ parts for columns in (n, n, 2))
    S = root @ root.conj().mT + np.eye(n)
    A[-1, -2], S[-1, -1, -1] = A[-1, 1], 0
    params = {"scalar": scalar, "n": n}
    got = run_program(SOLVERS, {"A": A, "S": S, "B": B}, target, plan=plan, params=params)

    A, S, B, linalg = A[:-1], S[:-1], B[:-1], np.linalg
    expected = [linalg.det(A), linalg.solve(A, B), linalg.solve(S, B), linalg.eigvalsh(S)]
    for result, right in zip(got.values(), expected, strict=True):
        np.testing.assert_allclose(result[:-1], right, rtol=1e-9, atol=1e-11)
    assert got["d"][-1] == 0
    assert np.isnan([got["X"][-1], got["Y"][-1]]).all()


@pytest.mark.parametrize(
    ("scalar", "n", "lanes"),
    [
        *(("f64", *each) for each in [(5, 2), (7, 4), (12, 8), (17, 32), (20, 64), (67, None)]),
        *(("c128", *each) for each in [(4, 1), (13, 4)]),
    ],
)
def test_factorisations_across_lanes(cuda_target, scalar, n, lanes):
    assert_solves(cuda_target, scalar, n, one_kernel(lanes=lanes))


@pytest.mark.parametrize(
    ("scalar", "n", "simd"),
    [
        ("c128", 13, "element"),
        pytest.param("f64", 19, "element", marks=pytest.mark.long),
        pytest.param("f64", 35, "batch", marks=pytest.mark.long),
    ],
)
def test_factorisations_in_vectors(scalar, n, simd):
    def plan(dag):
        calls = [call.id for call in dag.main.calls]
        return plan_of(dag, [{"calls": calls, "simd": simd}], target="cpu")

    assert_solves("cpu", scalar, n, plan)
