"""Runs jobs in worker processes: many compile at once, and one at a time has the GPU to itself.

Compiling launches kernels too (autotuning, a first call), and no lock can get between those. So
while one worker times, the others are stopped by signal, which also quiets the CPU.
"""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from threading import RLock

from bench.results import Result
from bench.trial import Job
from bench.workload import SAMPLES

DRAIN_S = 0.03
"""For the kernels that the stopped workers had already launched."""
MOST_TURN_S = 10
MOST_CHECK_S = 120
UNFINISHED = "unfinished at the deadline"


class JobFailed(Exception):
    pass


class Worker:
    def __init__(self, module: str) -> None:
        self.job: Job | None = None
        self.pipe, theirs = Pipe()
        paths = filter(None, [str(SAMPLES), os.environ.get("PYTHONPATH")])
        self.process = subprocess.Popen(
            [sys.executable, "-m", module, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            process_group=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OMP_NUM_THREADS": "1"},
        )
        theirs.close()

    def receive(self, timeout_s: float, if_late: str) -> Result | None:
        if not self.pipe.poll(max(0, timeout_s)):
            raise JobFailed(if_late)
        try:
            answer: Result | str | None = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise JobFailed(f"its process ended with status {self.process.wait()}") from None
        if isinstance(answer, str):
            raise JobFailed(answer)
        return answer

    def send(self, message: Job | None) -> None:
        with suppress(ConnectionError):  # `receive` reports it.
            self.pipe.send(message)

    def pause(self) -> None:
        if self.job and self.job.has_noisy_children:
            self.signal_all(signal.SIGSTOP)
        else:
            self.process.send_signal(signal.SIGSTOP)

    def signal_all(self, number: signal.Signals) -> None:
        """Signals it and the processes that it has started."""
        if self.process.returncode is None:  # After that, its number may be another's.
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)


class Pool:
    def __init__(
        self, deadline_s: float, record: Callable[[Result], None], worker_module: str
    ) -> None:
        self._worker_module = worker_module
        self._deadline = time.monotonic() + deadline_s
        self._record = record
        self._workers: set[Worker] = set()
        self._turn = RLock()
        """Held while a worker times, starts or ends."""

    def run(self, slots: list[list[deque[Job]]]) -> None:
        """Each slot has one worker at a time, and a new one for each queue that it turns to."""
        with ThreadPoolExecutor(len(slots)) as threads:
            try:
                list(threads.map(self._serve, slots))
            finally:
                self._deadline = 0  # So that an interrupt starts no more jobs.
                for worker in list(self._workers):
                    worker.signal_all(signal.SIGKILL)

    def _serve(self, queues: list[deque[Job]]) -> None:
        for queue in queues:
            worker = None
            for job in _drain(queue):
                try:
                    if time.monotonic() > self._deadline:
                        raise JobFailed(UNFINISHED)
                    worker = worker or self._start()
                    self._record(self._run(job, worker))
                except JobFailed as why:
                    self._record(
                        Result(
                            workload=job.name,
                            spelling=job.spelling,
                            target=job.target,
                            failure=str(why),
                        )
                    )
                    self._end(worker)
                    worker = None
            self._end(worker)

    def _run(self, job: Job, worker: Worker) -> Result:
        worker.job = job
        worker.send(job)
        worker.receive(self._deadline - time.monotonic(), UNFINISHED)
        with self._alone(worker):
            worker.send(None)
            worker.receive(MOST_TURN_S, f"a few calls took over {MOST_TURN_S} s")
        result = worker.receive(MOST_CHECK_S, "its check hung")
        assert result is not None
        return result

    @contextmanager
    def _alone(self, worker: Worker) -> Iterator[None]:
        with self._turn:
            others = self._workers - {worker}
            for other in others:
                other.pause()
            try:
                time.sleep(DRAIN_S)
                yield
            except JobFailed:
                self._end(worker)  # Before the next turn, which it would disturb.
                raise
            finally:
                for other in others:
                    other.signal_all(signal.SIGCONT)

    def _start(self) -> Worker:
        with self._turn:
            self._workers.add(worker := Worker(self._worker_module))
            return worker

    def _end(self, worker: Worker | None) -> None:
        if worker is not None:
            with self._turn:
                worker.signal_all(signal.SIGKILL)
                worker.process.wait()
                self._workers.discard(worker)


def _drain(queue: deque[Job]) -> Iterator[Job]:
    """Other threads take from the queue too."""
    with suppress(IndexError):
        while True:
            yield queue.popleft()
