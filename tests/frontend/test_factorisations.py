"""The arguments and shapes of the routines that NumPy and SciPy have too."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from program_runner import result

NAMESAKES = {
    **vars(scipy.linalg),
    **vars(np.linalg),
    "lstsq": lambda *args, **options: np.linalg.lstsq(*args, **options)[0],
    "solve_spd": lambda a, b: scipy.linalg.cho_solve((np.linalg.cholesky(a), True), b),
    "abs": np.abs,
    "eye": np.eye,
}
assert_close = partial(assert_allclose, atol=1e-11, strict=True)


@pytest.fixture(params=[[1, 0], [1, 1j]], ids=["real", "complex"])
def parts(request):
    return request.param


def assert_as_in_python(expression, shape, parts):
    random = np.random.default_rng(0)
    rows = shape[-2]
    shapes = {"A": shape, "b": (rows,), "B": (rows, 2)}
    inputs = {name: random.normal(size=(*shape, 2)) @ parts for name, shape in shapes.items()}
    assert_close(result(f"y = {expression};", **inputs), eval(expression, NAMESAKES | inputs))


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (2, 3, 3)], ids=str)
@pytest.mark.parametrize(
    "expression",
    [
        "det(A)",
        "inv(A)",
        "solve(A, B)",
        "cholesky(A + 9 * eye(A.shape[-1]))",
        "solve_spd(A + 9 * eye(A.shape[-1]), B)",
        "slogdet(A)[0] * slogdet(A)[1]",
        "solve_triangular(A, B)",
        "solve_triangular(A, B, 1, True)",
        'solve_triangular(A, B, trans="T", unit_diagonal=True)',
        'solve_triangular(A, B, trans="C", lower=True)',
        "cho_solve((A, True), B) / 1000",
        "cho_solve((A, False), B) / 1000",
        "eigh(A)[0]",
        'abs(eigh(A, UPLO="U")[1])',
        'eigvalsh(A, "U")',
        "pinv(A, hermitian=True)",
        "expm(3 * A)",
    ],
)
def test_square(expression, shape, parts):
    assert_as_in_python(expression, shape, parts)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1), (2, 2), (5, 3), (2, 4)], ids=str)
@pytest.mark.parametrize(
    "expression",
    [
        "qr(A)[0]",
        "qr(A)[1]",
        'qr(A, "complete")[0]',
        'qr(A, "complete")[1]',
        'qr(A, mode="r")',
        "svd(A)[0] @ svd(A)[0].T.conj()",
        "svd(A)[2] @ svd(A)[2].T.conj()",
        "abs(svd(A, full_matrices=False)[0])",
        "svd(A, compute_uv=False)",
        "polar(A)[0] @ polar(A)[1]",
        'polar(A, side="left")[1]',
        "pinv(A)",
        "pinv(A, rtol=0.6)",
        "lstsq(A, b)",
        "lstsq(A, B, rcond=0.6)",
        "lstsq(A, b, rcond=-1)",
    ],
)
def test_rectangular(expression, shape, parts):
    assert_as_in_python(expression, shape, parts)


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        *((each, (9, 9)) for each in ("det(A)", "slogdet(A)[0]", "inv(A)", "solve(A, B)")),
        ("abs(eigh(A)[1])", (5, 5)),
        ("svd(A)[0] @ svd(A)[0].T.conj()", (7, 5)),
        ("pinv(A)", (5, 6)),
    ],
    ids=str,
)
def test_the_methods_for_larger_matrices(expression, shape, parts):
    assert_as_in_python(expression, shape, parts)


@pytest.mark.parametrize("order", ["2", "-2", '"nuc"'])
def test_norms_of_singular_values(order, parts):
    assert_as_in_python(f"norm(A, {order})", (3, 4), parts)
    assert_as_in_python(f"norm(A, {order}, axis=(2, 0), keepdims=True)", (2, 3, 4), parts)


def test_a_cut_off_may_be_data():
    y = result("y = pinv(A, cutoff);", A=np.diag(np.float32([4, 1])), cutoff=np.float64(0.5))
    assert_close(y, np.diag(np.float32([0.25, 0])))


def test_factors_of_constants_are_constants():
    y = result("_, s, _ = svd([[0, 2], [3, 0]]); y = x * s;", x=np.float32(1))
    assert_close(y, np.float32([3, 2]))
