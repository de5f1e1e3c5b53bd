"""Chains of small dense products and solves."""

from functools import partial

from bench.formulas import Outputs
from bench.styles import Array, Library, T
from bench_control.iterations import ITERATIONS

RICCATI_HORIZON = 5
FLOW_LENGTH, FLOW_NOISE = 0.35, 0.05


def axpydot(m: Library, w: Array, v: Array, u: Array, alpha: Array) -> Outputs:
    z = w - alpha * v
    return z, (z * u).sum(-1)


def atax(m: Library, A: Array, x: Array) -> Outputs:
    return (m.mv(T(A), m.mv(A, x)),)


def bicgk(m: Library, A: Array, p: Array, r: Array) -> Outputs:
    return m.mv(A, p), m.mv(T(A), r)


def gemver(m: Library, A: Array, *rest: Array) -> Outputs:
    u1, v1, u2, v2, y, z, alpha, beta = rest
    B = A + u1[:, :, None] * v1[:, None] + u2[:, :, None] * v2[:, None]
    x = beta * m.mv(T(B), y) + z
    return B, x, alpha * m.mv(B, x)


def su3_chain(m: Library, links: Array) -> Outputs:
    def unit(row: Array) -> Array:
        return row / m.norm(abs(row))

    rows = links[:, 0, :2]
    for k in range(1, links.shape[1]):
        rows = m.mm(rows, links[:, k])
    a = unit(rows[:, 0])
    b = unit(rows[:, 1] - (a.conj() * rows[:, 1]).sum(-1)[:, None] * a)
    c = m.cross(a, b).conj()
    return m.xp.stack([a, b, c], 1), (a[:, 0] + b[:, 1] + c[:, 2]).real / 3


def riccati(m: Library, A: Array, B: Array, Q: Array, R: Array) -> Outputs:
    P = Q
    for _ in range(RICCATI_HORIZON):
        PA, PB = m.mm(P, A), m.mm(P, B)
        gain = m.solve_spd(R + m.mm(T(B), PB), m.mm(T(B), PA))
        P = Q + m.mm(T(A), PA - m.mm(PB, gain))
    return gain, P


def flow_field(m: Library, place: Array, visited: Array, velocity: Array) -> Outputs:
    def kernel(a: Array) -> Array:
        squares = sum((a[:, None, i] - visited[:, i]) ** 2 for i in range(2))
        return m.xp.exp(squares / (-2 * FLOW_LENGTH**2))

    precision = m.xp.linalg.inv(kernel(visited) + FLOW_NOISE * m.eye(len(visited), visited))
    k = kernel(place)
    weights = k @ precision
    return weights @ velocity, 1 - (weights * k).sum(-1)


def diffusion_column(m: Library, heat: Array, mixing: Array) -> Outputs:
    """Each level is first put in terms of the next: `heat = offset + share * next`."""
    xp = m.xp

    def up(last: Outputs, level: Array) -> tuple[Outputs, Array]:
        heat, below, above = level[0], level[1], level[2]
        pivot = 1 + below * (1 - last[1]) + above
        terms = (heat + below * last[0]) / pivot, above / pivot
        return terms, xp.stack(terms)

    def down(above: Array, terms: Array) -> tuple[Array, Array]:
        here = terms[0] + terms[1] * above
        return here, here

    zero = xp.zeros_like(heat[:, 0])
    walls = xp.concatenate([zero[None], T(mixing), zero[None]])
    _, terms = m.do.scan(up, (zero, zero), xp.stack([T(heat), walls[:-1], walls[1:]], 1))
    _, solved = m.do.scan(down, zero, xp.flip(terms, (0,)))
    return (T(xp.flip(solved, (0,))),)


def newton(m: Library, A: Array, b: Array) -> Outputs:
    return _iterated(m, "newton", A, b)


def fractal(m: Library, c: Array) -> Outputs:
    return _iterated(m, "fractal", c)


def _iterated(m: Library, name: str, *inputs: Array) -> Outputs:
    iteration = ITERATIONS[name]
    given, start = iteration.begin(m.xp, inputs)
    trips = iteration.most_steps // iteration.fused_steps
    end = m.do.repeat(
        partial(iteration.masked, m.xp, given), start, trips, lambda now: now[2].any()
    )
    return iteration.outputs(m.xp, end)
