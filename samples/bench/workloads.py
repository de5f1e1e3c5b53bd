"""What is timed: each workload's program, sizes, data and right answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bench import formulas
from bench.styles import Array, Library, T

SAMPLES = Path(__file__).parent.parent
MOST_DRAWN_ELEMENTS = 4096
MOST_DRAWN_BYTES = 4 << 20

Shape = tuple[int, ...]
Argument = tuple[Shape, Callable[[Generator, Shape], Array]]


def normal(*shape: int) -> Argument:
    return shape, lambda rng, size: rng.standard_normal(size)


def near(centre: Array, spread: float) -> Argument:
    return np.shape(centre), lambda rng, size: centre + rng.uniform(-spread, spread, size)


def spd(n: int) -> Argument:
    def draw(rng: Generator, size: Shape) -> Array:
        a = rng.standard_normal(size)
        return a @ T(a) / n + np.eye(n)

    return (n, n), draw


@dataclass(frozen=True)
class Workload:
    formula: Callable[..., formulas.Outputs]
    inputs: dict[str, Argument]
    uniforms: dict[str, Argument] = field(default_factory=dict)
    dtype: str = "float32"
    params: dict[str, str] = field(default_factory=dict)
    flops: int = 0
    """For one element; 0 where memory is plainly the limit."""

    @property
    def source(self) -> Path:
        return SAMPLES / f"{self.formula.__name__}.fus"

    def draw(self, n: int) -> dict[str, Array]:
        rng = np.random.default_rng(0)
        arrays = {name: draw(rng, (n, *shape)) for name, (shape, draw) in self.inputs.items()}
        arrays |= {name: draw(rng, shape) for name, (shape, draw) in self.uniforms.items()}
        return {name: np.asarray(array, self.dtype) for name, array in arrays.items()}

    def expected(self, arrays: dict[str, Array]) -> formulas.Outputs:
        return self.formula(Library(np), *(array.astype("float64") for array in arrays.values()))

    @cached_property
    def bytes_per_element(self) -> int:
        """Each input read once and each output written once."""
        written: int = sum(output.size for output in self.expected(self.draw(1)))
        read = sum(prod(shape) for shape, _ in self.inputs.values())
        return (read + written) * np.dtype(self.dtype).itemsize

    def batch(self, traffic_bytes: int) -> tuple[int, int]:
        """How many elements to draw, and how often to repeat them, for about that traffic."""
        fitting = min(traffic_bytes, MOST_DRAWN_BYTES) // self.bytes_per_element
        drawn = max(1, min(MOST_DRAWN_ELEMENTS, fitting))
        return drawn, max(1, traffic_bytes // (drawn * self.bytes_per_element))


def relative_error(found: Iterable[Array], expected: formulas.Outputs) -> float:
    """Of the worst output, in the Frobenius norm; NaN if any entry is."""
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(f - e) / np.linalg.norm(e) for f, e in pairs]))


def kalman(n: int) -> Workload:
    m = n // 2
    return Workload(
        formulas.kalman,
        {"x": normal(n), "P": spd(n), "z": normal(m)},
        {"F": near(np.eye(n), 0.2), "Q": spd(n), "H": normal(m, n), "R": spd(m)},
        params={"n": str(n), "m": str(m)},
        flops=4 * n**3 + 4 * m * n * n + 4 * m * m * n,
    )


def sandwich(n: int, bits: int) -> Workload:
    return Workload(
        formulas.sandwich,
        dict.fromkeys("ABC", normal(n, n)),
        dtype=f"float{bits}",
        params={"n": str(n), "real": f"f{bits}"},
        flops=4 * n**3,
    )


POSITIVE, NEAR_IDENTITY = near(1.0, 0.5), near(np.eye(3), 0.2)

SUITE = {
    "norm_chain": Workload(
        formulas.norm_chain,
        {**dict.fromkeys("AB", normal(3, 3)), "c": normal(3), **dict.fromkeys("DE", normal(5, 5))},
    ),
    "kalman6": kalman(6),
    "tet_stiffness": Workload(
        formulas.tet_stiffness,
        {"X": near(np.eye(4, 3, -1), 0.15), "lam": POSITIVE, "mu": POSITIVE},
        {"I": near(np.eye(3), 0)},
    ),
    "neo_hooke": Workload(
        formulas.neo_hooke,
        {"Ds": NEAR_IDENTITY, "Bm": NEAR_IDENTITY, "volume": POSITIVE},
        {"mu": POSITIVE, "lam": POSITIVE},
    ),
    "splat": Workload(
        formulas.splat,
        {"mean": normal(3), "q": normal(4), "scale": near(np.ones(3), 0.5)},
        {"W": NEAR_IDENTITY, "t": near(np.array([0, 0, 12]), 0), "focal": POSITIVE},
    ),
    "curvature": Workload(formulas.curvature, {"points": normal(16, 3)}),
    "dct_denoise": Workload(
        formulas.dct_denoise,
        {"X": normal(8, 8)},
        {"C": normal(8, 8), "threshold": POSITIVE},
        flops=8 * 8**3,
    ),
    "kalman12": kalman(12),
    "sandwich16": sandwich(16, bits=32),
    "sandwich32": sandwich(32, bits=64),
    "sandwich64": sandwich(64, bits=32),
    "ridge": Workload(
        formulas.ridge, {"X": normal(32, 16), "y": normal(32)}, {"L": spd(16)}, flops=12_000
    ),
    "ader_volume": Workload(
        formulas.ader_volume,
        {"Q": normal(35, 9), "A": normal(3, 9, 9)},
        {"K": normal(3, 35, 35)},
        flops=6 * 35 * 9 * (35 + 9),
    ),
    "sem_laplace": Workload(
        formulas.sem_laplace,
        {"u": normal(8, 8, 8), "G": normal(6, 8, 8, 8)},
        {"D": normal(8, 8)},
        dtype="float64",
        flops=12 * 8**4 + 15 * 8**3,
    ),
}

SWEEPS = {
    "sandwich_f32": {n: sandwich(n, bits=32) for n in range(2, 65)},
    "sandwich_f64": {n: sandwich(n, bits=64) for n in range(2, 65)},
    "kalman_f32": {n: kalman(n) for n in range(2, 33)},
}
SANDWICH_PEER_SIZES = (2, 3, 5, 8, 11, 16, 23, 32, 33, 48, 57, 64)
PEER_SIZES = {
    "sandwich_f32": SANDWICH_PEER_SIZES,
    "sandwich_f64": SANDWICH_PEER_SIZES,
    "kalman_f32": (2, 3, 4, 6, 8, 9, 12, 16, 17, 23, 28, 32),
}
"""Peers are slow to compile, so a sweep times them at a dozen sizes: round ones and awkward."""


def point_name(sweep: str, n: int) -> str:
    return f"{sweep}:{n}"


WORKLOADS = SUITE | {
    point_name(sweep, n): workload
    for sweep, points in SWEEPS.items()
    for n, workload in points.items()
}
GROUPS = {
    "small": list(SUITE)[:7],
    "large": list(SUITE)[7:],
    **{sweep: [point_name(sweep, n) for n in points] for sweep, points in SWEEPS.items()},
}
WITH_PEERS = {*SUITE, *(point_name(sweep, n) for sweep in SWEEPS for n in PEER_SIZES[sweep])}
