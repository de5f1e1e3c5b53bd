"""Calls across the batch give NumPy's results on the whole batch, in graphs with nothing spare."""

from itertools import accumulate

import numpy as np
import pytest
from program_runner import all_calls, kinds, parse

from dag_interpreter import EmptyBatch, run_batch
from fus_ir.dag import MOST_FILTERS, BatchCall
from fus_ir.diagnostics import Error

HEADER = """table f32[V] t; input f32 x; input f32[2] v; input i32 k; input i32[2] pair;
input f32[2, 2] A; input u32 w; input f16 h; uniform f32 u; uniform i32 j;
def add(a, b) { return a + b; }
def last(a, b) { return b; }
def affine(f, g) { return f[0] * g[0], f[1] * g[0] + g[1]; }
def capped(a, b) { return minimum(a + b, u + t[0] ** 0); }
def centred(a) { return a - batch.mean(a); }
def twice_centred(a) { return centred(centred(a) ** 2); }
def number(scale) { return scale * batch.index(); }
def both(a, b) { return a + 1, b * 2; }
def histogram(size, i) { return batch.scatter_add(size, i, 1); }
"""
N = 5
random = np.random.default_rng(0)
x, v, A, t = (random.normal(size=s).astype(np.float32) for s in (N, (N, 2), (N, 2, 2), 4))
k, pair = np.int32([2, 0, 3, 0, 2]), random.integers(0, 4, (N, 2), np.int32)
w, h = np.full(N, 2**32 - 1, np.uint32), x.astype(np.float16)
u, j = np.float32(1.5), np.int32(1)
ARGUMENTS = {"t": t, "x": x, "v": v, "k": k, "pair": pair, "A": A, "w": w, "h": h, "u": u, "j": j}
EMPTY = {name: a if name in "tuj" else a[:0] for name, a in ARGUMENTS.items()}


def scattered(ufunc, start, index, values):
    ufunc.at(start, index, values)
    return start


def f32_zeros(*shape):
    return np.zeros(shape, np.float32)


CASES = {
    "y = batch.index() * batch.size();": np.arange(N) * N,
    "y = number(2);": 2 * np.arange(N),
    "y = 0; for i in range(j) { y += number(j); }": np.arange(N),
    "y = batch.index() ** 0;": np.ones(N, int),
    "y = batch.size();": np.int64(N),
    "y = batch.sum(v);": v.sum(axis=0),
    "y = batch.sum(k);": k.sum(),
    "y = batch.sum(w);": w.sum(),
    "y = batch.sum(x > 0);": (x > 0).sum(),
    "y = batch.sum(h);": h.sum(dtype=np.float32),
    "y = batch.sum(1j * x);": (1j * x).sum(),
    "y = batch.sum(u) + batch.sum(1);": np.float32(N * 2.5),
    "y = batch.mean(k);": k.mean(dtype=np.float32),
    "y = batch.max(A.T) - batch.min(A);": A.max(axis=0).T - A.min(axis=0),
    "y = [batch.max(k > 2), batch.min(k > 2)];": np.array([True, False]),
    "y = batch.argmax(v) + 10 * batch.argmin(k);": v.argmax(axis=0) + 10 * k.argmin(),
    "y = [batch.any(k), batch.all(k)];": np.array([True, False]),
    "y = batch.cumsum(v);": v.cumsum(axis=0),
    "y = batch.cumsum(1);": np.arange(1, N + 1),
    "y = batch.sort(x);": np.sort(x),
    "y = batch.sort(k > 0);": np.sort(k > 0),
    "y = batch.argsort(k);": np.argsort(k, kind="stable"),
    "y = batch.take(v, batch.argsort(k));": v[np.argsort(k, kind="stable")],
    "y = batch.take(A, pair - 1);": A[pair - 1],
    "y = batch.take(h, -1);": h[-1],
    "y = batch.take(v, batch.argmax(x));": v[x.argmax()],
    "y = batch.take(u, k) + batch.take(2, j);": np.full(N, 3.5, np.float32),
    "a, b = batch.take((x, k), k); y = a * b;": x[k] * k[k].astype(np.float32),
    "a, b = both(k, j); c = batch.take(a, b); y = c;": k[2] + 1,
    "y = batch.filter(k, v);": v[k != 0],
    "a, y = batch.filter(x > 0, (v, h));": h[x > 0],
    "y = batch.filter(True, 7);": np.full(N, 7),
    "y = batch.reduce(add, k, 0);": k.sum(dtype=np.int32),
    "y = batch.reduce(maximum, v, -inf);": v.max(axis=0),
    "y = batch.reduce(last, x, 0);": x[-1],
    "y = batch.scan(matmul, A);": np.array([*accumulate(A, np.matmul)]),
    "y = batch.scan(capped, abs(x));": np.minimum(abs(x).cumsum(), 2.5),
    "a, y = batch.scan(affine, (u, x));": np.array([*accumulate(x, lambda s, b: s * u + b)]),
    "y, b = batch.reduce(affine, (u, x), (1, 0));": u**N,
    "y = batch.scatter_add(V, k, v);": scattered(np.add, f32_zeros(4, 2), k, v),
    "y = batch.scatter_add(len(t), pair, x);": scattered(np.add, f32_zeros(4), pair, x[:, None]),
    "y = batch.scatter_add(4, pair, v[None]);": scattered(
        np.add, f32_zeros(4, 2), pair, v[:, None]
    ),
    "y = batch.scatter_min(V, k, x);": scattered(np.minimum, f32_zeros(4) + np.inf, k, x),
    "y = batch.scatter_max(V, k, x > -9);": np.bincount(k) > 0,
    "y = histogram(V, k);": np.bincount(k),
    "y = histogram(4, k)[k];": np.bincount(k)[k],
    "y = twice_centred(x);": (x - x.mean()) ** 2 - x.var(),
    "y = x; for i in range(70) { y = y / batch.max(abs(y)); }": x / abs(x).max(),
    "y = x; for i in range(70) { if i == 3 { y = batch.sum(y); } }": x.sum(),
    "a, b = both(x, batch.sum(x)); y = b;": 2 * x.sum(),
    "batch = x; y = batch.sum();": x,
}


@pytest.mark.parametrize("body", CASES)
def test_the_result_is_numpys(body):
    [y] = run_batch(parse(f"{HEADER} {body} output y;"), ARGUMENTS)
    assert (y.dtype, y.shape) == (CASES[body].dtype, CASES[body].shape)
    np.testing.assert_allclose(y, CASES[body], rtol=2e-5, atol=1e-6)


def test_with_no_elements_reductions_give_their_identity():
    dag = parse(f"""{HEADER} a = batch.sum(v); b = batch.all(k); c = batch.cumsum(x);
        d, e = batch.reduce(affine, (x, v), (1, [2, 3])); f = batch.scatter_max(V, k, x);
        output a, b, c, d, e, f;""")
    outputs = [y.tolist() for y in run_batch(dag, EMPTY)]
    assert outputs == [[0, 0], True, [], 1, [2, 3], [-np.inf] * 4]
    with pytest.raises(EmptyBatch):
        run_batch(parse(f"{HEADER} y = batch.max(x); output y;"), EMPTY)


@pytest.mark.parametrize(
    "call", ["batch.take(1, k + 2)", "batch.scatter_add(V, k - 1, x)", "batch.take(x, u64(-k))"]
)
def test_an_index_out_of_range_fails_the_run(call):
    with pytest.raises(IndexError):
        run_batch(parse(f"{HEADER} y = {call}; output y;"), ARGUMENTS)


def test_a_program_needs_no_input():
    dag = parse("y = batch.index() ** 2; total = batch.sum(y); output y, total;")
    assert [y.tolist() for y in run_batch(dag, {}, n=4)] == [[0, 1, 4, 9], 14]


def test_equal_calls_are_merged_and_dead_ones_dropped():
    dag = parse(f"""{HEADER} unused = batch.sort(x); y = batch.sum(x) + centred(x);
        z = batch.scan(add, x) * batch.scan(add, x); output y, z;""")
    calls = [call.id for call in all_calls(dag.main) if isinstance(call, BatchCall)]
    assert calls == ["batch_sum", "batch_scan"]
    assert list(dag.functions) == ["add"]


def test_each_filtered_output_has_a_filter_of_its_own():
    def outputs(count):
        names = [f"y{n}" for n in range(count)]
        return parse(
            f"{HEADER} {' = '.join(names)} = batch.filter(x > 0, x); output {', '.join(names)};"
        )

    assert kinds(outputs(MOST_FILTERS).main) == ["greater", *["batch_filter"] * MOST_FILTERS]
    with pytest.raises(Error, match="outputs 16 filters; the limit is 15"):
        outputs(MOST_FILTERS + 1)
