"""Programs across the batch, each with its arguments for any N and its meaning in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import fus
from fus.arrays import converted


class Case(NamedTuple):
    source: str
    draw: Callable
    expect: Callable
    least_n: int = 0


def assert_right(built, case, n, seed=0):
    arrays = converted(built.ports, case.draw(np.random.default_rng(seed), n))[0]
    got = fus.run(built, arrays, n)
    wide = {
        k: a.astype(np.result_type(a, float)) if a.dtype.kind in "fc" else a
        for k, a in arrays.items()
    }
    for (name, actual), expected in zip(got.items(), case.expect(**wide), strict=True):
        expected, where = np.asarray(expected), f"{name} at N = {n}"
        assert actual.shape == expected.shape, where
        if actual.dtype.kind in "fc":
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(actual, expected, 3e-6, 3e-6 * scale, err_msg=where)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=where)


def scattered(ufunc, start, rows, index, x):
    table = np.full((rows, *x.shape[index.ndim :]), start, x.dtype)
    ufunc.at(table, index, x)
    return table


def running(function, items):
    """An inclusive scan by doubling."""
    items, distance = [item.copy() for item in items], 1
    while distance < len(items[0]):
        combined = function(*(i[:-distance] for i in items), *(i[distance:] for i in items))
        for item, new in zip(items, combined, strict=True):
            item[distance:] = new
        distance *= 2
    return items


SCALARS = Case(
    """
    input f32 x; input i32 k;
    total = batch.sum(x); count = batch.sum(k > 0);
    some = batch.any(k == 3); every = batch.all(k < 9);
    sums = batch.cumsum(x); offsets = batch.cumsum(k);
    ordered = batch.sort(x); order = batch.argsort(k);
    kept = batch.filter(k > 0, x); where_kept = batch.filter(k > 0, batch.index());
    bins = batch.scatter_add(19, k + 9, x); tops = batch.scatter_max(19, k + 9, batch.index());
    mirrored = batch.take(k, -1 - batch.index()); size = batch.size();
    output total, count, some, every, sums, offsets, ordered, order, kept, where_kept, bins, tops,
        mirrored, size;
    """,
    lambda rng, n: {"x": rng.random(n), "k": rng.integers(-9, 10, n)},
    lambda x, k: (
        *(x.sum(), (k > 0).sum(), (k == 3).any(), (k < 9).all(), x.cumsum(), k.cumsum()),
        *(np.sort(x), np.argsort(k, kind="stable"), x[k > 0], np.flatnonzero(k > 0)),
        np.bincount(k + 9, x, 19),
        scattered(np.maximum, np.iinfo(np.int64).min, 19, k + 9, np.arange(len(k))),
        *(k[::-1], len(k)),
    ),
)

EXTREMES = Case(
    """
    input f32[3] x; input u32 k;
    low = batch.min(x); high = batch.max(k); first = batch.argmin(k); best = batch.argmax(x);
    winner = batch.take(x, first);
    spread = sqrt(batch.mean((x - batch.mean(x)) ** 2) + 1);
    scaled = (x - low) / spread;
    output low, high, first, best, winner, spread, scaled;
    """,
    lambda rng, n: {"x": rng.standard_normal((n, 3)), "k": rng.integers(0, 50, n)},
    lambda x, k: (
        *(x.min(0), k.max(), k.argmin(), x.argmax(0), x[k.argmin()]),
        np.sqrt(x.var(0) + 1),
        (x - x.min(0)) / np.sqrt(x.var(0) + 1),
    ),
    least_n=1,
)


def _in_order(M, a, b, modulus):
    (products,) = running(lambda p, q: [p @ q % modulus], [M])
    _, state = running(lambda a1, b1, a2, b2: (a1 * a2, b1 * a2 + b2), [a, b])
    return products, products[-1] if len(M) else np.eye(2), state


IN_ORDER = Case(
    """
    input i32[2, 2] M; input f32 a, b; uniform i32 modulus;
    def times(p, q) { return p @ q % modulus; }
    def then(p, q) { a1, b1 = p; a2, b2 = q; return a1 * a2, b1 * a2 + b2; }
    products = batch.scan(times, M);
    product = batch.reduce(times, M, [[1, 0], [0, 1]]);
    gain, state = batch.scan(then, (a, b));
    output products, product, state;
    """,
    lambda rng, n: {
        "M": np.array([[[1, 1], [0, 1]], [[1, 0], [1, 1]]])[rng.integers(0, 2, n)],
        "a": rng.random(n),
        "b": rng.random(n),
        "modulus": 10007,
    },
    _in_order,
)


def _mesh(nodes, image, cell, y, x):
    pull = nodes[cell] - nodes[cell].mean(1, keepdims=True)
    degree = np.bincount(cell.ravel(), minlength=len(nodes))
    moved = nodes - scattered(np.add, 0, len(nodes), cell, pull) / np.maximum(degree, 1)[:, None]
    return moved, moved[cell[:, 0]], image[y, x] + image[y, x, :1], len(nodes) * image.shape[1]


TABLES = Case(
    """
    table f32[V, 3] nodes; table u8[H, W, 2] image;
    input i32[4] cell; input i64 y, x;
    pull = nodes[cell] - mean(nodes[cell], axis=0);
    degree = batch.scatter_add(V, cell, 1);
    moved = nodes - batch.scatter_add(V, cell, pull) / maximum(degree, 1)[:, None];
    corner = moved[cell[0]];
    pixel = image[y, x] + image[y, x, 0];
    cells = V * W;
    output moved, corner, pixel, cells;
    """,
    lambda rng, n: {
        "nodes": rng.standard_normal((n // 3 + 2, 3)),
        "image": rng.integers(0, 100, (5, 7, 2), np.uint8),
        "cell": rng.integers(0, n // 3 + 2, (n, 4)),
        "y": rng.integers(0, 5, n),
        "x": rng.integers(0, 7, n),
    },
    _mesh,
)


def matrices(size):
    """Elements that are worth several lanes."""
    return Case(
        f"""
        table f32[V, {size}, {size}] basis;
        input f32[{size}, {size}] A; input i32 k;
        B = A @ basis[k];
        total = batch.sum(B); sums = batch.cumsum(B);
        kept = batch.filter(k != 1, A); groups = batch.scatter_add(V, k, B);
        output total, sums, kept, groups;
        """,
        lambda rng, n: {
            "basis": rng.random((3, size, size)),
            "A": rng.random((n, size, size)),
            "k": rng.integers(0, 3, n),
        },
        lambda basis, A, k: (
            *((A @ basis[k]).sum(0), (A @ basis[k]).cumsum(0), A[k != 1]),
            scattered(np.add, 0, 3, k, A @ basis[k]),
        ),
    )


COMPLEX = Case(
    """
    table c64[V, 2] weights;
    input c64[2] z; input i32 k; input f16 h;
    w = z * weights[k];
    total = batch.sum(w); sums = batch.cumsum(w); bins = batch.scatter_add(V, k, w);
    kept = batch.filter(k > 0, w); halves = batch.filter(k > 0, f16(h));
    output total, sums, bins, kept, halves;
    """,
    lambda rng, n: {
        "weights": rng.random((4, 2)) + 1j,
        "z": rng.random((n, 2)) + 1j * rng.random((n, 2)),
        "k": rng.integers(0, 4, n),
        "h": rng.random(n).astype(np.float16),
    },
    lambda weights, z, k, h: (
        *((z * weights[k]).sum(0), (z * weights[k]).cumsum(0)),
        *(scattered(np.add, 0, 4, k, z * weights[k]), (z * weights[k])[k > 0], h[k > 0]),
    ),
)

CASES = {
    "scalars": SCALARS,
    "extremes": EXTREMES,
    "in_order": IN_ORDER,
    "tables": TABLES,
    "complex": COMPLEX,
    "matrices": matrices(6),
}
