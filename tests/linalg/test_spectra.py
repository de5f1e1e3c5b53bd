"""qr, eigh and svd against LAPACK, on prescribed spectra at any scale, and across lanes."""

import numpy as np
import pytest
from accuracy import DTYPES, FACTORISATIONS, SPECTRA, H, errors, factorised, matrices
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import run_program
from planning.stated_plans import one_kernel

MOST_N_EPSILONS = 20
RECIPES = st.tuples(st.sampled_from(list(SPECTRA)), st.floats(0, 1), st.integers(0, 2**32))


def assert_accurate(arrays):
    measured = errors(arrays)
    assert all(error <= MOST_N_EPSILONS for error in measured.values()), measured
    assert (arrays["w"][:, :-1] <= arrays["w"][:, 1:]).all()
    assert (arrays["s"][:, :-1] >= arrays["s"][:, 1:]).all()
    assert not np.tril(arrays["R"], -1).any()


USUAL = [("f32", (1, 1)), ("f64", (2, 2)), ("f32", (3, 3)), ("f64", (3, 5)), ("f32", (7, 4))]
USUAL += [("f32", (10, 9)), ("c64", (3, 3)), ("c128", (2, 3))]
MORE = [("f64", (5, 5)), ("f64", (19, 19)), ("c64", (1, 1)), ("c64", (9, 12)), ("c128", (17, 17))]


@pytest.mark.parametrize(
    ("scalar", "shape"),
    [*USUAL, *(pytest.param(*each, marks=pytest.mark.long) for each in MORE)],
    ids=str,
)
@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(recipes=st.lists(RECIPES, min_size=8, max_size=24))
def test_prescribed_spectra(target, scalar, shape, recipes):
    assert_accurate(factorised(target, scalar, [matrices(scalar, shape, *r) for r in recipes]))


def structured(n, parts):
    """Exact zeros and repeats, which random rotations would blur. A zero stops a naive bulge."""
    random, eye = np.random.default_rng(n), np.eye(n)
    shift, ones, steps = np.eye(n, k=1), np.ones((n, n)), np.diag(np.arange(n) - n // 2)
    yield from (0 * eye, eye, ones, shift, np.roll(eye, 1, 0), eye[::-1], np.tril(ones))
    yield from (steps, steps + shift, abs(steps) + shift.T, eye + 1e-7 * shift.T)
    yield from (ones * grades * grades[:, None] + shift.T for grades in [10.0 ** -np.arange(n)])
    for density in np.linspace(0.05, 0.6, 40):
        sparse = random.integers(-2, 3, (n, n, 2)) @ parts * (random.random((n, n)) < density)
        yield from (sparse, np.triu(np.tril(sparse, 1)), sparse * 100.0 ** -random.permutation(n))


@pytest.mark.parametrize(("scalar", "shape"), [("f32", (10, 9)), ("c64", (3, 3))], ids=str)
def test_structured_matrices(target, scalar, shape):
    n, cases = shape[1], []
    for A in structured(shape[0], [1, 1j] if scalar == "c64" else [1, 0]):
        A = A[:, :n].astype(DTYPES[scalar])
        cases.append((A, A[:n] + H(A[:n])))
    assert_accurate(factorised(target, scalar, cases))


@pytest.mark.parametrize(("scalar", "shape"), [("f32", (10, 9)), ("c64", (3, 3))], ids=str)
def test_a_bad_element_is_nan_and_changes_no_bit_of_another(target, scalar, shape):
    good, hard = (matrices(scalar, shape, kind, 0.5, seed=0) for kind in ("random", "graded"))
    bad = [np.where(np.eye(*x.shape, k=-1) > 0, np.inf, x) for x in good]
    alone, among = (factorised(target, scalar, cases) for cases in ([good], [hard, bad, good]))
    for name in alone.keys() - {"A", "S"}:
        assert np.isnan(among[name][1]).all(), name
        assert among[name][2].tobytes() == alone[name][0].tobytes(), name


@pytest.mark.long
def test_a_large_matrix():
    cases = [matrices("f64", (64, 64), kind, 0.5, seed=0) for kind in ("equal", "graded")]
    assert_accurate(factorised("cpu", "f64", cases))


@pytest.mark.parametrize("cuda_target", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("scalar", "m", "n", "lanes"), [("f32", 4, 4, 2), ("c64", 6, 8, 8), ("f32", 11, 9, 32)]
)
def test_across_lanes(cuda_target, scalar, m, n, lanes):
    cases = [matrices(scalar, (m, n), spectrum, 0.5, seed=n) for spectrum in SPECTRA]
    inputs = dict(zip("AS", map(np.stack, zip(*cases, strict=True)), strict=True))
    plan, params = one_kernel(lanes=lanes), {"scalar": scalar, "m": m, "n": n}
    assert_accurate(
        inputs | run_program(FACTORISATIONS, inputs, cuda_target, plan=plan, params=params)
    )
