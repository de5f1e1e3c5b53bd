"""Dask arrays in give Dask arrays out, on a cluster of two worker processes."""

from itertools import accumulate

import numpy as np
import pytest
from array_kinds import PICK, STEP, U, compiled, need, picks, step, whole_numbers
from batch_programs import COUNT, GATHER, SORT, SUMMARY, gather, mesh, summary

import fus

A, X = whole_numbers(6, 10, 3, 3), whole_numbers(6, 10, 3)


@pytest.fixture
def da():
    return need("dask.array")


def test_on_a_cluster(da):
    distributed = need("distributed")
    a, x = da.from_array(A, (4, 3, 2, 3)), da.from_array(X, (2, 5, 1))
    results = compiled(STEP)(a, x, da.from_array(U, 2), 2)
    values, indices = picks(60, 47)
    values, indices = values.reshape(6, 10, 3), indices.reshape(6, 10)
    failing = compiled(PICK)(da.from_array(values, 3), da.from_array(indices, 4), 2).y
    assert all(isinstance(result, da.Array) and result.npartitions > 1 for result in results)

    arguments = mesh((60,))
    across = compiled(SUMMARY)(*(da.from_array(array, 7) for array in arguments))

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )  # fmt: skip
    with cluster, distributed.Client(cluster):
        expected = (*step(A, X), *summary(*arguments))
        for result, right in zip(da.compute(*results, *across), expected, strict=True):
            np.testing.assert_array_equal(result, right, strict=True)
        with pytest.raises(fus.ElementError, match="in element 47"):
            failing.compute()


def test_uniform_outputs_and_programs_of_uniforms(da):
    y, t = compiled(PICK)(*(da.from_array(array, 3) for array in picks(10)), s=2)
    assert (y.compute().tolist(), t.shape, t.compute()) == ([2] * 10, (), 4)
    twice = compiled("uniform f32[3, 3] U; V = U * 2; output V;")
    np.testing.assert_array_equal(twice(da.from_array(U, 2)).compute(), U * 2)


def test_calls_that_differ_only_in_a_uniform_or_in_the_program_stay_apart(da):
    a, x = da.from_array(A, 3), da.from_array(X, 3)
    halved = compiled(STEP.replace("* s", "/ s"))
    outputs = compiled(STEP)(a, x, U, 2).y, compiled(STEP)(a, x, U, 3).y, halved(a, x, U, 2).y
    for y, s in zip(da.compute(*outputs), (2, 3, 0.5), strict=True):
        np.testing.assert_array_equal(y, step(A, X, U, s)[1])


def assert_computes(da, results, expected):
    for result, right in zip(da.compute(*results), expected, strict=True):
        np.testing.assert_array_equal(result, right, strict=True)


@pytest.mark.parametrize(
    ("batch", "chunks"), [((40,), -1), ((40,), ((0, 1, 30, 0, 9),)), ((13, 4), (2, 3))]
)
def test_any_chunks_give_the_whole_batchs_results(da, batch, chunks):
    x, i, nodes = mesh(batch)
    results = compiled(SUMMARY)(
        da.from_array(x, 3 if chunks != -1 else -1), da.from_array(i), nodes
    )
    assert_computes(da, results, summary(x, i, nodes))
    lazy = da.from_array(i, chunks), da.from_array(nodes, 2), nodes[:, 0]
    assert_computes(da, compiled(GATHER)(*lazy), gather(i, nodes))
    cut = da.from_array(x, (*lazy[0].chunks, 1))
    assert_computes(da, compiled(SUMMARY)(cut, *lazy[:2]), summary(x, i, nodes))


def test_a_fault_in_a_later_pass_and_an_empty_batch(da):
    x, i, nodes = mesh((40,))
    i[33] = 7
    with pytest.raises(fus.ElementError, match="in element 33"):
        compiled(SUMMARY)(da.from_array(x, 9), da.from_array(i, 9), nodes).centred.compute()
    with pytest.raises(fus.EmptyBatchError):
        compiled(SUMMARY)(da.from_array(x[:0]), da.from_array(i[:0]), nodes).top.compute()
    assert compiled(COUNT)(da.from_array(np.array(5)), n=2).compute().tolist() == [5, 6]


@pytest.mark.long
def test_sums_do_not_drift_over_chunks(da):
    program = compiled("input f32 x; s = batch.sum(x); c = batch.cumsum(x); output s, c;")
    x = np.array([2**24, *[1] * 40, -(2**24)], "f4")
    exact = x.cumsum(dtype=float).astype("f4")
    assert_computes(da, program(da.from_array(x, 1)), (exact[-1], exact))


@pytest.mark.long
def test_own_functions_keep_the_order_of_chunks(da, target):
    source = """input i64[2, 2] A; input f32 x;
    running = batch.scan(matmul, A); product = batch.reduce(matmul, A, [[1, 0], [0, 1]]);
    variance = batch.mean((x - batch.mean(x)) ** 2);
    output running, product, variance;"""
    A, x = np.random.default_rng(0).integers(-2, 3, (64, 2, 2)), whole_numbers(64)
    A[:, 0, 0], A[:, 1, 1] = 1, 1 + A[:, 0, 1] * A[:, 1, 0]  # No product is zero.
    running = np.array([*accumulate(A, np.matmul)])
    results = compiled(source, target)(da.from_array(A, 9), da.from_array(x, 20))
    assert_computes(da, results[:2], (running, running[-1]))
    np.testing.assert_allclose(results.variance.compute(), x.var(), rtol=1e-6)


def test_a_sort_takes_only_one_chunk(da):
    x = whole_numbers(20)
    np.testing.assert_array_equal(compiled(SORT)(da.from_array(x)).compute(), np.sort(x))
    with pytest.raises(fus.ArgumentError, match=r"batch.sort at program.fus:1:.* in 3 chunks"):
        compiled(SORT)(da.from_array(x, 7))


def test_wrong_arguments_are_refused_before_anything_runs(da):
    a, x = da.from_array(A), da.from_array(X)
    for arguments, named, message in [
        ((a, x.astype(float)), {}, "x must be .* holds float64"),
        ((a, X), {}, "x must be a Dask array, not numpy.ndarray"),
        ((a[a[:, 0, 0, 0] > 0], x), {}, "the size of A is unknown"),
        ((a, x), {"out": (a, x)}, "takes no out"),
    ]:
        with pytest.raises(fus.ArgumentError, match=message):
            compiled(STEP)(*arguments, U, 2, **named)
