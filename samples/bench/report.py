"""Turns results into the Markdown tables of the docs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import geometric_mean

from bench.measuring import LIBRARY_OF
from bench.results import COPY, Result
from bench.workload import Workload
from bench.workloads import ACROSS, GROUPS, SPARSE, SUITE, SWEEPS, WORKLOADS

PEAK_FLOPS = {"float32": 50e12, "float64": 25e12}
"""What an H100 reaches without tensor cores."""
MOST_PEER_ERROR = 1e-3
"""A peer may use a quick, inexact formula, but a wrong answer has no time."""

Catalogue = Mapping[str, Workload]
Cells = dict[str, str]


def is_right(result: Result, workload: Workload) -> bool:
    slack = MOST_PEER_ERROR if result.spelling in LIBRARY_OF else 0
    return result.error is not None and result.error <= max(slack, workload.most_error)


@dataclass(frozen=True)
class Row:
    """All that was measured on one workload. A figure is None if a part of it is missing."""

    name: str
    workload: Workload
    by_spelling: dict[str, Result]
    copy: Result | None

    def ms(self, spelling: str) -> float | None:
        result = self.by_spelling.get(spelling)
        return result.ms if result and is_right(result, self.workload) else None

    @property
    def n(self) -> int:
        return max(result.n for result in self.by_spelling.values())

    @property
    def best_peer(self) -> Result | None:
        peers = (r for s, r in self.by_spelling.items() if s in LIBRARY_OF and self.ms(s))
        return min(peers, key=lambda result: result.ms or 0, default=None)

    @property
    def speed_up(self) -> float | None:
        return ratio(self.best_peer.ms if self.best_peer else None, self.ms("auto"))

    @property
    def copy_ms(self) -> float | None:
        if self.copy is None or self.copy.ms is None:
            return None
        traffic_bytes = max(result.traffic_bytes for result in self.by_spelling.values())
        return self.copy.ms * traffic_bytes / self.copy.traffic_bytes

    def limit_ms(self, peak_flops: Mapping[str, float] = PEAK_FLOPS) -> float | None:
        """The longer of the unavoidable traffic at copy speed, and the arithmetic at its peak."""
        if self.copy_ms is None or self.workload.passes is None:
            return None
        arithmetic_ms = self.workload.flops * self.n / peak_flops[self.workload.dtype] * 1e3
        return max(self.workload.passes * self.copy_ms, arithmetic_ms)


def rows(
    results: list[Result], names: Iterable[str], catalogue: Catalogue = WORKLOADS
) -> list[Row]:
    by_workload: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        by_workload[result.workload][result.spelling] = result
    copy = by_workload[COPY].get(COPY)
    return [Row(n, catalogue[n], by_workload[n], copy) for n in names if n in by_workload]


def by_target(results: list[Result]) -> dict[str, list[Result]]:
    targets = dict.fromkeys(result.target for result in results)
    return {target: [r for r in results if r.target == target] for target in targets}


def ratio(over: float | None, under: float | None) -> float | None:
    return over / under if over and under else None


def shown(figure: float | None, template: str = "{:.3f}") -> str:
    return "" if figure is None else template.format(figure)


def report(results: list[Result]) -> str:
    return "\n\n".join(part for some in by_target(results).values() for part in _parts(some))


def _parts(results: list[Result]) -> Iterator[str]:
    yield from describe_copy(results)
    for names in (SUITE, ACROSS, SPARSE):
        if group := rows(results, names):
            yield table([_cells(row, against_limit=names is ACROSS) for row in group])
            yield from summary(group)
    for sweep in SWEEPS:
        if points := rows(results, GROUPS[sweep]):
            yield table([_cells(row, against_limit=True) for row in points])
    yield from problems(results, WORKLOADS)


def describe_copy(results: list[Result]) -> Iterator[str]:
    for copy in results:
        if copy.spelling == COPY and copy.ms:
            traffic = f"{copy.traffic_bytes / 2**20:g} MiB of traffic"
            yield f"{copy.device}: a copy with {traffic} takes {copy.ms:.3f} ms."


def summary(rows: list[Row]) -> Iterator[str]:
    speed_ups = {row.name: row.speed_up for row in rows if row.speed_up}
    if len(speed_ups) > 1:
        least = min(speed_ups, key=speed_ups.__getitem__)
        yield (
            f"Over these {len(speed_ups)} workloads the geometric mean of the speed-up is "
            f"{geometric_mean(speed_ups.values()):.2f}x; the least is {speed_ups[least]:.2f}x, "
            f"on {least}."
        )


def table(cells: list[Cells]) -> str:
    """Leaves out the columns that are empty."""
    columns = [column for column in cells[0] if any(row[column] for row in cells)]
    lines = [columns, ["---"] * len(columns), *([row[c] for c in columns] for row in cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(row: Row, against_limit: bool) -> Cells:
    ms = row.ms("auto")
    return {
        "Workload": row.name,
        "fus, ms": shown(ms),
        "Of copy speed": shown(ratio(row.copy_ms, ms), "{:.0%}"),
        "Of the limit": shown(ratio(row.limit_ms(), ms) if against_limit else None, "{:.0%}"),
        **comparisons(row),
    }


def comparisons(row: Row) -> Cells:
    ours, peer = row.by_spelling.get("auto"), row.best_peer
    return {
        "Unfused, ms": shown(row.ms("unfused")),
        "Best peer, ms": shown(peer.ms if peer else None),
        "Its spelling": peer.spelling if peer else "",
        "Speed-up": shown(row.speed_up, "{:.2f}x"),
        "Error": shown(ours.error if ours else None, "{:.0e}"),
    }


def problems(results: list[Result], catalogue: Catalogue) -> Iterator[str]:
    workloads: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        workload = catalogue.get(result.workload)
        if result.failure or (workload and not is_right(result, workload)):
            reason = result.failure or f"wrong, with an error of {result.error:.0e}"
            workloads[result.spelling, reason].append(result.workload)
    if workloads:
        yield "Not counted:"
        yield "\n".join(
            f"- {spelling} on {', '.join(names)}: {reason}"
            for (spelling, reason), names in workloads.items()
        )
