"""Spreads requests for a later block's arguments evenly over the work on this one.

A core has room for few outstanding misses. If a block asked for all its lines at once, it would
wait for memory and then compute, where it could do both at the same time. Here a `Prefetch` asks
for that many more scalars of each element.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import blocks

_SCALARS_PER_REQUEST = 32
"""Over all the elements of a block: about two cache lines."""
_LEAST_WORK_APART = 48
_LEAST_WORK_PER_TRIP = 40
_MOST_WORK = 1 << 62
"""Nested loops can promise more than a float holds."""


def with_prefetches(
    statements: k.Statements, sizes: Mapping[str, int], elements: int
) -> k.Statements:
    """`sizes`: the scalars in an element of each argument. `elements`: at most, in a block."""
    requests = max(sum(sizes.values()) * elements / _SCALARS_PER_REQUEST, 1)
    spacing = max(min(_work(*statements), _MOST_WORK) / requests, _LEAST_WORK_APART)
    return tuple(_spread(statements, sizes, spacing))


def _spread(
    statements: k.Statements, quotas: Mapping[str, int], spacing: float
) -> Iterator[k.Statement]:
    """Each stretch of work makes the requests that are due by its end."""
    total, done, asked = max(_work(*statements), 1), 0, dict.fromkeys(quotas, 0)
    for stretch in _stretches(statements, spacing):
        done += _work(*stretch)
        due = {name: max(round(n * done / total) - asked[name], 0) for name, n in quotas.items()}
        match stretch:
            case [k.For() as loop] if _holds_requests(loop, spacing):
                each_trip = {name: round(count / _trips(loop)) for name, count in due.items()}
                before = {name: 0 if each_trip[name] else count for name, count in due.items()}
                due = {name: before[name] + each_trip[name] * _trips(loop) for name in due}
                stretch = [replace(loop, body=tuple(_spread(loop.body, each_trip, spacing)))]
            case _:
                before = due
        yield from (k.Prefetch(name, count) for name, count in before.items() if count)
        yield from stretch
        asked = {name: asked[name] + due[name] for name in asked}


def _stretches(statements: k.Statements, spacing: float) -> Iterator[list[k.Statement]]:
    """Runs of about `spacing` work. A loop that makes its own requests stands alone."""
    stretch: list[k.Statement] = []
    work = 0
    for statement in statements:
        is_alone = isinstance(statement, k.For) and _holds_requests(statement, spacing)
        if is_alone or work >= spacing:
            yield stretch
            stretch, work = [], 0
        stretch.append(statement)
        work += _work(statement)
    yield stretch


def _holds_requests(loop: k.For, spacing: float) -> bool:
    """Whether it lasts too long to go without, and each trip is long enough to bear their cost."""
    work, trips = _work(loop), _trips(loop)
    return trips > 0 and work >= max(2 * spacing, trips * _LEAST_WORK_PER_TRIP)


def _trips(loop: k.For) -> int:
    """0 if only the run can tell."""
    exits = any(k.Break() in block for statement in loop.body for block in blocks(statement))
    return int(loop.count.value) if isinstance(loop.count, k.Literal) and not exits else 0


def _work(*statements: k.Statement) -> int:
    """Roughly, in instructions."""
    work = 0
    for statement in statements:
        match statement:
            case k.For():
                work += _work(*statement.body) * max(_trips(statement), 1)
            case k.If():
                work += _work(*statement.then, *statement.otherwise)
            case k.Let(k.Operation() | k.Load() | k.Part()) | k.Store():
                work += 1
    return work
