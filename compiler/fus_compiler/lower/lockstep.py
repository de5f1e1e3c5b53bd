"""Keeps a block's threads in step, for a target whose only barrier is the whole block's.

A branch or loop in which lanes meet runs under masks, as on a CPU, and a loop then ends by a vote.
All other control flow stays as it is.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE, Builder
from fus_compiler.kernel_ir.walk import blocks, every_statement, map_blocks
from fus_compiler.lower.exchanges import fetched_by
from fus_compiler.simd.masks import Masked, Masking
from fus_compiler.simd.variation import Variation

_OWN_TO_A_THREAD = (k.LANE, k.ACTIVE, k.PLACE, k.ELEMENT_NUMBER)


def in_lockstep(statements: k.Statements, b: Builder) -> k.Statements:
    """Afterwards every thread reaches every barrier and shuffle, if each `IfAny` always runs."""
    statements = _prepared(statements)
    return _Lockstep(_variation(statements), b).block(statements, TRUE)


class _Lockstep(Masking):
    def block(self, statements: k.Statements, mask: k.Expression) -> k.Statements:
        """Stores that follow one another under one mask share a branch."""
        joined: list[k.Statement] = []
        for condition, run in groupby(super().block(statements, mask), _condition_of_effect):
            if condition:
                joined.append(k.If(condition, tuple(blocks(masked)[0][0] for masked in run)))
            else:
                joined += run
        return tuple(joined)

    def statement(self, statement: k.Statement, mask: k.Expression) -> Iterator[k.Statement]:
        if isinstance(statement, k.If | k.For) and not _has_meeting(statement):
            yield statement if mask is TRUE else k.If(mask, (statement,))
        else:
            yield from super().statement(statement, mask)


def _prepared(statements: k.Statements) -> k.Statements:
    prepared: list[k.Statement] = []
    for statement in (map_blocks(each, _prepared) for each in statements):
        match statement:
            case k.EachElement(rounds=1):
                prepared.append(statement)
            case k.If(is_shortcut=True) if _has_meeting(statement):
                prepared += statement.otherwise  # Both arms would run, which saves nothing.
            case k.For(body=body) | k.EachElement(body) if _has_meeting(statement):
                # Or LLVM may end a trip from inside a branch, which PoCL then mistranslates.
                prepared.append(replace(statement, body=(*body, k.Barrier(k.Scope.BLOCK))))
            case _:
                prepared.append(statement)
    return tuple(prepared)


def _condition_of_effect(statement: k.Statement) -> k.Expression | None:
    if isinstance(statement, Masked) and not isinstance(statement.then[0], k.Let):
        return statement.condition
    return None


def _has_meeting(statement: k.Statement) -> bool:
    return any(isinstance(s, k.Barrier) or fetched_by(s) for s in every_statement((statement,)))


def _variation(statements: k.Statements) -> Variation:
    variation, known = Variation((), {*_OWN_TO_A_THREAD, *_distrusted(statements)}), 0
    while known < (known := len(variation.vectors)):
        variation.visit(statements, depth=0)
    return variation


def _distrusted(statements: k.Statements) -> Iterator[k.Expression]:
    """What is taken to differ between threads, whether it does or not.

    PoCL mistranslates a barrier even in a branch that all threads take, so those get masks too,
    under which any load's index may be rubbish.
    """
    for statement in every_statement(statements):
        match statement:
            case k.If(condition) if _has_meeting(statement):
                yield condition
            case k.Let(k.Load(address=address) as load):
                yield from (
                    (load,) if isinstance(address.index, k.Literal) else (load, address.index)
                )
            case k.Let(k.Shuffle() | k.Neighbour() as fetched):
                yield fetched
