"""Replaces each `Touch` by the weakest barrier that orders it after the accesses before it.

No block-wide barrier is ever put where elements may be out of step: it goes before that
stretch, inside which the allocator lets an element reuse only its own bytes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import every_statement

Hazard = Callable[[k.Touch, k.Touch], k.Scope | None]
"""Which threads must meet between an earlier access and a later one."""


@dataclass(frozen=True)
class _Pending:
    """The accesses since the last barrier of each scope."""

    element: frozenset[k.Touch] = frozenset()
    block: frozenset[k.Touch] = frozenset()

    def __or__(self, other: "_Pending") -> "_Pending":
        return _Pending(self.element | other.element, self.block | other.block)

    def after(self, scope: k.Scope) -> "_Pending":
        return _Pending(block=self.block if scope is k.Scope.ELEMENT else frozenset())


def place_barriers(statements: k.Statements, hazard: Hazard) -> k.Statements:
    return _Placer(hazard).block(statements, _Pending())[0]


@dataclass(frozen=True)
class _Placer:
    hazard: Hazard
    divergent: bool = False

    def block(self, statements: k.Statements, pending: _Pending) -> tuple[k.Statements, _Pending]:
        placed: list[k.Statement] = []
        # The accesses of a run of touches all follow the run, and so any barrier within it.
        announced: frozenset[k.Touch] = frozenset()
        for statement in statements:
            if scope := self._scope_before(statement, pending):
                _insert_early(placed, k.Barrier(scope, self.divergent))
                pending = pending.after(scope)
            if isinstance(statement, k.Touch):
                announced |= {statement}
                pending |= _Pending(announced, announced)
            else:
                announced = frozenset()
                statement, pending = self._statement(statement, pending)
                placed.append(statement)
        return tuple(placed), pending

    def _scope_before(self, statement: k.Statement, pending: _Pending) -> k.Scope | None:
        touches = {statement} if isinstance(statement, k.Touch) else set()
        if _diverges(statement) and not self.divergent:
            touches = {s for s in every_statement((statement,)) if isinstance(s, k.Touch)}
        if not touches:
            return None
        for scope, earlier in ((k.Scope.BLOCK, pending.block), (k.Scope.ELEMENT, pending.element)):
            if any(self.hazard(before, touch) is scope for before in earlier for touch in touches):
                assert scope is k.Scope.ELEMENT or not self.divergent
                return scope
        return None

    def _statement(self, statement: k.Statement, pending: _Pending) -> tuple[k.Statement, _Pending]:
        inside = replace(self, divergent=True) if _diverges(statement) else self
        match statement:
            case k.Barrier():
                return statement, pending.after(statement.scope)
            case k.If():
                then, after_then = inside.block(statement.then, pending)
                otherwise, after_otherwise = inside.block(statement.otherwise, pending)
                return replace(
                    statement, then=then, otherwise=otherwise
                ), after_then | after_otherwise
            case k.EachElement():
                body, after = inside.block(statement.body, pending)
                return replace(statement, body=body), after
            case k.For() | k.Sweep():
                # A trip also follows the one before it, and there may be none.
                while True:
                    body, after = inside.block(statement.body, pending)
                    if pending | after == pending:
                        return replace(statement, body=body), pending
                    pending |= after
        return statement, pending


def _diverges(statement: k.Statement) -> bool:
    if isinstance(statement, k.EachElement):
        return statement.rounds > 1
    return isinstance(statement, k.If | k.For) and statement.divergent


def _insert_early(placed: list[k.Statement], barrier: k.Barrier) -> None:
    """Above arithmetic, so that the compiler can mix that with the stores and hold less."""
    position = len(placed)
    while position and _is_arithmetic(placed[position - 1]):
        position -= 1
    placed.insert(position, barrier)


def _is_arithmetic(statement: k.Statement) -> bool:
    if isinstance(statement, k.Let):
        return not isinstance(statement.expression, k.Load)
    return isinstance(statement, k.Assign | k.Comment)
