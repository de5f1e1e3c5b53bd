"""Runs a DAG on one element with NumPy, in the declared types: `dag.py`'s meaning, executable."""

from collections.abc import Mapping, Sequence

import numpy as np

from fus_compiler.library.primitives import Array, constant_array, evaluate, seen_through
from fus_ir import dag as ir


def run(dag: ir.Dag, arguments: Mapping[str, Array]) -> list[Array]:
    """The outputs, in order. A checked index that is out of range raises `IndexError`."""
    args = [np.asarray(arguments[p.id], p.dtype.numpy_name) for p in dag.main.parameters]
    with np.errstate(all="ignore"):
        return _run_graph(dag, dag.main, args)


def _run_graph(dag: ir.Dag, graph: ir.Graph, args: Sequence[Array]) -> list[Array]:
    arrays: dict[str, Array] = {}

    def define(values: Sequence[ir.Value], given: Sequence[Array]) -> None:
        for value, array in zip(values, given, strict=True):
            assert (array.dtype.name, array.shape) == (value.dtype.numpy_name, value.shape), value
            arrays[value.id] = array

    def read(operand: ir.Operand) -> Array:
        if isinstance(operand, ir.Constant):
            return constant_array(operand)
        array = arrays[operand.value]
        return seen_through(array.ravel(), operand.view) if operand.view else array

    define(graph.parameters, args)
    for call in graph.calls:
        define(call.results, _run_call(dag, call, [read(arg) for arg in call.args]))
    return [read(result) for result in graph.results]


def _run_call(dag: ir.Dag, call: ir.Call, args: list[Array]) -> list[Array]:
    match call:
        case ir.Apply():
            return _run_graph(dag, dag.functions[call.function], args)
        case ir.Branch():
            return _run_graph(dag, call.then if args[0] else call.otherwise, args[1:])
        case ir.Loop():
            count, carried, rest = (
                args[0],
                args[1:][: len(call.results)],
                args[1:][len(call.results) :],
            )
            for trip in range(int(count)):
                number = np.asarray(trip, count.dtype)
                go_on, *carried = _run_graph(dag, call.body, [number, *carried, *rest])
                if not go_on:
                    break
            return carried
    return [np.asarray(_run_primitive(call, args)).astype(call.results[0].dtype.numpy_name)]


def _run_primitive(call: ir.Call, args: list[Array]) -> Array:
    [result] = call.results
    match call:
        case ir.Elementwise():
            return evaluate(call.op, args, result.dtype)
        case ir.Contract():
            return (args[0] * args[1]).reshape(*result.shape, -1).sum(axis=-1)
        case ir.Reduce():
            return getattr(np, call.op)(args[0].reshape(*result.shape, -1), axis=-1)
        case ir.Assemble():
            flat = np.empty(result.size, result.dtype.numpy_name)
            for region, piece in zip(call.regions, args, strict=True):
                seen_through(flat, region)[...] = piece
            return flat.reshape(result.shape)
        case ir.Gather():
            return args[0][_index(call, args[1:])]
        case ir.Scatter():
            flat = args[0].flatten()
            places = seen_through(np.arange(result.size), call.region)[_index(call, args[2:])]
            flat[np.ravel(places)] = args[1].ravel()
            return flat.reshape(result.shape)
    raise AssertionError(call)


def _index(call: ir.Indexed, indices: list[Array]) -> tuple[Array, ...]:
    assert call.checked or all((index >= 0).all() for index in indices)
    return (*np.indices(indices[0].shape, sparse=True), *indices)
