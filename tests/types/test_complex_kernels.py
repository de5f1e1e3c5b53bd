"""Complex numbers in kernels, against NumPy. Small whole parts make every result exact."""

import numpy as np
import pytest

import fus
from fus_compiler.emit.files import generate
from fus_compiler.frontend.parse import parse_source
from harness import build_program, run_program
from planning.stated_plans import one_kernel

N = 37
WIDTHS = [("c64", "f32"), pytest.param("c128", "f64", marks=pytest.mark.long)]

EVERYTHING = """
param number = c64, part = f32;
input number[5, 6] A; input number[6] x; input number z; input part[5] r; input i32 k;
uniform number[6, 6] U;

B = A @ U - r[:, None] * conj(A);
gram = conj(A) @ A.T;
y = x * z - x[::-1] + [1j, 2, 1 - 1j, 0, -3j, 2 + 5j] * x;
folded = [sum(A), prod(x[:4]), trace(gram), -z, A[k, 1], [2j, 3, 1 + 1j, 0, -1j][k]];
parts = A.real * A.imag;
same = where(x == z, 1j, x) != x[::-1];
other = c128(z) + c64(x[0]);
rows = A;
rows[k] = x;
w = z;
for i in range(k) {
    if w.real > 0 { w = w * 1j + x[i]; } else { w -= A[i, i]; }
}
output B, gram, y, folded, parts, same, other, rows, w;
"""


def whole(*shape, dtype="complex128"):
    re, im = np.random.default_rng(shape).integers(-2, 3, (2, *shape))
    return (re + 1j * im).astype(dtype)


def everything(A, x, z, r, k, U):
    gram, rows, w = A.conj() @ A.T, A.copy(), z
    rows[k] = x
    for i in range(k):
        w = w * 1j + x[i] if w.real > 0 else w - A[i, i]
    return {
        "B": A @ U - r[:, None] * A.conj(),
        "gram": gram,
        "y": x * z - x[::-1] + [1j, 2, 1 - 1j, 0, -3j, 2 + 5j] * x,
        "folded": [A.sum(), x[:4].prod(), gram.trace(), -z, A[k, 1], [2j, 3, 1 + 1j, 0, -1j][k]],
        "parts": A.real * A.imag,
        "same": np.where(x == z, 1j, x) != x[::-1],
        "other": z + x[0],
        "rows": rows,
        "w": w,
    }


@pytest.mark.parametrize(("number", "part"), WIDTHS)
def test_every_operation_on_every_mapping(run_mapped, number, part):
    each = {"A": whole(N, 5, 6), "x": whole(N, 6), "z": whole(N), "r": whole(N, 5).real}
    each["k"], U = np.arange(N) % 5, whole(6, 6)
    got = run_mapped(EVERYTHING, each | {"U": U}, number=number, part=part)
    expected = [everything(*element, U) for element in zip(*each.values(), strict=True)]
    for name, array in got.items():
        np.testing.assert_array_equal(array, [element[name] for element in expected], name)


@pytest.mark.parametrize(
    ("number", "n"),
    [
        ("c128", 19),
        pytest.param("c64", 16, marks=pytest.mark.long),
        pytest.param("c64", 57, marks=pytest.mark.long),
        pytest.param("c128", 140, marks=pytest.mark.long, id="too large for the chip"),
    ],
)
def test_a_product_of_any_size(target, number, n):
    source = f"input {number}[{n}, {n}] A, B; C = (A @ B) @ conj(A).T + B.T; output C;"
    A, B = whole(2, 3, n, n)
    got = run_program(source, {"A": A, "B": B}, target, strategy="fused")
    np.testing.assert_array_equal(got["C"], A @ B @ A.conj().mT + B.mT)


SERIES = """
input c64[700, 3] x;
c64[700, 3] y; c64[3] state;
for t in range(700) { state = state * 1j + x[t]; y[t] = state; }
output y;
"""


def test_a_series_passes_through_a_window(target):
    x = whole(N, 700, 3, dtype="complex64")
    built = build_program(SERIES, target)
    assert any("stream_in<" in text or "move_window<" in text for text in built.files.values())
    turns = 1j ** (np.arange(700)[:, None] % 4)
    expected = (x / turns).cumsum(axis=1) * turns
    np.testing.assert_array_equal(fus.run(built, {"x": x})["y"], expected)


def test_parts_stay_apart_and_arrays_need_only_their_alignment(target):
    """NumPy would multiply by `r + 0j`, and so turn an infinite part's neighbour into NaN."""
    source = """
    input c64[4] z; input f32 r;
    scaled = r * z; turned = 1j * z; nothing = 0j * z; mirrored = -conj(z); same = z == z;
    output scaled, turned, nothing, mirrored, same;
    """
    edges = np.array([0, -0.0, 1.5, np.inf, -np.inf, np.nan, 1e-45], "float32")
    parts = np.random.default_rng(0).choice(edges, 1 + 300 * 8)[1:]
    z, (re, im) = parts.view("complex64").reshape(-1, 4), parts.reshape(-1, 4, 2).transpose(2, 0, 1)
    got = run_program(source, {"z": z, "r": np.full(300, 2, "float32")}, target)
    expected = {"scaled": (2 * re, 2 * im), "turned": (-im, re), "mirrored": (-re, im)}
    for name, pair in expected.items():
        np.testing.assert_array_equal((got[name].real, got[name].imag), pair, name)
    np.testing.assert_array_equal(
        np.signbit(got["mirrored"].real)[re == 0], ~np.signbit(re)[re == 0]
    )
    np.testing.assert_array_equal(np.isnan(got["nothing"]), ~np.isfinite(z))
    np.testing.assert_array_equal(got["same"], ~np.isnan(z))


@pytest.mark.parametrize(
    ("expression", "products", "sums"),
    [("c + a * b", 4, 4), ("a * b - c", 4, 4), ("r * a", 2, 0), ("1j * a", 0, 0)],
)
def test_arithmetic_takes_no_more_than_it_must(expression, products, sums):
    dag = parse_source(f"input c64 a, b, c; input f32 r; y = {expression}; output y;", "p", {})
    kernel = generate(dag, one_kernel()(dag))["p.cu"]
    lines = [
        line for line in kernel.splitlines() if "const float r_" in line or "fus::store" in line
    ]
    assert sum(line.count(" * ") for line in lines) == products
    assert sum(line.count(" + ") + line.count(" - ") for line in lines) == sums
