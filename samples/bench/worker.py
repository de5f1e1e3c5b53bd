"""A process that stays warm and does the jobs that `pool.py` sends it, one after another.

For each job it answers three times: when it has compiled, when it has timed, and with the result.
In place of any answer it may send why it failed, and then ends: a GPU fault outlives its job.
"""

import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from bench.ours import CopyTrial, FusTrial
from bench.peers import PeerTrial
from bench.results import COPY, OURS, Result
from bench.trial import Job, Trial

MOST_FAILURE_CHARACTERS = 200


def prepare(job: Job) -> Trial:
    if job.spelling == COPY:
        return CopyTrial(job)
    return FusTrial(job) if job.spelling in OURS else PeerTrial(job)


def do_job(job: Job, pool: "Connection[object, object]", prepare: Callable[[Job], Trial]) -> None:
    start = time.perf_counter()
    trial = prepare(job)
    compile_s = round(time.perf_counter() - start, 2)
    pool.send(None)
    pool.recv()
    ms = trial.milliseconds()
    pool.send(None)
    result = Result(
        workload=job.name,
        spelling=job.spelling,
        target=job.target,
        device=trial.device,
        n=trial.n,
        traffic_bytes=trial.traffic_bytes,
        ms=ms,
        error=trial.error(),
        compile_s=compile_s,
    )
    trial.close()
    pool.send(result)


def serve(pool: "Connection[object, object]", prepare: Callable[[Job], Trial]) -> None:
    while isinstance(job := pool.recv(), Job):
        try:
            do_job(job, pool, prepare)
        except Exception as error:
            pool.send(
                " ".join(f"{type(error).__name__}: {error}".split())[:MOST_FAILURE_CHARACTERS]
            )
            return


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), prepare)
