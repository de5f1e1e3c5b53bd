"""What a trial needs of a device, and the emulator's device, whose memory is the host's."""

import ctypes
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from fus_compiler.library.primitives import Array

ALIGNMENT_BYTES = 256


class Device(Protocol):
    """Addresses are integers. Operations take effect in the order in which they are called."""

    name: str
    stream: int

    def allocate(self, size_bytes: int) -> int:
        """Aligned to 256 bytes, and held until the device is closed."""

    def fill(self, address: int, byte: int, size_bytes: int) -> None: ...
    def copy(self, to: int, source: int, size_bytes: int) -> None: ...
    def upload(self, to: int, source: Array) -> None: ...
    def download(self, to: Array, source: int) -> None: ...

    def elapsed_ms(self, enqueue: Callable[[], None]) -> float:
        """The device's time for the work that `enqueue` queues."""


class HostDevice:
    name = "emu"
    stream = 0

    def __init__(self) -> None:
        self._allocations: list[Array] = []

    def allocate(self, size_bytes: int) -> int:
        self._allocations.append(memory := np.empty(size_bytes + ALIGNMENT_BYTES, np.uint8))
        return memory.ctypes.data + -memory.ctypes.data % ALIGNMENT_BYTES

    def fill(self, address: int, byte: int, size_bytes: int) -> None:
        ctypes.memset(address, byte, size_bytes)

    def copy(self, to: int, source: int, size_bytes: int) -> None:
        ctypes.memmove(to, source, size_bytes)

    def upload(self, to: int, source: Array) -> None:
        self.copy(to, source.ctypes.data, source.nbytes)

    def download(self, to: Array, source: int) -> None:
        self.copy(to.ctypes.data, source, to.nbytes)

    def elapsed_ms(self, enqueue: Callable[[], None]) -> float:
        start = time.perf_counter()
        enqueue()
        return 1000 * (time.perf_counter() - start)
