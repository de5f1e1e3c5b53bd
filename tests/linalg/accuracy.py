"""Matrices with prescribed spectra, and the factorisations' errors on them in units of n epsilon.

Run as a script, it prints the tables in docs/performance-linalg.md.
"""

from functools import cache

import numpy as np

import fus
from harness import build_program

FACTORISATIONS = """
param scalar = f32, m = 3, n = 3;
input scalar[m, n] A;
input scalar[n, n] S;
Q, R = qr(A);
w, V = eigh(S);
U, s, Vh = svd(A, full_matrices=False);
output Q, R, w, V, U, s, Vh;
"""
DTYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}
SPECTRA = {
    "random": lambda random, n, eps: random.uniform(0, 1, n),
    "equal": lambda random, n, eps: np.ones(n),
    "repeated": lambda random, n, eps: random.choice([0.25, 1], n),
    "clustered": lambda random, n, eps: 1 - eps ** random.uniform(0.3, 1) * random.uniform(0, 1, n),
    "rank-deficient": lambda random, n, eps: random.uniform(0, 1, n) * random.integers(0, 2, n),
    "graded": lambda random, n, eps: np.geomspace(1, eps ** random.uniform(0.5, 2), n),
}


def H(x):
    return x.conj().mT


def matrices(scalar, shape, spectrum, scale, seed):
    """A general and a Hermitian one. `scale`, from 0 to 1, spans the type's normal exponents."""
    random, limits = np.random.default_rng(seed), np.finfo(DTYPES[scalar])
    n, rank, parts = shape[1], min(shape), [1, 1j] if scalar.startswith("c") else [1, 0]
    left, right = (np.linalg.qr(random.normal(size=(size, size, 2)) @ parts)[0] for size in shape)
    values = SPECTRA[spectrum](random, n, float(limits.eps))
    values[0] = 1
    values *= 2.0 ** (limits.minexp + scale * (limits.maxexp - 1 - limits.minexp))
    A = (left[:, :rank] * values[:rank]) @ right[:rank]
    S = (right * values * random.choice([-1, 1], n)) @ H(right)
    S = np.tril(S, -1) + H(np.tril(S, -1)) + np.diag(S.diagonal().real)
    return A.astype(DTYPES[scalar]), S.astype(DTYPES[scalar])


@cache
def _built(target, scalar, shape):
    params = {"scalar": scalar, "m": shape[0], "n": shape[1]}
    return build_program(FACTORISATIONS, target, params=params)


def factorised(target, scalar, cases):
    """The inputs and the outputs, by name, for a batch of pairs from `matrices`."""
    inputs = dict(zip("AS", map(np.stack, zip(*cases, strict=True)), strict=True))
    return inputs | fus.run(_built(target, scalar, inputs["A"].shape[1:]), inputs)


def errors(arrays):
    """The batch's worst of each kind, in the 2-norm and relative to the matrix."""
    unit = max(arrays["A"].shape[1:]) * np.finfo(arrays["A"].dtype).eps
    Q, R, w, V, U, s, Vh, A, S = (
        arrays[name].astype(np.clongdouble)
        for name in ("Q", "R", "w", "V", "U", "s", "Vh", "A", "S")
    )

    def distance(x, y, scale=1):
        return np.linalg.norm(np.complex128((x - y) / scale), 2, axis=(1, 2)).max() / unit

    def obliqueness(*factors):
        return max(distance(H(x) @ x, np.eye(x.shape[2])) for x in factors)

    # LAPACK's svd stops at about 100 epsilon; these are eigenvalues of [[0, Aᴴ], [A, 0]] instead.
    m, n = A.shape[1:]
    eigenvalues, both_signs = (
        np.longdouble(np.linalg.eigvalsh(np.complex128(x))[:, None])
        for x in (S, np.pad(A, [(0, 0), (n, 0), (0, m)]))
    )
    singular_values = both_signs[..., ::-1][..., : min(m, n)]
    size_A, size_S = (abs(x).max(axis=2, keepdims=True) for x in (singular_values, eigenvalues))
    size_A, size_S = (np.where(size > 0, size, 1) for size in (size_A, size_S))
    return {
        "qr backward": distance(Q @ np.triu(R), A, size_A),
        "qr orthogonality": obliqueness(Q),
        "eigh backward": distance((V * w[:, None]) @ H(V), S, size_S),
        "eigh orthogonality": obliqueness(V),
        "eigh values": distance(w[:, None], eigenvalues, size_S),
        "svd backward": distance((U * s[:, None]) @ Vh, A, size_A),
        "svd orthogonality": obliqueness(U, H(Vh)),
        "svd values": distance(s[:, None], singular_values, size_A),
    }


def _print_table(scalars, sizes=(2, 3, 4, 8, 16, 32, 64)):
    columns = {}
    for n in sizes:
        for scalar in scalars:
            scales = list(enumerate(np.linspace(0, 1, max(8000 // n**2, 5))))
            cases = [
                matrices(scalar, (n, n), kind, x, seed) for kind in SPECTRA for seed, x in scales
            ]
            columns[n, scalar] = errors(factorised("cpu", scalar, cases))
    print(f"| {' / '.join(scalars)}, n =", " | ".join(map(str, sizes)).join(["| ", " |"]))
    print("|---" * (len(sizes) + 1) + "|")
    for kind in columns[sizes[0], scalars[0]]:
        cells = (" / ".join(f"{columns[n, each][kind]:.1f}" for each in scalars) for n in sizes)
        print(f"| {kind} |", " | ".join(cells), "|")


if __name__ == "__main__":
    _print_table(("f32", "f64"))
    print()
    _print_table(("c64", "c128"))
