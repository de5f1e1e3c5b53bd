"""Reads a view's flat strides as an index along each axis of the value that it looks at."""

from functools import cache
from math import prod
from typing import NamedTuple

from fus_ir.types import Shape, View, dense_strides


class AxisIndex(NamedTuple):
    """`start + dot(steps, index into the view)`."""

    start: int
    steps: tuple[int, ...]


@cache
def axis_indices(
    base: Shape, shape: Shape, strides: tuple[int, ...], offset: int
) -> tuple[AxisIndex, ...] | None:
    """None if an axis of the view runs across rows of the base, as a flattening does."""
    indices = []
    for extent, stride in zip(base, dense_strides(base), strict=True):
        start = offset // stride % extent
        steps = tuple(
            (offset + step) // stride % extent - start if length > 1 else 0
            for length, step in zip(shape, strides, strict=True)
        )
        reaches = [step * (length - 1) for step, length in zip(steps, shape, strict=True)]
        lowest = start + sum(reach for reach in reaches if reach < 0)
        highest = start + sum(reach for reach in reaches if reach > 0)
        if lowest < 0 or highest >= extent:
            return None
        indices.append(AxisIndex(start, steps))
    return tuple(indices)


def restrided(
    indices: tuple[AxisIndex, ...], rank: int, base_strides: tuple[int, ...]
) -> tuple[tuple[int, ...], int]:
    """A view's strides and offset when its base has these strides instead of dense ones."""
    pairs = list(zip(indices, base_strides, strict=True))
    strides = tuple(sum(index.steps[axis] * by for index, by in pairs) for axis in range(rank))
    return strides, sum(index.start * by for index, by in pairs)


def is_dense(shape: Shape, strides: tuple[int, ...]) -> bool:
    axes = zip(shape, strides, dense_strides(shape), strict=True)
    return all(length == 1 or stride == dense for length, stride, dense in axes)


def compose(outer: View, inner: View) -> View | None:
    """The one view that shows what `inner` sees in the entries of `outer`, if there is one."""
    if is_dense(outer.shape, outer.strides) or prod(outer.shape) == 1:
        strides, offset = inner.strides, inner.offset
    elif indices := axis_indices(outer.shape, inner.shape, inner.strides, inner.offset):
        strides, offset = restrided(indices, len(inner.shape), outer.strides)
    else:
        return None
    return View(shape=inner.shape, strides=strides, offset=outer.offset + offset)
