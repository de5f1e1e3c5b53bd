"""Turns results into the Markdown tables of the docs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from bench.results import COPY, OURS, Result
from bench.workloads import GROUPS, SUITE, SWEEPS, WORKLOADS

PEAK_FLOPS = {"float32": 50e12, "float64": 25e12}
"""What an H100 reaches without tensor cores."""
MOST_ERROR = {"float32": 1e-5, "float64": 1e-12}
MOST_PEER_ERROR = 1e-3
"""A peer may use a quick, inexact formula, but a wrong answer has no time."""


def is_right(result: Result) -> bool:
    if result.error is None:
        return False
    ours = MOST_ERROR[WORKLOADS[result.workload].dtype]
    return result.error <= (ours if result.spelling in OURS else MOST_PEER_ERROR)


@dataclass(frozen=True)
class Row:
    """All that was measured on one workload. A figure is None if a part of it is missing."""

    name: str
    by_spelling: dict[str, Result]
    copy: Result | None

    def ms(self, spelling: str) -> float | None:
        return self.by_spelling[spelling].ms if spelling in self.by_spelling else None

    @property
    def best_peer(self) -> Result | None:
        peers = (r for r in self.by_spelling.values() if r.spelling not in OURS and is_right(r))
        return min(peers, key=lambda result: result.ms or 0, default=None)

    @property
    def traffic_bytes(self) -> int:
        return max(result.traffic_bytes for result in self.by_spelling.values())

    @property
    def copy_ms(self) -> float | None:
        if self.copy is None or self.copy.ms is None:
            return None
        return self.copy.ms * self.traffic_bytes / self.copy.traffic_bytes

    @property
    def limit_ms(self) -> float | None:
        """The longer of the traffic at copy speed and the arithmetic at `PEAK_FLOPS`."""
        workload = WORKLOADS[self.name]
        flops = workload.flops * self.traffic_bytes / workload.bytes_per_element
        return self.copy_ms and max(self.copy_ms, flops / PEAK_FLOPS[workload.dtype] * 1e3)


def rows(results: list[Result], names: Iterable[str]) -> list[Row]:
    by_workload: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        by_workload[result.workload][result.spelling] = result
    copy = by_workload[COPY].get(COPY)
    return [Row(name, by_workload[name], copy) for name in names if name in by_workload]


def ratio(over: float | None, under: float | None) -> float | None:
    return over / under if over and under else None


def report(results: list[Result]) -> str:
    parts = [
        f"{copy.device}: a copy with {copy.traffic_bytes / 2**20:g} MiB of traffic "
        f"takes {copy.ms:.3f} ms."
        for copy in results
        if copy.spelling == COPY and copy.ms
    ]
    if suite := rows(results, SUITE):
        parts += [_table(suite, against_limit=False), *_summary(suite)]
    for sweep in SWEEPS:
        if points := rows(results, GROUPS[sweep]):
            parts.append(_table(points, against_limit=True))
    if problems := list(_problems(results)):
        parts += ["Not counted:", "\n".join(problems)]
    return "\n\n".join(parts)


def _summary(rows: list[Row]) -> Iterator[str]:
    speed_ups = {
        row.name: speed_up
        for row in rows
        if row.best_peer and (speed_up := ratio(row.best_peer.ms, row.ms("auto")))
    }
    if len(speed_ups) > 1:
        least = min(speed_ups, key=speed_ups.__getitem__)
        yield (
            f"Over these {len(speed_ups)} workloads the geometric mean of the speed-up is "
            f"{geometric_mean(speed_ups.values()):.2f}x; the least is {speed_ups[least]:.2f}x, "
            f"on {least}."
        )


def _table(rows: list[Row], against_limit: bool) -> str:
    cells = [_cells(row, against_limit) for row in rows]
    columns = [column for column in cells[0] if any(row[column] for row in cells)]
    lines = [columns, ["---"] * len(columns), *([row[c] for c in columns] for row in cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(row: Row, against_limit: bool) -> dict[str, str]:
    def shown(figure: float | None, template: str) -> str:
        return "" if figure is None else template.format(figure)

    ours, peer, ms = row.by_spelling.get("auto"), row.best_peer, row.ms("auto")
    return {
        "Workload": row.name,
        "fus, ms": shown(ms, "{:.3f}"),
        "Of copy speed": shown(ratio(row.copy_ms, ms), "{:.0%}"),
        "Of the limit": shown(ratio(row.limit_ms, ms) if against_limit else None, "{:.0%}"),
        "Unfused, ms": shown(row.ms("unfused"), "{:.3f}"),
        "Best peer, ms": shown(peer.ms if peer else None, "{:.3f}"),
        "Its spelling": peer.spelling if peer else "",
        "Speed-up": shown(ratio(peer.ms if peer else None, ms), "{:.2f}x"),
        "Error": shown(ours.error if ours else None, "{:.0e}"),
    }


def _problems(results: list[Result]) -> Iterator[str]:
    workloads: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        if result.failure or (result.spelling != COPY and not is_right(result)):
            reason = result.failure or f"wrong, with an error of {result.error:.0e}"
            workloads[result.spelling, reason].append(result.workload)
    for (spelling, reason), names in workloads.items():
        yield f"- {spelling} on {', '.join(names)}: {reason}"
