"""A program's arguments and outputs as a caller sees them, and what arrays fit them.

Every refusal is an `ArgumentError` that names the argument. Nothing here imports the compiler.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from keyword import iskeyword
from math import prod
from typing import Any

from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.types import DType, Extent, Shape


class ArgumentError(Error):
    """A call's arguments do not fit its program."""


def refusal(message: str, hint: str | None = None) -> ArgumentError:
    return ArgumentError(Diagnostic(message, hint=hint))


@dataclass(frozen=True)
class Extents:
    """The lengths that only a call's arrays can tell."""

    batch: Shape
    """Empty if the program has no input, and N is not given."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    """The tables', in the order in which the C functions take them."""

    @property
    def n(self) -> int:
        return prod(self.batch) if self.batch else 0

    def with_n(self, n: int) -> "Extents":
        return Extents((n,), self.sizes)

    def told(self, n: int | None) -> "Extents":
        """The caller may say what N is, which the inputs, if there are any, must bear out."""
        if self.batch and n not in (None, self.n):
            raise refusal(f"N is given as {n}, but the inputs have {self.n} elements")
        return self if self.batch or n is None else self.with_n(n)


@dataclass(frozen=True)
class Slot:
    """An argument or an output."""

    name: str
    dtype: str
    """As NumPy calls it."""
    shape: Shape
    """Of an element, a uniform, or a table's row."""
    uniform: bool
    description: str
    """`f32[N, 3, 3]`."""
    rows: Extent = ()
    """A table's leading axes: numbers, or the names of sizes."""
    kept: int | None = None
    """For a filter's output, the number of its count in the status."""

    @property
    def is_batched(self) -> bool:
        """Whether it has room for each element."""
        return not (self.uniform or self.rows)

    @property
    def python_name(self) -> str:
        return self.name + "_" if iskeyword(self.name) else self.name

    @property
    def scalar(self) -> DType:
        return DType(self.description.partition("[")[0])

    @cached_property
    def element_bytes(self) -> int:
        return prod(self.shape) * self.scalar.bytes

    def shape_for(self, extents: Extents) -> Shape:
        """A filter's output has one batch axis, with room for all elements."""
        if self.is_batched:
            return (*(extents.batch if self.kept is None else [extents.n]), *self.shape)
        return (*[extents.sizes[n] if isinstance(n, str) else n for n in self.rows], *self.shape)

    def bytes_for(self, extents: Extents) -> int:
        return prod(self.shape_for(extents)) * self.scalar.bytes

    def leading_axes(self, dtype: str, shape: Shape) -> Shape:
        """The batch axes or the rows of an array that fits; a uniform has none."""
        if dtype != self.dtype:
            raise refusal(f"{self.name} must be {self.description}, but holds {dtype}")
        rank = len(shape) - len(self.shape)
        ends_right = rank >= 0 and shape[rank:] == self.shape
        if ends_right and self._may_lead_with(leading := tuple(shape[:rank])):
            return leading
        hint = None
        if ends_right and self.uniform:
            hint = "a uniform is given once for the whole batch, with no N axis"
        elif ends_right and self.is_batched:
            hint = "an input has a leading axis, with an entry for each element"
        message = f"{self.name} must be {self.description}, but has the shape {list(shape)}"
        raise refusal(message, hint)

    def _may_lead_with(self, axes: Shape) -> bool:
        if self.is_batched:
            return bool(axes)
        return len(axes) == len(self.rows) and all(
            isinstance(row, str) or row == axis for row, axis in zip(self.rows, axes, strict=True)
        )


def common_extents(leading: Mapping[Slot, Shape], n: int | None = None) -> Extents:
    """What the arguments' leading axes, in declared order, must agree on. `n` is N, if given."""
    inputs = {slot.name: axes for slot, axes in leading.items() if slot.is_batched}
    if len(set(inputs.values())) > 1:
        each = (f"{name} has {' x '.join(map(str, batch))}" for name, batch in inputs.items())
        raise refusal(f"the inputs differ in their number of elements: {', '.join(each)}")
    return Extents(next(iter(inputs.values()), ()), _common_sizes(leading)).told(n)


def _common_sizes(leading: Mapping[Slot, Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    told_by: dict[str, str] = {}
    for slot, axes in leading.items():
        for size, length in zip(slot.rows, axes, strict=False):
            if not isinstance(size, str):
                continue
            first = told_by.setdefault(size, slot.name)
            if sizes.setdefault(size, length) != length:
                shape = [*axes, *slot.shape]
                message = f"{slot.name} must be {slot.description}, but has the shape {shape}"
                raise refusal(f"{message}, and {first} makes {size} {sizes[size]}")
    return sizes


def extents_of_arrays(
    slots: Sequence[Slot], arrays: Iterable[Any], n: int | None = None
) -> Extents:
    """Checks arrays that have NumPy's dtypes."""
    pairs = zip(slots, arrays, strict=True)
    return common_extents({slot: slot.leading_axes(a.dtype.name, a.shape) for slot, a in pairs}, n)


def names(slots: Iterable[Slot]) -> str:
    return ", ".join(slot.python_name for slot in slots)
