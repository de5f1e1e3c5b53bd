"""The shared memory of a `fus::Sink` in fus_scatter.cuh, where a warp merges what it scatters."""

from fus_compiler.mapping.device import WARP_LANES

TAG_BYTES = 4
MOST_CACHE_BYTES = 4608
"""With this much, 32 blocks of one warp still fit in a multiprocessor of an H100."""
MOST_WIDE_SLOTS = 64
"""More rows of a mesh merge no better, and their bytes are missed in L1."""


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
