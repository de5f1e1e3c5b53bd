"""What is timed: each sample's data, sizes and right answer, and how an answer is judged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from bench.formulas import Outputs, kalman
from bench.styles import Array, Library, T
from bench.workloads import SAMPLES, Argument, Workload, near, normal, relative_error, spd
from bench_control.iterations import ITERATIONS
from fus_compiler.frontend.parse import parse_file
from fus_ir.dag import Dag

Arrays = dict[str, Array]

MOST_ERROR = 1e-5
MOST_MISCOUNTED = 0.01
"""Rounding decides the number of steps of an element that is near its threshold."""
MOST_JUDGED = 1000


@dataclass(frozen=True)
class Problem:
    sample: str
    formula: Callable[..., Outputs]
    inputs: dict[str, Argument]
    distinct: int
    """The batch repeats this many elements."""
    uniforms: dict[str, Argument] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)

    def parse(self) -> Dag:
        return parse_file(SAMPLES / f"{self.sample}.fus", self.params)

    def draw(self, n: int) -> Arrays:
        return Workload(self.formula, self.inputs, self.uniforms).draw(n)

    def check(self, arrays: Arrays, outputs: Iterable[Array]) -> None:
        """Raises `ValueError` unless a spread of the elements agrees with NumPy in 64 bits."""
        some = slice(None, None, len(next(iter(arrays.values()))) // MOST_JUDGED + 1)
        args = (a[some] if name in self.inputs else a for name, a in arrays.items())
        expected = self.formula(*(arg.astype(np.float64) for arg in args))
        for output, right in zip(outputs, expected, strict=True):
            if right.dtype.kind == "i":
                if (share := np.mean(output[some] != right)) > MOST_MISCOUNTED:
                    raise ValueError(f"{share:.0%} of the step counts are wrong")
            elif not (error := relative_error([output[some]], (right,))) < MOST_ERROR:
                raise ValueError(f"the relative error is {error:.0e}")


def kalman_track(x: Array, P: Array, z: Array, *model: Array) -> Outputs:
    states = []
    for measured in z.swapaxes(0, 1):
        x, P = kalman(Library(np), x, P, measured, *model)
        states.append(x)
    return (np.stack(states, axis=1),)


def joseph_track(x: Array, P: Array, z: Array, F: Array, Q: Array, H: Array, R: Array) -> Outputs:
    states = []
    for measured in z.swapaxes(0, 1):
        x, P = x @ F.T, F @ P @ F.T + Q
        is_seen = ~np.isnan(measured).any(axis=1)[:, None, None]
        K = T(np.linalg.solve(H @ P @ H.T + R, H @ P)) * is_seen
        x = x + np.einsum("eij,ej->ei", K, np.nan_to_num(measured) - x @ H.T)
        J = np.eye(len(F)) - K @ H
        P = J @ P @ T(J) + K @ R @ T(K)
        states.append(x)
    return np.stack(states, axis=1), P


def picture(_: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The pixels of a square picture of the whole set, row by row."""
    width = int(np.ceil(np.sqrt(shape[0])))
    row, column = np.divmod(np.arange(shape[0]), width)
    return np.stack([column, row], axis=1) * (2.5 / width) - (2, 1.25)


def with_outages(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Every sensor is out for half of the time, and each also loses single numbers."""
    is_out = np.arange(shape[1])[:, None] % 32 >= 16
    return np.where(is_out | (rng.random(shape) < 0.05), np.nan, rng.standard_normal(shape))


def track(formula: Callable[..., Outputs], z: Argument, distinct: int) -> Problem:
    inputs = {"x": normal(4), "P": spd(4), "z": z}
    model = {"F": near(0.7 * np.eye(4), 0.07), "Q": spd(4), "H": normal(2, 4), "R": spd(2)}
    return Problem(formula.__name__, formula, inputs, distinct, model, {"steps": str(z[0][0])})


def series(steps: int, distinct: int) -> Problem:
    return track(kalman_track, normal(steps, 2), distinct)


PROBLEMS = {
    "newton": Problem(
        "newton", ITERATIONS["newton"].in_numpy, {"A": spd(3), "b": near(np.zeros(3), 20)}, 2**16
    ),
    "fractal": Problem("fractal", ITERATIONS["fractal"].in_numpy, {"c": ((2,), picture)}, 2**20),
    "kalman_track": series(256, distinct=512),
    "joseph_track": track(joseph_track, ((256, 2), with_outages), distinct=512),
    "kalman_track, 256 steps": series(256, distinct=2),
    "kalman_track, 20,000 steps": series(20_000, distinct=2),
}
