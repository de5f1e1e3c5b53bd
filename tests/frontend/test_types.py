"""Unsigned, storage and complex types: promotion, constants and conversions, against NumPy."""

from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16
from program_runner import kinds, parse, result, with_inputs

from fus_ir.diagnostics import Error

INPUTS = {
    "i": np.int32([-7, 3, 2**31 - 1]),
    "j": np.int64([-1, 5, 2**40]),
    "u": np.uint32([7, 2**32 - 1, 0]),
    "w": np.uint64([2**64 - 1, 5, 2**63]),
    "p": np.uint8([255, 1, 128]),
    "h": np.float16([0.1, -2, 65504]),
    "g": np.array([0.1, 3, -1e30], bfloat16),
    "x": np.float32([0.5, -1.5, 300]),
    "z": np.complex64([1 + 2j, -3 - 0.5j, 0.25j]),
    "Z": np.complex64([[1j, 2, 1 - 1j], [0.5, -1j, 3], [2 + 1j, 1, -1]]),
}
CONVERSIONS = {"u32": np.uint32, "u64": np.uint64, "i32": np.int32, "f32": np.float32}
NAMES = {**vars(np.linalg), **vars(np), **INPUTS, **CONVERSIONS, "c128": np.complex128}
AS_NUMPY = """u * u + 1; -u; ~w; u // 2 % 5; u - 8; w ** 3; u << 4; w >> 60; u + i; u * j; w + u
(u > 3) + w; u < i; w > j; i <= w; w == j; w * 0x9E3779B97F4A7C15; w ^ 0xFFFFFFFFFFFFFFFF; u32(w)
u64(i); i32(u); f32(w); sum(u); prod(w); cumsum(u); max(w); argmax(u); sort(w); u @ u; abs(u)
sign(u); x[u % 3]; x[w % 3]; Z[p % 2]; p[::-1]; stack([h, h]); roll(p, 3); sort(p)
where(x > 0, g, g[0]); zeros_like(h); z + x; z * z - 1j; 2.5 * z; z / x; x / z; z == z[0]
conj(Z).T; Z.real; Z.imag; x + 2j * x; c128(z); abs(z); z ** 2; z ** -3; z ** z; 2 ** z; z ** 0.5
round(z / 3, 2); sum(Z); prod(z); mean(Z, axis=0); cumsum(z); Z @ Z; Z @ x; dot(z, z)
outer(z, z); cross(z, Z[0]); kron(z, Z); trace(Z); einsum("ij,j->i", Z, z); norm(z); norm(Z)
norm(Z, 1); norm(z, inf); norm(z, 3); norm(Z, axis=1); any(z); where(z, 1j, x); diag(z); tril(Z)
isnan(z); isfinite(z / 0); stack([g, g])"""
OWN_RULES = {
    "y = p + p;": np.int32([510, 2, 256]),
    "y = max(p);": np.int32(255),
    "y = sum(p);": np.int64(384),
    "y = h * 2;": np.float32(INPUTS["h"]) * 2,
    "y = floor(g);": np.floor(np.float32(INPUTS["g"])),
    "y = [h[1], g[1]];": np.float32([-2, 3]),
    "y = f16(x * 300);": np.float16([150, -450, np.inf]),
    "y = f16(g);": np.float16([np.float32(INPUTS["g"][0]), 3, -np.inf]),
    "y = bf16(f64(x[0]) * 2 + (2 ** -8 + 2 ** -40));": np.array(1 + 2**-7, bfloat16),
    "y = u8(x);": np.uint8([0, 0, 255]),
    "y = u8(j);": np.uint8([255, 5, 0]),
    "y = u32(x * 1e8);": np.uint32([5e7, 0, 2**32 - 1]),
    "y = u64([x[1], inf, nan]);": np.uint64([0, 2**64 - 1, 0]),
    "u8[3] y; y[1] = 200; y[i[1] - 1] = p[0] + 2;": np.uint8([0, 200, 1]),
    "f16 y = 2048; for n in range(100) { y += 1; }": np.float16(2048),
    "for n in range(100) { y = f16(x[0] * n); }": np.float16(49.5),
    "if x[0] > 0 { y = h[1]; } else { y = f16(1); }": np.float16(-2),
    "def f(f32[3] a) { return a; } y = f(h);": np.float32(INPUTS["h"]),
    "y = 0; for n in range(u[0], u[2], -2) { y += n; }": np.uint32(16),
    "y = 0; for n in range(w[1], -1, -1) { y += n; }": np.int64(15),
    "y = 0; for n in range(w[0] - 3, w[0]) { y += 1; }": np.int64(3),
    "y = 0; for n in range(w[0], w[1]) { y += 1; }": np.int64(0),
    "y = u[0]; for n in range(100) { y = y * 3 + n; }": np.uint32(
        (7 * 3**100 + sum(n * 3 ** (99 - n) for n in range(100))) % 2**32
    ),
    "y = 2 ** 63 + (2 ** 63 - 1);": np.uint64(2**64 - 1),
    "y = [-(2 ** 63), 0xFFFFFFFFFFFFFFFF % 10, (1 << 63) // -4];": np.int64(
        [-(2**63), 5, -(2**61)]
    ),
    "y = [1, 1 << 63];": np.uint64([1, 2**63]),
    "y = (1 << 63) > -1;": np.True_,
    "y = sqrt(-4 + 0j) * exp(1j * pi / 2);": np.complex64(complex(-2, 2 * np.cos(np.pi / 2))),
    "y = 1j * i[1];": np.complex64(3j),
    "y = 1j * f64(x[0]);": np.complex128(0.5j),
    "y = z[2] * f64(x[0]);": np.complex64(0.125j),
    "y = bool(z - 0.25j);": np.array([True, True, False]),
    "c64[2] y; y[1] = x[0];": np.complex64([0, 0.5]),
    "y = 0; for n in range(100) { y = y * 1j + z[2] * (n == 98); }": np.complex64(-0.25),
}


def assert_same(got, expected, rtol):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind in "fc":
        np.testing.assert_allclose(got, expected, rtol=rtol)
    else:
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("expression", AS_NUMPY.replace("\n", "; ").split("; "))
def test_an_expression_means_what_it_does_in_numpy(expression):
    with np.errstate(all="ignore"):
        expected = eval(expression, NAMES)
    assert_same(result(f"y = {expression};", **INPUTS), expected, rtol=2e-6)


@pytest.mark.parametrize("body", OWN_RULES)
def test_what_numpy_does_not_settle(body):
    assert_same(result(body, **INPUTS), OWN_RULES[body], rtol=0)


@pytest.mark.parametrize(("left", "right"), [*product("ijuw", repeat=2)])
def test_integers_promote_as_in_numpy_but_never_to_a_float(left, right):
    expected = INPUTS[left] + INPUTS[right]
    if expected.dtype.kind == "f":
        with pytest.raises(Error, match="no integer type holds both u64 and i"):
            result(f"y = {left} + {right};", **INPUTS)
    else:
        assert_same(result(f"y = {left} + {right};", **INPUTS), expected, rtol=0)


def test_a_u64_index_never_counts_from_the_end():
    with pytest.raises(IndexError):
        result("y = x[w[0]];", **INPUTS)


@pytest.mark.parametrize(("declared", "dtype"), [("c64", "f32"), ("c128", "f64")])
def test_a_c128_argument_widens_the_default_float(declared, dtype):
    dag = parse(f"input i32 k; table {declared}[V] t; y = k / 2; output y;")
    assert dag.main.values()["y"].dtype == dtype


@pytest.mark.parametrize(
    ("expression", "calls"),
    [
        ("z * x", "real imag multiply multiply complex"),
        ("(x * z / 3).imag", "imag multiply divide"),
        ("conj(x).real + 1", "add"),
        ("conj(conj(z)) * z", "multiply"),
        ("z * exp(0.5j)", "multiply"),
    ],
)
def test_complex_operations_cost_no_more_than_they_must(expression, calls):
    assert kinds(with_inputs(f"y = {expression}; output y;", INPUTS).main) == calls.split()
