"""The reference computes what NumPy does, and its judge accepts rounding and nothing more."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from references import Judge

import fus
from harness import build_program

F32 = np.float32


@pytest.mark.parametrize("real", ["f32", "f64"])
def test_either_side_of_a_discontinuity_is_right_only_where_rounding_decides(real):
    judge = Judge(f"input {real} a, b, c; y = floor(a * b - c); output y;")
    a, b, c = np.array([[0.1, 0.3, 0.25], [10, 10, 10], [1, 3, 1]], f"float{real[1:]}")
    a[1] = 0.3 if real == "f64" else np.nextafter(F32(0.3), F32(0))
    given = {"a": a, "b": b, "c": c}
    for separate_or_fused in (np.floor(a * b - c), [0, -1, 1]):
        assert judge.problems(given, {"y": separate_or_fused}) == []
    assert judge.problems(given, {"y": [0, -1, 2]}) == ["y[2] is 2, but should be 1"]


def test_a_sum_may_be_taken_in_any_order():
    judge = Judge("input f32[3] x; y = sum(x); output y;")
    given = {"x": np.array([[1e8, -1e8, 1], [1, 2, 3]], F32)}
    assert judge.problems(given, {"y": [0, 6]}) == []
    assert judge.problems(given, {"y": [1, 6.0001]}) != []


def test_only_a_quotient_of_noise_may_lie_far_outside_its_runs():
    judge = Judge("input f32 a, b; d = a * b - 1; q = (a / 3 * b * 3 - 1) / d; output d, q;")
    given = {"a": np.array([0.04], F32), "b": np.array([25], F32)}
    assert judge.problems(given, {"d": 0, "q": 5000}) == []
    assert [p.split()[0] for p in judge.problems(given, {"d": 1e-5, "q": 1e9})] == ["d[0]", "q[0]"]


def test_each_entry_is_judged_at_its_own_scale():
    judge = Judge("input f32[2] x; y = x * 3; output y;")
    x = np.array([[1e10, 1e-10], [np.inf, np.nan]], F32)
    assert judge.problems({"x": x}, {"y": x * 3}) == []
    for place, value in (((0, 1), 3.1e-10), ((0, 1), np.nan), ((1, 0), -np.inf), ((1, 1), 0)):
        y = x * 3
        y[place] = value
        assert judge.problems({"x": x}, {"y": y})[0].startswith(f"y{list(place)} is ")


def test_complex_and_unsigned_results_are_those_of_numpy():
    judge = Judge("""
        input c64[2, 2] A; input c128 z; input u64 k; input f32 x;
        B = A @ conj(A).T + prod(A) * 2j - where(A == A.T, -A, x);
        w = z / (sum(A) - [1, 1j]);
        hashed = k * 6364136223846793005 + u64(u32(x * 1e10)) // 3;
        output B, w, hashed;
    """)
    given = judge.draw(300)
    A, z, k, x = given.values()
    total, each = A.sum(axis=(1, 2))[:, None], (slice(None), None, None)
    saturated = np.clip((x * F32(1e10)).astype(float), 0, 2**32 - 1).astype(np.uint64)
    outputs = {
        "B": A @ A.conj().mT + A.prod(axis=(1, 2))[each] * 2j - np.where(A.mT == A, -A, x[each]),
        "w": z[:, None] / (total - np.array([1, 1j], np.complex64)),
        "hashed": k * np.uint64(6364136223846793005) + saturated // np.uint64(3),
    }
    assert judge.problems(given, outputs) == []
    outputs["B"][7, 1, 0] += 1e-3j
    outputs["hashed"][np.argmin(x)] += 1
    complex_part, last_bit = judge.problems(given, outputs)
    assert complex_part.startswith("B[7, 1, 0].imag is ")
    assert last_bit.startswith(f"hashed[{np.argmin(x)}] is ")


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", bfloat16)])
def test_a_narrow_float_is_the_nearest_one(name, dtype):
    judge = Judge(f"""
        input {name} h; input f32 x; input u8 p;
        read = f32(h); nearest = {name}(x); scaled = {name}(exp(h / 1e4));
        wrapped = u8(p * 3 - 400);
        output read, nearest, scaled, wrapped;
    """)
    h = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        x = h.astype(F32) / 2 + np.roll(h, 1).astype(F32) / 2  # Every tie.
        x[0x7C00:0x7C04] = 65519.996, 65520, 3.39e38, 3.4e38
        given = {"h": h, "x": x, "p": np.arange(2**16).astype(np.uint8)}
        outputs = {
            "read": h.astype(F32),
            "nearest": x.astype(dtype),
            "scaled": np.exp(h.astype(F32) / F32(1e4)).astype(dtype),
            "wrapped": (given["p"].astype(int) * 3 - 400).astype(np.uint8),
        }
        assert judge.problems(given, outputs) == []
        for output in ("nearest", "scaled"):
            outputs[output].view(np.uint16)[15_000] += 1
        assert [problem.split()[0] for problem in judge.problems(given, outputs)] == [
            "nearest[15000]",
            "scaled[15000]",
        ]


def test_comparing_nothing_finite_fails():
    report = fus.check(build_program("input f32 x; y = sqrt(-1 - x * x); output y;"), n=33)
    assert report.problems == ("y has no finite value on this data, so nothing was checked",)


def test_every_kind_of_call_passes_on_a_right_kernel(target):
    source = """
        input f32[4, 4] A; input i32[5] k; input bool[3] flags; uniform f64[2] u;
        B = A;
        B[1:3, ::2] = 0;
        solved = solve(A, B[0]);
        extremes = [argmax(A), argmin(k), max(k), prod(k), k @ k, i64(max(A) * 10)];
        votes = [any(flags), all(flags), flags[0] ^ flags[1]];
        steps = floor(A @ A.T * 3) + where(A > 0, sin(A), prod(A, axis=0));
        twice = u * 2;
        output solved, extremes, votes, steps, twice;
    """
    report = fus.check(build_program(source, target), n=1031)
    assert report.problems == ()
