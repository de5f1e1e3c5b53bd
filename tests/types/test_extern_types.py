"""An extern function takes a complex number as its two parts, and a narrow float as its bits."""

import numpy as np

from harness import run_program

HEADER = """
__host__ __device__ void mixed(const float (&v)[3][2], const double (&z)[2], unsigned k,
                               unsigned short h, float (&swapped)[2], unsigned long long& square,
                               unsigned short& negated) {
    swapped[0] = v[k % 3][1] + float(z[1]), swapped[1] = v[k % 3][0];
    square = 1ULL * k * k;
    negated = h ^ 0x8000;
}
"""
PROGRAM = """
extern def mixed(c64[3] v, c128 z, u32 k, f16 h) -> c64, u64, f16 from "mixed.h";
input c64[3] v; input c128 z; input u32 k; input f16 h;
swapped, square, negated = mixed(v, z, k, h);
output swapped, square, negated;
"""


def test_an_extern_takes_and_gives_the_other_types(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mixed.h").write_text(HEADER)
    each = np.arange(37)
    v, k = (each[:, None] + [1j, 2j, 3j]).astype("complex64"), (2**32 - 1 - each).astype("uint32")
    got = run_program(
        PROGRAM, {"v": v, "z": each * 1j, "k": k, "h": each.astype("float16")}, target
    )
    np.testing.assert_array_equal(got["swapped"], v[each, k % 3].conj() * 1j + each)
    np.testing.assert_array_equal(got["square"], k.astype("uint64") ** 2)
    np.testing.assert_array_equal(got["negated"], -each)
