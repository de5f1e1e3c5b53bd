"""Lookups, and work on whole tables, mean what they do in NumPy."""

import numpy as np
import pytest
from program_runner import kinds, parse

from dag_interpreter import run
from fus_compiler.library.primitives import constant_array
from fus_ir.diagnostics import Error

HEADER = """table f32[V, 3] nodes; table f32[V] mass; table f32[V, 2, 2] blocks;
table u8[H, W, 3] image; table f32[4, 3] centres; table i32[2, V] ends;
input i32 i, j; input i32[2] pair; input f32[3] x; uniform f32[3, 2] M; uniform i32 k;
def first(t, n) { return t[n][0] + mass[n] * len(t); }
def typed(f32[n, 3] t, m) { return t[n - 1 - m]; }
def unit(t) { return t / norm(t, axis=1, keepdims=True); }
def both(a, b) { return a + 1, b * 2; }
def distances(p) { return norm(2 * centres - p, axis=1); }
"""
random = np.random.default_rng(1)
SHAPES = {"nodes": (5, 3), "mass": 5, "blocks": (5, 2, 2), "centres": (4, 3), "x": 3, "M": (3, 2)}
ARGUMENTS = {name: random.normal(size=s).astype(np.float32) for name, s in SHAPES.items()} | {
    "image": random.integers(0, 256, (3, 4, 3), np.uint8),
    "ends": random.integers(0, 5, (2, 5), np.int32),
    "pair": np.int32([2, 0]),
    **{name: np.int32(number) for name, number in {"i": 2, "j": 1, "k": 1}.items()},
}
NAMES = {**vars(np.linalg), **vars(np), **ARGUMENTS, "f32": np.float32, "V": np.int64(5)}

LOOKUPS = """nodes[i]; nodes[i, j]; nodes[pair]; nodes[pair, 1:]; nodes[pair[:, None], pair]
nodes[i, ::-1]; nodes[i, None, [0, 2]]; nodes[4, ...]; nodes[:, 1:][i]; mass[[i, j]]
blocks[pair, :, j]; blocks[i, :, [1, 0, 1]]; image[i, j]; image[i, pair, 2]; image[..., 1][j, i]
ends[:, i]; ends[::-1, pair]; ends[1, i]; centres[:, j]; centres[1:3]; centres[None, :, 0]"""
OTHERS = """nodes[ends[0, i]]; nodes[V - 1]; centres - x; centres.T @ centres; sum(centres)
centres[k]; len(nodes) + image.shape[1] * V; centres * centres[:, :1] - M[:, 0]
x[ends[0, 1] % 3]"""
ROW_WISE = """nodes; -nodes * 2 + M[:, 0]; nodes / mass[:, None]; nodes - M.T[None, 0]
maximum(mass, 0); where(mass > 0, mass, M[0, 0]); clip(nodes, 0, 1); mass ** 0; zeros_like(nodes)
nodes[:, 0]; nodes[..., [2, 0, 0]]; nodes.sum(axis=1); norm(nodes, axis=-1)
max(blocks, axis=(1, 2))
sort(nodes); cumsum(nodes, axis=1); cross(nodes, M[:, 1]); nodes @ M; dot(nodes, M[:, 0])
M @ blocks; blocks @ blocks; inv(blocks); nodes - centres[k]; f32(image) / 255; ends + 1
stack([mass, mass * 2], axis=1); concatenate([nodes, mass[:, None]], axis=-1); (1j * mass).imag
centres * 2; (nodes * 2)[k]"""


def each(text):
    return [item.strip() for line in text.splitlines() for item in line.split(";")]


def output_of(body):
    dag = parse(f"{HEADER} {body} output y;")
    return dag, run(dag, ARGUMENTS)[0]


def assert_is_numpys(y, expression):
    expected = eval(expression, NAMES)
    assert (y.dtype, y.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(y, expected, rtol=1e-5)


@pytest.mark.parametrize("expression", each(LOOKUPS))
def test_an_index_is_one_lookup_of_what_it_asks_for(expression):
    dag, y = output_of(f"y = {expression};")
    assert_is_numpys(y, expression)
    [lookup] = [call for call in dag.main.calls if call.kind == "lookup"]
    assert lookup.results[0].size == y.size
    assert "gather" not in kinds(dag.main)


@pytest.mark.parametrize("expression", each(OTHERS))
def test_sizes_and_small_tables_are_ordinary_values(expression):
    assert_is_numpys(output_of(f"y = {expression};")[1], expression)


@pytest.mark.parametrize("expression", each(ROW_WISE))
def test_work_on_whole_tables_has_no_batch_axis(expression):
    dag, y = output_of(f"y = {expression};")
    assert_is_numpys(y, expression)
    value = dag.main.values()[dag.main.results[0].value]
    assert value.uniform if expression.endswith(")[k]") else value.rows


@pytest.mark.parametrize(
    ("body", "expression"),
    [
        ("y = first(nodes, i);", "nodes[i, 0] + mass[i] * 5"),
        ("y = typed(nodes, i) + typed(centres, i);", "nodes[2] + centres[1]"),
        ("y = unit(nodes)[i];", "nodes[i] / norm(nodes[i])"),
        ("y = distances(x);", "norm(2 * centres - x, axis=1)"),
        ("y = 0; for n in range(V) { if n != i { y += mass[n]; } }", "sum(mass) - mass[i]"),
        ("y = mass; for n in range(70) { y = -y + 1; }", "1 - (1 - mass)"),
        ("a, b = both(x, M[0, 0]); y = mass * b; z = a;", "mass * M[0, 0] * 2"),
        ("a, b, c, y = centres;", "centres[3]"),
    ],
)
def test_functions_and_loops_take_tables(body, expression):
    assert_is_numpys(output_of(body)[1], expression)


@pytest.mark.parametrize("index", ["i - 3", "i + 3", "i, j - 2", "u32(-i)"])
def test_an_index_out_of_range_fails_the_run(index):
    with pytest.raises(IndexError):
        output_of(f"y = nodes[{index}];")


def test_rows_reach_to_the_last_size_name():
    dag, _ = output_of("y = centres[i % 4] + nodes[0];")
    rows = [value.rows for value in dag.main.parameters if value.rows]
    assert rows == [("V",), ("V",), ("V",), ("H", "W"), (4,), (2, "V")]
    assert dag.sizes == ("V", "H", "W")
    assert [call.checked for call in dag.main.calls if call.kind == "lookup"] == [False, True]


@pytest.mark.parametrize(
    ("bounds", "sizes", "numbers"),
    [
        ("0, V", (None, "V"), [[0, 0], [0, 0]]),
        ("1 + H - 3, len(nodes) - 8", ("H", "V"), [[-2, -2], [-8, -8]]),
        ("0, batch.size() - [1, 2]", (None, "batch.size"), [[0, 0], [-1, -2]]),
        ("0, 2", (), [[0, 0], [2, 2]]),
    ],
)
def test_a_draw_may_add_a_size(bounds, sizes, numbers):
    draw = output_of(f"draw pair as between({bounds}); y = i;")[0].draws["pair"]
    assert (draw.sizes, [constant_array(x).tolist() for x in draw.arguments]) == (sizes, numbers)


def test_an_override_of_a_size_is_only_recorded():
    text = "m = 3; table f32[V, m] t; y = t[0]; output y;"
    plain, sized = parse(text), parse(text, V="10 ** 3")
    assert (sized.main, sized.params) == (plain.main, {"V": "1000"})
    for overrides, reason in [({"V": "0.5"}, "must be an integer"), ({"m": "4"}, "is no param")]:
        with pytest.raises(Error, match=reason):
            parse(text, **overrides)
