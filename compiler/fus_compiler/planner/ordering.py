"""Orders a kernel's calls so that few values are live at once."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fus_ir.dag import Call


def ordered(calls: Sequence[Call]) -> Sequence[Call]:
    """The program's own order, unless computing each value just before its use holds less."""
    return min((calls, list(_on_demand(calls))), key=peak_bytes)


def peak_bytes(calls: Sequence[Call]) -> int:
    sizes = {value.id: value.bytes for call in calls for value in call.results}
    reads_left = Counter(name for call in calls for name in call.reads)
    live = peak = 0
    for call in calls:
        live += sum(value.bytes for value in call.results)
        peak = max(peak, live)
        reads_left.subtract(call.reads)
        touched = {*call.reads, *(value.id for value in call.results)}
        live -= sum(sizes.get(name, 0) for name in touched if not reads_left[name])
    return peak


def _on_demand(calls: Sequence[Call]) -> Iterator[Call]:
    """Depth first from each final call, hungriest operand first, as Sethi and Ullman do."""
    makers = {value.id: call for call in calls for value in call.results}
    operands: dict[str, list[Call]] = {}
    hunger: dict[str, int] = {}
    for call in calls:
        own = {makers[name].id: makers[name] for name in call.reads if name in makers}
        operands[call.id] = sorted(own.values(), key=lambda c: _bytes(c) - hunger[c.id])
        held, hunger[call.id] = 0, 0
        for operand in operands[call.id]:
            hunger[call.id] = max(hunger[call.id], held + hunger[operand.id])
            held += _bytes(operand)
        hunger[call.id] = max(hunger[call.id], held + _bytes(call))

    read = {operand.id for each in operands.values() for operand in each}
    pending = [call for call in reversed(calls) if call.id not in read]
    done: set[str] = set()
    while pending:
        call = pending[-1]
        if waiting := [operand for operand in operands[call.id] if operand.id not in done]:
            pending += reversed(waiting)
        elif pending.pop().id not in done:
            done.add(call.id)
            yield call


def _bytes(call: Call) -> int:
    return sum(value.bytes for value in call.results)
