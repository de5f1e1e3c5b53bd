"""Decides which expressions are printed where they are used, with no line of their own."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import blocks, operands, reads

_MOST_OPERATIONS_PER_LINE = 24


class _Use(NamedTuple):
    position: int
    user: k.Statement
    loops: tuple[int, ...]
    """The positions of the loops around it."""
    paragraph: int
    """Changes at each comment and each block, which inlining does not cross."""


def inlined(kernel: k.Kernel) -> set[k.Expression]:
    survey = _Survey()
    survey.visit(kernel.body, loops=())
    chosen: set[k.Expression] = set()
    sizes: dict[k.Expression, int] = {}
    for expression, made in survey.definitions.items():
        uses, is_own = survey.uses[expression], kernel.names[expression][1]
        size = 1 + sum(sizes.get(operand, 0) for operand in operands(expression))
        is_small = isinstance(expression, k.Operation) and size <= _MOST_OPERATIONS_PER_LINE
        if is_small and not is_own and [use.paragraph for use in uses] == [made.paragraph]:
            chosen.add(expression)
            sizes[expression] = size

    # A variable can stand for a read of it until it is next assigned.
    last_printed: dict[k.Expression, int] = {}
    for expression, made in reversed(survey.definitions.items()):
        last = last_printed[expression] = max(
            last_printed[use.user.expression]
            if isinstance(use.user, k.Let) and use.user.expression in chosen
            else survey.end_of(use, outside=made.loops)
            for use in survey.uses[expression]
        )
        if isinstance(expression, k.Read):
            assignments = survey.assignments[expression.variable]
            following = assignments[bisect_right(assignments, made.position) :]
            if not following or following[0] >= last:
                chosen.add(expression)
    return chosen


@dataclass
class _Survey:
    position: int = 0
    paragraph: int = 0
    definitions: dict[k.Expression, _Use] = field(default_factory=dict)
    uses: dict[k.Expression, list[_Use]] = field(default_factory=lambda: defaultdict(list))
    assignments: dict[k.Variable, list[int]] = field(default_factory=lambda: defaultdict(list))
    ends: dict[int, int] = field(default_factory=dict)

    def visit(self, statements: k.Statements, loops: tuple[int, ...]) -> None:
        for statement in statements:
            start = self.position = self.position + 1
            inner = (*loops, start) if isinstance(statement, k.For | k.Sweep) else loops
            self.paragraph += isinstance(statement, k.Comment | k.For)
            # A loop's count is tested on every trip.
            here = _Use(start, statement, inner, self.paragraph)
            for expression in reads(statement):
                self.uses[expression].append(here)
            if isinstance(statement, k.Let):
                self.definitions[statement.expression] = here
            elif isinstance(statement, k.Assign):
                self.assignments[statement.variable].append(start)
            for block in blocks(statement):
                self.paragraph += 1
                self.visit(block, inner)
                self.paragraph += 1
                self.ends[start] = self.position + 1

    def end_of(self, use: _Use, outside: tuple[int, ...]) -> int:
        """A use inside a loop lasts until that loop ends."""
        entered = use.loops[len(outside) :]
        return self.ends[entered[0]] if entered else use.position
