"""JAX's own ways: tracing, derivatives, and arrays that are immutable and narrow."""

import numpy as np
import pytest
from array_kinds import JAX, PICK, STEP, U, compiled, need, open_kind, picks, step, whole_numbers

import fus

A, X = whole_numbers(4, 50, 3, 3), whole_numbers(4, 50, 3)


@pytest.fixture
def jax():
    return need("jax")


@pytest.fixture(params=JAX)
def kind(request):
    return open_kind(request.param)


def test_inside_jit_and_vmap(jax, kind):
    program = compiled(STEP, kind.target, "unfused")

    def model(a, x, s):
        return program(a.mT + 1, x, U, s)

    for transformed in (jax.jit(model), jax.vmap(model, (0, 0, None))):
        kind.assert_equal(transformed(kind.make(A), kind.make(X), 2), step(A.mT + 1, X))


def test_only_a_uniform_is_traced(jax, kind):
    program, a, x = compiled(STEP, kind.target), kind.make(A), kind.make(X)
    kind.assert_equal(jax.jit(lambda s: program(a, x, U, s))(kind.make(U)[0, 2]), step(A, X))


def test_a_fault_inside_jit_is_raised(jax, kind):
    program = compiled(PICK, kind.target)
    with pytest.raises(Exception, match="out of range in element 7"):
        jax.block_until_ready(jax.jit(program)(*map(kind.make, picks(9, 7)), 2.0))
        jax.effects_barrier()


def test_no_gradient_is_dropped_silently(jax, kind):
    program, a, x = compiled(STEP, kind.target), kind.make(A), kind.make(X)
    with pytest.raises(fus.ArgumentError, match="does not differentiate program"):
        jax.grad(lambda x: program(a, x, U, 2).y.sum())(x)
    gradient = jax.grad(lambda x: (x * program(a, jax.lax.stop_gradient(x), U, 2).y).sum())(x)
    kind.assert_equal([gradient], [step(A, X)[1]])


def test_what_jax_cannot_do_is_refused(jax, kind):
    x = kind.make(X)
    with pytest.raises(fus.ArgumentError, match="takes no out"):
        compiled(STEP, kind.target)(kind.make(A), x, U, 2, out=(None, x))
    widen = compiled("input f32 x; y = f64(x) + 0.1; output y;", kind.target)
    with pytest.raises(fus.ArgumentError, match=r"y is f64\[N\], which JAX would narrow"):
        widen(x)
    with jax.enable_x64(True):
        kind.assert_equal([widen(x)], [X.astype(np.float64) + 0.1])
