"""What is timed: each routine's data, its call in an array library, and how a result is judged."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from bench import trial
from bench.formulas import Outputs
from bench.styles import Array, Library, T
from bench.workload import Argument, Workload, normal, relative_error, spd

SIZES = (2, 3, 4, 8, 16, 32)
DISTINCT = 256
"""A batch repeats this many elements."""


def _unchecked(m: Library, name: str, *args: Array) -> Outputs:
    """PyTorch's plain forms wait for the GPU, to raise an error for a bad matrix."""
    if routine := getattr(m.xp.linalg, f"{name}_ex", None):
        return (routine(*args)[0],)
    return (getattr(m.xp.linalg, name)(*args, **_as_given(m, name)),)


def _as_given(m: Library, name: str) -> dict[str, bool]:
    """JAX would first average the matrix with its transpose."""
    symmetrizes = m.xp.__name__ == "jax.numpy" and name in ("cholesky", "eigh")
    return {"symmetrize_input": False} if symmetrizes else {}


def inv(m: Library, a: Array) -> Outputs:
    return _unchecked(m, "inv", a)


def solve(m: Library, a: Array, b: Array) -> Outputs:
    return _unchecked(m, "solve", a, b)


def cholesky(m: Library, a: Array) -> Outputs:
    return _unchecked(m, "cholesky", a)


def qr(m: Library, a: Array) -> Outputs:
    return tuple(m.xp.linalg.qr(a))


def eigh(m: Library, a: Array) -> Outputs:
    return tuple(m.xp.linalg.eigh(a, **_as_given(m, "eigh")))


def svd(m: Library, a: Array) -> Outputs:
    return tuple(m.xp.linalg.svd(a))


ROUTINES = {routine.__name__: routine for routine in (inv, solve, cholesky, qr, eigh, svd)}


class Case(Workload):
    @property
    def source(self) -> Path:
        return Path(__file__).parent / "programs" / f"{self.formula.__name__}.fus"

    def batch(self, traffic_bytes: int) -> tuple[int, int]:
        return DISTINCT, max(1, traffic_bytes // (DISTINCT * self.bytes_per_element))

    def error(self, arrays: dict[str, Array], found: Iterable[Array]) -> float:
        """Factors are not unique, so they are held to the identities that define them."""
        wide = [np.asarray(array, "float64") for array in (*arrays.values(), *found)]
        sides, other_sides = zip(*_identities(self.formula.__name__, wide), strict=True)
        return relative_error(sides, other_sides)


def _identities(routine: str, arrays: list[Array]) -> Iterator[tuple[Array, Array]]:
    eye = np.broadcast_to(np.eye(arrays[0].shape[-1]), arrays[0].shape)
    match routine, arrays:
        case "inv", [a, x]:
            yield from _identities("solve", [a, eye, x])
        case "solve", [a, b, x]:
            # The backward error, which does not depend on the matrix's condition.
            yield a + (b - a @ x) @ T(x) / (x * x).sum((1, 2), keepdims=True), a
        case "cholesky", [a, lower]:
            yield np.tril(lower) @ T(lower), a
        case "qr", [a, q, r]:
            yield from ((q @ np.triu(r), a), (T(q) @ q, eye))
        case "eigh", [a, w, v]:
            yield from ((v * np.sort(w)[:, None] @ T(v), a), (T(v) @ v, eye))
        case "svd", [a, u, s, vh]:
            yield from ((u * s[:, None] @ vh, a), (T(u) @ u, eye), (vh @ T(vh), eye))
            yield s, np.linalg.svdvals(a)


def _symmetric(n: int) -> Argument:
    return (n, n), lambda rng, size: (a := rng.standard_normal(size)) + T(a)


def _case(routine: str, bits: int, n: int) -> Case:
    matrix = {"cholesky": spd, "eigh": _symmetric}.get(routine, lambda n: normal(n, n))
    inputs = {"A": matrix(n)} | ({"b": normal(n, 1)} if routine == "solve" else {})
    params = {"real": f"f{bits}", "n": str(n)}
    return Case(ROUTINES[routine], inputs, dtype=f"float{bits}", params=params)


CASES = {
    f"{routine}_f{bits}:{n}": _case(routine, bits, n)
    for routine, bits, n in product(ROUTINES, (32, 64), SIZES)
}


@dataclass(frozen=True)
class Job(trial.Job):
    """For a peer, `traffic_bytes` is only the most that it is given."""

    @property
    def workload(self) -> Case:
        return CASES[self.name]

    def with_traffic(self, traffic_bytes: float) -> "Job":
        return replace(self, traffic_bytes=int(traffic_bytes))
