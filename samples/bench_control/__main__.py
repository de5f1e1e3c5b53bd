"""Times the control-flow samples beside their peers, checks each result, and prints the table."""

from collections.abc import Iterator
from typing import Annotated

import typer

from bench_control.job import Job
from bench_control.measuring import measure
from fus_compiler.cli.common import run_command
from fus_ir.plan import Target

GPU_LOOPS = (
    "fus",
    *("jax vmap of while_loop", "jax masked loop"),
    *("torch masked loop, eager", "torch masked loop, compiled"),
    "numba cuda",
)
CPU_LOOPS = ("fus", "numba parallel")

Rows = dict[str, tuple[int, tuple[str, ...]]]
"""N and the spellings, by problem."""

COMPILING: Rows = dict.fromkeys(
    ("kalman_track, 256 steps", "kalman_track, 20,000 steps"), (2, ("fus, compiling",))
)
GPU_ROWS: Rows = {
    "kalman_track": (172_032, ("fus", "device copy", "jax scan, broadcast", "jax scan, unrolled")),
    "newton": (2**24, GPU_LOOPS),
    "fractal": (2**24, GPU_LOOPS),
}
CPU_ROWS: Rows = {
    "newton": (2**21, CPU_LOOPS),
    "fractal": (2**20, CPU_LOOPS),
    # The other two only leave a loop, so they have no block to skip.
    "joseph_track": (2**13, ("fus", "fus, no skipping")),
}


def bench(
    target: Annotated[Target, typer.Option(help="emu runs cuda's rows on the CPU.")] = "cuda",
    only: Annotated[
        list[str] | None, typer.Option(help="Keep the problems or spellings that start so.")
    ] = None,
    most_n: Annotated[int, typer.Option("-n", min=1, help="At most this many elements.")] = 2**24,
    deadline: Annotated[
        float | None, typer.Option(help="Seconds until compiling is given up; 28 on cuda, or 300.")
    ] = None,
) -> None:
    """Exits with 1 if one of fus's own results is wrong or missing."""
    rows = (CPU_ROWS if target == "cpu" else GPU_ROWS) | COMPILING
    jobs = [
        Job(name, spelling, target, min(n, most_n))
        for name, (n, spellings) in rows.items()
        for spelling in spellings
        if any(word.startswith(tuple(only or [""])) for word in (name, spelling))
    ]
    if not jobs:
        raise typer.BadParameter("no problem or spelling starts so", param_hint="--only")
    outcomes = measure(jobs, deadline or (28 if target == "cuda" else 300))
    print("\n".join(table(outcomes)))
    if any(job.spelling.startswith("fus") and isinstance(outcomes[job], str) for job in jobs):
        raise typer.Exit(1)


def table(outcomes: dict[Job, float | str]) -> Iterator[str]:
    times = {job: ms for job, ms in outcomes.items() if isinstance(ms, float)}
    ours = {job.name: ms for job, ms in times.items() if job.spelling == "fus"}
    yield "| Problem | N | Spelling | ms | Over fus's time |"
    yield "| --- | --- | --- | --- | --- |"
    for job, ms in times.items():
        ratio = f"{ms / ours[job.name]:.2f}x" if job.name in ours else ""
        yield f"| {job.name} | {job.n:,} | {job.spelling} | {ms:,.3f} | {ratio} |"
    if failed := [job for job in outcomes if job not in times]:
        yield "\nNot counted:\n"
        yield from (f"- {job.spelling} on {job.name}: {outcomes[job]}" for job in failed)


if __name__ == "__main__":
    run_command(bench)
