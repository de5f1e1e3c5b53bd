"""Keeps a block's threads in step, for a target whose only barrier is the whole block's.

A branch or loop in which lanes meet runs under masks, as on a CPU, and a loop then ends by a vote.
All other control flow stays as it is.
"""

from collections.abc import Iterator

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE, Builder
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.lower.exchanges import Fetched, fetched_by
from fus_compiler.simd.masks import Masking
from fus_compiler.simd.variation import Variation

_OWN_TO_A_THREAD = (k.LANE, k.ACTIVE, k.PLACE, k.ELEMENT_NUMBER)


def in_lockstep(statements: k.Statements, b: Builder) -> k.Statements:
    """Afterwards every thread reaches every barrier and shuffle, if each `IfAny` always runs."""
    return _Lockstep(_variation(statements), b).block(statements, TRUE)


class _Lockstep(Masking):
    def statement(self, statement: k.Statement, mask: k.Expression) -> Iterator[k.Statement]:
        if isinstance(statement, k.If | k.For) and not _has_meeting(statement):
            yield statement if mask is TRUE else k.If(mask, (statement,))
        else:
            yield from super().statement(statement, mask)


def _has_meeting(statement: k.Statement) -> bool:
    return any(isinstance(s, k.Barrier) or fetched_by(s) for s in every_statement((statement,)))


def _variation(statements: k.Statements) -> Variation:
    """All that may differ between threads. No load is trusted to be the same in all of them."""
    made = (s.expression for s in every_statement(statements) if isinstance(s, k.Let))
    varying: set[k.Expression | k.Variable] = {e for e in made if isinstance(e, k.Load | Fetched)}
    variation, known = Variation((), varying.union(_OWN_TO_A_THREAD)), 0
    while known < (known := len(variation.vectors)):
        variation.visit(statements, depth=0)
    return variation
