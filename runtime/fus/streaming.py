"""Runs a `cuda` program on dense host arrays of any size, in bounded device and pinned memory.

The batch is cut into chunks, and a few threads each take one chunk at a time through a stream of
their own: up, compute, down. So the three overlap between threads, and so does the copying of
pageable memory to and from pinned memory.
"""

import ctypes
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

from fus.executable import Executable
from fus.gpu import Gpu, load_gpu
from fus.native import STATUS_BYTES, ElementError
from fus.slots import Extents, Slot

LEAST_CHUNK_BYTES, MOST_CHUNK_BYTES = 8 << 20, 32 << 20
"""Each chunk costs some calls and a wait, which at 4 MiB take longer than its copies."""
USUAL_CHUNK_COUNT = 8
ALIGNMENT_BYTES = 256
THREADS_FOR_PINNED = 3
"""Enough to keep both directions of the link busy."""
MOST_THREADS = 8


class _Buffer:
    """Grows as needed and is kept, since pinning memory takes far longer than copying it."""

    def __init__(self, gpu: Gpu, pinned: bool) -> None:
        self._gpu, self._pinned = gpu, pinned
        self._address = self._size_bytes = 0

    def with_room(self, size_bytes: int) -> int:
        if size_bytes > self._size_bytes:
            old, self._address, self._size_bytes = self._address, 0, 0
            self._gpu.free(old, self._pinned)
            rounded_bytes = 1 << (size_bytes - 1).bit_length()
            self._address = self._gpu.allocate(rounded_bytes, self._pinned)
            self._size_bytes = rounded_bytes
        return self._address


@dataclass(frozen=True)
class _Channel:
    """What one chunk travels through."""

    stream: int
    on_device: _Buffer
    staging: _Buffer


_idle_channels: dict[tuple[Gpu, int], list[_Channel]] = defaultdict(list)


@contextmanager
def _channel(gpu: Gpu, device: int) -> Iterator[_Channel]:
    gpu.use_device(device)
    idle = _idle_channels[gpu, device]
    try:
        channel = idle.pop()
    except IndexError:
        channel = _Channel(gpu.new_stream(), _Buffer(gpu, False), _Buffer(gpu, True))
    try:
        yield channel
    finally:
        gpu.wait(channel.stream)  # Whatever went wrong, no copy may outlive the caller's arrays.
        idle.append(channel)


@dataclass(frozen=True)
class _HostArray:
    slot: Slot
    address: int
    is_pinned: bool
    is_output: bool


@dataclass(frozen=True)
class _Part:
    """One array's share of a chunk."""

    size_bytes: int
    host: int
    pinned: int
    """The same as `host` if the caller's memory is pinned."""
    device: int


def stream_through_gpu(executable: Executable, n: int, addresses: Sequence[int]) -> None:
    """Returns when all is done. A fault names the lowest element of the whole batch."""
    gpu = load_gpu()
    device = gpu.current_device()
    arrays = [
        _HostArray(
            slot,
            at,
            _is_pinned(gpu, at, slot.bytes_for(Extents((n,)))),
            i >= len(executable.arguments),
        )
        for i, (slot, at) in enumerate(zip(executable.slots, addresses, strict=True))
    ]
    chunk = _elements_per_chunk(executable, n)

    def run(first: int) -> None:
        with _channel(gpu, device) as channel:
            try:
                _run_chunk(executable, gpu, channel, arrays, first, min(chunk, n - first))
            except ElementError as error:
                raise error.renumbered(first + error.element) from None

    if n <= chunk:
        run(0)
        return
    threads = THREADS_FOR_PINNED
    if not all(array.is_pinned or array.slot.uniform for array in arrays):
        threads = max(threads, min(MOST_THREADS, os.cpu_count() or 1))
    with ThreadPoolExecutor(threads, "fus-stream") as pool:
        list(pool.map(run, range(0, n, chunk)))


def _is_pinned(gpu: Gpu, address: int, size_bytes: int) -> bool:
    return size_bytes > 0 and gpu.is_pinned(address) and gpu.is_pinned(address + size_bytes - 1)


def _elements_per_chunk(executable: Executable, n: int) -> int:
    element_bytes = sum(slot.element_bytes for slot in executable.slots if not slot.uniform)
    chunk_bytes = max(n * element_bytes // USUAL_CHUNK_COUNT, LEAST_CHUNK_BYTES)
    # Leaves room for uniforms and padding, so that no buffer rounds up to twice the most.
    chunk_bytes = min(chunk_bytes, MOST_CHUNK_BYTES - MOST_CHUNK_BYTES // 64)
    return max(1, chunk_bytes // max(1, element_bytes))


def _run_chunk(
    executable: Executable,
    gpu: Gpu,
    channel: _Channel,
    arrays: Sequence[_HostArray],
    first: int,
    count: int,
) -> None:
    library, stream = executable.library, channel.stream
    sizes = [array.slot.bytes_for(Extents((count,))) for array in arrays]
    padded = (size + -size % ALIGNMENT_BYTES for size in (STATUS_BYTES, *sizes))
    *offsets, end = accumulate(padded)
    staging = channel.staging.with_room(end)
    device = channel.on_device.with_room(end + library.workspace_bytes(count))

    pointers = [device + offset for offset in offsets]
    arriving, leaving = [], [_Part(STATUS_BYTES, staging, staging, device)]
    for array, size, offset in zip(arrays, sizes, offsets, strict=True):
        host = array.address + (
            0 if array.slot.uniform else array.slot.bytes_for(Extents((first,)))
        )
        part = _Part(size, host, host if array.is_pinned else staging + offset, device + offset)
        if size and not array.is_output:
            arriving.append(part)
        elif size and (first == 0 or not array.slot.uniform):
            leaving.append(part)

    for part in arriving:
        if part.pinned != part.host:
            ctypes.memmove(part.pinned, part.host, part.size_bytes)
        gpu.copy(part.device, part.pinned, part.size_bytes, stream)
    library.launch(count, pointers, device + end, device, stream)
    for part in leaving:
        gpu.copy(part.pinned, part.device, part.size_bytes, stream)
    gpu.wait(stream)
    library.raise_fault(ctypes.string_at(staging, STATUS_BYTES))
    for part in leaving:
        if part.pinned != part.host:
            ctypes.memmove(part.host, part.pinned, part.size_bytes)
