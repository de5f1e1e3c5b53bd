"""How a batch is cut into spans, and the spans' totals into spans again.

Three levels reach any size: short spans keep sums in the declared type accurate, and the two
levels above them work in 64 bits on little data. The host works out the lengths from the sizes
alone, so a plan gives the same bits on every run and every device.
"""

from dataclasses import dataclass

from fus_ir.types import Extent

LEVELS = 3
_PREFIX = "spans of "


def spans_of(extent: Extent) -> Extent:
    """The extent that has a point for each span of this one."""
    return (_PREFIX + " x ".join(map(str, extent)),)


def level_of(extent: Extent) -> int:
    return sum(str(length).count(_PREFIX) for length in extent)


@dataclass(frozen=True)
class Spans:
    """Their length is the least power of two from `shortest` to `longest` that makes at most
    `wanted` of them, or else `longest`. There is at least one, even of no elements."""

    of: Extent
    wanted: int
    shortest: int
    longest: int

    @property
    def name(self) -> str:
        """That of their number, among the sizes."""
        return str(spans_of(self.of)[0])
