"""Unsigned integers in kernels. Each single operation is among `edge_cases`."""

import numpy as np
import pytest

import fus
from harness import run_program

N = 37

REDUCTIONS = """
param word = u32;
input word[3, 7] A; input word k;
ends = [min(A), max(A), sum(A), prod(A[0])];
places = [argmin(A, axis=1), argmax(A, axis=1)];
gram = A @ A.T;
A[k % 3, k] = A[2, k] // 3;
word steps;
for i in range(k) { steps += A[0, i] >> 3; }
output ends, places, gram, A, steps;
"""


@pytest.mark.parametrize("word", ["u32", pytest.param("u64", marks=pytest.mark.long)])
def test_reductions_and_indices_on_every_mapping(run_mapped, word):
    dtype = np.dtype(f"uint{word[1:]}")
    top = np.iinfo(dtype).max
    A = np.random.default_rng(0).integers(0, top, (N, 3, 7), dtype)
    A[0], A[1], A[2, :, ::2] = 0, top, top  # A reduction's identity, and ties.
    k = (np.arange(N) % 7).astype(dtype)
    got = run_mapped(REDUCTIONS, {"A": A, "k": k}, word=word)

    flat, each = A.reshape(N, -1), np.arange(N)
    ends = [flat.min(1), flat.max(1), flat.sum(1), A[:, 0].prod(1)]
    np.testing.assert_array_equal(got["ends"].T, ends)
    np.testing.assert_array_equal(got["places"], np.stack([A.argmin(2), A.argmax(2)], axis=1))
    np.testing.assert_array_equal(got["gram"], A @ A.mT)
    A[each, k % 3, k] = A[each, 2, k] // 3
    np.testing.assert_array_equal(got["A"], A)
    counted = np.arange(7) < k[:, None]
    np.testing.assert_array_equal(got["steps"], ((A[:, 0] >> 3) * counted).sum(1, dtype))


PHILOX = """
input u32[4] c; input u32[2] key; input u64 which;
for round in range(10) {
    p = u64(c[0]) * 0xD2511F53;
    q = u64(c[2]) * 0xCD9E8D57;
    c = [u32(q >> 32) ^ c[1] ^ key[0], u32(q), u32(p >> 32) ^ c[3] ^ key[1], u32(p)];
    key += [0x9E3779B9, 0xBB67AE85];
}
picked = c[which];
output c, picked;
"""


def test_philox_gives_its_known_answers_and_a_huge_index_is_out_of_range(target):
    """The answers are those of Random123's philox4x32-10."""
    arrays = {
        "c": np.array([[0] * 4, [2**32 - 1] * 4], "uint32"),
        "key": np.array([[0] * 2, [2**32 - 1] * 2], "uint32"),
        "which": np.array([3, 0], "uint64"),
    }
    got = run_program(PHILOX, arrays, target)
    assert got["c"].tolist() == [
        [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8],
        [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD],
    ]
    assert got["picked"].tolist() == [0x9B00DBD8, 0x408F276D]
    for index in (2**32, 2**64 - 1):  # As an i32 or an i64, each would be in range.
        with pytest.raises(fus.Error, match="element 1"):
            run_program(PHILOX, arrays | {"which": np.array([0, index], "uint64")}, target)
