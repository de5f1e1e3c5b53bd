"""The trials of this benchmark, served as `bench.worker` serves its own."""

import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

from bench import trial, worker
from bench_gallery.interfaces import FusBench, FusRun, MakeBench, PythonCall
from bench_gallery.job import Job

TRIALS: dict[str, Callable[[Job], trial.Trial]] = {
    "make bench": MakeBench,
    "fus bench": FusBench,
    "fus run": FusRun,
    "python, host": PythonCall,
    "python, device": PythonCall,
}


def prepare(job: trial.Job) -> trial.Trial:
    if isinstance(job, Job) and job.interface in TRIALS:
        return TRIALS[job.interface](job)
    return worker.prepare(job)


if __name__ == "__main__":
    worker.serve(Connection(int(sys.argv[1])), prepare)
