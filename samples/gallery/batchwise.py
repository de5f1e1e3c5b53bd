"""The parallel primitives, and algorithms that are made of them."""

import numpy as np
from numpy.random import Generator

from bench.formulas import Outputs
from bench.structures import Arrays
from bench.styles import Array, Library, T


def just_map(m: Library, a: Array) -> Outputs:
    return (1 - m.xp.exp(-a),)


def just_max(m: Library, a: Array) -> Outputs:
    return (a.max(),)


def just_scan(m: Library, a: Array) -> Outputs:
    return (m.do.cumsum(a),)


def just_sort(m: Library, a: Array) -> Outputs:
    return (m.do.sort(a),)


def kmeans_step(m: Library, point: Array, centres: Array) -> Outputs:
    """Sums by a product with one-hot rows, as atomic adds to so few rows are slow and inexact."""
    cluster = m.do.cast(((point[:, None] - centres) ** 2).sum(-1).argmin(-1), m.xp.int32)
    is_member = cluster[:, None] == m.do.count(len(centres), centres)
    members = m.do.cast(is_member.sum(0), centres.dtype)[:, None]
    means = T(m.do.cast(is_member, point.dtype)) @ point / m.xp.clip(members, 1, None)
    return cluster, m.xp.where(members > 0, means, centres)


def half_searched_graph(rng: Generator, n: int) -> Arrays:
    """It has a vertex for each two edges of the frontier."""
    vertices = (n + 1) // 2
    return {
        "vertex": rng.integers(vertices, size=n, dtype=np.int32),
        "level": rng.integers(-1, 1, vertices, dtype=np.int32),
    }


def bfs_level(m: Library, vertex: Array, neighbours: Array, level: Array, depth: Array) -> Outputs:
    edge = m.do.count(len(vertex), vertex)
    first = m.do.scatter_min(m.xp.full_like(level, len(vertex)), vertex, edge)
    first = m.xp.where(level < 0, first, len(vertex))
    (frontier,) = m.do.filter(first[vertex] == edge, vertex)
    return frontier, neighbours[frontier], m.xp.where(first < len(vertex), depth, level)
