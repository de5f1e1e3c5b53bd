"""The workloads as Numba loops, written by hand for speed: closed forms, fast-math, all cores.

Each has the name of its formula and takes the same arguments, then arrays for the outputs.
One whose sizes vary is made by a function of them, so that they are constants in it.
"""

from collections.abc import Callable

import numpy as np
from numba import prange

from bench.numba_matrices import (
    LONG_ROWS,
    SHORT_ROWS,
    cofactors,
    helpers_for,
    local,
    parallel,
    part,
    solve_spd,
)
from bench.styles import Array
from bench.workload import Workload

Loop = Callable[..., None]
f32 = np.float32
copy, transpose, add_product, product = SHORT_ROWS
copy_long, _, add_long_product, long_product = LONG_ROWS


def loop_for(workload: Workload) -> Loop:
    name, sizes = workload.formula.__name__, workload.params
    if name == "kalman":
        return kalman(int(sizes["n"]), int(sizes["m"]))
    if name == "sandwich":
        return sandwich(int(sizes["n"]))
    loop: Loop = globals()[name]
    return loop


@parallel
def norm_chain(A: Array, B: Array, c: Array, D: Array, E: Array, out: Array) -> None:
    for e in prange(len(A)):
        AB = product(part(A, e, 3, 3), part(B, e, 3, 3), local(A, 3, 3))
        v = product(AB, part(c, e, 3, 1), local(A, 3, 1))
        length = np.sqrt(v[0, 0] * v[0, 0] + v[1, 0] * v[1, 0] + v[2, 0] * v[2, 0])
        own, F = part(D, e, 5, 5), part(out, e, 5, 5)
        M = add_product(own, part(E, e, 5, 5), copy(own, local(A, 5, 5)), 1)
        for i in range(5):
            for j in range(5):
                F[i, j] = length * M[i, j]


def kalman(n: int, m: int) -> Loop:
    add_row_product, row_product = helpers_for(n)[2:]

    @parallel
    def loop(
        x: Array, P: Array, z: Array, F: Array, Q: Array, H: Array, R: Array, x2: Array, P2: Array
    ) -> None:
        Ft, Ht = F.T.copy(), H.T.copy()
        for e in prange(len(x)):
            x1 = row_product(part(x, e, 1, n), part(Ft, 0, n, n), local(x, 1, n))
            FP = row_product(part(F, 0, n, n), part(P, e, n, n), local(x, n, n))
            P1 = add_row_product(FP, part(Ft, 0, n, n), copy(part(Q, 0, n, n), local(x, n, n)), 1)
            HP = row_product(part(H, 0, m, n), P1, local(x, m, n))
            S = add_product(HP, part(Ht, 0, n, m), copy(part(R, 0, m, m), local(x, m, m)), 1)
            Kt = solve_spd(S, copy(HP, local(x, m, n)))
            miss = add_product(x1, part(Ht, 0, n, m), copy(part(z, e, 1, m), local(x, 1, m)), -1)
            copy(add_row_product(miss, Kt, x1, 1), part(x2, e, 1, n))
            copy(add_row_product(transpose(Kt, local(x, n, m)), HP, P1, -1), part(P2, e, n, n))

    return loop


@parallel
def tet_stiffness(X: Array, lam: Array, mu: Array, eye: Array, out: Array) -> None:
    for e in prange(len(X)):
        nodes, edges, G = part(X, e, 4, 3), local(X, 3, 3), local(X, 4, 3)
        for i in range(3):
            for j in range(3):
                edges[i, j] = nodes[i + 1, j] - nodes[0, j]
        C = local(X, 3, 3)
        det = cofactors(edges, C)
        for j in range(3):
            for i in range(3):
                G[i + 1, j] = C[i, j] * (f32(1) / det)
            G[0, j] = -(G[1, j] + G[2, j] + G[3, j])
        volume = abs(det) / f32(6)
        bulk, shear = volume * lam[e], volume * mu[e]
        K, unit = part(out, e, 12, 12), copy(part(eye, 0, 3, 3), local(X, 3, 3))
        for a in range(4):
            for b in range(4):
                dot = G[a, 0] * G[b, 0] + G[a, 1] * G[b, 1] + G[a, 2] * G[b, 2]
                for i in range(3):
                    for j in range(3):
                        mixed = G[a, j] * G[b, i] + dot * unit[i, j]
                        K[3 * a + i, 3 * b + j] = bulk * G[a, i] * G[b, j] + shear * mixed


@parallel
def neo_hooke(Ds: Array, Bm: Array, volume: Array, mu: Array, lam: Array, out: Array) -> None:
    shear, bulk = mu.item(), lam.item()
    for e in prange(len(Ds)):
        B, P = part(Bm, e, 3, 3), local(Ds, 3, 3)
        F = product(part(Ds, e, 3, 3), B, local(Ds, 3, 3))
        det = cofactors(F, P)
        weight = (bulk * np.log(det) - shear) / det
        for i in range(3):
            for j in range(3):
                P[i, j] = -volume[e] * (shear * F[i, j] + weight * P[i, j])
        copy(product(P, transpose(B, local(Ds, 3, 3)), local(Ds, 3, 3)), part(out, e, 3, 3))


@parallel
def splat(
    mean: Array, q: Array, scale: Array, W: Array, t: Array, f: Array, centre: Array, conic: Array
) -> None:
    focal = f.item()
    for e in prange(len(mean)):
        own, view, R = part(q, e, 1, 4), part(W, 0, 3, 3), local(q, 3, 3)
        w, x, y, z = own[0, 0], own[0, 1], own[0, 2], own[0, 3]
        two, one = f32(2) / (w * w + x * x + y * y + z * z), f32(1)
        R[0, 0], R[1, 1] = one - two * (y * y + z * z), one - two * (x * x + z * z)
        R[2, 2] = one - two * (x * x + y * y)
        R[0, 1], R[1, 0] = two * (x * y - w * z), two * (x * y + w * z)
        R[0, 2], R[2, 0] = two * (x * z + w * y), two * (x * z - w * y)
        R[1, 2], R[2, 1] = two * (y * z - w * x), two * (y * z + w * x)
        p = add_product(view, part(mean, e, 3, 1), copy(part(t, 0, 3, 1), local(q, 3, 1)), 1)
        near, JW = one / p[2, 0], local(q, 2, 3)
        for i in range(2):
            for j in range(3):
                JW[i, j] = focal * near * (view[i, j] - p[i, 0] * near * view[2, j])
        M, sizes = product(JW, R, local(q, 2, 3)), part(scale, e, 1, 3)
        a, b, c = f32(0.3), f32(0), f32(0.3)
        for j in range(3):
            upper, lower = M[0, j] * sizes[0, j], M[1, j] * sizes[0, j]
            a, b, c = a + upper * upper, b + upper * lower, c + lower * lower
        at, form, inverse = part(centre, e, 1, 2), part(conic, e, 1, 3), one / (a * c - b * b)
        at[0, 0], at[0, 1] = focal * p[0, 0] * near, focal * p[1, 0] * near
        form[0, 0], form[0, 1], form[0, 2] = c * inverse, -b * inverse, a * inverse


@parallel
def curvature(points: Array, out: Array) -> None:
    for e in prange(len(points)):
        d, C = transpose(part(points, e, 16, 3), local(out, 3, 16)), local(out, 3, 3)
        for i in range(3):
            total = f32(0)
            for k in range(16):
                total += d[i, k]
            for k in range(16):
                d[i, k] -= total / f32(16)
        for i in range(3):
            for j in range(i + 1):
                total = f32(0)
                for k in range(16):
                    total += d[i, k] * d[j, k]
                C[i, j] = C[j, i] = total / f32(16)
        middle, squares = (C[0, 0] + C[1, 1] + C[2, 2]) / f32(3), f32(0)
        for i in range(3):
            C[i, i] -= middle
            for j in range(3):
                squares += C[i, j] * C[i, j]
        p = np.sqrt(squares / f32(6))
        cosine = cofactors(C, local(out, 3, 3)) / (f32(2) * p * p * p)
        phi = np.arccos(min(max(cosine, f32(-1)), f32(1))) / f32(3)
        high = middle + f32(2) * p * np.cos(phi)
        low = middle + f32(2) * p * np.cos(phi + f32(2 * np.pi / 3))
        out[e, 0], out[e, 1], out[e, 2] = low, f32(3) * middle - high - low, high


@parallel
def dct_denoise(X: Array, C: Array, threshold: Array, out: Array) -> None:
    Ct, limit = C.T.copy(), threshold.item()
    for e in prange(len(X)):
        forth, back = part(C, 0, 8, 8), part(Ct, 0, 8, 8)
        Y = product(product(forth, part(X, e, 8, 8), local(X, 8, 8)), back, local(X, 8, 8))
        for i in range(8):
            for j in range(8):
                Y[i, j] -= min(max(Y[i, j], -limit), limit)
        copy(product(product(back, Y, local(X, 8, 8)), forth, local(X, 8, 8)), part(out, e, 8, 8))


def sandwich(n: int) -> Loop:
    copy, transpose, add_product, product = helpers_for(n)

    @parallel
    def loop(A: Array, B: Array, C: Array, out: Array) -> None:
        for e in prange(len(A)):
            AB = product(part(A, e, n, n), part(B, e, n, n), local(A, n, n))
            At, D = transpose(part(A, e, n, n), local(A, n, n)), local(A, n, n)
            copy(add_product(AB, At, copy(part(C, e, n, n), D), 1), part(out, e, n, n))

    return loop


@parallel
def ridge(X: Array, y: Array, L: Array, out: Array) -> None:
    for e in prange(len(X)):
        own = part(X, e, 32, 16)
        gram = add_long_product(own.T, own, copy_long(part(L, 0, 16, 16), local(X, 16, 16)), 1)
        moments = long_product(part(y, e, 1, 32), own, local(X, 1, 16))
        copy(solve_spd(gram, part(moments, 0, 16, 1)), part(out, e, 16, 1))


@parallel
def ader_volume(Q: Array, A: Array, K: Array, out: Array) -> None:
    """By BLAS, with the three long products as one."""
    side_by_side = K.transpose(1, 0, 2).copy().reshape(35, 105)
    for e in prange(len(Q)):
        own, fluxes, total = part(Q, e, 35, 9), local(Q, 105, 9), part(out, e, 35, 9)
        for d in range(3):
            np.dot(own, part(A, 3 * np.int64(e) + d, 9, 9), part(fluxes, d, 35, 9))
        np.dot(side_by_side, fluxes, total)
        for i in range(35):
            for j in range(9):
                total[i, j] += own[i, j]


@parallel
def sem_laplace(u: Array, G: Array, D: Array, out: Array) -> None:
    Dt = D.T.copy()
    for e in prange(len(u)):
        forth, back, own = part(D, 0, 8, 8), part(Dt, 0, 8, 8), part(u, e, 8, 64)
        r, s = long_product(forth, own, local(u, 8, 64)), local(u, 8, 64)
        for i in range(8):
            long_product(forth, part(own, i, 8, 8), part(s, i, 8, 8))
        t = part(long_product(part(own, 0, 64, 8), back, local(u, 64, 8)), 0, 8, 64)
        g = part(G, e, 48, 64)
        for i in range(8):
            for j in range(64):
                a, b, c = r[i, j], s[i, j], t[i, j]
                r[i, j] = g[i, j] * a + g[8 + i, j] * b + g[16 + i, j] * c
                s[i, j] = g[8 + i, j] * a + g[24 + i, j] * b + g[32 + i, j] * c
                t[i, j] = g[16 + i, j] * a + g[32 + i, j] * b + g[40 + i, j] * c
        w = long_product(back, r, local(u, 8, 64))
        for i in range(8):
            add_long_product(back, part(s, i, 8, 8), part(w, i, 8, 8), 1)
        add_long_product(part(t, 0, 64, 8), forth, part(w, 0, 64, 8), 1)
        copy_long(w, part(out, e, 8, 64))
