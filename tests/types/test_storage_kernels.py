"""u8, f16 and bf16 in kernels: their casts, and moving them whatever their alignment."""

import ml_dtypes
import numpy as np
import pytest

from harness import run_program
from storage_cases import CASTS, assert_casts_are_right

N = 131

MOVES = """
input u8[3, 32] pixels; input f16[5, 8] H; input bf16[7] b; input i32 k;
uniform f16[8] weights;
brighter = u8(pixels * 2 + 1);
turned = f16(H.T);
weighed = bf16(H @ weights + b[:5]);
picked = f16(H[k]);
u8[3] corner;
if k > 1 { corner = u8(pixels[:, k]); }
constant = f16([1.5, -2.0, 1e9] + zeros_like(b[:3]));
output brighter, turned, weighed, picked, corner, constant;
"""


def test_every_cast_rounds_once_to_nearest_even(target):
    assert_casts_are_right(lambda arrays: run_program(CASTS, arrays, target))


def drawn(shape, dtype, skipped):
    """It starts `skipped` scalars into its memory."""
    numbers = np.random.default_rng(shape).integers(0, 256 if dtype == "uint8" else 5, shape)
    memory = np.empty(skipped + numbers.size, dtype)
    memory[skipped:] = numbers.ravel()
    return memory[skipped:].reshape(shape)


@pytest.mark.parametrize("skipped", [0, 1], ids=["aligned", "unaligned"])
def test_moves_on_every_mapping(run_mapped, skipped):
    pixels, H = drawn((N, 3, 32), "uint8", skipped), drawn((N, 5, 8), "float16", skipped)
    b, weights = drawn((N, 7), ml_dtypes.bfloat16, skipped), drawn((8,), "float16", skipped)
    each = np.arange(N)
    k = each % 5
    got = run_mapped(MOVES, {"pixels": pixels, "H": H, "b": b, "k": k, "weights": weights})
    expected = {
        "brighter": pixels * 2 + 1,
        "turned": H.mT,
        "weighed": (H.astype(float) @ weights + b[:, :5].astype(float)).astype(b.dtype),
        "picked": H[each, k],
        "corner": pixels[each, :, k] * (k > 1)[:, None],
        "constant": np.tile(np.array([1.5, -2, np.inf], "float16"), (N, 1)),
    }
    for name, array in expected.items():
        np.testing.assert_array_equal(got[name], array, name, strict=True)


def test_a_series_passes_through_a_window(target):
    source = """
    input u8[9001] x;
    f16[9001] y; i32 level;
    for t in range(9001) { level = (level + x[t]) % 1000; y[t] = f16(level); }
    output y;
    """
    x = drawn((19, 9001), "uint8", skipped=1)
    np.testing.assert_array_equal(run_program(source, {"x": x}, target)["y"], x.cumsum(1) % 1000)
