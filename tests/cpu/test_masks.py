"""Lanes that disagree about a branch or a loop each get what they would get alone."""

import numpy as np
import pytest
from cpu_programs import build_for_cpu, run

import fus

COLLATZ = """
input i32 start, limit;
i32[300] seen;
x = start;
steps = i32(0);
for step in range(limit) {
    if x == 1 { break; }
    seen[x % 300] += 1;
    if x % 2 == 0 { x = x // 2; continue; }
    x = 3 * x + 1;
    steps += 1;
}
output x, steps, seen;
"""
GUARDED = """
input i32 i;
input f32[300] own;
uniform f32[5] shared;
y = f32(-1);
if i < 5 { y = own[i] + shared[i]; }
output y;
"""


def collatz(x, limit):
    seen, steps = np.zeros(300, np.int32), 0
    for _ in range(limit):
        if x == 1:
            break
        seen[x % 300] += 1
        x, steps = (x // 2, steps) if x % 2 == 0 else (3 * x + 1, steps + 1)
    return x, steps, seen


def test_nested_exits_and_writes_at_run_time_indices(simd, instruction_set):
    start, limit = np.arange(1, 54), np.arange(53) * 7 % 40 - 3
    outputs = run(build_for_cpu(COLLATZ, simd), start=start, limit=limit)
    expected = zip(*map(collatz, start.tolist(), limit), strict=True)
    for got, wanted in zip(outputs.values(), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_a_counter_that_starts_alike_stops_with_its_own_lane(simd):
    source = (
        "input f32 x; n = 0; for i in range(999) { n += 1; x /= 2; if x < 1 { break; } } output n;"
    )
    n = run(build_for_cpu(source, simd), x=2.0 ** np.arange(40))["n"]
    assert n.tolist() == list(range(1, 41))


def test_only_a_lane_that_takes_a_branch_can_fail_in_it(simd):
    built, own = build_for_cpu(GUARDED, simd), np.arange(37 * 300).reshape(37, 300)
    i = np.resize([0, 2**31 - 1, 4, 5, -1], 37)
    y = run(built, i=i, own=own, shared=np.arange(5))["y"]
    assert y.tolist() == [row[n] + n % 5 if n < 5 else -1 for row, n in zip(own, i, strict=True)]

    i[[21, 22, 36]] = -6
    with pytest.raises(fus.Error, match="out of range in element 21"):
        run(built, i=i, own=own, shared=np.arange(5))


def test_only_a_condition_that_differs_between_lanes_needs_a_mask():
    def kernels(kind):
        loop = "for i in range(n) { if i < n - 2 { x = sin(x); } }"
        source = f"input f32 x; {kind} i32 n; {loop} output x;"
        return build_for_cpu(source).files["kernels.cpp"]

    assert "Mask" not in kernels("uniform")
    assert "worth_running" in kernels("input")


def test_running_the_empty_blocks_changes_no_result(monkeypatch):
    arrays = {"start": np.repeat([1, 6, 27], 16), "limit": np.full(48, 200)}
    skipping = run(build_for_cpu(COLLATZ), **arrays)
    monkeypatch.setenv("CPUFLAGS", "-march=native -DFUS_RUN_EMPTY_BLOCKS")
    np.testing.assert_equal(run(build_for_cpu(COLLATZ), **arrays), skipping)
