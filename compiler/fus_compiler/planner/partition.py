"""Searches the ways to cut a list of calls into kernels.

A cut is a set of calls that can all run before the rest, held as a bit mask. A partition is a
path of growing cuts, so the best one is a shortest path. Mapping a kernel takes long, so each
edge starts at a bound that no mapping beats, and is mapped only when it lies on the best path.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from fus_ir.dag import Call

Cost = Callable[[Sequence[Call]], float]

_MOST_CUTS = 96
MOST_CALLS_TO_SEARCH = 512
_HEAVIEST_CALL = 32
"""A larger call becomes a loop, or is shared among lanes."""
_HEAVIEST_KERNEL = 512 * _HEAVIEST_CALL
"""Beyond this nvcc takes too long, and one more trip through memory is a small share."""
_WORTHWHILE_GAIN = 1.05


def partitions(
    calls: Sequence[Call], bound: Cost, cost: Cost, may_go_on: Callable[[], bool]
) -> list[list[list[Call]]]:
    """The partitions that were mapped in full, best first.

    The first is the best of all if there are at most 96 cuts and the search is never told to stop.
    """
    if len(calls) > MOST_CALLS_TO_SEARCH or not may_go_on():
        return [in_chunks(calls)]
    everything = (1 << len(calls)) - 1
    cuts = _all_cuts(calls) or _cheapest_prefixes(calls)

    def members(mask: int) -> list[Call]:
        return [call for number, call in enumerate(calls) if mask >> number & 1]

    edges = [(a, b) for b in cuts for a in cuts if a != b and a & b == a]
    kernels = dict.fromkeys(b - a for a, b in edges)
    costs = {mask: _WORTHWHILE_GAIN * bound(members(mask)) for mask in kernels}
    mapped: set[int] = set()
    paths: dict[tuple[int, ...], float] = {}
    path: tuple[int, ...] = (everything,)
    while path not in paths and (not paths or may_go_on()):
        if unmapped := [mask for mask in path if mask not in mapped]:
            mask = max(unmapped, key=costs.__getitem__)
            costs[mask] = cost(members(mask))
            mapped.add(mask)
        if len(unmapped) <= 1:
            paths[path] = sum(costs[mask] for mask in path)
        path = _shortest_path(edges, costs, everything)
    return [[members(mask) for mask in path] for path in sorted(paths, key=paths.__getitem__)]


def _shortest_path(
    edges: Sequence[tuple[int, int]], costs: dict[int, float], end: int
) -> tuple[int, ...]:
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0.0, ())}
    for before, after in edges:
        total, kernels = best[before]
        total += costs[after - before]
        if after not in best or total < best[after][0]:
            best[after] = total, (*kernels, after - before)
    return best[end][1]


def _all_cuts(calls: Sequence[Call]) -> list[int] | None:
    makers = {value.id: number for number, call in enumerate(calls) for value in call.results}
    cuts = [0]
    for number, call in enumerate(calls):
        needs = sum({1 << makers[name] for name in call.reads if name in makers})
        cuts += [cut | 1 << number for cut in cuts if cut & needs == needs]
        if len(cuts) > _MOST_CUTS:
            return None
    return sorted(cuts)


def crossing_bytes(calls: Sequence[Call]) -> list[int]:
    """For each length of prefix, the size of what it makes and the later calls read."""
    last_read = {name: number for number, call in enumerate(calls) for name in call.reads}
    changes = [0] * (len(calls) + 1)
    for number, call in enumerate(calls):
        for value in call.results:
            changes[number + 1] += value.bytes
            changes[last_read.get(value.id, number) + 1] -= value.bytes
    return list(accumulate(changes))


def _cheapest_prefixes(calls: Sequence[Call]) -> list[int]:
    lengths = sorted(range(1, len(calls)), key=crossing_bytes(calls).__getitem__)
    return [(1 << n) - 1 for n in sorted({0, len(calls), *lengths[: _MOST_CUTS // 3]})]


def in_chunks(calls: Sequence[Call]) -> list[list[Call]]:
    """Each but the last is at least half as heavy as can be, and ends where little is alive."""
    crossing, ends = crossing_bytes(calls), [0]
    weights = list(accumulate(map(_weight, calls), initial=0))
    while weights[-1] > (most := weights[ends[-1]] + _HEAVIEST_KERNEL):
        lengths = range(bisect(weights, most - _HEAVIEST_KERNEL // 2), bisect(weights, most))
        ends.append(min(reversed(lengths), key=crossing.__getitem__))
    return [list(calls[start:end]) for start, end in pairwise([*ends, len(calls)])]


def fit_one_kernel(calls: Sequence[Call]) -> bool:
    return sum(map(_weight, calls)) <= _HEAVIEST_KERNEL


def _weight(call: Call) -> int:
    return min(max(call.flops, *(value.size for value in call.results), 1), _HEAVIEST_CALL)
