"""The data of one measurement, and how far a result for it is from the right one."""

import fcntl
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import EllipsisType

import numpy as np

from bench.styles import Array
from bench.workload import MOST_DRAWN_ELEMENTS, Workload

MOST_JUDGED_ROWS = 1 << 16

Answer = list[tuple[slice | EllipsisType, Array]]
"""For each output, which of its rows are judged, and what they should be."""


@dataclass(frozen=True)
class Batch:
    """Has `drawn` elements, laid end to end `repeats` times."""

    workload: Workload
    drawn: int
    repeats: int = 1
    answer_file: Path | None = None
    """Where processes share the answer, so that only the first of them works it out."""

    @property
    def n(self) -> int:
        return self.drawn * self.repeats

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return self.workload.draw(self.drawn)

    @property
    def traffic_bytes(self) -> int:
        return self.workload.traffic_bytes(self.n, self.arrays)

    def uploaded(self, upload: Callable[[Array, tuple[int, ...]], Array]) -> list[Array]:
        """The arguments at full size. `upload` is as `np.tile`, or only copies if given ()."""
        tiled = self.workload.input_names if self.repeats > 1 else ()
        return [
            upload(array, (self.repeats, *[1] * (array.ndim - 1)) if name in tiled else ())
            for name, array in self.arrays.items()
        ]

    @cached_property
    def few(self) -> "Batch":
        """A small batch, with no repeats."""
        if self.n <= MOST_DRAWN_ELEMENTS and self.repeats == 1:
            return self
        return Batch(self.workload, min(self.drawn, MOST_DRAWN_ELEMENTS))

    @property
    def can_judge(self) -> bool:
        """If not, NumPy would take seconds over it, and `few` is judged in its place."""
        return self.drawn <= MOST_DRAWN_ELEMENTS or self.answer_file is not None

    def error(
        self, outputs: Iterable[Array], download: Callable[[Array], Array] = np.asarray
    ) -> float:
        rows, expected = zip(*self._shared_answer(), strict=True)
        found = [download(output[some]) for output, some in zip(outputs, rows, strict=True)]
        return self.workload.distance(found, expected)

    def _shared_answer(self) -> Answer:
        if self.answer_file is None:
            return self._answer()
        with self.answer_file.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not self.answer_file.stat().st_size:
                file.write(pickle.dumps(self._answer()))
        answer: Answer = pickle.loads(self.answer_file.read_bytes())
        return answer

    def _answer(self) -> Answer:
        """The last repeat; or else an even spread of rows that ends with the last."""
        answer: Answer = []
        for right in self.workload.expected(self.arrays, self.drawn):
            if self.repeats > 1:
                answer.append((slice(self.n - self.drawn, self.n), right))
            elif right.ndim:
                step = len(right) // MOST_JUDGED_ROWS + 1
                rows = slice((len(right) - 1) % step, len(right), step)
                answer.append((rows, right[rows]))
            else:
                answer.append((..., right))
        return answer
