"""What the verifier's rules are written with. Each failure names a JSON path and a reason."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from fus_ir.diagnostics import Diagnostic, Error, json_path
from fus_ir.types import DType, Extent, Shape, View, type_name

Steps = tuple[str | int, ...]
"""A JSON path."""


class Type(NamedTuple):
    dtype: DType
    shape: Shape = ()
    rows: Extent = ()

    def __str__(self) -> str:
        return ("the table " if self.rows else "") + type_name(self.dtype, self.rows + self.shape)


def refuse(where: Steps, reason: str) -> NoReturn:
    raise Error(Diagnostic(reason, json_path(*where)))


def expect(where: Steps, found: Sequence[Type], wanted: Sequence[Type]) -> None:
    """Compares the list at `where` with the types that it must have."""
    expect_count(where, found, len(wanted))
    for index, (is_, must_be) in enumerate(zip(found, wanted, strict=True)):
        if is_ != must_be:
            refuse((*where, index), f"this is {is_}, but must be {must_be}")


def expect_count(where: Steps, found: Sequence[object], count: int, or_more: bool = False) -> None:
    if len(found) < count or (len(found) > count and not or_more):
        wanted = f"at least {count}" if or_more else count
        refuse(where, f"the length of this list is {len(found)}, but must be {wanted}")


def check_view(view: View, where: Steps, size: int) -> None:
    lowest = highest = view.offset
    for length, stride in zip(view.shape, view.strides, strict=True):
        if stride < 0:
            lowest += (length - 1) * stride
        else:
            highest += (length - 1) * stride
    if lowest < 0 or highest >= size:
        refuse(where, f"this view reaches scalars {lowest} to {highest}, but there are {size}")
