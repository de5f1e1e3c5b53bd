"""The workloads, each written once over any array library, on whole batches.

A formula has the name of its program in `samples/`, and takes that program's arguments in order.
Run in float64 with `Library(numpy)`, it is the definition of the right answer.
"""

from bench.styles import Array, Library, T

Outputs = tuple[Array, ...]


def norm_chain(m: Library, A: Array, B: Array, c: Array, D: Array, E: Array) -> Outputs:
    v = m.mv(m.mm(A, B), c)
    return (m.xp.sqrt((v * v).sum(-1))[..., None, None] * (m.mm(D, E) + D),)


def kalman(
    m: Library, x: Array, P: Array, z: Array, F: Array, Q: Array, H: Array, R: Array
) -> Outputs:
    x1 = m.mv(F, x)
    P1 = m.mm(m.mm(F, P), T(F)) + Q
    HP = m.mm(H, P1)
    K = T(m.solve_spd(m.mm(HP, T(H)) + R, HP))
    return x1 + m.mv(K, z - m.mv(H, x1)), P1 - m.mm(K, HP)


def tet_stiffness(m: Library, X: Array, lam: Array, mu: Array, eye: Array) -> Outputs:
    edges = X[..., 1:, :] - X[..., :1, :]
    g = T(m.inv3(edges))
    G = m.xp.concatenate([-g.sum(-2)[..., None, :], g], -2)
    volume = abs(m.det3(edges)) / 6
    ai_bj = G[..., :, :, None, None] * G[..., None, None, :, :]
    dots = m.mm(G, T(G))[..., :, None, :, None] * eye[:, None, :]
    lam, mu = ((volume * s)[..., None, None, None, None] for s in (lam, mu))
    return (lam * ai_bj + mu * (ai_bj.swapaxes(-1, -3) + dots),)


def neo_hooke(m: Library, Ds: Array, Bm: Array, volume: Array, mu: Array, lam: Array) -> Outputs:
    F = m.mm(Ds, Bm)
    Fit = T(m.inv3(F))
    P = mu * (F - Fit) + lam * m.xp.log(m.det3(F))[..., None, None] * Fit
    return (-volume[..., None, None] * m.mm(P, T(Bm)),)


def splat(
    m: Library, mean: Array, q: Array, scale: Array, W: Array, t: Array, focal: Array
) -> Outputs:
    q = q * (1 / m.xp.sqrt((q * q).sum(-1)))[..., None]
    w, x, y, z = (q[..., i] for i in range(4))
    R = m.matrix(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )
    p = m.mv(W, mean) + t
    s = focal / p[..., 2]
    u, v = p[..., 0] / p[..., 2], p[..., 1] / p[..., 2]
    J = m.matrix([[s, 0 * s, -s * u], [0 * s, s, -s * v]])
    M = m.mm(m.mm(J, W), R * scale[..., None, :])
    C = m.mm(M, T(M))
    a, b, c = C[..., 0, 0] + 0.3, C[..., 0, 1], C[..., 1, 1] + 0.3
    return m.vector([focal * u, focal * v]), m.vector([c, -b, a]) * (1 / (a * c - b * b))[..., None]


def curvature(m: Library, points: Array) -> Outputs:
    d = points - points.sum(-2)[..., None, :] / 16
    return (m.eigvalsh3(m.mm(T(d), d) / 16),)


def dct_denoise(m: Library, X: Array, C: Array, threshold: Array) -> Outputs:
    Y = m.mm(m.mm(C, X), T(C))
    Y = Y - m.xp.clip(Y, -threshold, threshold)
    return (m.mm(m.mm(T(C), Y), C),)


def sandwich(m: Library, A: Array, B: Array, C: Array) -> Outputs:
    return (m.mm(m.mm(A, B), T(A)) + C,)


def ridge(m: Library, X: Array, y: Array, L: Array) -> Outputs:
    return (m.solve_spd(m.mm(T(X), X) + L, m.mm(T(X), y[..., None]))[..., 0],)


def ader_volume(m: Library, Q: Array, A: Array, K: Array) -> Outputs:
    return (Q + sum(m.mm(K[d], m.mm(Q, A[..., d, :, :])) for d in range(3)),)


def sem_laplace(m: Library, u: Array, G: Array, D: Array) -> Outputs:
    r, s, t = (m.along(D, u, axis) for axis in (-3, -2, -1))
    g = [G[..., i, :, :, :] for i in range(6)]
    flux = (
        g[0] * r + g[1] * s + g[2] * t,
        g[1] * r + g[3] * s + g[4] * t,
        g[2] * r + g[4] * s + g[5] * t,
    )
    return (sum(m.along(T(D), w, axis) for w, axis in zip(flux, (-3, -2, -1), strict=True)),)


def icp(m: Library, p: Array, q: Array, normal: Array) -> Outputs:
    J = m.xp.concatenate([m.cross(p, normal), normal], -1)
    return m.gram(J, J), m.gram(J, ((q - p) * normal).sum(-1)[:, None])[:, 0]


def running_share(m: Library, a: Array) -> Outputs:
    y = 1 - m.xp.exp(-a)
    return (m.do.cumsum(y) / y.max(),)


def sorted_share(m: Library, a: Array) -> Outputs:
    y = 1 - m.xp.exp(-a)
    return (m.do.cumsum(m.do.sort(y)) / y.max(),)


def mesh_forces(
    m: Library, position: Array, cell: Array, Bm: Array, volume: Array, mu: Array, lam: Array
) -> Outputs:
    X = position[cell]
    F = m.mm(T(X[:, 1:] - X[:, :1]), Bm)
    Fit = T(m.inv3(F))
    P = mu * (F - Fit) + lam * m.xp.log(abs(m.det3(F)))[:, None, None] * Fit
    corner = -volume[:, None, None] * m.mm(Bm, T(P))
    forces = m.xp.concatenate([-corner.sum(1)[:, None], corner], 1)
    return (m.do.scatter_add(len(position), cell.reshape(-1), forces.reshape(-1, 3)),)


def sparse_operands(
    m: Library, start: Array, end: Array, columns: Array, entries: Array, x: Array
) -> Outputs:
    return m.do.csr(entries, columns, m.xp.concatenate([start[:1], end]), len(x)), x


def spmv(m: Library, matrix: Array, x: Array) -> Outputs:
    return (matrix @ x,)
