"""The calls across the batch: `batch.sum`, `batch.take` and the rest.

But for `index` and `size`, each is a node of the main graph, which every element reaches.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fus_compiler.frontend.arithmetic import (
    apply,
    broadcast_shapes,
    convert_to_store,
    harden,
    promote,
    readable,
    truth,
    where,
)
from fus_compiler.frontend.arrays import reshape
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.combiners import Combiners
from fus_compiler.frontend.builtins.reductions import summable
from fus_compiler.frontend.builtins.signatures import Builtins, builtin
from fus_compiler.frontend.graph import Origins, Tensor, Var, known
from fus_compiler.frontend.operations import (
    BatchFilter,
    BatchReduce,
    BatchScan,
    BatchScatter,
    BatchSort,
    ElementIndex,
    Operation,
    ScatterOp,
    Take,
)
from fus_compiler.frontend.origins import THE_ELEMENT, derived, origins_of, with_origins
from fus_compiler.frontend.promotion import Kind, check_order
from fus_compiler.frontend.selection import as_index, check_range
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.tables import LONGEST, Table, size
from fus_compiler.frontend.values import (
    Filtered,
    Function,
    Namespace,
    Value,
    as_length,
    as_tensor,
    describe,
    leaves,
    with_leaves,
)
from fus_ir.dag import ReduceOp
from fus_ir.types import BATCH_SIZE, DType

_ELEMENT_NUMBERS = (0, LONGEST - 1)
_UNIFORM: Origins = frozenset()


def _emit(b: Builder, operation: Operation, args: list[Tensor], result: Var) -> Tensor:
    return b.emit(operation, args, [result])[0].whole()


def _item(b: Builder, x: Tensor) -> Tensor:
    """What each element gives a call."""
    if not x.size:
        raise Fault(f"`{b.label}` cannot take {x}, which holds nothing")
    return harden(b, x)


def _each(b: Builder, x: Value, call: Callable[[Tensor], Value]) -> Value:
    if isinstance(x, tuple) and x:
        return tuple(_each(b, item, call) for item in x)
    return call(_item(b, as_tensor(b, x)))


def _ordered(b: Builder, x: Tensor) -> Tensor:
    check_order(x)
    return promote(b, [_item(b, x)], Kind.INTEGER)[0]


def _as_given(b: Builder, ordered: Tensor, given: Tensor) -> Tensor:
    """Undoes `_ordered`. The identity of a minimum becomes true, and that of a maximum false."""
    return apply(b, "greater", ordered, known(0)) if given.dtype is DType.BOOL else ordered


def _reduced(b: Builder, op: ReduceOp, x: Tensor) -> Tensor:
    return _emit(b, BatchReduce(op), [x], Var(x.dtype, x.shape))


def _index(b: Builder) -> Tensor:
    return _emit(b, ElementIndex(), [], Var(DType.I64, (), bounds=_ELEMENT_NUMBERS))


def _size(b: Builder) -> Tensor:
    return size(b, BATCH_SIZE)


def _sum(b: Builder, x: Tensor) -> Tensor:
    return _reduced(b, "sum", summable(b, _item(b, x)))


def _mean(b: Builder, x: Tensor) -> Tensor:
    return apply(b, "divide", _sum(b, promote(b, [x], Kind.FLOAT, weak=False)[0]), _size(b))


def _extreme(op: ReduceOp, b: Builder, x: Tensor) -> Tensor:
    return _as_given(b, _reduced(b, op, _ordered(b, x)), x)


def _where_extreme(op: ReduceOp, b: Builder, x: Tensor) -> Tensor:
    numbers = Var(DType.I64, x.shape, bounds=_ELEMENT_NUMBERS)
    return _emit(b, BatchReduce(op), [_ordered(b, x)], numbers)


def _logical(op: ReduceOp, b: Builder, x: Tensor) -> Tensor:
    return _reduced(b, op, truth(b, _item(b, x)))


def _cumsum(b: Builder, x: Tensor) -> Tensor:
    x = summable(b, _item(b, x))
    return _emit(b, BatchScan("sum"), [x], Var(x.dtype, x.shape))


def _combined(
    combiners: Combiners, b: Builder, kind: type[BatchReduce | BatchScan], f: Value, x: Value
) -> Value:
    items = _each(b, x, partial(readable, b))
    args = leaves(items)
    results = b.emit(kind(combiners.of(f, items)), args, [Var(x.dtype, x.shape) for x in args])
    return with_leaves(items, (var.whole() for var in results))


def _scan(combiners: Combiners, b: Builder, f: Value, x: Value) -> Value:
    return _combined(combiners, b, BatchScan, f, x)


def _reduce(combiners: Combiners, b: Builder, f: Value, x: Value, identity: Value) -> Value:
    if origins_of(identity):
        raise Fault("the identity must be the same for every element")
    result = _combined(combiners, b, BatchReduce, f, x)
    return _or_identity(b, apply(b, "greater", _size(b), known(0)), result, identity)


def _or_identity(b: Builder, has_elements: Tensor, result: Value, identity: Value) -> Value:
    if isinstance(result, Tensor):
        x = as_tensor(b, identity)
        if broadcast_shapes(x.shape, result.shape) == result.shape:
            x = convert_to_store(b, x, result.dtype, f"the identity of {result}")
            return where(b, has_elements, result, x)
    elif isinstance(result, tuple) and isinstance(identity, tuple) and len(result) == len(identity):
        return tuple(map(partial(_or_identity, b, has_elements), result, identity))
    raise Fault(f"the identity is {describe(identity)}, but the values are {describe(result)}")


def _key(b: Builder, key: Tensor) -> Tensor:
    if key.shape:
        hint = "to reorder arrays, write `batch.take(x, batch.argsort(key))`"
        raise Fault(f"`{b.label}` takes a scalar key, not {key}", hint=hint)
    return _ordered(b, key)


def _sort(b: Builder, key: Tensor) -> Tensor:
    x = _key(b, key)
    return _as_given(b, _emit(b, BatchSort("sort"), [x], Var(x.dtype, ())), key)


def _argsort(b: Builder, key: Tensor) -> Tensor:
    numbers = Var(DType.I64, (), bounds=_ELEMENT_NUMBERS)
    return _emit(b, BatchSort("argsort"), [_key(b, key)], numbers)


def _take(b: Builder, x: Value, i: Value) -> Value:
    index = _item(b, as_index(b, i).with_weak(False))

    def take(source: Tensor) -> Tensor:
        shape = (*index.shape, *source.shape)
        spread = reshape(b, index, index.shape + (1,) * source.ndim)
        args = [source.broadcast(shape), spread.broadcast(shape)]
        return _emit(b, Take(is_uniform=not origins_of(i)), args, Var(source.dtype, shape))

    return derived(_each(b, x, take), i)


def _filter(b: Builder, keep: Tensor, x: Value) -> Value:
    if keep.shape:
        hint = "use `any(c)` or `all(c)`"
        raise Fault(f"`{b.label}` keeps an element by a scalar, not by {keep}", hint=hint)

    def filtered(item: Tensor) -> Filtered:
        kept = _emit(b, BatchFilter(), [truth(b, keep), item], Var(item.dtype, item.shape))
        return Filtered(replace(kept, origins=THE_ELEMENT))

    return _each(b, x, filtered)


def _scatter(op: ScatterOp, b: Builder, V: Value, i: Value, x: Tensor) -> Table:
    length, index = as_length(V), _item(b, as_index(b, i).with_weak(False))
    taken = promote(b, [_item(b, x)], Kind.INTEGER)[0] if op == "sum" else _ordered(b, x)
    shape = (*index.shape, *x.shape[index.ndim :])
    if broadcast_shapes(x.shape, shape) != shape:
        hint = "`x` has the index's axes and then a row's; `x[None]` repeats one row"
        raise Fault(f"cannot scatter {x} by the index {index}", hint=hint)
    row = Var(taken.dtype, shape[index.ndim :], rows=(length,))
    table = Table(row.whole())
    check_range(index, table.shape[0], str(table), counts_back=False)
    scattered = _emit(b, BatchScatter(op), [taken.broadcast(shape), index], row)
    return Table(scattered if op == "sum" else _as_given(b, scattered, x))


def batch_namespace(b: Builder) -> Namespace:
    combiners = Combiners(b)
    uniform: Builtins = {
        "size": _size,
        "sum": _sum,
        "mean": _mean,
        **{op: partial(_extreme, op) for op in ("min", "max")},
        **{op: partial(_where_extreme, op) for op in ("argmin", "argmax")},
        **{op: partial(_logical, op) for op in ("any", "all")},
        "reduce": partial(_reduce, combiners),
        "scatter_add": partial(_scatter, "sum"),
        **{f"scatter_{op}": partial(_scatter, op) for op in ("min", "max")},
    }
    per_element: Builtins = {
        **{f.__name__[1:]: f for f in (_index, _cumsum, _sort, _argsort, _filter)},
        "scan": partial(_scan, combiners),
    }
    functions = {
        **{name: _function(b, name, run, _UNIFORM) for name, run in uniform.items()},
        **{name: _function(b, name, run, THE_ELEMENT) for name, run in per_element.items()},
        "take": _function(b, "take", _take, None),
    }
    return Namespace("batch", functions)


def _function(
    b: Builder, name: str, implementation: Callable[..., Value], origins: Origins | None
) -> Function:
    """`origins` are those of every result, unless the implementation sets them."""
    function = builtin(f"batch.{name}", b, implementation)

    def run(given: dict[str, Value]) -> Value:
        with b.doing(function.name, b.at):
            if name not in ("index", "size"):
                b.require_main(f"`{function.name}`")
            result = function.run(given)
        return result if origins is None else with_origins(result, lambda _: origins)

    return replace(function, run=run, sets_origins=True)
