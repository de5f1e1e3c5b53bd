"""One measurement of one program of the gallery."""

from dataclasses import dataclass

from bench import trial
from bench.batches import Batch
from bench.workload import Workload
from gallery.catalogue import GALLERY

SMALL_N = 1000
INTERFACES = ("make bench", "fus bench", "fus run", "python, host", "python, device")
SMALL = f" at {SMALL_N}"
"""Ends the spelling of an interface that is given a small batch."""
MATMUL = "matmul"
"""A square product in NumPy, which gives a CPU's peak."""


@dataclass(frozen=True)
class Job(trial.Job):
    @property
    def workload(self) -> Workload:
        return GALLERY[self.name]

    @property
    def interface(self) -> str:
        return self.spelling.removesuffix(SMALL)

    @property
    def has_noisy_children(self) -> bool:
        return self.interface in INTERFACES or super().has_noisy_children

    def batch(self) -> Batch:
        return Batch(self.workload, SMALL_N) if self.spelling.endswith(SMALL) else super().batch()
