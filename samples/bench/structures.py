"""Data with a structure that no `draw` can give. Each function makes it for n elements."""

from itertools import count, permutations

import numpy as np
from numpy.random import Generator

from bench.styles import Array, T

Arrays = dict[str, Array]

MOST_DISTINCT_ROWS = 1 << 16
LONGEST_ROW = 2000


def repeated(array: Array, n: int) -> Array:
    """The first n rows of the array, laid end to end."""
    return array if len(array) == n else np.resize(array, (n, *array.shape[1:]))


def grid_mesh(rng: Generator, n: int) -> Arrays:
    """The first n cells of the least grid that has them, each cube cut into six tetrahedra."""
    cubes = next(cubes for cubes in count(1) if 6 * cubes**3 >= n)
    rest = np.indices([cubes + 1] * 3, np.float32).reshape(3, -1).T
    strides = np.array([(cubes + 1) ** 2, cubes + 1, 1], np.int32)
    firsts = strides @ np.indices([cubes] * 3, np.int32).reshape(3, -1)
    # Each tetrahedron walks to the opposite corner, along the axes in one of their six orders.
    walks = np.array([np.eye(3, dtype=np.int32)[list(axes)] for axes in permutations(range(3))])
    edges = walks.cumsum(1, dtype=np.int32)
    corners = np.pad(edges @ strides, [(0, 0), (1, 0)])
    return {
        "position": rest + rng.uniform(-0.1, 0.1, rest.shape),
        "cell": (firsts[:, None, None] + corners).reshape(-1, 4)[:n],
        "Bm": repeated(np.linalg.inv(T(edges)).astype(np.float32), n),
        "volume": np.full(n, 1 / 6, np.float32),
    }


def shuffled_mesh(rng: Generator, n: int) -> Arrays:
    mesh, order = grid_mesh(rng, n), rng.permutation(n)
    return mesh | {name: mesh[name].take(order, axis=0) for name in ("cell", "Bm")}


def stencil_matrix(rng: Generator, n: int) -> Arrays:
    """The seven diagonals of a Laplacian on a cubic grid."""
    side = max(2, round(n ** (1 / 3)))
    offsets = np.array([-(side**2), -side, -1, 0, 1, side, side**2], np.int32)
    columns = np.arange(n, dtype=np.int32)[:, None] + offsets
    is_inside = (columns >= 0) & (columns < n)
    return _csr(is_inside.sum(1), columns[is_inside])


def irregular_matrix(rng: Generator, n: int) -> Arrays:
    """Rows of log-normal length, 16 on average and some empty, whose columns lie far apart."""
    span = (n + 1) // 2
    lengths = rng.lognormal(2.2, 1.1, min(n, MOST_DISTINCT_ROWS)).astype(np.int32)
    lengths = lengths.clip(max=min(span, LONGEST_ROW))
    places = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    gaps = np.repeat(span // lengths.clip(min=1), lengths)
    columns = (places * gaps + rng.integers(gaps)).astype(np.int32)
    # Each later block of rows is the first, moved to the right.
    shifts = np.linspace(0, n - span, -(-n // len(lengths)), dtype=np.int32)
    lengths = repeated(lengths, n)
    return _csr(lengths, (shifts[:, None] + columns).ravel()[: lengths.sum()])


def _csr(lengths: Array, columns: Array) -> Arrays:
    end = lengths.cumsum(dtype=np.int32)
    return {"start": end - lengths, "end": end, "columns": columns}
