"""Across the batch, the reference computes what NumPy does, and its judge is fair and sharp.

NumPy plays the kernels: right ones that round in their own way, and ones with a planted fault.
"""

from itertools import accumulate

import numpy as np
import pytest
from references import Judge

F32 = np.float32
TILE = 256


def tiled_cumsum(x):
    """As a good kernel: in f32 within a tile, and in f64 between tiles."""
    tiles = np.concatenate([x, np.zeros(-len(x) % TILE, F32)]).reshape(-1, TILE)
    within = tiles.reshape(len(tiles), 16, -1).cumsum(axis=2)
    within[:, 1:] += within[:, :-1, -1:].cumsum(axis=1)
    totals = within[:, -1, -1].astype(float)
    before = (totals.cumsum() - totals).astype(F32)
    return (within + before[:, None, None]).ravel()[: len(x)]


def scattered(ufunc, start, shape, rows, x):
    table = np.full(shape, start, x.dtype)
    ufunc.at(table, rows, x)
    return table


def only_problem(judge, given, outputs, **wrong):
    [problem] = judge.problems(given, outputs | wrong)
    return problem


# ---- The reference

EVERY_CALL = """
    table f64[V, 3] nodes; table i32[H, W] image; table f64[V] mass;
    input f64[2] x; input i32[2] edge; input u32 k; input c128 z; uniform f64 u;
    draw edge as between(0, V);
    def corner(j) { return nodes[j, j % 3] if j > 1 else 0.0; }
    def compose(a, b) { return [a[0] * b[0], a[1] * b[0] + b[1] * u]; }
    def later_best(a, b) {
        if b[0] >= a[0] { return b[0], b[1]; }
        return a[0], a[1];
    }
    i = batch.index();
    gathered = nodes[edge].T * image[i % H, i % W] + corner(edge[0]) + batch.size() - V;
    centred = x - batch.mean(x);
    extremes = [batch.min(x), batch.max(centred[::-1])];
    places = [batch.argmin(k), batch.argmax(k)];
    votes = [batch.any(x[0] > 1), batch.all(x[0] > -1)];
    wrapped = batch.sum(u64(k) << 60);
    counted = batch.sum(u);
    running = batch.cumsum(z);
    chained = batch.scan(compose, [tanh(x[0]), x[1]]);
    best, tag = batch.reduce(later_best, (k, i), (0, -1));
    order = batch.argsort(k);
    ranked = batch.sort(-x[1]);
    moved = batch.take(z, order) + batch.take(x, -1)[0];
    few = batch.filter(x[0] > 0.5, edge);
    force = batch.scatter_add(V, edge, nodes[edge[::-1]]) * 2 + nodes;
    least = batch.scatter_min(4, k % 3, edge[0]);
    most = maximum(batch.scatter_max(V, edge[0], x[0]), mass);
    back = most[edge[1]];
    output gathered, centred, extremes, places, votes, wrapped, counted, running, chained, best,
        tag, order, ranked, moved, few, force, least, most, back;
"""


@pytest.fixture(scope="module")
def every_call():
    return Judge(EVERY_CALL)


def every_call_by_numpy(nodes, image, mass, x, edge, k, z, u):
    n, i, j = len(x), np.arange(len(x)), edge[:, 0]
    pixels = image[i % image.shape[0], i % image.shape[1]][:, None, None]
    corners = np.where(j > 1, nodes[j, j % 3], 0)[:, None, None]
    centred, order = x - x.mean(axis=0), np.argsort(k, kind="stable")
    steps = np.stack([np.tanh(x[:, 0]), x[:, 1]], axis=1)
    most = np.maximum(scattered(np.maximum, -np.inf, len(nodes), j, x[:, 0]), mass)
    return {
        "gathered": nodes[edge].mT * pixels + corners + n - len(nodes),
        "centred": centred,
        "extremes": [x.min(axis=0), centred.max(axis=0)[::-1]],
        "places": [k.argmin(), k.argmax()],
        "votes": [(x[:, 0] > 1).any(), (x[:, 0] > -1).all()],
        "wrapped": (k.astype(np.uint64) << 60).sum(),
        "counted": n * u,
        "running": z.cumsum(),
        "chained": list(accumulate(steps, lambda a, b: [a[0] * b[0], a[1] * b[0] + b[1] * u])),
        "best": k.max(),
        "tag": n - 1 - k[::-1].argmax(),
        "order": order,
        "ranked": np.sort(-x[:, 1]),
        "moved": z[order] + x[-1, 0],
        "few": edge[x[:, 0] > 0.5],
        "force": scattered(np.add, 0, nodes.shape, edge, nodes[edge[:, ::-1]]) * 2 + nodes,
        "least": scattered(np.minimum, 2**31 - 1, 4, k % 3, j),
        "most": most,
        "back": most[edge[:, 1]],
    }


@pytest.mark.parametrize("n", [1, 2, 33, 1031])
def test_every_call_gives_what_numpy_does(every_call, n):
    given = every_call.draw(n) | {"u": np.array(1.0)}
    outputs = every_call_by_numpy(**given)
    for name, expected in every_call.expected(given).items():
        np.testing.assert_allclose(expected, outputs[name], rtol=1e-12, atol=1e-12, err_msg=name)
    assert every_call.problems(given, outputs) == []


def test_one_wrong_entry_of_any_output_is_found(every_call):
    given = every_call.draw(33) | {"u": np.array(1.0)}
    outputs = {name: np.array(x) for name, x in every_call_by_numpy(**given).items()}
    for output in outputs.values():
        last = output.flat[-1]
        output.flat[-1] = last + 1e-9 if output.dtype.kind in "fc" else last ^ output.dtype.type(1)
    problems = every_call.problems(given, outputs)
    assert [problem.split("[")[0].split()[0] for problem in problems] == list(outputs)
    assert problems[list(outputs).index("force")].startswith("force[33, 2] is ")


def test_an_extreme_of_no_elements_must_fail(every_call):
    given = every_call.draw(0)
    nothing = dict.fromkeys(every_call.dag.outputs, 0) | {"few": np.zeros((0, 2))}
    assert every_call.problems(given, nothing, refused=True) == []
    assert "did not fail" in only_problem(every_call, given, nothing)


# ---- Sums


@pytest.fixture(scope="module")
def sums():
    return Judge("""
        input f32 a; draw a as between(0.5, 1.5);
        def add(a, b) { return a + b; }
        y = 1 - exp(-a);
        total = batch.sum(y); running = batch.cumsum(y); own = batch.scan(add, y);
        residue = batch.sum(y - batch.mean(y));
        output total, running, own, residue;
    """)


def sums_by_numpy(a, exp=np.exp):
    y = 1 - exp(-a)
    running = tiled_cumsum(y)
    residue = tiled_cumsum(y - running[-1] / F32(len(y)))[-1]
    return {"total": running[-1], "running": running, "own": running, "residue": residue}


def test_good_sums_pass_though_they_cancel_or_their_errors_lean_one_way(sums):
    def always_high(x):
        return np.nextafter(np.nextafter(np.exp(x), F32(2)), F32(2))

    drawn = sums.draw(4099)["a"]
    for a in (drawn, drawn / 1000, np.full_like(drawn, 0.1)):
        for exp in (np.exp, always_high):
            assert sums.problems({"a": a}, sums_by_numpy(a, exp)) == []


def test_a_dropped_element_and_a_shifted_scan_fail(sums):
    given = sums.draw(4099)
    right = sums_by_numpy(given["a"])
    exclusive = np.concatenate([[0], right["running"][:-1]])
    late = np.where(np.arange(4099) < 4096, right["running"], exclusive)
    wrong = {"total": right["running"][-2], "running": late, "own": late, "residue": 0.1}
    places = [problem.split()[0] for problem in sums.problems(given, wrong)]
    assert places == ["total", "running[4096]", "own[4096]", "residue"]
    assert only_problem(sums, given, right, running=exclusive).startswith("running[0] is 0,")


def test_a_naive_sum_fails_and_no_elements_sum_to_zero():
    judge = Judge("input f32 x; total = batch.sum(x); output total;")
    x = np.full(20_000, 0.1, F32)
    assert judge.problems({"x": x}, {"total": tiled_cumsum(x)[-1]}) == []
    assert judge.problems({"x": x}, {"total": x.cumsum()[-1]}) != []
    assert judge.problems({"x": x[:0]}, {"total": 0}) == []
    assert judge.problems({"x": x[:0]}, {"total": 1}) == ["total is 1, but should be 0"]
    assert "needs none" in judge.problems({"x": x[:0]}, {"total": 0}, refused=True)[0]


# ---- Choices that rounding can flip


@pytest.fixture(scope="module")
def choices():
    return Judge("""
        table f32[V] price; input f32 a, b, weight;
        key = a * b - 1;
        order = batch.argsort(key); first = batch.argmin(key);
        kept = batch.filter(key > 1, weight);
        row = i32(floor(key));
        paid = price[row]; binned = batch.scatter_add(V, row, weight);
        output order, first, kept, paid, binned;
    """)


def choices_by_numpy(price, a, b, weight, fused=False):
    key = (a.astype(float) * b - 1).astype(F32) if fused else a * b - 1
    row = np.floor(key).astype(int)
    return {
        "order": np.argsort(key, kind="stable"),
        "first": key.argmin(),
        "kept": weight[key > 1],
        "paid": price[row],
        "binned": scattered(np.add, 0, len(price), row, weight),
    }


def products_of(judge, products):
    """Data whose `a * b` is each of these, but for rounding."""
    given = judge.draw(len(products), V=8)
    b = 1 + np.abs(given["b"])
    return given | {"a": (products / b).astype(F32), "b": b}


def test_either_choice_passes_where_rounding_decides(choices):
    given = products_of(choices, np.random.default_rng(0).choice([1.5, 2, 3, 4.25], 500))
    separate, fused = (choices_by_numpy(**given, fused=fused) for fused in (False, True))
    assert [name for name in separate if np.array_equal(separate[name], fused[name])] == []
    assert choices.problems(given, separate) == choices.problems(given, fused) == []


def test_wrong_choices_fail(choices):
    given = products_of(choices, np.random.default_rng(0).uniform(1, 9, 500))
    for factor in "ab":
        given[factor][250:] = given[factor][:250]
    right = choices_by_numpy(**given)
    assert choices.problems(given, right) == []

    def problem(**wrong):
        return only_problem(choices, given, right, **wrong)

    unstable = right["order"].copy()
    unstable[[100, 101]] = unstable[[101, 100]]
    assert problem(order=unstable).startswith("order[100] is ")
    assert problem(first=right["first"] + 250).startswith("first is ")
    kept = right["kept"]
    assert (
        problem(kept=kept[:-1])
        == f"kept keeps {len(kept) - 1} elements, but should keep {len(kept)}"
    )
    assert problem(kept=np.append(kept, 0)).startswith(f"kept keeps {len(kept) + 1} elements")
    assert problem(kept=kept[::-1]).startswith("kept[0] is ")
    lost = choices_by_numpy(**given | {"weight": given["weight"] * (np.arange(500) != 499)})
    assert problem(binned=lost["binned"]).startswith("binned[")


def test_a_run_must_fail_just_where_an_index_is_out_of_range(choices):
    given = products_of(choices, np.full(40, 2.5))
    outputs = choices_by_numpy(**given)
    assert "in element 3, but none is" in choices.problems(given, outputs, failed=3)[0]

    given["a"][3], given["b"][3] = 0.04, 25  # Row 0, or row -1 if the product is fused.
    assert choices.problems(given, choices_by_numpy(**given)) == []
    assert choices.problems(given, outputs, failed=3) == []

    given["a"][7] = 100
    assert choices.problems(given, outputs, failed=7) == []
    assert choices.problems(given, outputs)[0].startswith("no kernel reported the index out of")
