"""Times the workloads, a device copy and the peers in one run, and prints the tables."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from bench.measuring import (
    USUAL_JOBS,
    USUAL_MIB,
    DeadlineOption,
    JobsOption,
    MibOption,
    OnlyOption,
    OutOption,
    SkipOption,
    TargetOption,
    choose,
    measure,
)
from bench.peers import SPELLINGS
from bench.report import is_right, report
from bench.results import COPY, OURS, load
from bench.trial import Job
from bench.workloads import ACROSS, GROUPS, HEADLINES, SPARSE, WITH_PEERS, WORKLOADS
from fus_compiler.cli.common import run_command

PEERS = {
    "cuda": ("cupy", "jax", "torch"),
    "cpu": ("jax", "numba", "numpy"),
    "emu": ("jax", "torch"),
}


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"Workloads ({', '.join(HEADLINES)}), groups ({', '.join(GROUPS)}) or sizes of a"
            " sweep (sandwich_f32:17). By default small, large and across.",
        ),
    ] = None,
    target: TargetOption = "cuda",
    only: OnlyOption = None,
    skip: SkipOption = None,
    mib: MibOption = None,
    jobs: JobsOption = USUAL_JOBS,
    deadline: DeadlineOption = 600,
    out: OutOption = Path("build/bench.jsonl"),
    replay: Annotated[bool, typer.Option("--replay", help="Only print what --out holds.")] = False,
) -> None:
    """Exits with 1 if one of fus's own results is wrong or missing."""
    if replay:
        print(report(load([out])))
        return
    peers = [spelling for library in PEERS.get(target, ()) for spelling in SPELLINGS[library]]
    workloads, spellings = choose(
        GROUPS | {name: [name] for name in WORKLOADS},
        [*GROUPS["small"], *GROUPS["large"], *GROUPS["across"]],
        [*OURS, *peers],
        [*(names or ()), *(only or ())],
        skip or (),
    )
    traffic_bytes = int((mib or USUAL_MIB[target]) * 2**20)
    with TemporaryDirectory(prefix="fus-answers-") as answers:
        wanted = [Job(COPY, COPY, traffic_bytes, target)] + [
            Job(name, spelling, traffic_bytes, target, Path(answers))
            for spelling in spellings
            for name in workloads
            if _is_timed(name, spelling)
        ]
        results = measure(wanted, jobs, deadline, out, "bench.worker")
    print(report(results))
    if not all(is_right(r, WORKLOADS[r.workload]) for r in results if r.spelling in OURS):
        raise typer.Exit(1)


def _is_timed(name: str, spelling: str) -> bool:
    """A sweep has `auto` at every size, the peers at some, and no `unfused`. Numba only maps."""
    if spelling in OURS:
        return spelling == "auto" or name in HEADLINES
    if spelling == "numba" and name in ACROSS | SPARSE:
        return False
    return name in WITH_PEERS and WORKLOADS[name].suits(spelling)


if __name__ == "__main__":
    run_command(bench)
