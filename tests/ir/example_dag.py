"""A DAG, as plain JSON data, with a call of every kind; and a way to edit one place in it."""

from fus_ir.dag import Dag
from fus_ir.files import with_hash


def value(name, dtype, *shape, **fields):
    return {"id": name, "dtype": dtype, "shape": list(shape), **fields}


def view(shape, strides, offset=0):
    return {"shape": shape, "strides": strides, "offset": offset}


def use(name, *seen):
    return {"value": name, "view": view(*seen)} if seen else {"value": name}


def constant(dtype, *data, seen=None):
    return {"dtype": dtype, "data": list(data), "view": seen}


def call(kind, args, result, **fields):
    at = {"file": "example.fus", "line": 1, "column": 1}
    identity = {"id": f"to_{result['id']}", "label": kind, "kind": kind, "at": at}
    return {**identity, "args": args, "results": [result], **fields}


def graph(parameters, calls, results):
    return {"parameters": parameters, "calls": calls, "results": results}


SQUARE = graph(
    [value("x", "f32")],
    [call("elementwise", [use("x"), use("x")], value("y", "f32"), op="multiply")],
    [use("y")],
)
ELEMENTWISE, CONTRACT, REDUCE, ASSEMBLE, GATHER, SCATTER, APPLY, BRANCH, LOOP = range(9)
CALLS = [
    call("elementwise", [use("u")], value("w", "f32", 3, uniform=True), op="sqrt"),
    call("contract", [use("A"), use("w", [2, 3], [0, 1])], value("v", "f32", 2)),
    call("reduce", [use("v")], value("best", "i64"), op="argmax"),
    call(
        "assemble",
        [use("v", [2], [-1], 1), constant("f32", "-inf")],
        value("row", "f32", 3),
        regions=[view([2], [1]), view([], [], 2)],
    ),
    call("gather", [use("row"), use("best")], value("top", "f32")),
    call(
        "scatter",
        [use("row"), constant("f32", -0.0), use("best")],
        value("σ", "f32", 3),  # noqa: RUF001
        region=view([3], [1]),
    ),
    call("apply", [use("top")], value("squared", "f32"), function="square"),
    call(
        "branch",
        [use("flag"), use("squared")],
        value("chosen", "f32"),
        then=SQUARE,
        otherwise=graph([value("x", "f32")], [], [constant("f32", 0.1)]),
    ),
    call(
        "loop",
        [constant("i32", 3), use("chosen")],
        value("last", "f32"),
        body=graph(
            [value("trip", "i32"), value("x", "f32")],
            [call("apply", [use("x")], value("y", "f32"), function="square")],
            [constant("bool", True), use("y")],
        ),
    ),
]
ARGUMENTS = [value("A", "f32", 2, 3), value("flag", "bool"), value("u", "f32", 3, uniform=True)]
BOUNDS = [constant("f64", bound, seen=view([3], [0])) for bound in (0.5, 1.5)]
EXAMPLE = {
    "format": "fus.dag",
    "version": 1,
    "hash": "",
    "name": "example",
    "draws": {"u": {"kind": "between", "arguments": BOUNDS}},
    "outputs": ["row", "last"],
    "main": graph(ARGUMENTS, CALLS, [use("row"), use("last")]),
    "functions": {"square": SQUARE},
    "lines": {"example.fus": {"1": "# every kind of call"}},
}


def edited(data, steps, replacement):
    """A copy of `data` with `replacement` at `steps`. Parts that were one object stay apart."""
    if not steps:
        return replacement
    copy = data.copy()
    old = data.get(steps[0]) if isinstance(data, dict) else data[steps[0]]
    copy[steps[0]] = edited(old, steps[1:], replacement)
    return copy


def as_dag(data=EXAMPLE):
    return with_hash(Dag.model_validate(data))
