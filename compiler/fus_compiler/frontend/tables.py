"""Tables: arrays outside the batch, whose leading sizes may be known only at run time.

A table is no tensor. Code reaches its entries by lookups (`lookups.py`), or works on all of its
rows at once (`rowwise.py`).
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from fus_compiler.frontend.arithmetic import harden
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, Var, known
from fus_compiler.frontend.operations import Elementwise, Lookup, Size
from fus_compiler.frontend.source import Fault
from fus_ir import limits
from fus_ir.types import DType, Extent, Shape, type_name

LONGEST = (1 << 63) - 1
"""Stands for a run-time size wherever a number is needed."""


@dataclass(frozen=True, eq=False)
class Table:
    row: Tensor
    """A view of each row of a value that has `rows`."""

    @property
    def rows(self) -> Extent:
        assert isinstance(self.row.base, Var)
        return self.row.base.rows

    @property
    def extent(self) -> Extent:
        return (*self.rows, *self.row.shape)

    @property
    def shape(self) -> Shape:
        return tuple(LONGEST if isinstance(length, str) else length for length in self.extent)

    @property
    def ndim(self) -> int:
        return len(self.extent)

    @property
    def is_small(self) -> bool:
        return prod(self.shape) <= limits.WHOLE_TABLE_SCALARS

    def lengths(self, b: Builder) -> tuple[Tensor, ...]:
        return tuple(size(b, n) if isinstance(n, str) else known(n) for n in self.extent)

    def whole(self, b: Builder) -> Tensor:
        """All of its rows, as an ordinary array."""
        if not self.is_small:
            hint = (
                "index it, as in `t[i]`; only a table of constant sizes and at most "
                f"{limits.WHOLE_TABLE_SCALARS:,} scalars can be used whole"
            )
            raise Fault(f"{self} cannot be used as an array here", hint=hint)
        numbers = np.arange(self.shape[0], dtype=np.int32).reshape(-1, *[1] * self.row.ndim)
        args = [x.broadcast(self.shape) for x in (self.row, known(numbers))]
        return b.compute(Lookup(checked=False), args, Var(self.row.dtype, self.shape), weak=False)

    def __str__(self) -> str:
        return f"the table {type_name(self.row.dtype, self.extent)}"


def table_of(b: Builder, row: Tensor, rows: Extent) -> Table:
    """`row` was computed from the rows of tables, though folding may have left none of them."""
    if not row.size:
        raise Fault("the rows of this table hold nothing")
    if not (row.base_var and row.base_var.rows):
        row = harden(b, row)
        row = b.emit(Elementwise("copy"), [row], [Var(row.dtype, row.shape, rows=rows)])[0].whole()
    return Table(row)


def size(b: Builder, name: str) -> Tensor:
    return b.emit(Size(name), [], [Var(DType.I64, (), bounds=(0, LONGEST))])[0].whole()


def size_name(x: Tensor) -> str | None:
    """The name of the run-time size that each entry of `x` is, if it is one."""
    node = x.base_var and x.base_var.node
    return node.operation.name if node and isinstance(node.operation, Size) else None
