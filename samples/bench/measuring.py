"""What the benchmarks' commands share: their options, the choice of jobs, and running them."""

import os
import sys
import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from bench.peers import SPELLINGS
from bench.pool import Pool
from bench.results import Result, save
from bench.trial import Job
from fus_ir.plan import Target

USUAL_MIB = {"cuda": 1024, "opencl": 1024, "cpu": 256, "emu": 0.25}
USUAL_JOBS = min(os.cpu_count() or 1, 16)
SLOT_EVERY = {"fus": 1, "cupy": 8, "jax": 3, "numba": 1, "numpy": 1, "torch": 1}
"""CuPy and JAX compile faster than PyTorch, and each of JAX's processes keeps much GPU memory."""
LIBRARY_OF = {spelling: library for library, some in SPELLINGS.items() for spelling in some}

TargetOption = Annotated[Target, typer.Option(help="Unless cuda, peers run on the CPU.")]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(
        help="Keep this workload or group; or fus, peers, or the spellings that start so."
    ),
]
SkipOption = Annotated[list[str] | None, typer.Option(help="Leave out the same.")]
MibOption = Annotated[
    float | None,
    typer.Option(min=0.001, help="Inputs plus outputs; by default 1024 on a GPU, 256 on cpu."),
]
JobsOption = Annotated[int, typer.Option(min=1, max=16, help="Workers.")]
DeadlineOption = Annotated[float, typer.Option(help="Seconds until compiling is given up.")]
OutOption = Annotated[Path, typer.Option(help="Raw results are added here.")]

Groups = Mapping[str, Sequence[str]]
"""The workloads that each word stands for."""


def choose(
    groups: Groups,
    usual: Sequence[str],
    spellings: Sequence[str],
    only: Collection[str],
    skip: Collection[str],
) -> tuple[list[str], list[str]]:
    """The workloads, and those of the spellings that are wanted and can run."""

    def workloads_in(words: Iterable[str]) -> list[str]:
        return [name for word in words for name in groups.get(word, ())]

    def spellings_in(words: Iterable[str]) -> set[str]:
        return {s for word in words if word not in groups for s in known if _is_meant(s, word)}

    known = {*spellings, *LIBRARY_OF}
    for word in (*only, *skip):
        if word not in groups and not spellings_in([word]):
            raise typer.BadParameter(f"{word} is no workload or group, and starts no spelling")
    names = dict.fromkeys(workloads_in(only) or usual)
    wanted = (spellings_in(only) or known) - spellings_in(skip)
    libraries = {LIBRARY_OF.get(s, "fus") for s in spellings if s in wanted}
    missing = sorted(library for library in libraries if not find_spec(library))
    for library in missing:
        print(f"{library} is not available here, and is left out", file=sys.stderr)
    return (
        [name for name in names if name not in workloads_in(skip)],
        [s for s in spellings if s in wanted and LIBRARY_OF.get(s) not in missing],
    )


def _is_meant(spelling: str, word: str) -> bool:
    kind = "peers" if spelling in LIBRARY_OF else "fus"
    return word == kind or spelling.startswith(word)


def measure(
    jobs: Sequence[Job], workers: int, deadline_s: float, out: Path, worker_module: str
) -> list[Result]:
    """Ours run first, so that a deadline costs only peers. Each result is saved as it comes."""
    results: list[Result] = []
    began = time.monotonic()

    def record(result: Result) -> None:
        results.append(result)
        save(out, result)
        progress = f"{time.monotonic() - began:4.0f} s {len(results):3}/{len(jobs)}"
        outcome = result.failure or f"{result.ms:.3f} ms, error {result.error:.0e}"
        sys.stderr.write(f"{progress} {result.workload} {result.spelling}: {outcome}\n")

    queues: dict[str, deque[Job]] = {library: deque() for library in SLOT_EVERY}
    for job in jobs:
        queues[LIBRARY_OF.get(job.spelling, "fus")].append(job)
    slots = [
        [queue for library, queue in queues.items() if slot % SLOT_EVERY[library] == 0]
        for slot in range(workers)
    ]
    out.parent.mkdir(parents=True, exist_ok=True)
    Pool(deadline_s, record, worker_module).run(slots)
    return results
