"""Faults that other tools have had across the batch, and the errors of a run."""

import numpy as np
import pytest

import fus
from harness import build_program, run_program

MACHINES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("machine", MACHINES)
def test_long_sums_do_not_drift(machine):
    source = """
        input f32 x;
        total = batch.sum(x); sums = batch.cumsum(x);
        bins = batch.scatter_add(8, batch.index() % 2, x);
        output total, sums, bins;
    """
    built, n = build_program(source, machine), 20_000_000
    total, sums, bins = fus.run(built, {"x": np.ones(n, np.float32)}).values()
    assert total == sums[-1] == 2e7
    assert np.array_equal(sums, np.arange(1, n + 1).astype(np.float32))
    assert bins.tolist() == [1e7, 1e7, 0, 0, 0, 0, 0, 0]

    tenth = np.float32(0.1)
    total, sums, bins = fus.run(built, {"x": np.full(n, tenth)}).values()
    np.testing.assert_allclose(sums, np.arange(1, n + 1) * float(tenth), 2e-6)
    np.testing.assert_allclose([total, *2 * bins[:2]], n * float(tenth), 3e-6)


def test_a_scatter_keeps_subnormal_addends(target):
    source = "input f32 x; bins = batch.scatter_add(300, batch.index(), x); output bins;"
    x = np.full(300, 1e-41, np.float32)
    assert np.array_equal(run_program(source, {"x": x}, target)["bins"], x)


def test_a_scan_keeps_the_order(target):
    source = "input f32[2, 2] M; def f(a, b) { return a @ b; } P = batch.scan(f, M); output P;"
    products = run_program(source, {"M": [[[1, 1], [0, 1]], [[1, 0], [1, 1]]]}, target)["P"]
    assert products[-1].tolist() == [[2, 1], [1, 1]]


def test_nan_and_zeros_in_sorts_and_extremes(target):
    source = """
        input f32 x;
        order = batch.argsort(x); keys = batch.sort(x);
        high = batch.max(x); best = batch.argmax(x); worst = batch.argmin(x);
        tops = batch.scatter_max(2, batch.index() % 2, x);
        output order, keys, high, best, worst, tops;
    """
    built = build_program(source, target)
    hard = np.array([2, -np.nan, 0.0, -0.0, -np.inf, np.nan, -1], np.float32)
    for n in (7, 33, 129):
        x = np.concatenate([hard, np.full(n - 7, np.nan, np.float32)])
        got = fus.run(built, {"x": x})
        assert got["order"].tolist() == [4, 6, 2, 3, 0, 1, 5, *range(7, n)]
        assert np.array_equal(got["keys"], x[got["order"]], equal_nan=True)
        assert np.signbit(got["keys"][2:4]).tolist() == [False, True]
        assert np.isnan(got["high"]) and got["best"] == got["worst"] == 1
        assert np.isnan(got["tops"]).tolist() == [n > 7, True]
    got = fus.run(built, {"x": np.array([-8, -3, -5, -3], np.float32)})
    assert (got["high"], got["best"], got["tops"].tolist()) == (-3, 1, [-5, -3])
    with pytest.raises(fus.Error, match=r"program.fus:4:\d+: error: batch.max needs at least one"):
        fus.run(built, {"x": hard[:0]})


@pytest.mark.parametrize("reproducible", [False, True])
def test_an_index_outside_a_table_names_the_line_and_the_element(target, reproducible):
    source = """table f32[V, 2] t;
        input i32 i, j, k; input i64 m;
        a = t[i, j];
        b = batch.scatter_add(V, k, a);
        c = batch.take(a, m);
        output b, c;
    """
    step = fus.compile(source=source, target=target, reproducible=reproducible)
    table, zeros = np.ones((3, 2), np.float32), np.zeros(40, np.int32)
    good = {"t": table, "i": zeros, "j": zeros, "k": zeros, "m": zeros.astype(np.int64)}
    assert step(**good).b.tolist() == [40, 0, 0]
    wrong = [("i", 3, 3), ("i", -1, 3), ("j", 2, 3), ("j", -1, 3), ("k", 3, 4), ("k", -(2**31), 4)]
    for name, index, line in [*wrong, ("m", 40, 5), ("m", -41, 5), ("m", 2**62, 5)]:
        indices = good[name].copy()
        indices[37] = index
        with pytest.raises(fus.Error, match=rf":{line}:\d+: .* out of range in element 37"):
            step(**good | {name: indices})
    with pytest.raises(fus.Error, match=r":3:\d+: .* out of range in element 0"):
        step(**good | {"t": table[:0]})


@pytest.mark.parametrize(
    "machine",
    [pytest.param("cpu", marks=pytest.mark.long), pytest.param("cuda", marks=pytest.mark.gpu)],
)
def test_a_table_of_over_two_billion_scalars(machine):
    source = "table u8[H, W] t; input i32 y, x; v = t[y, x] + t[y, x - 1]; output v;"
    table = np.zeros((2**16 + 3, 2**15), np.uint8)
    table[-1, -2:] = 3, 4
    arrays = {"t": table, "y": [0, len(table) - 1], "x": [1, 2**15 - 1]}
    assert run_program(source, arrays, machine)["v"].tolist() == [0, 7]


def test_indices_that_pass_32_bits_on_the_way(target):
    source = """
        table i32[V] t;
        input i32 k;
        i = batch.index();
        a = t[(i * 2 ** 31 + k) % V] + t[clip(i64(k) + 2 ** 31 - 1 - i, 0, V - 1)];
        b = t[(i - 5) // V + 1] + t[(i - 5) % V] + t[minimum(i64(k) * k, V - 1)];
        output a, b;
    """
    t, k = np.arange(7) ** 2, np.array([0, 2**31 - 1, -(2**31), 65536, -1] * 4)
    got, i = run_program(source, {"t": t, "k": k}, target), np.arange(20)
    assert np.array_equal(got["a"], t[(i * 2**31 + k) % 7] + t[np.clip(k + 2**31 - 1 - i, 0, 6)])
    assert np.array_equal(got["b"], t[(i - 5) // 7 + 1] + t[(i - 5) % 7] + t[np.minimum(k * k, 6)])
