"""Replaces control flow on which the lanes of a vector may disagree by masks.

Afterwards an `If` or a `For` has a scalar condition or count, and is native. Both arms of any
other branch run in turn, each unless no lane takes it; any other loop runs until its last lane
has left. A lane that is masked off assigns, stores, reports and calls nothing, and follows no
index.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE, Builder, literal
from fus_compiler.kernel_ir.walk import map_blocks
from fus_compiler.simd.variation import Variation
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType


@dataclass(frozen=True)
class IfAny(k.If):
    """Runs `then` for all lanes, and may skip it if the condition holds in none."""


@dataclass(frozen=True)
class Masked(k.If):
    """`then` is one load, store, report or call, which acts only where the condition holds."""


@dataclass(frozen=True)
class BreakUnlessAny(k.If):
    """Leaves the loop once the condition holds in no lane."""


def with_masks(statements: k.Statements, variation: Variation, b: Builder) -> k.Statements:
    """Adds what it makes to `variation`. A loop's `Break` must be the last thing in its body."""
    return Masking(variation, b).block(statements, TRUE)


class Masking:
    def __init__(self, variation: Variation, b: Builder) -> None:
        self.variation, self.b = variation, b
        self.declared_under: dict[k.Variable, k.Expression] = {}

    def block(self, statements: k.Statements, mask: k.Expression) -> k.Statements:
        return tuple(new for statement in statements for new in self.statement(statement, mask))

    def statement(self, statement: k.Statement, mask: k.Expression) -> Iterator[k.Statement]:
        match statement:
            case k.If(condition) if self.variation.varies(condition):
                yield from self._branch(statement, mask)
            case k.For() if self.variation.diverges(statement):
                yield from self._loop(statement, mask)
            case k.Assign(variable, _, True):
                self.declared_under[variable] = mask
                yield statement
            case k.Assign(variable, value) if self.declared_under[variable] is not mask:
                yield (old := self._let(k.Read(variable.dtype, variable), "old"))
                yield (new := self._op("where", mask, value, old.expression))
                yield k.Assign(variable, new.expression)
            case k.Store() | k.Report() | k.Invoke() if mask is not TRUE:
                yield Masked(mask, (statement,))
            case k.Let(k.Load(address=at)) if (
                mask is not TRUE and at.index in self.variation.vectors
            ):
                yield Masked(mask, (statement,))
            case _:
                yield map_blocks(statement, partial(self.block, mask=mask))

    def _branch(self, branch: k.If, mask: k.Expression) -> Iterator[k.Statement]:
        for arm, negated in ((branch.then, False), (branch.otherwise, True)):
            if not arm:
                continue
            taken = branch.condition
            if negated:
                yield (let := self._op("invert", taken))
                taken = let.expression
            if mask is not TRUE:
                yield (let := self._op("bitwise_and", mask, taken))
                taken = let.expression
            body = self.block(arm, taken)
            # What depends on the lane's number alone holds for some lane, and needs no test.
            yield from body if taken in self.variation.by_lane else [IfAny(taken, body)]

    def _loop(self, loop: k.For, mask: k.Expression) -> Iterator[k.Statement]:
        looping = k.Variable(self.b.identifiers.fresh("v_", "looping"), DType.BOOL)
        self.variation.vectors.add(looping)
        yield k.Assign(looping, mask, declares=True)

        head, count = [self._let(k.Read(DType.BOOL, looping), "looping")], loop.count
        if self.variation.varies(count):
            head.append(self._op("less", loop.counter, count))
            head.append(self._op("bitwise_and", *(let.expression for let in head)))
            count = literal(np.iinfo(count.dtype.numpy_name).max, count.dtype)
        live = head[-1].expression

        body: list[k.Statement] = [*head, BreakUnlessAny(live, (k.Break(),))]
        for statement in loop.body:
            if isinstance(statement, k.If) and statement.then == (k.Break(),):
                body.append(stays := self._op("invert", statement.condition))
                body.append(still := self._op("bitwise_and", live, stays.expression))
                body.append(k.Assign(looping, still.expression))
            else:
                body += self.statement(statement, live)
        yield replace(loop, count=count, body=tuple(body))

    def _op(self, op: ElementwiseOp, *args: k.Expression) -> k.Let:
        dtype = args[-1].dtype if op == "where" else DType.BOOL
        return self._let(k.Operation(dtype, op, args), "mask")

    def _let(self, expression: k.Expression, hint: str) -> k.Let:
        self.b.names[expression] = hint, False
        let = k.Let(expression)
        self.variation.visit((let,), depth=0)
        return let
