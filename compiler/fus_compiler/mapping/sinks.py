"""The sinks of fus_scatter.cuh: the shared memory in which a warp merges what it scatters."""

from math import prod
from typing import NamedTuple

from fus_compiler.kernel_ir.complex_parts import part_count
from fus_compiler.mapping.device import WARP_LANES
from fus_compiler.mapping.steps import Compute

TAG_BYTES = 4
MOST_CACHE_BYTES = 4608
"""With this much, 32 blocks of one warp still fit in a multiprocessor of an H100."""
MOST_WIDE_SLOTS = 64
"""More rows of a mesh merge no better, and their bytes are missed in L1."""
_MOST_WIDTH = 16
_MOST_COPIED_TABLE_BYTES = 320
"""Up to this each lane has a copy of the table, and no rows need merging."""


class Sink(NamedTuple):
    width: int
    """How many neighbouring scalars a lane scatters at once."""
    bytes: int
    copied: int = 0
    """The scalars of the table, if each lane has a copy."""


def plan_sink(step: Compute, lanes: int, is_tiled: bool) -> Sink:
    dtype, row, parts = step.result.dtype, step.call.results[0].size, part_count(step.result.dtype)
    widest = _MOST_WIDTH // parts if lanes == 1 and not is_tiled else 1
    width = max(n for n in range(1, widest + 1) if row % n == 0)
    if lanes > WARP_LANES:
        return Sink(width, 0)
    if copied := copied_scalars(step):
        return Sink(width, copied * dtype.bytes * WARP_LANES, copied)
    return Sink(width, sink_bytes(dtype.real.bytes, width * parts))


def copied_scalars(step: Compute) -> int:
    table = step.call.results[0]
    lengths = [length for length in table.extent if isinstance(length, int)]
    scalars = prod(lengths) * table.size if len(lengths) == len(table.extent) else 0
    return scalars if scalars * step.result.dtype.bytes <= _MOST_COPIED_TABLE_BYTES else 0


def sink_slots(scalar_bytes: int, width: int) -> int:
    """How many rows of `width` scalars the warp keeps: a power of two, and one a lane at least."""
    fitting = MOST_CACHE_BYTES // _slot_bytes(scalar_bytes, width)
    if width > 1:
        fitting = min(fitting, MOST_WIDE_SLOTS)
    return max(WARP_LANES, 1 << (fitting.bit_length() - 1))


def sink_bytes(scalar_bytes: int, width: int) -> int:
    """A multiple of 16. Rows of several scalars leave through one more slot for each lane."""
    queue = WARP_LANES if width > 1 else 0
    return (sink_slots(scalar_bytes, width) + queue) * _slot_bytes(scalar_bytes, width)


def _slot_bytes(scalar_bytes: int, width: int) -> int:
    return TAG_BYTES + scalar_bytes * (width | 1)
