"""The algebra of strided views: how slicing, transposing, reshaping and broadcasting compose.

A layout is the in-memory twin of the DAG's `View`. Layouts that pick the same scalars are equal.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from fus_ir.types import Shape, View, dense_strides

Label = TypeVar("Label", bound=Hashable)

Box = tuple[int | range, ...]
"""Part of an array: for each axis, one position, which drops the axis, or a range of them."""


class Layout(NamedTuple):
    shape: Shape
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def of(shape: Iterable[int], strides: Iterable[int], offset: int = 0) -> "Layout":
        sizes = tuple(shape)
        steps = (0 if size == 1 else stride for size, stride in zip(sizes, strides, strict=True))
        return Layout(sizes, tuple(steps), offset)

    @staticmethod
    @lru_cache(maxsize=1024)
    def dense(shape: Shape) -> "Layout":
        return Layout.of(shape, dense_strides(shape))

    def view(self) -> View:
        return View(shape=self.shape, strides=self.strides, offset=self.offset)

    def selected(self, box: Box) -> "Layout":
        shape, strides, offset = [], [], self.offset
        for part, stride in zip(box, self.strides, strict=True):
            if isinstance(part, range):
                shape.append(len(part))
                strides.append(part.step * stride)
            offset += (part.start if isinstance(part, range) else part) * stride
        return Layout.of(shape, strides, offset)

    def arranged(
        self, labels: Sequence[Label], order: Sequence[Label], sizes: Mapping[Label, int]
    ) -> "Layout":
        """Puts the axes, known by `labels`, in `order`, as `einsum` does.

        A label that repeats takes a diagonal. One that is new, or on an axis of 1, broadcasts.
        """
        axes = list(zip(labels, self.strides, strict=True))
        strides = (sum(stride for label, stride in axes if label == wanted) for wanted in order)
        return Layout.of((sizes[label] for label in order), strides, self.offset)

    def permuted(self, axes: Sequence[int]) -> "Layout":
        shape = tuple(self.shape[axis] for axis in axes)
        return Layout(shape, tuple(self.strides[axis] for axis in axes), self.offset)

    def broadcast(self, shape: Shape) -> "Layout":
        return Layout(shape, (0,) * (len(shape) - len(self.shape)) + self.strides, self.offset)

    def reshaped(self, shape: Shape) -> "Layout | None":
        """None if no strides can do it."""
        runs: list[tuple[int, int]] = []  # (size, stride), the slowest first
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size > 1 and runs and runs[-1][1] == size * stride:
                runs[-1] = (runs[-1][0] * size, stride)
            elif size > 1:
                runs.append((size, stride))
        strides = []
        for size in shape:
            if size == 1:
                strides.append(0)
                continue
            run_size, stride = runs.pop(0)
            if run_size % size:
                return None
            strides.append(stride * (rest := run_size // size))
            if rest > 1:
                runs.insert(0, (rest, stride))
        return Layout(shape, tuple(strides), self.offset)


def whole_box(shape: Shape) -> Box:
    return tuple(map(range, shape))


def box_shape(box: Box) -> Shape:
    return tuple(len(part) for part in box if isinstance(part, range))


def box_index(box: Box) -> tuple[int | slice, ...]:
    """The box, which is not empty, as an index of a NumPy array."""
    return tuple(
        slice(part.start, part.stop if part.stop >= 0 else None, part.step)
        if isinstance(part, range)
        else part
        for part in box
    )


def nested_box(outer: Box, inner: Box) -> Box:
    """Where the part `inner` of the part `outer` lies in the whole."""
    parts = iter(inner)
    nested: list[int | range] = []
    for span in outer:
        if isinstance(span, int):
            nested.append(span)
        elif isinstance(part := next(parts), int):
            nested.append(span[part])
        else:
            nested.append(_progression(span[part.start], span.step * part.step, len(part)))
    return tuple(nested)


def box_within(outer: Box, box: Box) -> Box | None:
    """The inverse of `nested_box`; None if `box` is not a part of `outer`."""
    inner: list[int | range] = []
    for span, part in zip(outer, box, strict=True):
        positions, available = _positions(part), _positions(span)
        if not all(position in available for position in (*positions[:2], positions[-1])):
            return None
        if isinstance(span, range):
            first = span.index(positions[0])
            step = positions.step // span.step if len(positions) > 1 else 1
            inner.append(first if isinstance(part, int) else _progression(first, step, len(part)))
    return tuple(inner)


def overlap(a: Box, b: Box) -> bool:
    return all(map(_meet, a, b))


def _meet(x: int | range, y: int | range) -> bool:
    if isinstance(x, int):
        return x == y if isinstance(y, int) else x in y
    if isinstance(y, int) or len(y) < len(x):
        return _meet(y, x)
    return any(position in y for position in x)


def _positions(part: int | range) -> range:
    return part if isinstance(part, range) else range(part, part + 1)


def _progression(start: int, step: int, length: int) -> range:
    return range(start, start + step * length, step)
