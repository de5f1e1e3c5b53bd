"""Valid programs at the edges of what streams, registers and control flow can do."""

import numpy as np
import pytest
from stated_plans import one_kernel

from harness import run_program

X = np.random.default_rng(0).standard_normal((3, 300, 2))


def run_series(loop_body, target):
    source = f"""
    input f64[300, 2] x;
    f64[300, 2] y = 1;
    f64 total;
    for t in range(300) {{ {loop_body} }}
    output y, total;
    """
    return run_program(source, {"x": X}, target)


def test_a_row_that_is_read_before_it_is_written_holds_its_first_value(cuda_target):
    got = run_series("y[t] += x[t];", cuda_target)
    np.testing.assert_allclose(got["y"], 1 + X)


def test_a_row_that_is_written_in_part_and_read_whole_keeps_the_rest(cuda_target):
    got = run_series("y[t, 0] = x[t, 0]; total += sum(y[t]);", cuda_target)
    np.testing.assert_array_equal(got["y"][..., 1], 1)
    np.testing.assert_allclose(got["total"], 300 + X[..., 0].sum(axis=1))


def test_a_loop_over_a_series_that_always_breaks_makes_one_trip(cuda_target):
    got = run_series("total += sum(x[t]); break;", cuda_target)
    np.testing.assert_allclose(got["total"], X[:, 0].sum(axis=1))


@pytest.mark.parametrize("target", ["emu", "cpu"])
def test_a_counter_and_an_exit_test_can_be_broadcast_and_gathered_from(target):
    source = """
    input i32[300] k;
    i64 total;
    for t in range(k[0]) {
        ok = total < 1000;
        i32[300] counters = t;
        bool[300] oks = ok;
        total += sum(counters[k] + oks[k]);
        if not ok { break; }
    }
    output total;
    """
    got = run_program(source, {"k": [[2] * 300, [9] * 300]}, target)
    np.testing.assert_array_equal(got["total"], [900, 2700])


def test_an_exit_test_stays_in_crowded_registers(cuda_target):
    source = """
    input f32[200] a;
    for t in range(9) {
        ok = a[0] < 20;
        b = a + 1;
        c = b * b[::-1];
        a = where(ok, c + c[::-1], b);
        if not ok { break; }
    }
    output a;
    """
    got = run_program(source, {"a": np.zeros((1, 200))}, cuda_target, plan=one_kernel(lanes=1))
    np.testing.assert_array_equal(got["a"], 723)
