"""Sums of products and reductions: over a lane's own terms, then across the lanes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder, is_literal, literal
from fus_compiler.library.identities import identity_of
from fus_compiler.library.primitives import COMBINERS
from fus_compiler.lower.lanes import Point
from fus_compiler.lower.values import Fetch, Values, scalar_name
from fus_compiler.mapping.layout import bits, used_mask
from fus_compiler.mapping.routes import Nest, Route
from fus_compiler.mapping.steps import Compute
from fus_ir.dag import Elementwise, Reduce, ReduceOp
from fus_ir.types import DType, dense_strides

State = tuple[k.Expression, ...]
"""The result so far; for `argmin` and `argmax`, the best entry and its position."""


@dataclass(frozen=True)
class _Monoid:
    b: Builder
    op: ReduceOp
    dtype: DType

    @property
    def ranks(self) -> bool:
        return self.op not in COMBINERS

    def identity(self) -> State:
        start = literal(identity_of(self.op, self.dtype), self.dtype)
        return (
            (start, literal(identity_of("min", DType.I32), DType.I32)) if self.ranks else (start,)
        )

    def combine(self, first: State, second: State, in_order: bool) -> State:
        """`in_order`: the second is known to come later, so it loses a tie."""
        b = self.b
        if not self.ranks:
            return (b.op(COMBINERS[self.op], first[0], second[0]),)
        wins = self._beats(second[0], first[0])
        if not in_order:
            holds = b.op("invert", self._beats(first[0], second[0]))
            wins = b.op(
                "bitwise_or", wins, b.op("bitwise_and", holds, b.op("less", second[1], first[1]))
            )
        return tuple(b.op("where", wins, new, old) for new, old in zip(second, first, strict=True))

    def _beats(self, challenger: k.Expression, holder: k.Expression) -> k.Expression:
        b = self.b
        no_better = b.op(
            "less_equal" if self.op == "argmax" else "greater_equal", challenger, holder
        )
        better = b.op("invert", no_better)
        return (
            b.op("bitwise_and", better, b.op("equal", holder, holder))
            if self.dtype.is_float
            else better
        )


def reduce_points(
    values: Values,
    step: Compute,
    nest: Nest,
    points: Sequence[Point],
    factors: list[Fetch],
) -> list[k.Expression]:
    b, (factors, addend) = values.b, _with_addend(values, step, factors)
    op = step.call.op if isinstance(step.call, Reduce) else "sum"
    monoid = _Monoid(b, op, step.args[0].value.dtype)
    shared_mask = used_mask(nest.layout[nest.rank :])
    in_order = not (shared_mask or nest.is_rolled)
    # Variables keep each term beside its loads; in one long sum all the loads would come first.
    in_variables = nest.is_rolled or (values.lanes.count > 1 and Route.MEMORY in nest.routes)

    states: list[State | None] = [None] * len(points)
    variables: list[list[k.Variable]] = [[] for _ in points]

    def include(number: int, term: State) -> None:
        state = tuple(map(b.read, variables[number])) or states[number]
        state = monoid.combine(state, term, in_order) if state else term
        if not in_variables:
            states[number] = state
        elif variables[number]:
            for variable, part in zip(variables[number], state, strict=True):
                b.add(k.Assign(variable, part))
        else:
            name = scalar_name(b.hint, (index.slot for index in points[number]))
            variables[number] = [b.declare(name, part) for part in state]

    if addend or nest.is_rolled:
        for number, point in enumerate(points):
            include(number, (addend(point),) if addend else monoid.identity())
    for indices in values.lanes.tiles(nest, range(nest.rank, len(nest.shape))):
        for inner in product(*indices):
            valid = values.all_of(index.valid for index in inner)
            for number, point in enumerate(points):
                if term := _term(
                    values, step, monoid, [fetch(point + inner) for fetch in factors], inner
                ):
                    padded = zip(term, monoid.identity(), strict=True) if shared_mask else ()
                    include(number, tuple(b.op("where", valid, *pair) for pair in padded) or term)

    results = []
    for held, state in zip(variables, states, strict=True):
        total = tuple(map(b.read, held)) or state or monoid.identity()
        for bit in bits(shared_mask):
            partner = b.index("bitwise_xor", k.LANE, 1 << bit)
            theirs = tuple(b.shuffle(part, partner, values.divergent) for part in total)
            total = monoid.combine(total, theirs, in_order=False)
        results.append(b.op("cast", total[-1], dtype=step.result.dtype))
    return results


def _with_addend(
    values: Values, product: Compute, factors: list[Fetch]
) -> tuple[list[Fetch], Fetch | None]:
    """The factors and the start of a sum that also does the next step's work."""
    if not (addition := values.placement.additions.get(product)):
        return factors, None
    nest = values.placement.nests[addition]
    other = 1 if addition.args[0].value.id == product.result.id else 0
    if nest.routes[other] is Route.MEMORY:
        values.b.add(k.Touch(addition.args[other].value.id, writes=False))
    addend = values.fetcher(addition.args[other], nest.routes[other], nest)
    if isinstance(addition.call, Elementwise) and addition.call.op == "add":
        return factors, addend

    def negated(fetch: Fetch) -> Fetch:
        return lambda point: values.b.op("negative", fetch(point))

    return (factors, negated(addend)) if other else ([negated(factors[0]), factors[1]], addend)


def _term(
    values: Values, step: Compute, monoid: _Monoid, factors: list[k.Expression], inner: Point
) -> State | None:
    b = values.b
    if step.kind == "contract":
        if is_literal(factors[0], 0) or is_literal(factors[1], 0):
            return None
        return (b.op("multiply", *factors),)
    if not monoid.ranks:
        return (factors[0],)
    position: k.Expression = literal(0, DType.I32)
    for index, stride in zip(inner, dense_strides(step.inner_shape), strict=True):
        along = b.index("multiply", b.index("add", index.base, index.offset), stride)
        position = b.index("add", position, along)
    return factors[0], position
