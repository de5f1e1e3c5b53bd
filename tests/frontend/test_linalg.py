"""The factorisations, against NumPy and on the inputs that other tools get wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from program_runner import result

M = np.float32([[4, 1, 0], [1, 4, 0], [0, 0, 1]])


def spd(*shape):
    A = np.random.default_rng(0).normal(size=shape)
    return A @ A.swapaxes(-1, -2) + np.eye(shape[-1])


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (6, 6), (2, 3, 3)], ids=str)
@pytest.mark.parametrize("name", ["det", "inv", "cholesky", "eigvalsh"])
def test_function_of_a_matrix(name, shape):
    A = spd(*shape)
    assert_allclose(result(f"y = {name}(A);", A=A), getattr(np.linalg, name)(A), atol=1e-10)


@pytest.mark.parametrize("name", ["solve", "solve_spd"])
@pytest.mark.parametrize(
    ("left", "right"),
    [((4, 4), (4,)), ((4, 4), (4, 2)), ((2, 3, 3), (3,)), ((3, 3), (2, 3, 1)), ((70, 70), (70,))],
    ids=str,
)
def test_system(name, left, right):
    A, b = spd(*left), np.random.default_rng(1).normal(size=right)
    assert_allclose(result(f"y = {name}(A, b);", A=A, b=b), np.linalg.solve(A, b), atol=1e-10)


def test_integers_become_the_default_float():
    y = result("y = solve(A, b);", A=np.int32([[2, 0], [0, 4]]), b=np.array([True, True]))
    assert (y.dtype, y.tolist()) == (np.float32, [0.5, 0.25])


def test_a_call_on_constants_is_a_constant():
    y = result(
        "y = x * eigvalsh([[2, 1], [1, 2]]) + zeros(i64(round(det(2 * eye(1)))));", x=M[0, 0]
    )
    assert y.dtype == np.float32
    assert_allclose(y, [4, 12])


@pytest.mark.parametrize("scale", [1e-12, 1e-6, 1e12])
def test_scale(scale):
    A = np.float32(scale) * M
    assert_allclose(result("y = eigvalsh(A);", A=A), scale * np.array([1, 3, 5]), rtol=1e-5)
    assert_allclose(result("y = inv(A);", A=A), np.linalg.inv(M) / scale, rtol=1e-5)


def test_pivoting():
    A, b = np.float32([[1e-8, 1], [1, 1]]), np.float32([2, 3])
    assert_allclose(result("y = solve(A, b);", A=A, b=b), [1, 2], rtol=1e-6)
    assert_allclose(result("y = det(10000 + eye(3) * A);", A=np.float32(1)), 30001, rtol=1e-3)


def test_a_bad_pivot_gives_nan():
    singular = np.diag(np.float32([1, 0, 1]))
    assert np.isnan(result("y = inv(A);", A=singular)).all()
    assert result("y = det(A);", A=singular) == 0
    assert np.isnan(result("y = cholesky(A);", A=np.float32([[1, 3], [3, 1]]))).all()
