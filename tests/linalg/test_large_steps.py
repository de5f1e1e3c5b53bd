"""What the factorisations need of the mappings, on programs whose answers are exact."""

import numpy as np
import pytest

from harness import run_program
from planning.stated_plans import one_kernel, plan_of


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype("float32")


def assert_outputs(got, *expected):
    for name, right in zip(got, expected, strict=True):
        np.testing.assert_array_equal(got[name], right, err_msg=name)


@pytest.mark.parametrize("simd", ["batch", "element"])
def test_runs_of_large_steps(simd):
    """The rows of the second run are wide enough to need memory of their own."""
    source = """
    input f32[30, 21] A; input c64[3, 20, 20] B; input f32[20] v; input i32 trips;
    rows = arange(30)[:, None];
    for k in range(trips) {
        A = where(rows > 4, A - A[2] + A[:, 3, None], where(rows == 4, 1, -A));
        B = ((B * v[:, None] + B[:, :, :1]) * 2 - v)[::-1];
        corner = (A * 3 + 1)[9:, 17:];
        v += corner[:20, 1];
    }
    output A, B, v;
    """

    def plan(dag):
        calls = [call.id for call in dag.main.calls]
        return plan_of(dag, [{"calls": calls, "simd": simd}], target="cpu")

    A, B, v = whole_numbers(5, 30, 21), whole_numbers(5, 3, 20, 20), whole_numbers(5, 20)
    B = B + 1j * B[::-1]
    trips, rows = [2, 0, 1, 2, 1], np.arange(30)[:, None]
    got = run_program(source, {"A": A, "B": B, "v": v, "trips": trips}, "cpu", plan=plan)
    for a, b, x, count in zip(A, B, v, trips, strict=True):
        for _ in range(count):
            a[:] = np.where(rows > 4, a - a[2] + a[:, 3, None], np.where(rows == 4, 1, -a))
            b[:] = ((b * x[:, None] + b[:, :, :1]) * 2 - x)[::-1]
            x += (a * 3 + 1)[9:29, 18]
    assert_outputs(got, A, B, v)


@pytest.mark.parametrize("cuda_target", ["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("lanes", "run"), [(1, 1), (4, 1), (4, 2)])
def test_rows_chosen_and_written_at_run_time(cuda_target, lanes, run):
    source = """
    input f32[11, 3] A; input i32 p;
    def running_sums(M, count) {
        for i in range(count) { M[i + 1] += M[i]; }
        return M;
    }
    doubled = 2 * A; row = doubled[p]; sums = running_sums(A, p);
    output row, sums;
    """
    spread = [{"axis": 0, "lane_bits": [0, 1], "run": run}]
    values = {"doubled": {"place": "registers", "spread": spread}} if lanes > 1 else {}
    A, p = whole_numbers(11, 11, 3), np.arange(11)
    plan = one_kernel(lanes=lanes, values=values)
    got = run_program(source, {"A": A, "p": p}, cuda_target, plan=plan)
    assert_outputs(got, 2 * A[p, p], np.where((p <= p[:, None])[..., None], A.cumsum(axis=1), A))
