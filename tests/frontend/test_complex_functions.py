"""Each complex function against NumPy in extended precision, over the whole range of each type."""

from itertools import product

import numpy as np
import pytest
from program_runner import result

FUNCTIONS = """abs sign sqrt exp expm1 exp2 log log1p log2 log10 sin cos tan arcsin arccos arctan
sinh cosh tanh""".split()  # noqa: SIM905
WITH_CUTS = ("sqrt", "log", "log1p", "log2", "log10", "arcsin", "arccos", "arctan")
DTYPES = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
ULPS = 6

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="no wider float")


def grid(parts, dtype):
    signed = [sign * part for part in parts for sign in (1, -1)]
    return np.array([*product(signed, repeat=2)], np.finfo(dtype).dtype).view(dtype).ravel()


def across_the_range(dtype):
    info = np.finfo(dtype)
    small = [
        0.0,
        3 * info.smallest_subnormal,
        info.tiny,
        np.sqrt(info.tiny) / 3,
        info.eps / 3,
        1e-3,
    ]
    near_one = [0.3, 0.6, 0.8, 1 - info.eps, 1, 1 + info.eps, np.pi / 2, 2, 9.5, 30]
    large = [np.log(info.max) + 0.2, 3 / info.eps, 2 * np.sqrt(info.max), info.max / 3, info.max]
    return grid([*small, *near_one, *large], dtype)


def exactly(name, z):
    z = z.astype(np.clongdouble)
    if name == "log1p":  # NumPy's loses the real part of a small argument.
        return np.where(abs(z) < 1e-4, z - z**2 / 2 + z**3 / 3 - z**4 / 4, np.log1p(z))
    return getattr(np, name)(z)


def assert_close(got, expected, inputs):
    """By the norm, wherever the result has one in the type."""
    info = np.finfo(got.dtype)
    is_held = abs(expected) < info.max * (1 - ULPS * info.eps)
    is_close = abs(got - expected) <= ULPS * (info.eps * abs(expected) + info.smallest_subnormal)
    wrong = is_held & ~is_close
    assert is_held.sum() > len(got) / 3
    assert not wrong.any(), [array[wrong][:3] for array in (*inputs, got, expected)]


@DTYPES
@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_a_function_is_accurate_and_overflows_only_with_its_result(name, dtype):
    z = across_the_range(dtype)
    if name == "exp2":  # The angle is a product, whose rounding grows with it.
        z = z[abs(z.imag) < 10]
    assert_close(result(f"y = {name}(z);", z=z), exactly(name, z), [z])


@DTYPES
@np.errstate(all="ignore")
def test_division_is_accurate_at_any_scale(dtype):
    z = across_the_range(dtype)
    a, b = np.random.default_rng(0).choice(z, (2, 50_000))
    assert_close(result("y = a / b;", a=a, b=b), a.astype(np.clongdouble) / b, [a, b])


@DTYPES
@pytest.mark.parametrize("name", [*WITH_CUTS, "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"])
@np.errstate(all="ignore")
def test_the_sign_of_a_zero_chooses_the_side_and_is_kept(name, dtype):
    z = grid([0.0, 0.5, 3], dtype)
    got, expected = result(f"y = {name}(z);", z=z), getattr(np, name)(z)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(expected), rtol=1e-5)
        np.testing.assert_array_equal(np.signbit(part(got)), np.signbit(part(expected)))


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "abs", "sqrt", "log", "exp"])
@np.errstate(all="ignore")
def test_infinities_and_nans_are_numpys(name):
    z = grid([0.0, 1, np.inf, np.nan], np.complex64)
    got, expected = result(f"y = {name}(z);", z=z), getattr(np, name)(z)
    for part in (np.real, np.imag):  # The sign beside a NaN is unspecified.
        np.testing.assert_allclose(abs(part(got)), abs(part(expected)), rtol=1e-6)


@np.errstate(all="ignore")
def test_zeros_and_infinities_in_a_quotient_or_a_power_are_numpys():
    a = np.complex64([0, 0, 0, 1, 1 + 1j, 0, 2j])
    b = np.complex64([0, 2 + 1j, -1, 0, 0, 0.5, np.inf])
    for operator, count in (("/", 7), ("**", 6)):
        got, expected = result(f"y = a {operator} b;", a=a, b=b), eval(f"a {operator} b")
        np.testing.assert_array_equal(
            got[:count].view(np.float32), expected[:count].view(np.float32)
        )
