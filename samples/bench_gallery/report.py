"""Turns results into Markdown tables: `python -m bench_gallery.report RESULTS.jsonl...`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated

import typer

from bench.report import (
    PEAK_FLOPS,
    Row,
    by_target,
    comparisons,
    describe_copy,
    problems,
    ratio,
    rows,
    shown,
    summary,
    table,
)
from bench.results import OURS, Result, load
from bench_gallery.job import INTERFACES, MATMUL, SMALL, SMALL_N
from fus_compiler.cli.common import run_command
from gallery.catalogue import GALLERY


def report(results: list[Result]) -> str:
    targets = by_target(results)
    parts = [part for target, some in targets.items() for part in _of_target(target, some)]
    if len(targets) > 1:
        parts += ["### Fused and unfused, ms", _side_by_side(targets)]
    return "\n\n".join(parts)


def _of_target(target: str, results: list[Result]) -> Iterator[str]:
    yield f"### {target}"
    yield from describe_copy(results)
    measured = {r.spelling: 2e3 * r.n**3 / r.ms for r in results if r.workload == MATMUL and r.ms}
    for dtype, flops in measured.items():
        yield f"NumPy's product of large {dtype} matrices reaches {flops / 1e9:.0f} GFLOP/s."
    at_full_size = [result for result in results if not result.spelling.endswith(SMALL)]
    if programs := rows(at_full_size, GALLERY, GALLERY):
        yield from _ranking(programs, PEAK_FLOPS | measured)
    for size, title in ((SMALL, f"At N = {SMALL_N:,}, ms"), ("", "At full size, ms")):
        cells = [
            {title: row.name} | {way: shown(row.ms(way + size), "{:.4g}") for way in INTERFACES}
            for row in rows(results, GALLERY, GALLERY)
            if any(row.ms(way + size) for way in INTERFACES)
        ]
        if cells:
            yield table(cells)
    yield from problems(results, GALLERY)


def _ranking(programs: list[Row], peak_flops: Mapping[str, float]) -> Iterator[str]:
    """The furthest from its limit comes first, and those that have none last."""
    shares = {
        row.name: share
        for row in programs
        if (share := ratio(row.limit_ms(peak_flops), row.ms("auto")))
    }
    yield table(
        [
            {
                "Program": row.name,
                "N": shown(row.n or None, "{:,}"),
                "Fused, ms": shown(row.ms("auto")),
                "Limit, ms": shown(row.limit_ms(peak_flops) or None),
                "Of the limit": shown(shares.get(row.name), "{:.0%}"),
                **comparisons(row),
            }
            for row in sorted(programs, key=lambda row: shares.get(row.name, float("inf")))
        ]
    )
    if shares:
        mean = geometric_mean(shares.values())
        yield f"The {len(shares)} with a limit reach {mean:.0%} of it, as a geometric mean."
    if gains := [gain for row in programs if (gain := ratio(row.ms("unfused"), row.ms("auto")))]:
        yield f"Fusion makes {len(gains)} of them {geometric_mean(gains):.2f}x as fast, likewise."
    yield from summary(programs)
    if behind := [row.name for row in programs if row.speed_up and row.speed_up < 1]:
        yield f"Behind the best peer: {', '.join(behind)}."


def _side_by_side(targets: dict[str, list[Result]]) -> str:
    cells: dict[str, dict[str, str]] = {}
    titles = {(t, s): f"{t}, {s.replace('auto', 'fused')}" for t in targets for s in OURS}
    for (target, spelling), title in titles.items():
        for row in rows(targets[target], GALLERY, GALLERY):
            empty = {"Program": row.name} | dict.fromkeys(titles.values(), "")
            cells.setdefault(row.name, empty)[title] = shown(row.ms(spelling))
    return table(list(cells.values())) if cells else ""


def print_report(files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)]) -> None:
    """A later measurement replaces an earlier one of the same thing."""
    print(report(load(files)))


if __name__ == "__main__":
    run_command(print_report)
