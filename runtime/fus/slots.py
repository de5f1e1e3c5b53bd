"""A program's arguments and outputs as a caller sees them, and what arrays fit them.

Every refusal is an `ArgumentError` that names the argument. Nothing here imports the compiler.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from keyword import iskeyword
from math import prod
from typing import Any

import numpy as np

from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.types import Shape


class ArgumentError(Error):
    """A call's arguments do not fit its program."""


def refusal(message: str, hint: str | None = None) -> ArgumentError:
    return ArgumentError(Diagnostic(message, hint=hint))


@dataclass(frozen=True)
class Slot:
    """An argument or an output."""

    name: str
    dtype: str
    """As NumPy calls it."""
    shape: Shape
    uniform: bool
    description: str
    """`f32[N, 3, 3]`."""

    @property
    def python_name(self) -> str:
        return self.name + "_" if iskeyword(self.name) else self.name

    @property
    def scalar(self) -> str:
        """`f32`."""
        return self.description.partition("[")[0]

    @property
    def element_bytes(self) -> int:
        return prod(self.shape) * np.dtype(self.dtype).itemsize

    def shape_for(self, batch: Shape) -> Shape:
        return self.shape if self.uniform else (*batch, *self.shape)

    def bytes_for(self, n: int) -> int:
        return self.element_bytes * (1 if self.uniform else n)

    def batch_of(self, dtype: str, shape: Shape) -> Shape:
        """The batch axes of an array that fits; a uniform has none."""
        if dtype != self.dtype:
            raise refusal(f"{self.name} must be {self.description}, but holds {dtype}")
        batch_rank = len(shape) - len(self.shape)
        ends_right = batch_rank >= 0 and shape[batch_rank:] == self.shape
        if ends_right and self.uniform == (batch_rank == 0):
            return tuple(shape[:batch_rank])
        hint = None
        if ends_right and self.uniform:
            hint = "a uniform is given once for the whole batch, with no N axis"
        elif ends_right:
            hint = "an input has a leading axis, with an entry for each element"
        message = f"{self.name} must be {self.description}, but has the shape {list(shape)}"
        raise refusal(message, hint)


def common_batch(batches: Mapping[str, Shape]) -> Shape:
    """The batch axes that the named arguments share, uniforms aside; none if there is no input."""
    inputs = {name: batch for name, batch in batches.items() if batch}
    if len(set(inputs.values())) > 1:
        each = (f"{name} has {' x '.join(map(str, batch))}" for name, batch in inputs.items())
        raise refusal(f"the inputs differ in their number of elements: {', '.join(each)}")
    return next(iter(inputs.values()), ())


def batch_of_arrays(slots: Iterable[Slot], arrays: Iterable[Any]) -> Shape:
    """Checks arrays that have NumPy's dtypes, and gives the batch axes that they share."""
    pairs = zip(slots, arrays, strict=True)
    return common_batch({slot.name: slot.batch_of(a.dtype.name, a.shape) for slot, a in pairs})


def names(slots: Iterable[Slot]) -> str:
    return ", ".join(slot.python_name for slot in slots)
