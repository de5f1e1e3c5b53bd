"""Times the workloads, a device copy and the peers in one run, and prints the tables."""

import os
import sys
import time
from collections import deque
from enum import StrEnum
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

JAX_SLOT_EVERY = 3
"""JAX compiles faster than PyTorch, and each of its processes keeps more GPU memory."""
EMULATED_MIB = 0.25
ALL_SPELLINGS = {"fus": OURS, **SPELLINGS}


class Target(StrEnum):
    CUDA = "cuda"
    EMU = "emu"


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"Workloads ({', '.join(SUITE)}), groups ({', '.join(GROUPS)}) or sizes of a sweep"
            " (sandwich_f32:17). By default small and large.",
        ),
    ] = None,
    target: Annotated[Target, typer.Option(help="With emu, peers run on the CPU.")] = Target.CUDA,
    skip: Annotated[
        list[str] | None,
        typer.Option(help="Leave out peers, fus, unfused, or the spellings that start so."),
    ] = None,
    mib: Annotated[
        float | None, typer.Option(min=0.001, help="Inputs plus outputs; on cuda 1024 by default.")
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
    on_gpu = target is Target.CUDA
    traffic_bytes = int((mib or (1024 if on_gpu else EMULATED_MIB)) * 2**20)
    workloads = _workloads(names or ["small", "large"])
    queues = {
        library: deque(Job(*pair, traffic_bytes, on_gpu) for pair in _pairs(workloads, spellings))
        for library, spellings in _spellings(skip or [], on_gpu).items()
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
    queues["fus"].appendleft(Job(COPY, COPY, traffic_bytes, on_gpu))
    Pool(deadline, record).run([_queues_of_slot(slot, jobs, queues) for slot in range(jobs)])
    print(report(results))
    if not all(is_right(result) for result in results if result.spelling in OURS):
        raise typer.Exit(1)


def _workloads(names: list[str]) -> list[str]:
    workloads = [workload for name in names for workload in GROUPS.get(name, [name])]
    if unknown := [name for name in workloads if name not in WORKLOADS]:
        raise typer.BadParameter(f"there is no workload {unknown[0]}; --help lists them")
    return list(dict.fromkeys(workloads))


def _spellings(skip: list[str], on_gpu: bool) -> dict[str, list[str]]:
    """By library, those that are wanted and can run."""
    groups = {"fus": OURS, "peers": tuple(SPELLINGS)}
    prefixes = tuple(prefix for word in skip for prefix in groups.get(word, [word]))
    for prefix in prefixes:
        if not any(s.startswith(prefix) for some in ALL_SPELLINGS.values() for s in some):
            raise typer.BadParameter(f"no spelling starts with {prefix}", param_hint="--skip")
    wanted = {
        library: [spelling for spelling in spellings if not spelling.startswith(prefixes)]
        for library, spellings in ALL_SPELLINGS.items()
    }
    for library, spellings in wanted.items():
        if spellings and (not find_spec(library) or (library == "cupy" and not on_gpu)):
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
