"""The inputs on which other tools' factorisations and arithmetic are known to go wrong."""

from itertools import permutations

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from harness import run_program

M = np.array([[4, 1, 0], [1, 4, 0], [0, 0, 1]], float)
J, EYE = np.ones((3, 3)), np.eye(3)
B = np.array([2, 3, 1])

PROGRAM = """
input f32[3, 3] A;
input f32[3] b;
U, s, Vh = svd(A); w, V = eigh(A); Q, R = qr(A); rotation, stretch = polar(A);
pseudoinverse = pinv(A); x = lstsq(A, b); exponential = expm(A);
det_sign, log_det = slogdet(A); y = solve_triangular(A, b); z = cho_solve((A, True), b);
output U, s, Vh, w, V, Q, R, rotation, stretch, pseudoinverse, x, exponential;
output det_sign, log_det, y, z;
"""
SCALES = [1e-37, 1e-12, 1e-6, 1e12, 5e37]
CASES = {
    "plain": M,
    "neighbour": 1e6 * M,
    "rotation": [[0, -3, 0], [3, 0, 0], [0, 0, 3]],
    "diagonal": np.diag([4, 1, 9]),
    "two zeros": np.diag([0, 0, 5]),
    "repeated": J + 2 * EYE,
    "zero": 0 * M,
    "rank one": np.outer([1, 2, 2], [2, 3, 6]),
    "rank two": np.arange(9).reshape(3, 3),
    "reflection": np.diag([3, -2, 1]),
    "far from normal": [[1, 1e8, 0], [0, -1, 0], [0, 0, 0]],
    "decaying": -10 * M,
    "infinite": M + np.diag([np.inf, 0, 0]),
    "undefined": M + np.diag([0, 0, np.nan]),
    **{scale: scale * M for scale in SCALES},
    "plain again": M,
}


def run_cases(cases, target):
    A = np.array(list(cases.values()), "float32")
    got = run_program(PROGRAM, {"A": A, "b": np.tile(B, (len(A), 1))}, target)
    return {case: {name: got[name][n] for name in got} for n, case in enumerate(cases)}


@pytest.fixture(scope="module")
def hard(target):
    return run_cases(CASES, target)


def assert_near(got, expected, scale=1, tolerance=2e-6):
    assert_allclose(np.float64(got) / scale, np.divide(expected, scale), rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("case", "values"),
    [
        ("rotation", [3, 3, 3]),
        ("zero", [0, 0, 0]),
        ("rank one", [21, 0, 0]),
        ("reflection", [3, 2, 1]),
        *((scale, scale * np.array([5, 3, 1])) for scale in SCALES),
    ],
    ids=str,
)
def test_svd_polar_and_qr(hard, case, values):
    got, scale = hard[case], values[0] or 1
    assert_near(got["s"], values, scale)
    assert_near(got["U"] * got["s"] @ got["Vh"], CASES[case], scale)
    assert_near(got["rotation"] @ got["stretch"], CASES[case], scale)
    assert_near(got["Q"] @ got["R"], CASES[case], scale)
    for name in ("U", "Vh", "rotation", "Q"):
        assert_near(got[name].T @ got[name], EYE)


@pytest.mark.parametrize(
    ("case", "values"),
    [
        ("diagonal", [1, 4, 9]),
        ("two zeros", [0, 0, 5]),
        ("repeated", [2, 2, 5]),
        *((scale, scale * np.array([1, 3, 5])) for scale in SCALES),
    ],
    ids=str,
)
def test_eigh(hard, case, values):
    w, V = hard[case]["w"], hard[case]["V"]
    assert_near(w, values, values[-1])
    assert_near(V * w @ V.T, CASES[case], values[-1])
    assert_near(V.T @ V, EYE)


@pytest.mark.parametrize("case", ["zero", "two zeros", "rank one", "rank two", *SCALES])
def test_least_squares_at_any_rank_and_scale(hard, case):
    expected = np.linalg.pinv(CASES[case], rtol=1e-10)
    scale = 10 * abs(expected).max() or 1
    assert_near(hard[case]["pseudoinverse"], expected, scale)
    assert_near(hard[case]["x"], expected @ B, scale)


@pytest.mark.parametrize("case", ["plain", "rotation", "zero", "far from normal", "decaying"])
def test_exponential(hard, case):
    expected = scipy.linalg.expm(np.array(CASES[case], float))
    assert_allclose(hard[case]["exponential"], expected, rtol=5e-5)


def test_slogdet_neither_overflows_nor_loses_its_sign(hard):
    for case in ("reflection", "rotation", "zero", "two zeros", *SCALES):
        got = hard[case]["det_sign"], hard[case]["log_det"]
        assert_allclose(got, np.linalg.slogdet(CASES[case]), rtol=1e-6)


def test_a_zero_on_a_triangle_s_diagonal_gives_nan(hard):
    assert np.isnan([hard["two zeros"]["y"], hard["two zeros"]["z"]]).all()


@pytest.mark.parametrize("case", ["infinite", "undefined"])
def test_an_entry_that_is_not_finite_gives_nan(hard, case):
    for name in hard[case].keys() - {"det_sign", "log_det", "y", "z"}:
        assert np.isnan(hard[case][name]).all(), name


def test_neighbours_change_no_bit(hard, target):
    for name, alone in run_cases({"plain": M}, target)["plain"].items():
        assert alone.tobytes() == hard["plain"][name].tobytes(), name
        assert alone.tobytes() == hard["plain again"][name].tobytes(), name


def test_f64_gets_enough_sweeps(target):
    A = EYE + 1e-5 * np.array([[2, -1, 0], [4, 3, 1], [0, 5, -2]])
    source = "input f64[3, 3] A; U, s, Vh = svd(A); y = U * s @ Vh; output y;"
    assert_near(run_program(source, {"A": [A]}, target)["y"], [A], tolerance=2e-15)


def test_slogdet_does_not_underflow(target):
    source = "input f32[64, 64] A; s, y = slogdet(A); output s, y;"
    got = run_program(source, {"A": [np.eye(64) / 8]}, target)
    assert_allclose([got["s"], got["y"]], [[1], [-133.084]], rtol=1e-5)


def test_arithmetic_takes_no_short_cuts(target):
    source = """
    input f32[3, 3] I; input f32[3] v, u; input f64 one; input f32 x; input i32 p, q;
    product = I @ v; tenth = one * 0.1; cleaned = 0 if isnan(x) else x;
    quotient = p // q; remainder = p % q; greatest = max(u);
    output product, tenth, cleaned, quotient, remainder, greatest;
    """
    triples = [*permutations([2, np.nan, 6]), (-8, -3, -5)]
    few = {"I": [EYE], "v": [[4097, 1, 1]], "one": [1], "u": triples}
    few |= {"x": [5, np.nan, 7], "p": [-9, 9, -9], "q": [4, -4, -4]}
    got = run_program(source, {name: (rows * 7)[:7] for name, rows in few.items()}, target)
    assert_array_equal(got["product"][0], [4097, 1, 1])
    assert got["tenth"][0] == 0.1
    assert_array_equal(got["cleaned"][:3], [5, 0, 7])
    assert_array_equal(got["quotient"][:3], [-3, -3, 2])
    assert_array_equal(got["remainder"][:3], [3, -3, -1])
    assert_array_equal(got["greatest"], [np.nan] * 6 + [-3])
