"""Passes over a finished body. Each gives a body with the same results, made of the same values."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from fus_compiler.frontend.graph import Body, Node, Tensor, Var, vars_of
from fus_compiler.frontend.layout import Box, box_index, nested_box
from fus_compiler.frontend.operations import Assemble, Branch, Loop


def simplify(body: Body) -> Body:
    # The second sweep takes what only an overwritten piece used.
    return drop_dead_values(merge_assemblies(drop_dead_values(body)))


def drop_dead_values(body: Body) -> Body:
    """Drops nodes, and the single results of branches and loops, that nothing needs."""
    needs: dict[Var, list[Var]] = {}
    _note_needs(body, needs)
    live = set(pending := list(vars_of(body.results)))
    while pending:
        fresh = set(needs.get(pending.pop(), ())) - live
        live |= fresh
        pending += fresh
    return _keep(body, live)


def _note_needs(body: Body, needs: dict[Var, list[Var]]) -> None:
    for node in body.nodes:
        match node.operation:
            case Branch(then, otherwise):
                for var, *sides in zip(node.results, then.results, otherwise.results, strict=True):
                    needs[var] = list(vars_of((node.args[0], *sides)))
                _note_needs(then, needs)
                _note_needs(otherwise, needs)
            case Loop(inner):
                (count, *starts), (go_on, *lasts) = node.args, inner.results
                carried = zip(node.results, inner.parameters[1:], starts, lasts, strict=True)
                for var, parameter, start, last in carried:
                    needs[var] = list(vars_of((count, go_on, start, last)))
                    needs[parameter] = [var]
                _note_needs(inner, needs)
            case _:
                needs |= dict.fromkeys(node.results, node.reads)


def _keep(body: Body, live: set[Var]) -> Body:
    nodes = []
    for node in body.nodes:
        kept = [var in live for var in node.results]
        if not any(kept):
            continue
        match node.operation:
            case Branch(then, otherwise):
                arms = (
                    replace(a, results=(*compress(a.results, kept),)) for a in (then, otherwise)
                )
                operation = Branch(*(_keep(arm, live) for arm in arms))
                node = replace(node, operation=operation, results=(*compress(node.results, kept),))
            case Loop(inner):
                slots = [True, *kept]
                parameters, results = (
                    compress(inner.parameters, slots),
                    compress(inner.results, slots),
                )
                loop = Loop(_keep(Body((*parameters,), inner.nodes, (*results,)), live))
                args, carried = (*compress(node.args, slots),), (*compress(node.results, kept),)
                node = replace(node, operation=loop, args=args, results=carried)
        nodes.append(node)
    return replace(body, nodes=tuple(nodes))


def with_inner_bodies(node: Node, change: Callable[[Body], Body]) -> Node:
    match node.operation:
        case Branch(then, otherwise):
            return replace(node, operation=Branch(change(then), change(otherwise)))
        case Loop(body):
            return replace(node, operation=Loop(change(body)))
    return node


def merge_assemblies(body: Body) -> Body:
    """Splices an assembly into the one that is its only reader, and drops overwritten pieces."""
    readers = Counter(var for node in body.nodes for var in node.reads)
    readers.update(vars_of(body.results))
    spliceable = {
        node.results[0]: node
        for node in body.nodes
        if isinstance(node.operation, Assemble) and readers[node.results[0]] == 1
    }
    spliced: set[Node] = set()

    def visible_pieces(node: Node) -> Iterator[tuple[Box, Tensor]]:
        """From the last written to the first."""
        covered = np.zeros(node.results[0].shape, bool)
        pending = _pieces(node)
        while pending:
            box, piece = pending.pop()
            if (var := piece.whole_var) and (inner := spliceable.get(var)):
                spliced.add(inner)
                pending += ((nested_box(box, part), x) for part, x in _pieces(inner))
            elif not covered[box_index(box)].all():
                covered[box_index(box)] = True
                yield box, piece

    nodes = []
    for node in reversed(body.nodes):
        if node in spliced:
            continue
        if isinstance(node.operation, Assemble):
            boxes, args = zip(*reversed(list(visible_pieces(node))), strict=True)
            node = replace(node, operation=Assemble(boxes), args=args)
        nodes.append(with_inner_bodies(node, merge_assemblies))
    return replace(body, nodes=tuple(reversed(nodes)))


def _pieces(node: Node) -> list[tuple[Box, Tensor]]:
    assert isinstance(node.operation, Assemble)
    return list(zip(node.operation.boxes, node.args, strict=True))
