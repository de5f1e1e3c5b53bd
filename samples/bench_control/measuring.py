"""Gives each job a process, so that a failure costs one row. All compile at once; one times."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from multiprocessing.pool import AsyncResult
from typing import TypeVar

from bench.worker import MOST_FAILURE_CHARACTERS
from bench_control import ours, peers
from bench_control.job import Contender, Job

T = TypeVar("T")

MOST_TURN_S = 30
CONTENDERS: dict[str, Callable[[Job], Contender]] = {
    "fus": ours.Run,
    "fus, no skipping": ours.RunWithoutSkipping,
    "fus, compiling": ours.Compile,
    "device copy": ours.Copy,
    **{spelling: partial(peers.PeerRun, prepare) for spelling, prepare in peers.SPELLINGS.items()},
}


def measure(jobs: list[Job], deadline_s: float) -> dict[Job, float | str]:
    """Each job's milliseconds, or else why it has none."""
    deadline = time.monotonic() + deadline_s
    with ExitStack() as stack:
        workers = {job: stack.enter_context(get_context("spawn").Pool(1)) for job in jobs}
        preparing = {job: workers[job].apply_async(_attempt, (_prepare, job)) for job in jobs}
        outcomes: dict[Job, float | str] = {}
        for job, pending in preparing.items():
            if failure := _wait(pending, deadline - time.monotonic()):
                outcomes[job] = failure
                workers.pop(job).terminate()
        for job, worker in workers.items():
            outcomes[job] = _wait(worker.apply_async(_attempt, (_time, job)), MOST_TURN_S)

        timed = (job for job in workers if isinstance(outcomes[job], float))
        checking = {job: workers[job].apply_async(_attempt, (_check, job)) for job in timed}
        return {
            job: (_wait(checking[job], MOST_TURN_S) if job in checking else None) or outcomes[job]
            for job in jobs
        }


def _wait(pending: "AsyncResult[T | str]", seconds: float) -> T | str:
    pending.wait(max(0, seconds))
    return pending.get() if pending.ready() else "unfinished at the deadline"


# ---- In a job's own process


def _attempt(stage: Callable[[Job], T], job: Job) -> T | str:
    """A library's exception may not survive pickling, so it comes back as text."""
    try:
        return stage(job)
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())[:MOST_FAILURE_CHARACTERS]


@cache
def _contender(job: Job) -> Contender:
    return CONTENDERS[job.spelling](job)


def _prepare(job: Job) -> None:
    _contender(job)


def _time(job: Job) -> float:
    return float(_contender(job).milliseconds())


def _check(job: Job) -> None:
    _contender(job).check()
