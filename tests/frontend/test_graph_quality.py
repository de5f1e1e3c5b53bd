"""The DAG is as small as the program allows, since the speed of kernels depends on it."""

from pathlib import Path

import pytest
from program_runner import kinds, parse

from fus_compiler.frontend.parse import parse_file
from fus_ir.verify import verify_dag

HEADER = "input f32[4, 4] A; input f32[4] x; uniform f32[4] u;\n"


def main(body):
    return parse(HEADER + body + " output y;").main


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = flip(A.T)[1:, None] + diag(A).reshape(2, 2)[0, 1];", ["add"]),
        ("y = -A.T.reshape(16);", ["copy", "negative"]),
        ("y = -x[[3, 2, 1]];", ["negative"]),
        ("y = A @ A.T @ x;", ["contract", "contract"]),
        ("unused = exp(A); y = sin(x) * sin(x);", ["sin", "multiply"]),
        ("y = x ** 2 + x ** 0.5;", ["multiply", "sqrt", "add"]),
        ("y = x * (cos(0.3) * inv(2 * eye(4)) @ ones(4));", ["multiply"]),
        (
            "y = A; y[0] = -x; y[1, :2] = u[:2]; y[2] = y[0] * y[3];",
            ["negative", "multiply", "assemble"],
        ),
        ("y = [[x[0], 1], [2, x[1]]];", ["assemble"]),
        ("a, b = [exp(x), sin(x)]; y = -b;", ["sin", "negative"]),
        ("y = concatenate([x[:0], -x]);", ["negative"]),
        ("y = x;", ["copy"]),
        ("y = eye(2);", ["copy"]),
        ("z = -x; y = z; output z;", ["negative", "copy"]),
    ],
)
def test_calls(body, expected):
    assert kinds(main(body)) == expected


def test_overwritten_pieces_are_dropped():
    graph = main("y = exp(A); y[0] = sin(x); for i in range(4) { y[i] = x; }")
    assert kinds(graph) == ["assemble"]
    assert len(graph.calls[0].args) == 4


def test_a_large_constant_stays_compact():
    [call] = main("f32[20000, 4] y; y[0] = 1; y[1] = x;").calls
    assert [len(getattr(arg, "data", ())) for arg in call.args] == [1, 1, 0]


def test_what_is_only_broadcast_is_computed_once():
    exp, _ = main("f32[4, 4] s = x[0]; y = exp(s) + A;").calls
    assert exp.results[0].shape == ()


def test_many_operands_are_contracted_in_a_cheap_order():
    graph = main('y = einsum("ij,jk,kl,l->i", A, A.T, A, x);')
    assert [call.flops for call in graph.calls] == [32, 32, 32]


def test_a_function_is_one_call_of_one_body_with_its_constants_baked_in():
    dag = parse(f"""{HEADER}
        def f(v, scale, n = 2) {{ return v * scale + u, n + 1; }}
        a, size = f(x, 0.5); b, _ = f(a, 0.5); y = b[:size]; output y;""")
    assert kinds(dag.main) == ["apply", "apply", "copy"]
    assert [parameter.id for parameter in dag.functions.pop("f").parameters] == ["v", "u"]
    assert not dag.functions


def test_values_have_the_programs_names_and_know_if_they_are_uniform():
    graph = main("w = exp(u); x = x * w; y = sum(-x);")
    values = [(value.id, value.uniform) for call in graph.calls for value in call.results]
    assert values == [("w", True), ("x.1", False), ("%0", False), ("y", False)]


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "samples").glob("*.fus")), ids=lambda p: p.stem
)
def test_sample_gives_a_valid_dag_that_quotes_its_lines(path):
    dag = parse_file(path)
    verify_dag(dag)
    text = path.read_text(encoding="utf-8").splitlines()
    assert all(dag.lines[path.name][c.at.line] == text[c.at.line - 1] for c in dag.main.calls)
