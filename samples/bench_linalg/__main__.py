"""Times each peer at a batch that suits it, then fus at the batch of the fastest."""

import sys
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from bench import trial
from bench.measuring import (
    USUAL_JOBS,
    USUAL_MIB,
    DeadlineOption,
    JobsOption,
    MibOption,
    OutOption,
    TargetOption,
)
from bench.pool import UNFINISHED, Pool
from bench.results import COPY, Result, load, save
from bench_linalg.cases import CASES, Job
from bench_linalg.report import best_peer, is_ours, is_right, report
from bench_linalg.worker import OURS, OURS_AT_FULL_BATCH
from fus_compiler.cli.common import run_command
from fus_ir.plan import Target

SPELLINGS = {"torch": "torch.eager", "jax": "jax.jit/Library", "cupy": "cupy", "numpy": "numpy"}
PEERS = {"cuda": ("torch", "jax", "cupy"), "cpu": ("numpy",)}
OTHER_PEERS = ("torch", "jax")
PEER_SHARE_OF_BATCH = 1 / 4
SHARE_AFTER_CRASH = 1 / 64
SIZE_HELD_TO_COPY = ":3"


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Keep the cases that hold one of these: svd, f64, eigh_f32:16."),
    ] = None,
    target: TargetOption = "cuda",
    mib: MibOption = None,
    jobs: JobsOption = USUAL_JOBS,
    deadline: DeadlineOption = 900,
    out: OutOption = Path("build/bench_linalg.jsonl"),
    keep_peers: Annotated[
        bool, typer.Option("--keep-peers", help="Take the peers' times from --out.")
    ] = False,
) -> None:
    """Exits with 1 if one of fus's own results is wrong or missing."""
    chosen = [name for name in CASES if any(_holds(name, part) for part in names or [""])]
    if not chosen:
        raise typer.BadParameter("no case holds any of these names")
    if keep_peers and not out.is_file():
        raise typer.BadParameter(f"there is no {out}", param_hint="--keep-peers")
    full_bytes = int((mib or USUAL_MIB[target]) * 2**20)
    kept = (r for r in load([out] * keep_peers) if r.target == target and r.workload in chosen)
    results = [result for result in kept if not is_ours(result)]
    out.parent.mkdir(parents=True, exist_ok=True)

    def record(result: Result) -> None:
        results[:] = [r for r in results if _key(r) != _key(result)] + [result]
        save(out, result)
        sys.stderr.write(f"{result.workload} {result.spelling}: {result.failure or 'timed'}\n")

    def run(slots: list[deque[trial.Job]]) -> None:
        Pool(deadline, record, "bench_linalg.worker").run([[queue] for queue in slots])

    if not keep_peers and (peers := _available_peers(target)):
        most_bytes = int(full_bytes * PEER_SHARE_OF_BATCH)
        run([deque(Job(name, peer, most_bytes, target) for name in chosen) for peer in peers])
        # A crash or a hang may be owed to the batch's size.
        fewer_bytes = int(most_bytes * SHARE_AFTER_CRASH)
        failed = (result for result in results if result.failure not in (None, UNFINISHED))
        run([deque(Job(*_key(result), fewer_bytes, target) for result in failed)])

    ours = deque([trial.Job(COPY, COPY, full_bytes, target)])
    for name in reversed(chosen):  # The slowest to compile come first.
        peer = best_peer(results, name)
        ours.append(Job(name, OURS, peer.traffic_bytes if peer else full_bytes, target))
    small = (name for name in chosen if name.endswith(SIZE_HELD_TO_COPY))
    ours += (Job(name, OURS_AT_FULL_BATCH, full_bytes, target) for name in small)
    run([ours] * jobs)

    print("\n\n".join(report(results)))
    if not all(map(is_right, filter(is_ours, results))):
        raise typer.Exit(1)


def _holds(name: str, part: str) -> bool:
    """A size is matched whole, so that :3 does not keep :32."""
    return name.endswith(part) if ":" in part else part in name


def _key(result: Result) -> tuple[str, str]:
    return result.workload, result.spelling


def _available_peers(target: Target) -> list[str]:
    wanted = PEERS.get(target, OTHER_PEERS)
    missing = [library for library in wanted if not find_spec(library)]
    for library in missing:
        print(f"{library} is not available here, and is left out", file=sys.stderr)
    return [SPELLINGS[library] for library in wanted if library not in missing]


if __name__ == "__main__":
    run_command(bench)
