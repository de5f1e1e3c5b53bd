"""Runs a DAG with NumPy, in the declared types: `dag.py`'s meaning, executable.

Ordinary calls run one element or row at a time, so keep batches small.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np

from fus_compiler.library.primitives import Array, constant_array, evaluate, seen_through
from fus_ir import dag as ir
from fus_ir.types import BATCH_SIZE, Extent, View, dense_strides


class EmptyBatch(ValueError):
    """A minimum or a maximum of no elements."""


@dataclass(frozen=True)
class _Run:
    dag: ir.Dag
    sizes: Mapping[str, int]
    values: Mapping[str, ir.Value]
    """Those of the graph at hand."""
    element: int | None = None

    def lengths(self, extent: Extent) -> tuple[int, ...]:
        return tuple(self.sizes.get(length, length) for length in extent)


def run(dag: ir.Dag, arguments: Mapping[str, Array]) -> list[Array]:
    """The outputs for a batch of one element, with no batch axis on them or on `arguments`."""
    batch = dict(arguments)
    for value in dag.main.parameters:
        if value.extent == (BATCH_SIZE,):
            batch[value.id] = np.asarray(arguments[value.id], value.dtype.numpy_name)[None]
    values = dag.main.values()
    return [
        output[0, ...] if values[result.value].extent == (BATCH_SIZE,) else output
        for output, result in zip(run_batch(dag, batch, 1), dag.main.results, strict=True)
    ]


def run_batch(dag: ir.Dag, arguments: Mapping[str, Array], n: int | None = None) -> list[Array]:
    """The outputs, in order; a filter's has just the kept rows. `n` is for a program with no input.

    A checked index that is out of range raises `IndexError`.
    """
    arrays, sizes, values = {}, {BATCH_SIZE: n} if n is not None else {}, dag.main.values()
    for value in dag.main.parameters:
        array = arrays[value.id] = np.asarray(arguments[value.id], value.dtype.numpy_name)
        sizes |= {k: array.shape[i] for i, k in enumerate(value.extent) if isinstance(k, str)}
    this = _Run(dag, {BATCH_SIZE: 0} | sizes, values)
    for value in dag.main.parameters:
        assert arrays[value.id].shape == this.lengths(value.extent) + value.shape, value

    for call in dag.main.calls:
        args = [_read(arg, values, arrays) for arg in call.args]
        extents = [values[a.value].extent if isinstance(a, ir.Use) else () for a in call.args]
        with np.errstate(all="ignore"):
            results = (_run_across if isinstance(call, ir.BatchCall) else _run_on_each)(
                this, call, args, extents
            )
        for value, array in zip(call.results, results, strict=True):
            arrays[value.id] = np.asarray(array).astype(value.dtype.numpy_name)
    return [arrays[result.value] for result in dag.main.results]


def _read(
    operand: ir.Operand, values: Mapping[str, ir.Value], arrays: Mapping[str, Array]
) -> Array:
    """A view leaves the axes of the batch, or of a table's rows, in front."""
    if isinstance(operand, ir.Constant):
        return constant_array(operand)
    array, value = arrays[operand.value], values[operand.value]
    if not operand.view:
        return array
    front, view = array.shape[: array.ndim - len(value.shape)], operand.view
    strides = (*dense_strides((*front, value.size))[:-1], *view.strides)
    whole = View(shape=(*front, *view.shape), strides=strides, offset=view.offset)
    return seen_through(array.ravel(), whole)


def _takes_whole(dag: ir.Dag, call: ir.Call, number: int) -> bool:
    match call:
        case ir.Apply():
            return bool(dag.functions[call.function].parameters[number].rows)
        case ir.Branch():
            return number > 0 and bool(call.then.parameters[number - 1].rows)
        case ir.Loop():
            return bool(call.body.parameters[number].rows)
    return isinstance(call, ir.Lookup) and number == 0


def _run_on_each(
    this: _Run, call: ir.Call, args: list[Array], extents: list[Extent]
) -> list[Array]:
    extent = call.results[0].extent
    lengths = this.lengths(extent)
    results = [np.empty(lengths + value.shape, value.dtype.numpy_name) for value in call.results]
    are_whole = [not own or _takes_whole(this.dag, call, n) for n, own in enumerate(extents)]
    for at in np.ndindex(lengths):
        own = [
            x if is_whole else x[(*at, ...)] for x, is_whole in zip(args, are_whole, strict=True)
        ]
        here = replace(this, element=at[0]) if extent == (BATCH_SIZE,) else this
        for result, array in zip(results, _run_call(here, call, own), strict=True):
            assert (array.dtype, lengths + array.shape) == (result.dtype, result.shape), call.id
            result[at] = array
    return results


def _run_across(this: _Run, call: ir.Call, args: list[Array], extents: list[Extent]) -> list[Array]:
    n, result = this.sizes[BATCH_SIZE], call.results[0]
    each = [
        x if own else np.broadcast_to(x, (n, *x.shape))
        for x, own in zip(args, extents, strict=True)
    ]
    match call:
        case ir.Combining(function=str(name)):
            count, function = len(call.results), this.dag.functions[name]
            elements = ([x[i, ...] for x in each[:count]] for i in range(n))
            running = list(
                accumulate(
                    elements, lambda a, b: _run_graph(this, function, [*a, *b, *args[count:]])
                )
            )
            if isinstance(call, ir.BatchReduce):
                return running[-1] if n else [np.zeros(value.shape) for value in call.results]
            return [
                np.reshape([items[i] for items in running], (n, *value.shape))
                for i, value in enumerate(call.results)
            ]
        case ir.BatchReduce():
            if n == 0 and call.op not in ("sum", "any", "all"):
                raise EmptyBatch(call.label)
            return [getattr(np, call.op)(_widened(each[0]), axis=0)]
        case ir.BatchScan():
            return [np.cumsum(_widened(each[0]), axis=0)]
        case ir.BatchSort():
            return [getattr(np, call.op)(each[0], kind="stable")]
        case ir.BatchFilter():
            return [each[1][each[0]]]
        case ir.Take():
            index = args[1] if result.uniform else each[1]
            return [each[0][(index, *np.indices(result.shape, sparse=True))]]
        case ir.BatchScatter():
            x = _widened(each[0])
            table = np.full(
                this.lengths(result.rows) + result.shape, _identity(call.op, x), x.dtype
            )
            combine = {"sum": np.add, "min": np.minimum, "max": np.maximum}[call.op]
            combine.at(table, _from_zero(each[1]), x)
            return [table]
    raise AssertionError(call)


def _widened(x: Array) -> Array:
    """So that a long sum is rounded once."""
    return x.astype(np.result_type(x, np.float64)) if x.dtype.kind in "fc" else x


def _identity(op: str, x: Array) -> float:
    if op == "sum":
        return 0
    least, greatest = (
        (-np.inf, np.inf) if x.dtype.kind == "f" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    )
    return greatest if op == "min" else least


def _from_zero(index: Array) -> Array:
    if (index < 0).any():
        raise IndexError(f"index {index.min()} is out of range for a table")
    return index


def _run_graph(this: _Run, graph: ir.Graph, args: Sequence[Array]) -> list[Array]:
    arrays: dict[str, Array] = {}
    values: dict[str, ir.Value] = {}
    this = replace(this, values=values)

    def define(new_values: Sequence[ir.Value], given: Sequence[Array]) -> None:
        for value, array in zip(new_values, given, strict=True):
            assert array.dtype == value.dtype.numpy_name, value
            assert array.shape == this.lengths(value.rows) + value.shape, value
            arrays[value.id], values[value.id] = array, value

    define(graph.parameters, args)
    for call in graph.calls:
        define(call.results, _run_call(this, call, [_read(x, values, arrays) for x in call.args]))
    return [_read(result, values, arrays) for result in graph.results]


def _run_call(this: _Run, call: ir.Call, args: list[Array]) -> list[Array]:
    match call:
        case ir.Apply():
            return _run_graph(this, this.dag.functions[call.function], args)
        case ir.Branch():
            return _run_graph(this, call.then if args[0] else call.otherwise, args[1:])
        case ir.Loop():
            count, carried, rest = (
                args[0],
                args[1:][: len(call.results)],
                args[1:][len(call.results) :],
            )
            for trip in range(int(count)):
                number = np.asarray(trip, count.dtype)
                go_on, *carried = _run_graph(this, call.body, [number, *carried, *rest])
                if not go_on:
                    break
            return carried
    return [np.asarray(_run_primitive(this, call, args)).astype(call.results[0].dtype.numpy_name)]


def _run_primitive(this: _Run, call: ir.Call, args: list[Array]) -> Array:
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
        case ir.Size():
            return this.sizes[call.name]
        case ir.ElementIndex():
            return this.element
        case ir.Lookup():
            indices, entries = [*map(_from_zero, args[1:])], np.indices(result.shape, sparse=True)
            rows = len(this.values[call.args[0].value].rows)
            return args[0][(*indices[:rows], *entries, *indices[rows:])]
    raise AssertionError(call)


def _index(call: ir.Indexed, indices: list[Array]) -> tuple[Array, ...]:
    assert call.checked or all((index >= 0).all() for index in indices)
    return (*np.indices(indices[0].shape, sparse=True), *indices)
