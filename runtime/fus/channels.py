"""Streams with buffers of their own, through which host memory travels to a GPU and back."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fus.gpu import Gpu


class Buffer:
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
class Part:
    """A stretch of one array."""

    size_bytes: int
    host: int
    pinned: int
    """The same as `host` if the caller's memory is pinned."""
    device: int


class Channel:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self.stream = gpu.new_stream()
        self.on_device, self.staging = Buffer(gpu, pinned=False), Buffer(gpu, pinned=True)

    def send(self, parts: Sequence[Part]) -> None:
        """Does not wait."""
        for part in parts:
            if part.pinned != part.host:
                ctypes.memmove(part.pinned, part.host, part.size_bytes)
            self._gpu.copy(part.device, part.pinned, part.size_bytes, self.stream)

    def fetch(self, parts: Sequence[Part]) -> None:
        """Waits for them, and for all that is before them on the stream."""
        for part in parts:
            self._gpu.copy(part.pinned, part.device, part.size_bytes, self.stream)
        self._gpu.wait(self.stream)
        for part in parts:
            if part.pinned != part.host:
                ctypes.memmove(part.host, part.pinned, part.size_bytes)


_idle: dict[tuple[Gpu, int], list[Channel]] = defaultdict(list)


@contextmanager
def open_channel(gpu: Gpu, device: int) -> Iterator[Channel]:
    """Its stream is empty when the block ends."""
    gpu.use_device(device)
    idle = _idle[gpu, device]
    try:
        channel = idle.pop()
    except IndexError:
        channel = Channel(gpu)
    try:
        yield channel
    finally:
        gpu.wait(channel.stream)  # Whatever went wrong, no copy may outlive the caller's arrays.
        idle.append(channel)
