"""The associative functions behind the built-in reductions and scans, as graphs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from fus_compiler.batch.drafts import Draft, Term
from fus_compiler.library.identities import identity_of
from fus_compiler.library.primitives import COMBINERS
from fus_ir import dag as ir

Terms = Sequence[Term]
Rule = Callable[[Draft, Terms, Terms], Terms]
"""From the earlier and the later values to the combined ones."""


class Monoid(NamedTuple):
    combine: ir.Graph
    identity: tuple[ir.Constant, ...] | None
    """None where the order matters."""


def built_in(op: ir.ReduceOp, items: Terms, origin: ir.BaseCall) -> Monoid:
    """For `argmin` and `argmax` the items are the entries and their elements' numbers."""
    starts = zip((op, "min"), items, strict=False)
    terms = (Term.number(identity_of(o, item.dtype), item.dtype, item.shape) for o, item in starts)
    identity = tuple(term.operand for term in terms if isinstance(term.operand, ir.Constant))
    rule = partial(_by_operation, COMBINERS[op]) if op in COMBINERS else partial(_ranked, op)
    return Monoid(_graph(rule, items, origin), identity)


def by_key(op: ir.ReduceOp, items: Terms, origin: ir.BaseCall) -> Monoid:
    """The items are sorted keys and entries. The total starts afresh where the key changes."""

    def rule(d: Draft, earlier: Terms, later: Terms) -> Terms:
        (key, total), (next_key, entry) = earlier, later
        goes_on = d.op("equal", key, next_key)
        return next_key, d.op("where", goes_on, d.op(COMBINERS[op], total, entry), entry)

    return Monoid(_graph(rule, items, origin), None)


def _by_operation(op: ir.ElementwiseOp, d: Draft, earlier: Terms, later: Terms) -> Terms:
    return [d.op(op, *earlier, *later)]


def _ranked(op: ir.ReduceOp, d: Draft, holder: Terms, challenger: Terms) -> Terms:
    """NaN beats any number, and the lower element wins a tie."""

    def beats(first: Term, second: Term) -> Term:
        no_better = d.op("less_equal" if op == "argmax" else "greater_equal", first, second)
        return d.op("bitwise_and", d.op("invert", no_better), d.op("equal", second, second))

    (held, held_at), (new, new_at) = holder, challenger
    ties = d.op("bitwise_and", d.op("invert", beats(held, new)), d.op("less", new_at, held_at))
    wins = d.op("bitwise_or", beats(new, held), ties)
    return d.op("where", wins, new, held), d.op("where", wins, new_at, held_at)


def _graph(rule: Rule, items: Terms, origin: ir.BaseCall) -> ir.Graph:
    calls: list[ir.BaseCall] = []
    d = Draft(origin, "combine", calls.append)
    earlier, later = (
        [d.value(side, item.dtype, item.shape) for item in items] for side in ("earlier", "later")
    )
    results = rule(d, list(map(Term.of, earlier)), list(map(Term.of, later)))
    return ir.Graph.model_construct(
        parameters=(*earlier, *later),
        calls=tuple(calls),  # type: ignore[arg-type]
        results=tuple(result.operand for result in results),
    )
