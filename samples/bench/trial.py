"""One measurement, in the three steps that let many processes share one GPU."""

from dataclasses import dataclass
from typing import Protocol

from bench.workloads import WORKLOADS, Workload
from fus_ir.plan import Target


@dataclass(frozen=True)
class Job:
    name: str
    spelling: str
    traffic_bytes: int
    target: Target

    @property
    def on_gpu(self) -> bool:
        return self.target == "cuda"

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]


class Trial(Protocol):
    """Making one compiles it, which is slow but needs little of the GPU."""

    traffic_bytes: int
    device: str
    """Its name, which only the copy reports."""

    def milliseconds(self) -> float:
        """Times one call, while every other process is stopped."""

    def error(self) -> float:
        """Compares what was timed with NumPy."""

    def close(self) -> None:
        """Gives the GPU's memory back."""
