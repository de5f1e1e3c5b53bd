"""Branches, loops and early exits mean what they mean in Python, and make small graphs."""

import numpy as np
import pytest
from program_runner import all_calls, kinds, parse, result, with_inputs

from dag_interpreter import run

X = np.arange(100, dtype=np.float32)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = 0; for i in range(100) { y += x[i] * (i * 0.5); }", X @ X / 2),
        ("y = 0; for i in range(100) { y = y + x[i] * x[:2]; }", X.sum() * X[:2]),
        ("y = 0; for i in range(100) { if i > 0 { y += x[i] - last; } last = x[i]; }", X[99]),
        ("for i in range(100) { if i == 70 { y = x[i]; } }", X[70]),
        ("y = 0; for i in range(100) { y += sum(x[:i]); }", np.cumsum(X)[:99].sum()),
        ("y = x[:0]; for i in range(70) { y = concatenate([y, [x[i]]]); }", X[:70]),
        ("n = 0; for i in range(80) { n += 1; x[i] = 0; } y = x[n:];", X[80:]),
        ("t = x; y = 0; for i in range(99, -1, -1) { t = x[i]; y += t; } y += t;", X.sum()),
        ("y = i32(1); for i in range(100) { if x[i] < 3 { y = x[i]; } }", X[2]),
        ("y = f64(1); for i in range(100) { y = x[i]; }", X[99]),
        ("for i in range(100) { if x[i] > 6.5 { break; } } y = x[i];", X[7]),
        ("y = 0; for i in range(9) { if x[i] > 2.5 { break; } y += sum(x[i:9]); }", X[0] + 107),
        ("p = x[0], x[1]; for i in range(99) { p = p[1], p[0]; } y = p[0];", X[1]),
        ("y = x[1]; for i in range(0) { y = undefined; } if False { y = undefined; }", X[1]),
    ],
)
def test_a_long_loop_means_its_unrolling(body, expected):
    np.testing.assert_array_equal(result(body, x=X), expected, strict=True)


def test_a_loop_on_constants_is_folded():
    body = "w = zeros(100); for i in range(100) { w[i] = i * i; } y = w * x; output y;"
    assert kinds(with_inputs(body, {"x": X}).main) == ["multiply"]


def test_a_loop_is_rolled_when_long_or_large_or_left_at_run_time():
    def loops(body):
        dag = parse(f"input f32 x; {body} output x;")
        return sum(call.kind == "loop" for call in all_calls(dag.main))

    assert loops("for i in range(64) { x *= x; }") == 0
    assert loops("for i in range(65) { x *= x; }") == 1
    assert loops("for i in range(1000000000000) { x *= x; }") == 1
    assert loops("for i in range(4) { x *= x; if x > 2 { break; } }") == 1
    assert loops("for i in range(4) { x *= x; if i > 2 { break; } }") == 0
    assert loops("for i in range(50) { " * 4 + "x *= x;" + "}" * 4) == 2


def test_a_break_at_the_end_is_only_the_loops_condition():
    [loop] = parse("""input f32 x; dead = x; same = x;
        for i in range(99) { dead += 1; same = same; x *= same; if not x < 2 { break; } }
        output x;""").main.calls
    assert kinds(loop.body) == ["multiply", "less"]
    assert len(loop.results) == 1


def test_a_break_at_the_top_is_one_branch_of_what_changes():
    [loop] = parse("""input f32[8] x, b;
        for i in range(99) { if x[0] > 2 { break; } t = exp(x); x = t + b; }
        output x;""").main.calls
    assert kinds(loop.body) == ["greater", "branch", "invert"]
    assert len(loop.body.calls[1].results) == 1


def test_an_early_return_is_one_branch():
    dag = parse("""input f32 x;
        def f(x) { if x < 0 { return exp(x); } return sin(x); } y = f(x); output y;""")
    assert kinds(dag.functions["f"]) == ["less", "branch"]


def test_a_cheap_choice_needs_no_branch():
    dag = parse("input f32 x; y = -x if x < 0 and x > -9 else x; output y;")
    assert kinds(dag.main) == ["less", "greater", "bitwise_and", "negative", "where"]


def test_only_the_chosen_side_can_fail():
    body = "y = x[k] if k < 100 and x[k] > 0 else -1;"
    assert result(body, x=X, k=np.int32(500)) == -1
    with pytest.raises(IndexError):
        result("y = where(k < 100, x[k], -1);", x=X, k=np.int32(500))


def test_an_index_on_a_counter_is_32_bits_and_unchecked_where_it_is_safe():
    body = "y = 0; for t in range(1, 100) { y += x[t - 1] * x[t + 1]; } output y;"
    calls = list(all_calls(with_inputs(body, {"x": X}).main))
    assert [call.checked for call in calls if call.kind == "gather"] == [False, True]
    assert {value.dtype for call in calls for value in call.results} == {"i32", "f32"}


def test_a_function_may_change_its_copy_of_a_uniform():
    dag = parse("""uniform f32 u; input i32 n;
        def f(n) { for i in range(n) { u *= 2; } return u; } y = f(n) + u; output y;""")
    assert run(dag, {"u": 1, "n": 3}) == [9]
