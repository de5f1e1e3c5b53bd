"""One measurement, in the three steps that let many processes share one GPU."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench.batches import Batch
from bench.workload import Workload
from bench.workloads import WORKLOADS
from fus_ir.plan import Target


@dataclass(frozen=True)
class Job:
    name: str
    spelling: str
    traffic_bytes: int
    target: Target
    answers: Path | None = None
    """A folder for NumPy's answers. Only with one is a large batch judged whole."""

    @property
    def on_gpu(self) -> bool:
        return self.target == "cuda"

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    @property
    def has_noisy_children(self) -> bool:
        """Whether the processes that it starts could disturb a time. Compilers spare a GPU."""
        return not self.on_gpu

    def batch(self) -> Batch:
        answer_file = self.answers / self.name if self.answers else None
        return Batch(self.workload, *self.workload.batch(self.traffic_bytes), answer_file)


class Trial(Protocol):
    """Making one compiles it, which is slow but needs little of the GPU."""

    traffic_bytes: int
    device: str
    """Its name, which only the copy reports."""

    @property
    def n(self) -> int: ...

    def milliseconds(self) -> float:
        """Times one call, while every other process is stopped."""

    def error(self) -> float:
        """Compares what was timed with NumPy."""

    def close(self) -> None:
        """Gives the GPU's memory back."""
