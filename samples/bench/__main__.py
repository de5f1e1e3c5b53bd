"""Times the workloads, a device copy and the peers in one run, and prints the tables."""

import os
import sys
import time
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from bench.peers import SPELLINGS
from bench.pool import Pool
from bench.report import is_right, report
from bench.results import COPY, OURS, Result, load, save
from bench.trial import Job
from bench.workloads import GROUPS, SUITE, WITH_PEERS, WORKLOADS
from fus_compiler.cli.common import run_command
from fus_ir.plan import Target

JAX_SLOT_EVERY = 3
"""JAX compiles faster than PyTorch, and each of its processes keeps more GPU memory."""
USUAL_MIB = {"cuda": 1024, "cpu": 256, "emu": 0.25}
PEERS = {
    "cuda": ("cupy", "jax", "torch"),
    "cpu": ("jax", "numba", "numpy"),
    "emu": ("jax", "torch"),
}
ALL_SPELLINGS = {"fus": OURS, **SPELLINGS}


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"Workloads ({', '.join(SUITE)}), groups ({', '.join(GROUPS)}) or sizes of a sweep"
            " (sandwich_f32:17). By default small and large.",
        ),
    ] = None,
    target: Annotated[Target, typer.Option(help="Unless cuda, peers run on the CPU.")] = "cuda",
    skip: Annotated[
        list[str] | None,
        typer.Option(help="Leave out peers, fus, unfused, or the spellings that start so."),
    ] = None,
    mib: Annotated[
        float | None,
        typer.Option(min=0.001, help="Inputs plus outputs; by default 1024 on cuda, 256 on cpu."),
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=16, help="Workers.")] = min(
        os.cpu_count() or 1, 16
    ),
    deadline: Annotated[float, typer.Option(help="Seconds until compiling is given up.")] = 600,
    out: Annotated[Path, typer.Option(help="Raw results are added here.")] = Path(
        "build/bench.jsonl"
    ),
    replay: Annotated[bool, typer.Option("--replay", help="Only print what --out holds.")] = False,
) -> None:
    """Exits with 1 if one of fus's own results is wrong or missing."""
    if replay:
        print(report(load([out])))
        return
    traffic_bytes = int((mib or USUAL_MIB[target]) * 2**20)
    workloads = _workloads(names or ["small", "large"])
    queues = {
        library: deque(Job(*pair, traffic_bytes, target) for pair in _pairs(workloads, spellings))
        for library, spellings in _spellings(skip or [], target).items()
    }
    results: list[Result] = []
    began, total = time.monotonic(), 1 + sum(map(len, queues.values()))

    def record(result: Result) -> None:
        results.append(result)
        save(out, result)
        progress = f"{time.monotonic() - began:4.0f} s {len(results):3}/{total}"
        outcome = result.failure or f"{result.ms:.3f} ms, error {result.error:.0e}"
        sys.stderr.write(f"{progress} {result.workload} {result.spelling}: {outcome}\n")

    out.parent.mkdir(parents=True, exist_ok=True)
    queues["fus"].appendleft(Job(COPY, COPY, traffic_bytes, target))
    Pool(deadline, record).run([_queues_of_slot(slot, jobs, queues) for slot in range(jobs)])
    print(report(results))
    if not all(is_right(result) for result in results if result.spelling in OURS):
        raise typer.Exit(1)


def _workloads(names: list[str]) -> list[str]:
    workloads = [workload for name in names for workload in GROUPS.get(name, [name])]
    if unknown := [name for name in workloads if name not in WORKLOADS]:
        raise typer.BadParameter(f"there is no workload {unknown[0]}; --help lists them")
    return list(dict.fromkeys(workloads))


def _spellings(skip: list[str], target: Target) -> dict[str, list[str]]:
    """By library, those that are wanted and can run."""
    groups = {"fus": OURS, "peers": tuple(SPELLINGS)}
    prefixes = tuple(prefix for word in skip for prefix in groups.get(word, [word]))
    for prefix in prefixes:
        if not any(s.startswith(prefix) for some in ALL_SPELLINGS.values() for s in some):
            raise typer.BadParameter(f"no spelling starts with {prefix}", param_hint="--skip")
    wanted = {
        library: [spelling for spelling in spellings if not spelling.startswith(prefixes)]
        for library, spellings in ALL_SPELLINGS.items()
        if library in ("fus", *PEERS[target])
    }
    for library, spellings in wanted.items():
        if spellings and not find_spec(library):
            print(f"{library} is not available here, and is left out", file=sys.stderr)
            spellings.clear()
    return wanted


def _pairs(workloads: list[str], spellings: list[str]) -> list[tuple[str, str]]:
    """A sweep has `auto` at every size, the peers at some, and no `unfused`."""

    def is_timed(name: str, spelling: str) -> bool:
        return spelling == "auto" or name in (SUITE if spelling == "unfused" else WITH_PEERS)

    return [(name, s) for s in spellings for name in workloads if is_timed(name, s)]


def _queues_of_slot(slot: int, slots: int, queues: dict[str, deque[Job]]) -> list[deque[Job]]:
    """Ours come first, so that a deadline costs only peers."""
    takes = {"fus": True, "cupy": slot == slots - 1, "jax": slot % JAX_SLOT_EVERY == 0}
    return [queue for library, queue in queues.items() if takes.get(library, True)]


if __name__ == "__main__":
    run_command(bench)
