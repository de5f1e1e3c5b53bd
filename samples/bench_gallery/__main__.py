"""Times the gallery on one target, adds the results to a file, and prints their tables."""

from pathlib import Path
from timeit import repeat
from typing import Annotated

import numpy as np
import typer

from bench import trial
from bench.measuring import (
    LIBRARY_OF,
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
from bench.report import is_right
from bench.results import COPY, OURS, Result, load, save
from bench.workloads import HEADLINES
from bench_gallery.job import INTERFACES, MATMUL, SMALL, Job
from bench_gallery.report import report
from fus_compiler.cli.common import run_command
from gallery.catalogue import GALLERY

JAX = ("jax.jit/Broadcast", "jax.jit/Library", "jax.jit/Unrolled")
TORCH = ("torch.compile/Broadcast", "torch.eager", "torch.compile/Unrolled")
PEERS = {"cuda": (*JAX, *TORCH, "cupy"), "cpu": (*JAX, "numpy"), "emu": (*TORCH, *JAX)}
"""Each library's likeliest winner comes first, so a deadline costs least."""
GROUPS = {"headlines": list(HEADLINES)} | {name: [name] for name in GALLERY}
MATMUL_SIDE = 2048


def bench(
    target: TargetOption = "cuda",
    peers: Annotated[bool, typer.Option("--peers", help="Time the peers too.")] = False,
    interfaces: Annotated[
        bool, typer.Option("--interfaces", help=f"Time these too: {'; '.join(INTERFACES)}.")
    ] = False,
    only: OnlyOption = None,
    skip: SkipOption = None,
    mib: MibOption = None,
    jobs: JobsOption = USUAL_JOBS,
    deadline: DeadlineOption = 900,
    out: OutOption = Path("build/gallery.jsonl"),
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip what --out has a time for.")
    ] = False,
) -> None:
    """Exits with 1 if one of fus's own results is wrong or missing."""
    spellings: list[str] = [*OURS]
    if interfaces:
        possible = INTERFACES if target == "cuda" else INTERFACES[:-1]
        spellings += (interface + size for size in (SMALL, "") for interface in possible)
    if peers:
        spellings += PEERS.get(target, ())
    names, spellings = choose(GROUPS, list(GALLERY), spellings, only or (), skip or ())
    traffic_bytes = int((mib or USUAL_MIB[target]) * 2**20)
    earlier = load([out]) if resume and out.exists() else []
    done = {(r.workload, r.spelling) for r in earlier if r.ms and r.target == target}
    wanted = [trial.Job(COPY, COPY, traffic_bytes, target)] + [
        Job(name, spelling, traffic_bytes, target)
        for spelling in spellings
        for name in names
        if (name, spelling) not in done
        and (spelling not in LIBRARY_OF or GALLERY[name].suits(spelling))
    ]
    results = measure(wanted, jobs, deadline, out, "bench_gallery.worker")
    if target == "cpu":
        results += (peaks := [_time_matmul(dtype) for dtype in ("float32", "float64")])
        for peak in peaks:
            save(out, peak)
    print(report(results))
    ours = (r for r in results if r.workload in GALLERY and r.spelling not in LIBRARY_OF)
    if not all(is_right(result, GALLERY[result.workload]) for result in ours):
        raise typer.Exit(1)


def _time_matmul(dtype: str) -> Result:
    a = np.ones((MATMUL_SIDE, MATMUL_SIDE), dtype)
    seconds = min(repeat(lambda: a @ a, number=1, repeat=3))
    return Result(workload=MATMUL, spelling=dtype, target="cpu", n=MATMUL_SIDE, ms=seconds * 1e3)


if __name__ == "__main__":
    run_command(bench)
