"""Matrices with prescribed spectra, and the factorisations' errors on them in units of n epsilon.

Run as a script, it prints the table in docs/library.md.
"""

from functools import cache

import numpy as np

import fus
from harness import build_program

FACTORISATIONS = """
param real = f32, m = 3, n = 3;
input real[m, n] A;
input real[n, n] S;
Q, R = qr(A);
w, V = eigh(S);
U, s, Vh = svd(A, full_matrices=False);
output Q, R, w, V, U, s, Vh;
"""
DTYPES = {"f32": np.float32, "f64": np.float64}
SPECTRA = {
    "random": lambda random, n, eps: random.uniform(0, 1, n),
    "equal": lambda random, n, eps: np.ones(n),
    "repeated": lambda random, n, eps: random.choice([0.25, 1], n),
    "clustered": lambda random, n, eps: 1 - eps ** random.uniform(0.3, 1) * random.uniform(0, 1, n),
    "rank-deficient": lambda random, n, eps: random.uniform(0, 1, n) * random.integers(0, 2, n),
    "graded": lambda random, n, eps: np.geomspace(1, eps ** random.uniform(0.5, 2), n),
}


def matrices(real, shape, spectrum, scale, seed):
    """A general and a symmetric one. `scale`, from 0 to 1, spans the type's normal exponents."""
    random, limits = np.random.default_rng(seed), np.finfo(DTYPES[real])
    n, rank = shape[1], min(shape)
    left, right = (np.linalg.qr(random.normal(size=(size, size)))[0] for size in shape)
    values = SPECTRA[spectrum](random, n, float(limits.eps))
    values[0] = 1
    values *= 2.0 ** (limits.minexp + scale * (limits.maxexp - 1 - limits.minexp))
    A = (left[:, :rank] * values[:rank]) @ right[:rank]
    S = (right * values * random.choice([-1, 1], n)) @ right.T
    return A.astype(limits.dtype), (np.tril(S) + np.tril(S, -1).T).astype(limits.dtype)


@cache
def _built(target, real, shape):
    return build_program(
        FACTORISATIONS, target, params={"real": real, "m": shape[0], "n": shape[1]}
    )


def factorised(target, real, cases):
    """The inputs and the outputs, by name, for a batch of pairs from `matrices`."""
    inputs = dict(zip("AS", map(np.stack, zip(*cases, strict=True)), strict=True))
    return inputs | fus.run(_built(target, real, inputs["A"].shape[1:]), inputs)


def errors(arrays):
    """The batch's worst of each kind, in the 2-norm and relative to the matrix."""
    unit = max(arrays["A"].shape[1:]) * np.finfo(arrays["A"].dtype).eps
    Q, R, w, V, U, s, Vh, A, S = (
        arrays[name].astype(np.longdouble)
        for name in ("Q", "R", "w", "V", "U", "s", "Vh", "A", "S")
    )

    def distance(x, y, scale=1):
        return np.linalg.norm(np.float64((x - y) / scale), 2, axis=(1, 2)).max() / unit

    def obliqueness(*factors):
        return max(distance(x.mT @ x, np.eye(x.shape[2])) for x in factors)

    def lapack(routine, x):
        return routine(np.float64(x))[:, None]

    size_A, size_S = (abs(lapack(np.linalg.svdvals, x))[..., :1] for x in (A, S))
    return {
        "qr backward": distance(Q @ np.triu(R), A, size_A),
        "qr orthogonality": obliqueness(Q),
        "eigh backward": distance((V * w[:, None]) @ V.mT, S, size_S),
        "eigh orthogonality": obliqueness(V),
        "eigh values": distance(w[:, None], lapack(np.linalg.eigvalsh, S), size_S),
        "svd backward": distance((U * s[:, None]) @ Vh, A, size_A),
        "svd orthogonality": obliqueness(U, Vh.mT),
        "svd values": distance(s[:, None], lapack(np.linalg.svdvals, A), size_A),
    }


def _print_table(sizes=(2, 3, 4, 8, 16, 32, 64)):
    columns = {}
    for n in sizes:
        for real in DTYPES:
            scales = list(enumerate(np.linspace(0, 1, max(8000 // n**2, 5))))
            cases = [
                matrices(real, (n, n), kind, x, seed) for kind in SPECTRA for seed, x in scales
            ]
            columns[n, real] = errors(factorised("cpu", real, cases))
    print("| n |", " | ".join(map(str, sizes)), "|\n" + "|---" * (len(sizes) + 1) + "|")
    for kind in columns[sizes[0], "f32"]:
        cells = (" / ".join(f"{columns[n, real][kind]:.1f}" for real in DTYPES) for n in sizes)
        print(f"| {kind} |", " | ".join(cells), "|")


if __name__ == "__main__":
    _print_table()
