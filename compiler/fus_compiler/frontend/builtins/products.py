"""The product family. Each sum of products is `Contract` nodes on views of its operands."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

from fus_compiler.frontend.arithmetic import (
    apply,
    broadcast_shapes,
    common_shape,
    convert,
    promote,
)
from fus_compiler.frontend.arrays import along, contract, permute, reduce, reshape, stack
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.reductions import reduce_axes, summable
from fus_compiler.frontend.builtins.shapes import diagonal
from fus_compiler.frontend.builtins.signatures import Builtins
from fus_compiler.frontend.complex_numbers import parts
from fus_compiler.frontend.graph import Tensor, check_shape, known
from fus_compiler.frontend.indexing import read_box
from fus_compiler.frontend.promotion import Kind
from fus_compiler.frontend.source import Fault, LimitFault, counted
from fus_compiler.frontend.values import (
    Function,
    Value,
    as_axes,
    as_axis,
    as_integer,
    as_known,
    as_tensor,
    describe,
)
from fus_ir import limits

Labels = Sequence[Hashable]


class _Factor(NamedTuple):
    tensor: Tensor
    labels: Labels


def _sum_of_products(b: Builder, factors: Sequence[_Factor], result: Labels) -> Tensor:
    """`einsum`, once it is checked. Takes the factors two at a time, the cheapest pair first."""
    sizes: dict[Hashable, int] = {}
    for tensor, labels in factors:
        sizes |= {k: n for k, n in zip(labels, tensor.shape, strict=True) if sizes.get(k, 1) == 1}
    tensors = promote(b, [factor.tensor for factor in factors], Kind.INTEGER)
    left = [_Factor(x, factor.labels) for x, factor in zip(tensors, factors, strict=True)]

    def merge(chosen: Sequence[_Factor], kept: Labels) -> _Factor:
        check_shape(tuple(sizes[label] for label in kept))
        order = list(dict.fromkeys([*kept, *(k for factor in chosen for k in factor.labels)]))
        x, *y = (t.viewed(t.layout.arranged(labels, order, sizes)) for t, labels in chosen)
        return _Factor(
            contract(b, x, y[0], len(kept)) if y else reduce(b, "sum", x, len(kept)), kept
        )

    def labels_of(pair: tuple[int, int]) -> list[Hashable]:
        return list(dict.fromkeys([*left[pair[0]].labels, *left[pair[1]].labels]))

    def cost(pair: tuple[int, int]) -> tuple[bool, int]:
        is_outer = set(left[pair[0]].labels).isdisjoint(left[pair[1]].labels)
        return is_outer, prod(sizes[label] for label in labels_of(pair))

    while len(left) > 2:
        pair = min(combinations(range(len(left)), 2), key=cost)
        others = [factor for index, factor in enumerate(left) if index not in pair]
        needed = {*result, *(label for factor in others for label in factor.labels)}
        kept = [label for label in labels_of(pair) if label in needed]
        left = [merge([left[index] for index in pair], kept), *others]
    return merge(left, result).tensor


def _check_inner_sizes(b: Builder, x: Tensor, y: Tensor) -> None:
    columns, rows = x.shape[-1], y.shape[-2:][0]
    if columns != rows:
        hint = "is a `.T` missing? `*` multiplies entry by entry"
        message = f"cannot multiply {x} by {y}: the inner sizes are {columns} and {rows}"
        raise Fault(message, hint=hint)


def matmul(b: Builder, x1: Tensor, x2: Tensor) -> Tensor:
    if not x1.shape or not x2.shape:
        raise Fault(f"`{b.label}` takes arrays, not {x1} and {x2}", hint="scale with `*`")
    _check_inner_sizes(b, x1, x2)
    if (stacked := broadcast_shapes(x1.shape[:-2], x2.shape[:-2])) is None:
        raise Fault(f"cannot multiply {x1} by {x2}: their leading axes do not match")
    row, column = ["i"] * (x1.ndim > 1), ["j"] * (x2.ndim > 1)
    left = _Factor(x1, [*range(2 - x1.ndim, 0), *row, "k"])
    right = _Factor(x2, [*range(2 - x2.ndim, 0), "k", *column])
    return _sum_of_products(b, [left, right], [*range(-len(stacked), 0), *row, *column])


def _dot(b: Builder, x1: Tensor, x2: Tensor) -> Tensor:
    if not x1.shape or not x2.shape:
        return apply(b, "multiply", x1, x2)
    _check_inner_sizes(b, x1, x2)
    rows, stacked, column = range(x1.ndim - 1), range(2 - x2.ndim, 0), ["j"] * (x2.ndim > 1)
    factors = [_Factor(x1, [*rows, "k"]), _Factor(x2, [*stacked, "k", *column])]
    return _sum_of_products(b, factors, [*rows, *stacked, *column])


def _outer(b: Builder, x1: Tensor, x2: Tensor) -> Tensor:
    return apply(b, "multiply", reshape(b, x1, (x1.size, 1)), reshape(b, x2, (x2.size,)))


def _kron(b: Builder, x1: Tensor, x2: Tensor) -> Tensor:
    rank = max(x1.ndim, x2.ndim)
    coarse, fine = ((1,) * (rank - x.ndim) + x.shape for x in (x1, x2))
    blocks = reshape(b, x1, tuple(n for size in coarse for n in (size, 1)))
    entries = reshape(b, x2, tuple(n for size in fine for n in (1, size)))
    shape = tuple(m * n for m, n in zip(coarse, fine, strict=True))
    return reshape(b, apply(b, "multiply", blocks, entries), shape)


def _cross(b: Builder, x1: Tensor, x2: Tensor, *, axis: Value | int = -1) -> Tensor:
    def components(x: Tensor) -> list[Tensor]:
        if not x.shape or x.shape[index := as_axis(axis, x)] != 3:
            raise Fault(f"`cross` takes vectors of 3, not {x1} and {x2}")
        return [read_box(b, x, along(x.shape, index, i)) for i in range(3)]

    u, v = components(x1), components(x2)
    common_shape([u[0], v[0]])
    parts = [
        apply(b, "subtract", apply(b, "multiply", u[i], v[j]), apply(b, "multiply", u[j], v[i]))
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]
    return stack(b, parts, as_axis(axis, parts[0], extra_axes=1))


def _trace(
    b: Builder, a: Tensor, offset: Value | int = 0, axis1: Value | int = 0, axis2: Value | int = 1
) -> Tensor:
    if a.ndim < 2:
        raise Fault(f"`trace` takes a matrix, not {a}")
    axes = as_axes(known([as_axis(axis1, a), as_axis(axis2, a)]), a)
    matrices = permute(a, [*(axis for axis in range(a.ndim) if axis not in axes), *axes])
    entries = diagonal(matrices, as_integer(offset, "`offset`"))
    return reduce(b, "sum", summable(b, entries), a.ndim - 2)


def norm(
    b: Builder,
    svdvals: Function,
    x: Tensor,
    ord: Value = None,
    *,
    axis: Value = None,
    keepdims: Value | int = False,
) -> Value:
    axes = tuple(range(x.ndim)) if axis is None else as_axes(axis, x)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        raise Fault(f"`norm` works along one axis or two, not {len(axes)}")
    [x] = promote(b, [x], Kind.FLOAT)
    kept = [index for index in range(x.ndim) if index not in axes]
    is_named = ord in ("fro", "nuc") and len(axes) == 2
    order = None if ord is None or is_named else _order(ord)

    def singular_values() -> Tensor:
        return as_tensor(b, svdvals.call([permute(x, [*kept, *axes])], {}))

    if ord == "nuc":
        result = reduce_axes(b, "sum", singular_values(), -1)
    elif order is None or (order == 2 and len(axes) == 1):
        reals = stack(b, parts(b, x), x.ndim) if x.dtype.is_complex else x
        result = apply(
            b, "sqrt", _sum_of_products(b, [_Factor(reals, range(reals.ndim))] * 2, kept)
        )
    elif len(axes) == 1:
        result = _vector_norm(b, apply(b, "abs", x), order, axes[0])
    elif abs(order) in (1, float("inf")):
        summed = axes[0] if abs(order) == 1 else axes[1]
        sums = reduce_axes(b, "sum", apply(b, "abs", x), summed, keepdims=True)
        result = reduce_axes(b, "max" if order > 0 else "min", sums, known(axes))
    elif abs(order) == 2:
        result = reduce_axes(b, "max" if order > 0 else "min", singular_values(), -1)
    else:
        raise Fault(f"a matrix has no norm of order {order:g}")
    if not as_integer(keepdims, "`keepdims`"):
        return result
    return reshape(b, result, tuple(size if i in kept else 1 for i, size in enumerate(x.shape)))


def _order(ord: Value) -> float:
    if (order := as_known(ord, "`ord`")).shape or order.dtype.is_complex:
        raise Fault(f"`ord` must be a real scalar, not {order}")
    return float(order.array)


def _vector_norm(b: Builder, magnitudes: Tensor, order: float, axis: int) -> Tensor:
    if abs(order) == float("inf"):
        return reduce_axes(b, "max" if order > 0 else "min", magnitudes, axis)
    if order == 0:
        is_set = apply(b, "not_equal", magnitudes, known(0))
        return reduce_axes(b, "sum", convert(b, is_set, magnitudes.dtype, magnitudes.weak), axis)
    total = reduce_axes(b, "sum", apply(b, "power", magnitudes, known(order)), axis)
    return apply(b, "power", total, known(1 / order))


def _einsum(b: Builder, subscripts: Value, *operands: Value) -> Tensor:
    example = 'write `einsum("ij,jk->ik", A, B)`'
    if not isinstance(subscripts, str):
        raise Fault(f"`einsum` takes a string first, not {describe(subscripts)}", hint=example)
    term = r"[A-Za-z]*(?:\.\.\.[A-Za-z]*)?"
    text = subscripts.replace(" ", "")
    if not re.fullmatch(rf"{term}(,{term})*(->{term})?", text):
        raise Fault(f'"{subscripts}" are not subscripts for `einsum`', hint=example)
    inputs, arrow, output = text.partition("->")
    terms = inputs.split(",")
    if len(terms) != len(operands):
        wanted = counted(len(terms), "operand")
        raise Fault(f'"{subscripts}" needs {wanted}, not {len(operands)}')
    if len(terms) > limits.EINSUM_OPERANDS:
        raise LimitFault(f"`einsum` takes at most {limits.EINSUM_OPERANDS} operands")

    factors = [_factor(term, as_tensor(b, x)) for term, x in zip(terms, operands, strict=True)]
    _check_sizes(factors)
    counts = Counter(label for factor in factors for label in factor.labels)
    unnamed = sorted(label for label in counts if isinstance(label, int))
    if not arrow:
        output = "..." + "".join(sorted(k for k in counts if isinstance(k, str) and counts[k] == 1))
    before, ellipsis, after = output.partition("...")
    if unnamed and not ellipsis:
        raise Fault(f'the result of "{subscripts}" needs `...` too')
    for letter in before + after:
        if letter not in counts or output.count(letter) > 1:
            reason = "is repeated in" if letter in counts else "is in no operand, but is in"
            raise Fault(f'`{letter}` {reason} the result of "{subscripts}"')
    return _sum_of_products(b, factors, [*before, *unnamed, *after])


def _factor(term: str, x: Tensor) -> _Factor:
    """The axes that `...` stands for are labelled -1, -2 and so on, from the last."""
    before, ellipsis, after = term.partition("...")
    unnamed = x.ndim - len(before + after)
    if unnamed < 0 or (unnamed and not ellipsis):
        named = counted(len(before + after), "axis", "axes")
        raise Fault(f'"{term}" names {named}, but its operand is {x}')
    return _Factor(x, [*before, *range(-unnamed, 0), *after])


def _check_sizes(factors: list[_Factor]) -> None:
    seen: dict[Hashable, tuple[int, int]] = {}
    for number, (x, labels) in enumerate(factors):
        for label, size in zip(labels, x.shape, strict=True):
            earlier, owner = seen.get(label, (1, -1))
            if size != earlier and (owner == number or 1 not in (size, earlier)):
                name = label if isinstance(label, str) else "..."
                raise Fault(f"`{name}` is {earlier} in {factors[owner].tensor}, but {size} in {x}")
            if earlier == 1:
                seen[label] = size, number


BUILTINS: Builtins = {
    "matmul": matmul,
    **{f.__name__[1:]: f for f in (_dot, _outer, _kron, _cross, _trace, _einsum)},
}
