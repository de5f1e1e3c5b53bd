"""Lays a DAG out in rows, as Sugiyama does: edges point down, and cross and bend little."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

_SWEEPS = 8
_GAP = 14


@dataclass(eq=False)
class Spot:
    """A node, or the place where the edges from one node pass through a row."""

    row: int
    width: float
    x: float = 0


@dataclass(frozen=True)
class Layout:
    nodes: dict[str, Spot]
    links: list[tuple[str, Spot, Spot]]
    """Pieces of edges, each from one row to the next, with the node that they come from."""
    width: float
    rows: int


def lay_out(widths: Mapping[str, float], sources: Mapping[str, Sequence[str]]) -> Layout:
    """`sources` lists each node after those that it reads."""
    nodes = {name: Spot(row, widths[name]) for name, row in _rows(sources).items()}
    passes: dict[tuple[str, int], Spot] = {}
    links: dict[tuple[str, Spot, Spot], None] = {}
    for name, its_sources in sources.items():
        for source in its_sources:
            between = range(nodes[source].row + 1, nodes[name].row)
            path = (passes.setdefault((source, row), Spot(row, 0)) for row in between)
            links |= {
                (source, *ends): None for ends in pairwise([nodes[source], *path, nodes[name]])
            }

    spots = [*nodes.values(), *passes.values()]
    rows: list[list[Spot]] = [[] for _ in range(1 + max(spot.row for spot in spots))]
    for spot in spots:
        rows[spot.row].append(spot)
    _arrange(rows, [(upper, lower) for _, upper, lower in links])
    left = min(spot.x - spot.width / 2 for spot in spots)
    for spot in spots:
        spot.x -= left
    return Layout(nodes, list(links), max(spot.x + spot.width / 2 for spot in spots), len(rows))


def _rows(sources: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Each node stands just above its first reader, which keeps the edges of arguments short."""
    rows: dict[str, int] = {}
    readers: dict[str, list[str]] = {name: [] for name in sources}
    for name, its_sources in sources.items():
        rows[name] = 1 + max((rows[source] for source in its_sources), default=-1)
        for source in its_sources:
            readers[source].append(name)
    for name in reversed(rows):
        rows[name] = min((rows[reader] - 1 for reader in readers[name]), default=rows[name])
    return rows


def _arrange(rows: list[list[Spot]], links: Sequence[tuple[Spot, Spot]]) -> None:
    """Sweeps up and down to order each row by its neighbours, and then straightens the edges."""
    above: dict[Spot, list[Spot]] = {spot: [] for row in rows for spot in row}
    below: dict[Spot, list[Spot]] = {spot: [] for spot in above}
    for upper, lower in links:
        below[upper].append(lower)
        above[lower].append(upper)
    both = {spot: above[spot] + below[spot] for spot in above}
    sweeps = [(rows[::-1], below), (rows, above)] * _SWEEPS + [(rows, both)] * _SWEEPS
    for in_order, neighbours in sweeps:
        for row in in_order:
            for spot in row:
                spot.x = fmean(other.x for other in neighbours[spot] or both[spot] or [spot])
            row.sort(key=lambda spot: spot.x)
            _spread(row)


def _spread(row: Sequence[Spot]) -> None:
    """Pushes overlapping spots apart, equally to each side."""
    rightward, leftward = [spot.x for spot in row], [spot.x for spot in row]
    gaps = list(enumerate((a.width + b.width) / 2 + _GAP for a, b in pairwise(row)))
    for n, gap in gaps:
        rightward[n + 1] = max(rightward[n + 1], rightward[n] + gap)
    for n, gap in reversed(gaps):
        leftward[n] = min(leftward[n], leftward[n + 1] - gap)
    for spot, right, left in zip(row, rightward, leftward, strict=True):
        spot.x = (right + left) / 2
