"""Filters over an 8-bit image, by shifted views of it."""

from collections.abc import Sequence
from math import isqrt

import numpy as np
from numpy.random import Generator

from bench.formulas import Outputs
from bench.structures import Arrays
from bench.styles import Array, Library


def grid_shape(n: int) -> tuple[int, int]:
    """The squarest with n cells."""
    height = next(height for height in range(isqrt(n), 0, -1) if n % height == 0)
    return height, n // height


def noise(rng: Generator, n: int) -> Arrays:
    return {"image": rng.integers(256, size=grid_shape(n), dtype=np.uint8)}


def shifts(m: Library, a: Array, radius: int, axis: int) -> list[Array]:
    """The neighbours along an axis, from -radius to radius. The edge repeats."""

    def part(a: Array, start: int, stop: int | None) -> Array:
        return a[:, start:stop] if axis else a[start:stop]

    padded = m.xp.concatenate([part(a, 0, 1)] * radius + [a] + [part(a, -1, None)] * radius, axis)
    return [part(padded, k, k + a.shape[axis]) for k in range(2 * radius + 1)]


def separable(m: Library, image: Array, down: Sequence[int], across: Sequence[int]) -> Array:
    a = m.do.cast(image, m.xp.int32)
    for axis, weights in enumerate((down, across)):
        near = shifts(m, a, len(weights) // 2, axis)
        a = sum(weight * near[k] for k, weight in enumerate(weights) if weight)
    return a.reshape(-1)


def blur(m: Library, image: Array) -> Outputs:
    weights = (1, 4, 6, 4, 1)
    return (m.do.cast((separable(m, image, weights, weights) + 128) >> 8, m.xp.uint8),)


def sobel(m: Library, image: Array) -> Outputs:
    smooth, slope = (1, 2, 1), (-1, 0, 1)
    dx, dy = separable(m, image, smooth, slope), separable(m, image, slope, smooth)
    return (m.xp.sqrt(m.do.cast(dx * dx + dy * dy, m.xp.float32)),)


def median(m: Library, image: Array) -> Outputs:
    """With each column of three sorted, it is the middle one of three candidates."""
    least, most = m.xp.minimum, m.xp.maximum

    def in_order(a: Array, b: Array, c: Array) -> Outputs:
        low, high = least(a, b), most(a, b)
        return least(low, c), most(low, least(high, c)), most(high, c)

    lows, middles, highs = (shifts(m, a, 1, 1) for a in in_order(*shifts(m, image, 1, 0)))
    candidates = (
        most(most(lows[0], lows[1]), lows[2]),
        in_order(*middles)[1],
        least(least(highs[0], highs[1]), highs[2]),
    )
    return (in_order(*candidates)[1].reshape(-1),)
