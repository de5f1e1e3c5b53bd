"""Draws a size sweep as a small SVG: `python -m bench.plot SWEEP RESULTS.jsonl... -o OUT.svg`."""

from pathlib import Path
from typing import Annotated

import matplotlib
import typer
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bench.report import ratio, rows
from bench.results import load
from bench.workloads import GROUPS, SWEEPS, WORKLOADS
from fus_compiler.cli.common import run_command


def plot(
    sweep: Annotated[str, typer.Argument(help=f"One of {', '.join(SWEEPS)}.")],
    results: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    out: Annotated[Path, typer.Option("-o", help="The picture; its suffix gives the format.")],
) -> None:
    """Plots the speed of fus and of the best peer at each size, as a share of the limit."""
    points = rows(load(results), GROUPS[sweep] if sweep in SWEEPS else [])
    if not points:
        raise typer.BadParameter(f"the results hold no sweep called {sweep}")
    curves: dict[str, dict[int, float]] = {"fus": {}, "best peer": {}}
    for row in points:
        peer_ms = row.best_peer.ms if row.best_peer else None
        for label, ms in (("fus", row.ms("auto")), ("best peer", peer_ms)):
            if share := ratio(row.limit_ms(), ms):
                curves[label][int(WORKLOADS[row.name].params["n"])] = share

    figure = Figure(figsize=(6.4, 2.8), layout="constrained")
    axes = figure.subplots()
    for (label, shares), style in zip(curves.items(), (".-", "s"), strict=True):
        if shares:
            axes.plot(list(shares), list(shares.values()), style, label=label, markersize=4)
    axes.set(title=sweep.replace("_", ", "), xlabel="n", ylabel="share of the limit")
    axes.set_ylim(0, max(1.1, axes.get_ylim()[1]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    # Text stays text, and nothing depends on the day, so equal results give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": sweep}):
        figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    run_command(plot)
