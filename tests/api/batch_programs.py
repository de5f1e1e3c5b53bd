"""Programs with tables and calls across the batch, and NumPy's results for them."""

import numpy as np

GATHER = """input i32 i; table f32[V, 3] nodes; table f32[V] masses;
y = nodes[i] * masses[i]; doubled = nodes * 2; output y, doubled;"""
SUMMARY = """input f32[3] x; input i32 i; table f32[V, 3] nodes;
centred = batch.cumsum(x) - batch.sum(x) + nodes[i];
place = batch.index() + batch.size();
kept = batch.filter(x[0] > 0, x);
top = batch.argmax(x);
load = batch.scatter_add(V, i, x);
output centred, place, kept, top, load;"""
SORT = "input f32 x; y = batch.sort(x); output y;"
COUNT = "uniform i64 start; y = start + batch.index(); output y;"


def mesh(batch, rows=7):
    """Arguments for SUMMARY, on which its sums are exact in any order."""
    random = np.random.default_rng(rows)
    x, nodes = (random.integers(-9, 10, (*axes, 3)).astype("f4") for axes in (batch, [rows]))
    return x, random.integers(0, rows, batch, np.int32), nodes


def gather(i, nodes):
    """The masses are the nodes' first column."""
    return nodes[i] * nodes[i, :1], nodes * 2


def summary(x, i, nodes):
    flat, load = x.reshape(-1, 3), np.zeros_like(nodes)
    np.add.at(load, i, x)
    centred = (flat.cumsum(0) - flat.sum(0)).reshape(x.shape) + nodes[i]
    place = np.arange(i.size).reshape(i.shape) + i.size
    return centred, place, flat[flat[:, 0] > 0], flat.argmax(0), load
