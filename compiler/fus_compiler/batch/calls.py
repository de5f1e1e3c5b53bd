"""The calls that only the compiler makes, which no file holds.

A kernel that combines elements gives each block a *span* of them, which it sweeps in order, a
*group* at a time: the elements of a warp, or of a CPU's vector.
"""

from typing import Literal

from fus_ir import dag as ir
from fus_ir.types import Extent

FactName = Literal["place", "last_place", "group_doublings", "span_number"]


class Totals(ir.BaseCall):
    """The first pass of a scan or a filter. Its arguments are what that pass reads."""

    of: ir.BatchScan | ir.BatchFilter

    @classmethod
    def for_call(cls, call: ir.BatchScan | ir.BatchFilter) -> "Totals":
        args = call.args[:1] if isinstance(call, ir.BatchFilter) else call.args
        return cls(
            id=f"{call.id}/%totals", label=call.label, args=args, results=(), at=call.at, of=call
        )


class Sweeping(ir.BaseCall):
    """Combines the first `len(results)` arguments over a span; `combine` also takes the rest."""

    combine: ir.Graph


class Fold(Sweeping):
    """Its results have a row for each span, and may be of narrower types than its arguments."""

    identity: tuple[ir.Constant, ...] | None
    """Given only if the order does not matter, so that each place can keep a total of its own."""


class Prefix(Sweeping):
    """An inclusive scan."""

    bases: tuple[ir.Value, ...]
    """Tables that hold the scan at the end of each span. Empty if one span covers everything."""


class Put(ir.BaseCall):
    """If the scalar `args[2]` is true, row `args[1][p]` of its result takes in `args[0][p]`.

    A second result is a wider table, to which a GPU adds the bits that the first would lose.
    """

    op: Literal["set", "add", "minimum", "maximum"]
    checked: bool = False


class Sorting(ir.BaseCall):
    """No kernel of ours runs it, and its keys may be overwritten."""

    argsort: bool
    extent: Extent


class Fact(ir.BaseCall):
    """A scalar that the kernel's frame knows."""

    name: FactName


class Neighbour(ir.BaseCall):
    """`args[0]` of the element at the place `args[1]` of this group."""

    backwards: bool
    """The place is counted back from this element's."""
