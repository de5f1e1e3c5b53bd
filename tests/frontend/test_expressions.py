"""An expression means what it means in NumPy, with the language's own rules for types."""

from functools import partial

import numpy as np
import pytest
from program_runner import parse, result

from dag_interpreter import run

_random = np.random.default_rng(0)
INPUTS = {
    "s": np.float64(0.75),
    "x": _random.normal(size=5),
    "v": _random.normal(size=3),
    "A": _random.normal(size=(3, 5)),
    "S": _random.normal(size=(3, 3)),
    "T": _random.normal(size=(2, 3, 5)),
    "k": np.int64(-2),
    "n": np.int64([-9, 4, 0, 7, 4]),
    "picks": np.int64([2, -3, 2, 1]),
    "wild": np.array([2, -np.nan, 0.0, -0.0, -np.inf, np.nan, -1]),
}
NUMPY = vars(np) | {"norm": np.linalg.norm, "argsort": partial(np.argsort, stable=True)}

EXPRESSIONS = """
    -s ** 2 + 2 ** -1 * 3; 1 - 2 - s * 3 / 4 % 5; s ** 2 ** 0.5; +k; 1 << 2 + 1 | k & 6 ^ 1
    n // 4; n % -4; x // 0.3; x % 0.3; n >> 1; ~n; n ** 3; x ** 0; x ** 5; x ** -2; abs(x) ** s
    0 < s < 1 <= k; not s > 1 or k > 0; k and s; 0 or s; k in [1, -2]; k not in (1, 2)
    (x > 0) ^ (n > 0)
    s if k > 0 else -s if k > -5 else 0; A.shape == (3, 5); A.shape[::-1][0]; A.shape + (1,)
    0x1f + 0b11 + 1_000 + 1e-3 + .5 + 2.; -9223372036854775808 + 0 * k; [[1, s], [k, True]]
    sign(x); floor(x); ceil(n); round(x * 9); round(x, 2); round(n * 7, -1); copysign(x, n)
    sqrt(abs(n)); arctan2(x, s); hypot(x, 2); minimum(wild, 0); clip(x, -0.5, s); x.clip(max=0)
    isnan(wild); isfinite(n); where(n, x, 0); where(x > 0, True, n > 0); conj(x).real + x.imag
    A[1]; A[-1, ::2]; A[::-1, 3:0:-2]; A[:, None, 1]; T[..., 0]; T[1, ..., None]; x[2:99]; x[()]
    x[k]; A[k, 1:]; A[1:, k]; T[:, k, k]; x[picks]; A[picks, picks]; T[1, :, picks]; T[:, picks, 1]
    x[[0, 2, 4]]; x[[4, 0, 1]]; A[[0, 2], [1, 0]]; A[[[0], [2]], [4, 0, 1]]
    T[[1, 0], None, :, [0, 3]]
    x[arange(99) ** 2 % 5]; arange(7)[[5, 1, 2]]; arange(7)[picks]; T[0, [1, 0], ..., k]; x[[k, 0]]
    stack([v, 2 * v, S[0]])[1, 1:]; concatenate([x, v])[::-1][:4]; concatenate([x, v])[6:2:-2]
    A.T.reshape(-1); reshape(T, (5, -1)); T[:, :, ::2].reshape(6, 3); T.transpose(1, 2, 0)
    transpose(T); swapaxes(T, 0, -1); stack([A, A * 2], axis=-1); stack(A, axis=1); len(T[0])
    concatenate([A, S], axis=1); concatenate((x[:0], v, [1])); concatenate([A, v], axis=None)
    diag(v); diag(v, 2); diag(v, -1); diag(A); diag(A, 3); diag(A, -1); tril(A, 1); triu(T)
    tril(v)
    flip(T); flip(A, axis=1); roll(A, 2); roll(T, (1, -7), axis=(0, 2)); roll(x, 5)
    zeros((2, 1)); ones(2); zeros_like(n); eye(2, 3, k=1); arange(5, 0, -2); arange(0, 1, 0.25)
    sum(T); T.sum(axis=(2, 0)); prod(A, axis=0, keepdims=True); mean(n); mean(T, axis=-1); sum(s)
    sum(x > 0); sum(x[:0]); prod(A[:0], axis=0); min(wild); A.max(axis=1); argmax(wild)
    argmin(A.T)
    argmax(T, axis=1, keepdims=True); any(n); all(A > -1, axis=0); max(eye(3) * [1, 5, 2], axis=0)
    cumsum(A); cumsum(T, axis=1); cumsum(x > 0); sort(wild); sort(T, axis=1); sort(A, axis=None)
    argsort(wild); argsort(n); argsort(T, axis=0); sort([3, 1, 2]); sort(x[:1]); sort(n > 0)
    argsort(sin(arange(150) * s)); cumsum(arange(150) * s)
    A @ x; v @ A; v @ v; S @ T; T @ x; v @ T; n @ n; A[:, :0] @ A.T[:0]; eye(3) @ [1, 2, 3]
    dot(S, T); dot(T, x); x.dot(s); outer(A, v); kron(S, A); kron(v, T); cross(v, S); trace(A, 1)
    cross(S, S.T, axis=0); trace(T, axis1=1, axis2=2); norm(T); norm(A, axis=0, keepdims=True)
    norm(x, 1); norm(x, inf); norm(n, 0); norm(x, 3); norm(A, "fro"); norm(A, 1); norm(A, -inf)
    einsum("ii", S); einsum("ii->i", S); einsum("ba", A); einsum("ijk->j", T); einsum("i,j", x, v)
    einsum("...j,...j->...", T, A); einsum("i,ij,jk,k", v, S, A, x); einsum("ij,ij->ij", A, A[:1])
    einsum("ai,bj,ij,c->bac", S, A, A, v); einsum(",i", s, x)
"""


@pytest.mark.parametrize(
    "expression",
    [text.strip() for line in EXPRESSIONS.strip().splitlines() for text in line.split(";")],
)
def test_expression(expression):
    expected = np.asarray(eval(expression, NUMPY | INPUTS))
    actual = result(f"y = [{expression}][0];", **INPUTS)
    assert (actual.shape, actual.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "statement",
    [
        "y[1] = A; y[0, 1:] = x; y[..., ::-2] = s",
        "y[0] = 0; y[0][1][2] = s; y[1] = y[0] * 2",
        "y[:, :, 1:] = y[:, :, :-1] * 1; y[None, 1] += A; y[0, 0] = A[:1]",
        "y[k] = A; y[1, k, 1:] *= s; y[:, k, k] = v[:2]",
        "y[0, picks] = A[[0, 1, 2, 0]]; y[1, :, picks] = v",
        "y[:, [2, 0], [1, 1]] = S[:2, :2]; y[[1, 1], 0] = A[:2]; y[0, 0, :0] = 1",
        "y[0, 0, arange(99) % 5] = arange(99)",
        "y[0, 0, 0], y[0, 0, 1] = y[0, 0, 1], y[0, 0, 0]",
        "(a, b), c = S[:2, :2]; y[1] = a - b * c[0]",
    ],
)
def test_assignment(statement):
    names = NUMPY | INPUTS | {"y": INPUTS["T"].copy()}
    exec(statement, names)
    np.testing.assert_array_equal(result(f"y = T; {statement};", **INPUTS), names["y"])


NARROW = {"f": np.float32(2), "i": np.int32(3), "j": np.int64(3), "c": np.bool_(True)}


@pytest.mark.parametrize(
    ("body", "dtype"),
    [
        ("y = i * f;", "float32"),
        ("y = j * f;", "float32"),
        ("y = i + j;", "int64"),
        ("y = c + c;", "int32"),
        ("y = c * 2;", "int32"),
        ("y = c & c;", "bool"),
        ("y = i + 1;", "int32"),
        ("y = i / i;", "float32"),
        ("y = f * f64(1);", "float64"),
        ("y = where(c, 1, 0);", "int64"),
        ("y = where(c, 1.0, 0);", "float32"),
        ("y = sqrt(2);", "float32"),
        ("y = sum([i, i]);", "int64"),
        ("h = sqrt(2) * eye(2); y = h * f;", "float32"),
        ("y = zeros(3); y[0] = f64(f);", "float64"),
        ("y = zeros(3); y[0] = i;", "float32"),
        ("y = [f, f]; y[0] = f64(f);", "float32"),
        ("i32 y = j;", "int32"),
        ("f32 y; y = f64(f);", "float32"),
        ("y = f; y = f64(f);", "float64"),
        ("if c { y = i; } else { y = f; }", "float32"),
        ("y = 0; for t in range(i) { y = t; }", "int32"),
        ("y = i; for t in range(99) { y += t; }", "int32"),
        ("def two() { return 2; } y = i * two();", "int32"),
    ],
)
def test_type(body, dtype):
    assert result(body, **NARROW).dtype == dtype


def test_the_default_float_follows_an_f64_argument_even_a_later_one():
    dag = parse("input i32 i; y = i * 0.1; uniform f64 d; output y;")
    assert run(dag, {"i": 1, "d": 0})[0].item() == 0.1


def test_a_constant_is_computed_in_64_bits():
    assert result("y = f * (16777217.0 - 16777216.0);", f=np.float32(3)) == 3
    assert result("y = d * 0.1;", d=np.float64(1)) == 0.1


def test_integers_wrap_saturate_and_divide_by_zero():
    big = np.int32(2**31 - 1)
    assert result("y = [i + 1, i // 0, i % 0];", i=big).tolist() == [-(2**31), 0, 0]
    assert result("y = i32(f);", f=np.float32([1e20, np.nan, -2.7])).tolist() == [big, 0, -2]
