"""Each operation on complex numbers, as operations on their parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder, is_literal, literal

Parts = tuple[k.Expression, ...]
"""The real and the imaginary part, or a real expression alone."""


class _Term(NamedTuple):
    negated: bool
    product: k.Expression


class ComplexArithmetic:
    def __init__(self, b: Builder, uses: Counter[k.Expression]) -> None:
        self.b, self.uses = b, uses
        self.terms: dict[k.Expression, list[list[_Term]]] = {}
        """Of each part of the products that this block makes for one use."""

    @contextmanager
    def block(self) -> Iterator[None]:
        outer, self.terms = self.terms, {}
        yield
        self.terms = outer

    def apply(self, node: k.Operation, args: Sequence[Parts]) -> Parts:
        b, dtype = self.b, node.dtype.real
        match node.op, args:
            case "cast", [(x,)] if node.dtype.is_complex:
                return b.op("cast", x, dtype=dtype), literal(0, dtype)
            case "complex", [(re,), (im,)]:
                return re, im
            case "real", [(re, _)]:
                return (re,)
            case "imag", [(_, im)]:
                return (im,)
            case "conj", [(re, im)]:
                return re, b.op("negative", im)
            case "where", [(condition,), chosen, other]:
                pairs = zip(chosen, other, strict=True)
                return tuple(b.op("where", condition, *pair) for pair in pairs)
            case "equal" | "not_equal", [(re, im), (other_re, other_im)]:
                tests = b.op(node.op, re, other_re), b.op(node.op, im, other_im)
                return (b.op("bitwise_and" if node.op == "equal" else "bitwise_or", *tests),)
            case "multiply", [(_, _) as first, second]:
                terms = self._product_terms(first, second)
                if self.uses[node] == 1:
                    self.terms[node] = terms
                return tuple(self._sum(None, each) or literal(0, dtype) for each in terms)
            case "add" | "subtract", [first, second] if self._adds_product(node):
                return self._multiply_add(node, first, second)
        by_part = zip(*args, strict=True)
        return tuple(b.op(node.op, *each, dtype=dtype, exact=node.exact) for each in by_part)

    def _product_terms(self, first: Parts, second: Parts) -> list[list[_Term]]:
        terms: list[list[_Term]] = [[], []]
        for i, x in _significant(first):
            for j, y in _significant(second):
                terms[i ^ j].append(_Term(i == j == 1, self.b.op("multiply", x, y)))
        return terms

    def _adds_product(self, node: k.Operation) -> bool:
        """An exact sum must round each of its operands first."""
        return not node.exact and any(arg in self.terms for arg in node.args)

    def _multiply_add(self, node: k.Operation, first: Parts, second: Parts) -> Parts:
        """Takes a product's terms one at a time, so that each contracts to an FMA."""
        subtracts = node.op == "subtract"
        if terms := self.terms.get(node.args[1]):
            starts = first
            terms = [[_Term(negated ^ subtracts, x) for negated, x in each] for each in terms]
        else:
            starts = tuple(self.b.op("negative", part) for part in second) if subtracts else second
            terms = self.terms[node.args[0]]
        pairs = zip(starts, terms, strict=True)
        return tuple(self._sum(start, each) or start for start, each in pairs)

    def _sum(self, total: k.Expression | None, terms: Sequence[_Term]) -> k.Expression | None:
        for negated, product in terms:
            if total:
                total = self.b.op("subtract" if negated else "add", total, product)
            else:
                total = self.b.op("negative", product) if negated else product
        return total


def _significant(factor: Parts) -> list[tuple[int, k.Expression]]:
    """A factor that is known to be real or imaginary multiplies as such, as in C."""
    numbered = list(enumerate(factor))
    return [(n, part) for n, part in numbered if not is_literal(part, 0)] or numbered[:1]
