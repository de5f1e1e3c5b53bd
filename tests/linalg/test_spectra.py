"""qr, eigh and svd against LAPACK, on prescribed spectra at any scale, and across lanes."""

import numpy as np
import pytest
from accuracy import FACTORISATIONS, SPECTRA, errors, factorised, matrices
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


@pytest.mark.parametrize(
    ("real", "shape"),
    [("f32", (1, 1)), ("f64", (2, 2)), ("f32", (3, 3)), ("f64", (3, 5)), ("f32", (7, 4))],
    ids=str,
)
@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(recipes=st.lists(RECIPES, min_size=8, max_size=24))
def test_prescribed_spectra(target, real, shape, recipes):
    assert_accurate(factorised(target, real, [matrices(real, shape, *r) for r in recipes]))


def test_a_large_matrix():
    cases = [matrices("f64", (64, 64), kind, 0.5, seed=0) for kind in ("equal", "graded")]
    assert_accurate(factorised("cpu", "f64", cases))


@pytest.mark.parametrize("cuda_target", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("m", "n", "lanes"), [(5, 5, 2), (6, 8, 8), (11, 9, 32)])
def test_across_lanes(cuda_target, m, n, lanes):
    cases = [matrices("f32", (m, n), spectrum, 0.5, seed=n) for spectrum in SPECTRA]
    inputs = dict(zip("AS", map(np.stack, zip(*cases, strict=True)), strict=True))
    plan, params = one_kernel(lanes=lanes), {"m": m, "n": n}
    assert_accurate(
        inputs | run_program(FACTORISATIONS, inputs, cuda_target, plan=plan, params=params)
    )
