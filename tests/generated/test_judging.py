"""The reference computes what NumPy does, and its judge accepts rounding and nothing more."""

import numpy as np
import pytest

import fus
from fus.reference import Results
from fus.slots import Extents
from harness import build_program

F32 = np.float32


def problems(built, arguments, outputs):
    """What the judge says of outputs that were computed here."""
    extents = Extents((len(arguments[0]),))
    expected = built.reference.compute(extents, arguments)
    on_ending, *verdicts = built.reference.compare(extents, arguments, Results(outputs), expected)
    assert on_ending.problem == ""
    return [verdict.problem for verdict in verdicts]


@pytest.mark.parametrize("real", ["f32", "f64"])
def test_either_side_of_a_discontinuity_is_right_only_where_rounding_decides(real):
    built = build_program(f"input {real} a, b, c; y = floor(a * b - c); output y;")
    a, b, c = np.array([[0.1, 0.3, 0.25], [10, 10, 10], [1, 3, 1]], f"float{real[1:]}")
    a[1] = 0.3 if real == "f64" else np.nextafter(F32(0.3), F32(0))
    separate, fused = np.floor(a * b - c), np.array([0, -1, 1], a.dtype)
    assert problems(built, [a, b, c], [separate]) == problems(built, [a, b, c], [fused]) == [""]
    wrong = np.array([0, -1, 2], a.dtype)
    assert problems(built, [a, b, c], [wrong]) == ["y[2] is 2, but should be 1"]


def test_a_sum_may_be_taken_in_any_order():
    built = build_program("input f32[3] x; y = sum(x); output y;")
    x = np.array([[1e8, -1e8, 1], [1, 2, 3]], F32)
    assert problems(built, [x], [np.array([0, 6], F32)]) == [""]
    assert problems(built, [x], [np.array([1, 6.0001], F32)]) != [""]


def test_each_entry_is_judged_at_its_own_scale():
    built = build_program("input f32[2] x; y = x * 3; output y;")
    x = np.array([[1e10, 1e-10], [np.inf, np.nan]], F32)
    assert problems(built, [x], [x * 3]) == [""]
    for place, value in (((0, 1), 3.1e-10), ((0, 1), np.nan), ((1, 0), -np.inf), ((1, 1), 0)):
        y = x * 3
        y[place] = value
        assert problems(built, [x], [y])[0].startswith(f"y{list(place)} is ")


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


def test_draws_follow_their_statements():
    source = """
        input f32[3, 3] S, E; input f64 x; input i32 k; input bool b; uniform f32 u;
        draw S as spd; draw E as near(eye(3), 0.25); draw k, u as between(2, 5);
        y = S + E * x * k * b * u; output y;
    """
    built = build_program(source)
    drawn = fus.draw(built, 2000)
    assert (drawn["S"] == drawn["S"].mT).all()
    assert np.linalg.eigvalsh(drawn["S"]).min() > 0.99
    assert 0.24 < np.abs(drawn["E"] - np.eye(3)).max() <= 0.25
    assert abs(drawn["x"].mean()) < 0.1
    assert abs(drawn["x"].std() - 1) < 0.1
    assert set(drawn["k"]) == {2, 3, 4}
    assert set(drawn["b"]) == {False, True}
    assert 2 <= drawn["u"] < 5
    assert (fus.draw(built, 7)["x"] == drawn["x"][:7]).all()
    assert (fus.draw(built, 7, seed=1)["x"] != drawn["x"][:7]).all()
