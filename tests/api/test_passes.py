"""A program's passes are valid DAGs, and on any chunks they give what it gives on the whole batch.

The interpreter runs both sides, so nothing is compiled.
"""

from collections import defaultdict

import numpy as np
import pytest

from dag_interpreter import run_batch
from fus.passes import BuiltPasses
from fus_compiler.chunking.passes import split_into_passes
from fus_compiler.chunking.reach import is_batch_wide, needs_n, obstacle_to_chunks
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_source
from fus_ir.types import BATCH_SIZE
from fus_ir.verify import verify_graphs

HEADER = """table f32[V] t; input f32 x; input f32[3] gaps; input i32 k; input f64[2, 2] A;
input f16 h; uniform i32 j;
def last(a, b) { return b; }
def affine(f, g) { return f[0] * g[0], f[1] * g[0] + g[1]; }
def capped(a, b) { return minimum(a + b, abs(t[0]) + V + batch.size()); }
def number(scale) { return scale * batch.index(); }
def centred(a) { return a - batch.mean(a); }
"""
N = 11
random = np.random.default_rng(0)
GAPS = np.ones((N, 3), "f4")
GAPS[[4, 9], 0], GAPS[[3, 8], 1], GAPS[[6, 10], 2] = np.nan, 5, -5
INPUTS = {
    "x": random.normal(size=N).astype("f4"),
    "gaps": GAPS,
    "k": random.integers(0, 4, N, np.int32),
    "A": random.normal(size=(N, 2, 2)),
    "h": random.normal(size=N).astype("f2"),
}
SHARED = {"t": random.normal(size=4).astype("f4"), "j": np.int32(2)}

BODIES = [
    "y = batch.index() * batch.size();",
    "y = 0; for i in range(j) { if k > i { y += number(j); } else { y -= batch.size(); } }",
    "y = batch.size();",
    "y = batch.sum(k) + batch.sum(1j * x) + batch.sum(j) + batch.mean(h);",
    "y = [batch.min(gaps), batch.max(gaps)];",
    "y = [batch.argmin(gaps), batch.argmax(gaps)];",
    "y = [batch.argmin(k), batch.argmax(k), batch.argmax(k > 1), batch.argmin(j)];",
    "y = [batch.any(k > 2), batch.all(k), batch.any(k > 9), batch.all(k < 9)];",
    "y = batch.cumsum(A) + batch.cumsum(1) + batch.cumsum(batch.cumsum(x));",
    "y = batch.scan(matmul, A) + batch.reduce(matmul, A, eye(2));",
    "y = batch.scan(capped, 4 * abs(x)) + batch.reduce(last, x, 0);",
    "a, y = batch.scan(affine, (x, gaps[1:]));",
    "y = batch.filter(x > batch.mean(x), batch.index());",
    "a, y = batch.filter(k, (x, h));",
    "y = batch.scatter_add(V, k, gaps) * 2;",
    "y = batch.scatter_min(6, k, x) + batch.scatter_max(6, k, x);",
    "y = x / batch.scatter_add(V, k, 1)[k] + V;",
    "y = centred(centred(x) ** 2);",
    "a = t * batch.max(x); y = a[k] - batch.sum(a[k]);",
]


def passes_of(body, outputs="y"):
    dag = parse_source(f"{HEADER} {body} output {outputs};")
    return dag, split_into_passes(dag)


def run_in_chunks(passes, counts):
    """The results of each call, by name."""
    dags = [passes.finish, *(d for each in passes.passes for d in (each.over_chunk, each.merge))]
    ends, results = np.cumsum(counts), defaultdict(list)

    def run(dag, values, chunk):
        verify_graphs(dag)
        assert chunk is not None or not needs_n(dag)
        if chunk is not None:
            rows = slice(ends[chunk] - counts[chunk], ends[chunk])
            values = values | {name: array[rows] for name, array in INPUTS.items()}
        arrays = run_batch(dag, values, None if chunk is None else counts[chunk])
        for name, array in zip(dag.outputs, arrays, strict=True):
            results[name].append(array)
        return dict(zip(dag.outputs, arrays, strict=True))

    BuiltPasses(passes, {dag.name: dag for dag in dags if dag}).run(SHARED, counts, run)
    return results


@pytest.mark.parametrize("body", BODIES)
def test_chunks_give_the_whole_batchs_result(body):
    dag, passes = passes_of(body)
    assert is_batch_wide(dag)
    [expected] = run_batch(dag, INPUTS | SHARED)
    for counts in ([1] * N, [4, 1, 6]):
        parts = run_in_chunks(passes, counts)["y"]
        y = np.concatenate(parts) if ports(dag)[-1].value.extent == (BATCH_SIZE,) else parts.pop()
        np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("y = x * 2; z = batch.sum(y) + batch.max(k);", 1),
        ("z = batch.sum(x); y = batch.cumsum(x) / z;", 2),
        ("y = centred(x); z = batch.sum(y * y);", 2),
    ],
)
def test_independent_calls_share_a_pass(body, count):
    assert len(passes_of(body, "y, z")[1].passes) == count


@pytest.mark.parametrize("call", ["sort(x)", "argsort(x)", "take(x, k)"])
def test_what_needs_the_whole_batch_is_named(call):
    obstacle = obstacle_to_chunks(parse_source(f"{HEADER} y = batch.{call}; output y;"))
    assert obstacle.startswith(f"batch.{call.partition('(')[0]} at program.fus:8:")
