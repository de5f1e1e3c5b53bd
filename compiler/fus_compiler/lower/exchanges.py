"""Sends shuffles through shared memory, for a target that has no instruction for them.

Each thread posts a value, all meet, and each reads another's. Meeting is the dear part, so as many
values as there is room for are posted together.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import blocks, map_blocks, reads
from fus_ir.types import DType

Fetched = k.Shuffle | k.Neighbour
THREAD = k.Symbol(DType.I32, "thread")

_EVERYONE = k.Barrier(k.Scope.BLOCK)
_MOST_BYTES_PER_THREAD = 32


def fetched_by(statement: k.Statement) -> Fetched | None:
    made = statement.expression if isinstance(statement, k.Let) else None
    return made if isinstance(made, Fetched) else None


@dataclass
class Exchanges:
    threads: int
    room_bytes: int
    used_bytes: int = 0
    memories: dict[DType, k.Memory] = field(default_factory=dict)
    """The same bytes, seen as each type."""
    sources: dict[Fetched, k.Address] = field(default_factory=dict)
    """Where this thread's own value lies when each shuffle is read."""

    def block(self, statements: k.Statements) -> k.Statements:
        """The same, with the stores and barriers that its shuffles need."""
        done: list[k.Statement] = []
        posted: dict[k.Expression, k.Address] = {}
        waiting = deque(statements)

        def add(statement: k.Statement) -> None:
            if fetched := fetched_by(statement):
                self.sources[fetched] = posted[fetched.value]
            if not (isinstance(statement, k.Barrier) and done[-1:] == [_EVERYONE]):
                done.append(_EVERYONE if isinstance(statement, k.Barrier) else statement)

        while waiting:
            if (fetched := fetched_by(waiting[0])) and fetched.value not in posted:
                values, early = self._batch(waiting, posted)
                for statement in early:
                    waiting.remove(statement)
                    add(statement)
                posted = dict(self._addresses(values))
                add(_EVERYONE)
                done += (k.Store(address, (value,)) for value, address in posted.items())
                add(_EVERYONE)
            if blocks(waiting[0]):
                posted = {}
            add(map_blocks(waiting.popleft(), self.block))
        return tuple(done)

    def _batch(
        self, waiting: deque[k.Statement], posted: dict[k.Expression, k.Address]
    ) -> tuple[list[k.Expression], list[k.Statement]]:
        """The values to post now, and the statements that must move up to compute them."""
        room = min(self.room_bytes // self.threads, _MOST_BYTES_PER_THREAD)
        values: list[k.Expression] = []
        movable: list[k.Let] = []
        later: set[k.Expression | k.Variable] = set()
        for statement in waiting:
            if isinstance(statement, k.Assign):
                later.add(statement.variable)
            elif not isinstance(statement, k.Let):
                break
            elif (fetched := fetched_by(statement)) and fetched.value not in posted:
                later.add(fetched)
                if fetched.value not in later and fetched.value not in values:
                    if (room := room - fetched.dtype.bytes) < 0:
                        break
                    values.append(fetched.value)
            elif later.isdisjoint(_inputs(statement)):
                movable.append(statement)
            else:
                later.add(statement.expression)

        needed: set[k.Expression] = set(values)
        for let in reversed(movable):
            if let.expression in needed:
                needed.update(reads(let))
        return values, [let for let in movable if let.expression in needed]

    def _addresses(self, values: list[k.Expression]) -> Iterator[tuple[k.Expression, k.Address]]:
        at_bytes = 0
        for value in values:
            dtype = value.dtype
            memory = self.memories.setdefault(dtype, k.Memory(f"x_{dtype}", dtype))
            yield value, k.Address(memory, THREAD, at_bytes // dtype.bytes)
            at_bytes += self.threads * dtype.bytes
        self.used_bytes = max(self.used_bytes, at_bytes)


def _inputs(let: k.Let) -> tuple[k.Expression | k.Variable, ...]:
    return (let.expression.variable,) if isinstance(let.expression, k.Read) else reads(let)
