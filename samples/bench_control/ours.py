"""fus's rows: its kernels with no tuning, a device copy, and the time that it takes to compile."""

import os
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import fus
from bench.ours import CopyTrial, build
from bench.trial import Job as CopyJob
from bench_control.job import Job


class Run:
    def __init__(self, job: Job) -> None:
        self.job, self.arrays = job, job.problem.draw(job.distinct)
        self.built = build(job.problem.workload, "auto", job.target)
        self._open = ExitStack()
        self.trial = self._open.enter_context(fus.open_trial(self.built, job.n, self.arrays))

    def milliseconds(self) -> float:
        return self.trial.time_ms(self.built)

    def check(self) -> None:
        self.job.problem.check(self.arrays, fus.run(self.built, self.arrays).values())


class RunWithoutSkipping(Run):
    def __init__(self, job: Job) -> None:
        flags = os.environ.get("CPUFLAGS", "-march=native")
        os.environ["CPUFLAGS"] = f"{flags} -DFUS_RUN_EMPTY_BLOCKS"
        super().__init__(job)


class Compile(Run):
    """Times the three stages and the target's C++ compiler, from an empty cache."""

    def __init__(self, job: Job) -> None:
        self.job, self.arrays = job, job.problem.draw(job.distinct)
        fus.default_arch(job.target)  # The first call asks the driver, which is not compiling.

    def milliseconds(self) -> float:
        with TemporaryDirectory() as os.environ["FUS_CACHE"]:
            start = time.perf_counter()
            self.built = build(self.job.problem.workload, "auto", self.job.target)
            return (time.perf_counter() - start) * 1e3


class Copy(CopyTrial):
    """Has the traffic of the problem's arguments and outputs."""

    def __init__(self, job: Job) -> None:
        traffic_bytes = job.n * job.problem.workload.bytes_per_element
        super().__init__(CopyJob(job.name, job.spelling, traffic_bytes, job.target))

    def check(self) -> None:
        """A copy has no results."""
