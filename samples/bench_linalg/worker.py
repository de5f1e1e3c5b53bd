"""The trials of this benchmark, served as `bench.worker` serves its own."""

import sys
from multiprocessing.connection import Connection

import fus
from bench import trial
from bench.ours import CopyTrial, FusTrial
from bench.peers import PeerTrial
from bench.results import COPY
from bench.worker import serve
from bench_linalg.cases import DISTINCT, Job

OURS, OURS_AT_FULL_BATCH = "fus", "fus, full batch"
LONG_CALL_MS = 10
"""Long enough that starting the call and filling the device take little of it."""
MOST_GROWTH, LEAST_GROWTH, RETREAT = 64, 2, 4


class OurTrial(FusTrial):
    job: Job

    def error(self) -> float:
        return self.job.workload.error(self.arrays, fus.run(self.built, self.arrays).values())


class GrowingTrial:
    """A peer's batch grows until a call is long, or the peer refuses it, or it is the most."""

    device = ""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.trial = PeerTrial(job.with_traffic(0))
        self.traffic_bytes = self.trial.traffic_bytes

    @property
    def n(self) -> int:
        return self.trial.n

    def milliseconds(self) -> float:
        most_bytes, ms = self.job.traffic_bytes, _one_call_ms(self.trial)
        while True:
            growth = min(MOST_GROWTH, LONG_CALL_MS / ms, most_bytes / self.traffic_bytes)
            if growth < LEAST_GROWTH:
                return self.trial.milliseconds()
            try:
                larger = PeerTrial(self.job.with_traffic(self.traffic_bytes * growth))
                ms = _one_call_ms(larger)
            except Exception:  # Each library has its own kinds.
                most_bytes = int(self.traffic_bytes * growth / RETREAT)
            else:
                self.trial, self.traffic_bytes = larger, larger.traffic_bytes

    def error(self) -> float:
        last = (self.trial.peer.download(output[-DISTINCT:]) for output in self.trial.outputs)
        return self.job.workload.error(self.trial.arrays, last)

    def close(self) -> None:
        self.trial.close()


def _one_call_ms(trial: PeerTrial) -> float:
    return min(trial._burst_ms(1) for _ in range(2))


def prepare(job: trial.Job) -> trial.Trial:
    if not isinstance(job, Job):
        assert job.spelling == COPY
        return CopyTrial(job)
    return OurTrial(job) if job.spelling in (OURS, OURS_AT_FULL_BATCH) else GrowingTrial(job)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), prepare)
