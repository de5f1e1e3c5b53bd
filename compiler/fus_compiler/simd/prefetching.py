"""Spreads requests for a later block's arguments evenly over the work on this one.

A core has room for few outstanding misses. If a block asked for all its lines at once, it would
wait for memory and then compute, where it could do both at the same time.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import ceil

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import blocks

_SCALARS_PER_REQUEST = 64
"""Over all the elements of a block: about four cache lines."""
_LEAST_WORK_APART = 48


@dataclass(frozen=True)
class StartPrefetching(k.Prefetch):
    """Opens a block. Each `Prefetch` after it asks for that many more scalars of each element."""


def with_prefetches(
    statements: k.Statements, sizes: Mapping[str, int], elements: int
) -> k.Statements:
    """`sizes`: the scalars in an element of each argument. `elements`: at most, in a block."""
    if not sizes:
        return statements
    total = max(sum(map(_work, statements)), 1)
    requests = sum(sizes.values()) * elements / _SCALARS_PER_REQUEST
    spacing = max(total / requests, _LEAST_WORK_APART)

    def spread(block: k.Statements) -> Iterator[k.Statement]:
        """Each stretch of work follows the requests that it has time for."""
        stretch: list[k.Statement] = []
        work = 0

        def flushed() -> Iterator[k.Statement]:
            if work:
                yield from (k.Prefetch(name, ceil(n * work / total)) for name, n in sizes.items())
            yield from stretch
            stretch.clear()

        for statement in block:
            if isinstance(statement, k.For) and _work(statement) >= spacing * _trips(statement) > 0:
                stretch.append(replace(statement, body=tuple(spread(statement.body))))
                continue
            stretch.append(statement)
            if (work := work + _work(statement)) >= spacing:
                yield from flushed()
                work = 0
        yield from flushed()

    return (*(StartPrefetching(*each) for each in sizes.items()), *spread(statements))


def _trips(loop: k.For) -> int:
    """0 if only the run can tell."""
    exits = any(k.Break() in block for statement in loop.body for block in blocks(statement))
    return int(loop.count.value) if isinstance(loop.count, k.Literal) and not exits else 0


def _work(statement: k.Statement) -> int:
    """Roughly, in instructions."""
    inside = sum(_work(each) for block in blocks(statement) for each in block)
    match statement:
        case k.For():
            return inside * max(_trips(statement), 1)
        case k.Let(k.Operation() | k.Load() | k.Part()) | k.Store():
            return 1
    return inside
