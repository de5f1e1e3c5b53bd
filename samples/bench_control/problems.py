"""What is timed: each sample's data, sizes and right answer, and how an answer is judged."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bench.structures import Arrays
from bench.styles import Array
from bench.workload import Workload
from gallery.catalogue import GALLERY

MOST_JUDGED = 1000


@dataclass(frozen=True)
class Problem:
    workload: Workload
    distinct: int
    """The batch repeats this many elements."""

    def draw(self, n: int) -> Arrays:
        return self.workload.draw(n)

    def check(self, arrays: Arrays, outputs: Iterable[Array]) -> None:
        """Raises `ValueError` unless a spread of the elements agrees with NumPy in 64 bits."""
        some = slice(None, None, len(next(iter(arrays.values()))) // MOST_JUDGED + 1)
        inputs = {name: arrays[name][some] for name in self.workload.input_names}
        for output, right in zip(outputs, self.workload.expected(arrays | inputs), strict=True):
            error = self.workload.distance([output[some]], [right])
            if error and right.dtype.kind == "i":
                raise ValueError(f"{error:.0%} of the step counts are wrong")
            if not error < self.workload.most_error:
                raise ValueError(f"the relative error is {error:.0e}")


def picture(_: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The pixels of a square picture of the whole set, row by row."""
    width = int(np.ceil(np.sqrt(shape[0])))
    row, column = np.divmod(np.arange(shape[0]), width)
    return np.stack([column, row], axis=1) * (2.5 / width) - (2, 1.25)


def with_outages(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Every sensor is out for half of the time, and each also loses single numbers."""
    is_out = np.arange(shape[1])[:, None] % 32 >= 16
    return np.where(is_out | (rng.random(shape) < 0.05), np.nan, rng.standard_normal(shape))


def series(steps: int, distinct: int) -> Problem:
    return Problem(replace(GALLERY["kalman_track"], params={"steps": str(steps)}), distinct)


PROBLEMS = {
    "newton": Problem(GALLERY["newton"], 2**16),
    "fractal": Problem(replace(GALLERY["fractal"], draws={"c": ((2,), picture)}), 2**20),
    "kalman_track": series(256, distinct=512),
    "joseph_track": Problem(
        replace(GALLERY["joseph_track"], draws={"z": ((256, 2), with_outages)}), 512
    ),
    "kalman_track, 256 steps": series(256, distinct=2),
    "kalman_track, 20,000 steps": series(20_000, distinct=2),
}
