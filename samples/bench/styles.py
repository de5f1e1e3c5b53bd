"""Three ways in which a PyTorch or JAX user writes the same mathematics on a batch.

Each wraps a NumPy-like module, `xp`. A peer's time is that of its fastest style.
"""

from math import pi
from typing import Any

from bench.operations import OPERATIONS
from bench.operations import Array as Array

NEWTON_POLAR_STEPS = 5


def T(a: Array) -> Array:
    return a.swapaxes(-1, -2)


class Library:
    """Calls the array library's own matmul, einsum and linalg."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp
        self.do = OPERATIONS[xp.__name__](xp)

    def mm(self, a: Array, b: Array) -> Array:
        return a @ b

    def mv(self, a: Array, v: Array) -> Array:
        return self.mm(a, v[..., None])[..., 0]

    def gram(self, a: Array, b: Array) -> Array:
        """The sum over the batch of the outer products of two vectors."""
        return T(a) @ b

    def along(self, d: Array, u: Array, axis: int) -> Array:
        """Applies matrix `d` along one of the last three axes of `u`."""
        spec = {-3: "il,nljk->nijk", -2: "jl,nilk->nijk", -1: "kl,nijl->nijk"}[axis]
        return self.xp.einsum(spec, d, u)

    def solve_spd(self, s: Array, b: Array) -> Array:
        return self.xp.linalg.solve(s, b)

    def inv3(self, a: Array) -> Array:
        return self.xp.linalg.inv(a)

    def det3(self, a: Array) -> Array:
        return self.xp.linalg.det(a)

    def eigvalsh3(self, a: Array) -> Array:
        return self.xp.linalg.eigvalsh(a)

    def least_axis3(self, a: Array) -> Array:
        """The eigenvector of the least eigenvalue."""
        return self.xp.linalg.eigh(a)[1][..., 0]

    def rotation3(self, a: Array) -> Array:
        """The orthogonal factor of the polar decomposition."""
        u, _, vh = self.xp.linalg.svd(a)
        return u @ vh

    def cross(self, a: Array, b: Array) -> Array:
        pairs = ((1, 2), (2, 0), (0, 1))
        return self.vector([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs])

    def norm(self, a: Array) -> Array:
        """Of a real vector. It keeps the axis."""
        return self.xp.sqrt((a * a).sum(-1))[..., None]

    def eye(self, n: int, like: Array) -> Array:
        return self.do.constant([[int(i == j) for j in range(n)] for i in range(n)], like)

    def vector(self, items: list[Array]) -> Array:
        return self.xp.stack(items, -1)

    def matrix(self, rows: list[list[Array]]) -> Array:
        return self.xp.stack([self.vector(row) for row in rows], -2)


class Broadcast(Library):
    """Products as multiply-and-sum and factorisations written out, for a compiler to fuse."""

    def mm(self, a: Array, b: Array) -> Array:
        return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)

    def gram(self, a: Array, b: Array) -> Array:
        return (a[:, :, None] * b[:, None, :]).sum(0)

    def along(self, d: Array, u: Array, axis: int) -> Array:
        return self.mm(u.swapaxes(axis, -1), T(d)).swapaxes(axis, -1)

    def solve_spd(self, s: Array, b: Array) -> Array:
        n = s.shape[-1]
        rows = [self.xp.concatenate([s[..., i, :], b[..., i, :]], -1) for i in range(n)]
        for k in range(n):
            rows[k] = rows[k] * (1 / rows[k][..., k, None])
            for i in range(k + 1, n):
                rows[i] = rows[i] - rows[i][..., k, None] * rows[k]
        x = [row[..., n:] for row in rows]
        for k in reversed(range(n)):
            for i in range(k):
                x[i] = x[i] - rows[i][..., k, None] * x[k]
        return self.xp.stack(x, -2)

    def inv3(self, a: Array) -> Array:
        x, y, z = (a[..., i, :] for i in range(3))
        adjugate = self.vector([self.cross(y, z), self.cross(z, x), self.cross(x, y)])
        return adjugate * (1 / self.det3(a))[..., None, None]

    def det3(self, a: Array) -> Array:
        return (a[..., 0, :] * self.cross(a[..., 1, :], a[..., 2, :])).sum(-1)

    def eigvalsh3(self, a: Array) -> Array:
        """The closed form: quick, and far less accurate than LAPACK near repeated eigenvalues."""
        xp = self.xp
        q = (a[..., 0, 0] + a[..., 1, 1] + a[..., 2, 2]) / 3
        b = self.matrix(
            [[a[..., i, j] - q if i == j else a[..., i, j] for j in range(3)] for i in range(3)]
        )
        p = xp.sqrt((b * b).sum((-1, -2)) / 6)
        phi = xp.arccos(xp.clip(self.det3(b) / (2 * p * p * p), -1, 1)) / 3
        high, low = q + 2 * p * xp.cos(phi), q + 2 * p * xp.cos(phi + 2 * pi / 3)
        return self.vector([low, 3 * q - high - low, high])

    def least_axis3(self, a: Array) -> Array:
        """The longest cross product of two rows of the shifted matrix."""
        b = a - self.eigvalsh3(a)[..., :1, None] * self.eye(3, a)
        axis = self.cross(b[..., 0, :], b[..., 1, :])
        for i in range(2):
            other = self.cross(b[..., i, :], b[..., 2, :])
            axis = self.xp.where(self.norm(other) > self.norm(axis), other, axis)
        return axis / self.norm(axis)

    def rotation3(self, a: Array) -> Array:
        """Newton's iteration, with enough steps for a mild deformation only."""
        for _ in range(NEWTON_POLAR_STEPS):
            a = (a + T(self.inv3(a))) / 2
        return a


class Unrolled(Broadcast):
    """Products as sums of outer products, which leaves only elementwise operations."""

    def mm(self, a: Array, b: Array) -> Array:
        total = a[..., :, 0, None] * b[..., None, 0, :]
        for k in range(1, a.shape[-1]):
            total = total + a[..., :, k, None] * b[..., None, k, :]
        return total
