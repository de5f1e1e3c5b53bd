"""Tables, filters and calls across the batch, on every kind of array."""

import inspect
import re

import numpy as np
import pytest
from array_kinds import JAX, WRITABLE, compiled, kinds, need, open_kind, whole_numbers
from batch_programs import COUNT, GATHER, SORT, SUMMARY, gather, mesh, summary

import fus

TORCH = kinds("torch-cpu-cpu", "torch-cuda-cuda")


@pytest.mark.parametrize("batch", [(1,), (300,), (4, 5)])
def test_the_whole_batch(kind, batch):
    arguments = mesh(batch)
    results = compiled(SUMMARY, kind.target)(*map(kind.make, arguments))
    kind.assert_equal(results, summary(*arguments))


@pytest.mark.parametrize("rows", [1, 7, 5000])
def test_a_table_is_an_array_of_any_strides_a_host_array_or_a_list(kind, rows):
    _, i, nodes = mesh((20,), rows)
    program, masses = compiled(GATHER, kind.target), nodes[:, 0]
    for tables in [(kind.make(nodes), kind.make(nodes)[:, 0]), (nodes, masses.tolist())]:
        kind.assert_equal(program(kind.make(i), *tables), gather(i, nodes))


@pytest.mark.parametrize(
    ("masses", "message"),
    [
        (np.ones(6, "f4"), "masses must be f32[V], but has the shape [6], and nodes makes V 7"),
        ([1, 2], "masses must be f32[V], but has the shape [2], and nodes makes V 7"),
        (np.ones((7, 1), "f4"), "masses must be f32[V], but has the shape [7, 1]"),
        (np.ones(7, "f2"), "masses must be f32[V], but holds float16"),
        (2.0, "masses must be f32[V], but has the shape []"),
    ],
)
def test_a_wrong_table_is_named(kind, masses, message):
    i, nodes = map(kind.make, mesh((20,))[1:])
    for given in (masses, kind.make(masses) if isinstance(masses, np.ndarray) else masses):
        with pytest.raises(fus.ArgumentError, match=re.escape(message)):
            compiled(GATHER, kind.target)(i, nodes, given)


def test_an_extreme_of_no_elements_names_its_line(kind):
    with pytest.raises(fus.EmptyBatchError, match=r"(?s)^program.fus:5:.*batch.argmax"):
        compiled(SUMMARY, kind.target)(*map(kind.make, mesh((0,))))


def test_with_no_input_n_is_given_and_a_uniform_decides_the_kind(kind):
    program = compiled(COUNT, kind.target)
    kind.assert_equal([program(kind.make(np.array(5)), n=4)], [np.arange(5, 9)])
    assert (program(5, n=2).tolist(), program(5, n=0).tolist()) == ([5, 6], [])


def test_n_is_checked_and_only_where_no_input_tells_it():
    assert list(inspect.signature(compiled(COUNT)).parameters) == ["start", "n", "out"]
    for n, message in [(None, "give it as n="), (-1, "not -1"), (2.0, "not 2.0"), (2**70, "not 1")]:
        with pytest.raises(fus.ArgumentError, match=message):
            compiled(COUNT)(5, n=n)
    with pytest.raises(fus.ArgumentError, match="there is no argument n"):
        compiled(SORT)(whole_numbers(3), n=3)
    assert compiled(COUNT.replace("start", "n"))(n=5, n_=2).tolist() == [5, 6]


@pytest.mark.parametrize("kind", WRITABLE, indirect=True)
@pytest.mark.parametrize("over_x", ["centred", "kept"])
def test_outputs_over_inputs_and_tables(kind, over_x):
    arguments = mesh((5000,))
    x, i, nodes = map(kind.make, arguments)
    program = compiled(SUMMARY, kind.target)
    out = [{over_x: x, "load": nodes}.get(slot.name) for slot in program.outputs]
    expected = summary(*arguments)
    kind.assert_equal(program(x, i, nodes, out=out), expected)
    written = expected[0 if over_x == "centred" else 2]
    kind.assert_equal((x[: len(written)], nodes), (written, expected[-1]))


@pytest.mark.parametrize("kind", WRITABLE, indirect=True)
def test_a_take_into_the_array_that_it_takes_from(kind):
    program = compiled("input f32 x; y = batch.take(x, -1 - batch.index()); output y;", kind.target)
    x = kind.make(np.arange(5000, dtype="f4"))
    kind.assert_equal([program(x, out=x)], [np.arange(5000, dtype="f4")[::-1]])


def test_reproducible_reaches_the_plan_and_a_given_plan_must_be_so():
    assert fus.compile(source=GATHER, target="cpu", reproducible=True).plan.reproducible
    with pytest.raises(fus.ArgumentError, match="this one is not reproducible"):
        fus.compile(source=GATHER, plan=compiled(GATHER).plan, reproducible=True)


@pytest.mark.parametrize("kind", JAX, indirect=True)
def test_jax_maps_over_whole_batches_and_cannot_trace_a_filter(kind):
    jax, x = need("jax"), whole_numbers(4, 50)
    kind.assert_equal([jax.vmap(compiled(SORT, kind.target))(kind.make(x))], [np.sort(x)])
    _, i, nodes = mesh((20,))
    results = jax.jit(compiled(GATHER, kind.target))(*map(kind.make, (i, nodes, nodes[:, 0])))
    kind.assert_equal(results, gather(i, nodes))
    with pytest.raises(fus.ArgumentError, match="kept is filtered, and in a function that JAX"):
        jax.jit(compiled(SUMMARY, kind.target))(*map(kind.make, mesh((9,))))


@pytest.mark.parametrize("kind", TORCH, indirect=True)
def test_torch_compile_knows_the_sizes_and_that_a_filters_is_the_datas(kind):
    torch = need("torch")
    program, count = compiled(SUMMARY, kind.target), compiled(COUNT, kind.target)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def model(x, i, nodes):
        results = program(x, i, nodes)
        return results.kept * 2, results.load + nodes, count(results.top[0], n=len(x))

    for n, rows in ((9, 7), (30, 4), (50, 6)):
        arguments = mesh((n,), rows)
        *_, kept, top, load = summary(*arguments)
        expected = kept * 2, load + arguments[2], top[0] + np.arange(n)
        kind.assert_equal(model(*map(kind.make, arguments)), expected)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_filter_may_break_the_graph():
    torch, program, arguments = need("torch"), compiled(SUMMARY), mesh((9,))
    model = torch.compile(lambda *arrays: program(*arrays).kept * 2, backend="eager")
    np.testing.assert_array_equal(model(*map(torch.tensor, arguments)), summary(*arguments)[2] * 2)


@pytest.mark.gpu
def test_a_graph_captures_a_sort_and_refuses_a_filter():
    torch, kind = need("torch"), open_kind("torch-cuda-cuda")
    sort, filters = compiled(SORT, "cuda"), compiled(SUMMARY, "cuda")
    x, arguments = kind.make(np.zeros(9000, "f4")), [*map(kind.make, mesh((9,)))]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = sort(x)
        with pytest.raises(fus.ArgumentError, match="kept is filtered, and in a CUDA graph"):
            filters(*arguments)
    x.copy_(kind.make(whole_numbers(9000)))
    graph.replay()
    kind.assert_equal([y], [np.sort(whole_numbers(9000))])
