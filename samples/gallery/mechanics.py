"""Solids, fluids and robots."""

from itertools import product
from math import prod, sqrt

import numpy as np
from numpy.random import Generator

from bench.formulas import Outputs
from bench.structures import Arrays
from bench.styles import Array, Library, T
from gallery.images import grid_shape

RIGID_BODY_DT = 0.01
GRAVITY = 9.81
BUBBLE_GAIN = 2.3 / 25
CELLS_ACROSS_BUBBLE = 32

HEX_CORNERS = [corner[::-1] for corner in product((-1, 1), repeat=3)]
HEX_SLOPES = [
    [
        [c[i] / 8 * prod(1 + c[j] * g[j] / sqrt(3) for j in range(3) if j != i) for i in range(3)]
        for c in HEX_CORNERS
    ]
    for g in HEX_CORNERS
]
"""Of each corner's shape function, at each Gauss point."""

HALF_OF_D3Q19 = [
    *((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    *((1, 1, 0), (1, -1, 0), (1, 0, 1), (1, 0, -1), (0, 1, 1), (0, 1, -1)),
]
D3Q19 = [[0, 0, 0]] + [[sign * c for c in way] for way in HALF_OF_D3Q19 for sign in (1, -1)]
D3Q19_WEIGHTS = [(1 / 3, 1 / 18, 1 / 36)[sum(map(abs, way))] for way in D3Q19]


def rigid_body(m: Library, position: Array, velocity: Array, spin: Array, *rest: Array) -> Outputs:
    (q, inertia, gravity), dt = rest, RIGID_BODY_DT
    velocity = velocity + dt * gravity
    spin = spin - dt * m.solve_spd(inertia, m.cross(spin, m.mv(inertia, spin))[..., None])[..., 0]
    rate = [-(q[:, 1:] * spin).sum(-1)[:, None], q[:, :1] * spin + m.cross(q[:, 1:], spin)]
    q = q + dt / 2 * m.xp.concatenate(rate, -1)
    return position + dt * velocity, velocity, spin, q / m.norm(q)


def corotated(m: Library, F: Array, mu: Array, lam: Array) -> Outputs:
    R = m.rotation3(F)
    return (2 * mu * (F - R) + lam * ((R * F).sum((1, 2)) - 3)[:, None, None] * R,)


def hex_forces(m: Library, rest: Array, displacement: Array, mu: Array, lam: Array) -> Outputs:
    slopes, eye = m.do.constant(HEX_SLOPES, rest), m.eye(3, rest)
    J = m.mm(T(rest)[:, None], slopes)
    inverse = m.inv3(J)
    F = eye + m.mm(m.mm(T(displacement)[:, None], slopes), inverse)
    strain = (m.mm(T(F), F) - eye) / 2
    trace = strain[..., 0, 0] + strain[..., 1, 1] + strain[..., 2, 2]
    stress = m.mm(F, lam * trace[..., None, None] * eye + 2 * mu * strain)
    return (-m.mm(slopes, m.det3(J)[..., None, None] * m.mm(inverse, T(stress))).sum(1),)


def boltzmann(m: Library, f: Array, omega: Array) -> Outputs:
    ways, weights = m.do.constant(D3Q19, f), m.do.constant(D3Q19_WEIGHTS, f)
    density = f.sum(-1)[:, None]
    velocity = m.mm(f, ways) / density
    along = 3 * m.mm(velocity, T(ways))
    energy = 1.5 * (velocity * velocity).sum(-1)[:, None]
    settled = density * weights * (1 + along + along * along / 2 - energy)
    return (1 - omega) * f + omega * settled, velocity


def arm_torques(
    m: Library, angle: Array, speed: Array, acceleration: Array, *arm: Array
) -> Outputs:
    twist, mass, offset, centre, inertia = arm
    xp, z = m.xp, m.do.constant([0, 0, 1], angle)

    def turned(v: Array, by: Array, i: int, j: int) -> Array:
        parts, c, s = [v[:, k] for k in range(3)], xp.cos(by), xp.sin(by)
        parts[i], parts[j] = c * parts[i] - s * parts[j], s * parts[i] + c * parts[j]
        return m.vector(parts)

    def inward(v: Array, j: int) -> Array:
        return turned(turned(v, angle[:, j], 0, 1), twist[j], 1, 2)

    def outward(v: Array, j: int) -> Array:
        return turned(turned(v, -twist[j], 1, 2), -angle[:, j], 0, 1)

    w = dw = force = moment = xp.zeros_like(angle[:, :3])
    a, loads, torques = w + GRAVITY * z, [], []
    for j in range(len(mass)):
        a = outward(a + m.cross(dw, offset[j]) + m.cross(w, m.cross(w, offset[j])), j)
        w = outward(w, j) + speed[:, j, None] * z
        dw = outward(dw, j) + speed[:, j, None] * m.cross(w, z) + acceleration[:, j, None] * z
        push = mass[j] * (a + m.cross(dw, centre[j]) + m.cross(w, m.cross(w, centre[j])))
        spin = m.mv(inertia[j], dw) + m.cross(w, m.mv(inertia[j], w))
        loads.append((push, spin + m.cross(centre[j], push)))
    for j in reversed(range(len(mass))):
        force, moment = force + loads[j][0], moment + loads[j][1]
        torques.append(moment[:, 2])
        force = inward(force, j)
        moment = inward(moment, j) + m.cross(offset[j], force)
    return (m.vector(torques[::-1]),)


def foam(rng: Generator, n: int) -> Arrays:
    """A round bubble in each square of a plane grid, each off its goal by up to a fifth."""
    side = CELLS_ACROSS_BUBBLE
    (row, y), (column, x) = (np.divmod(np.arange(k, dtype=np.int32), side) for k in grid_shape(n))
    bubble = (row[:, None] * (column[-1] + 1) + column).ravel()
    radius = rng.uniform(0.25 * side, 0.45 * side, bubble[-1] + 1).astype(np.float32)
    # Counted from a corner, so that a square that the grid cuts short still has a bubble.
    y, x = ((a + side // 4) % side - side // 2 for a in (y, x))
    distance = np.hypot(y[:, None], x, dtype=np.float32).ravel() - 1.5 * radius[bubble]
    goal = np.bincount(bubble, distance < 0) * rng.uniform(0.8, 1.2, len(radius))
    return {"bubble": bubble, "distance": distance, "goal": goal}


def bubbles(m: Library, bubble: Array, distance: Array, goal: Array, drift: Array) -> Outputs:
    volume = m.do.scatter_add(len(goal), bubble, m.xp.clip(0.5 - distance, 0, 1))
    error = (volume - goal) / goal
    growth = -(BUBBLE_GAIN * error + BUBBLE_GAIN**2 / 16 * (drift + error)) * goal / volume
    return m.xp.where(distance < 0.5, growth[bubble], 0), volume, drift + error
