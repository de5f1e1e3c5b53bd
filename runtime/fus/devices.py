"""What a trial needs of a device, and the device of `cpu` and `emu`, whose memory is the host's."""

import ctypes
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from fus_compiler.library.primitives import Array

ALIGNMENT_BYTES = 256
LEAST_SHARE_BYTES = 1 << 20


class Device(Protocol):
    """Addresses are integers. Operations take effect in the order in which they are called."""

    name: str
    stream: int

    def allocate(self, size_bytes: int) -> int:
        """Aligned to 256 bytes, and held until the device is closed."""

    def argument(self, address: int, size_bytes: int) -> int:
        """What a program is passed for the array at this address."""
        return address

    def fill(self, address: int, byte: int, size_bytes: int) -> None: ...
    def copy(self, to: int, source: int, size_bytes: int) -> None: ...
    def upload(self, to: int, source: Array) -> None: ...
    def download(self, to: Array, source: int) -> None: ...

    def elapsed_ms(self, enqueue: Callable[[], None]) -> float:
        """The device's time for the work that `enqueue` queues."""


class HostDevice(Device):
    stream = 0

    def __init__(self, name: str) -> None:
        self.name = name
        self._cores = len(os.sched_getaffinity(0))
        self._copiers = ThreadPoolExecutor(self._cores)
        self._allocations: list[Array] = []

    def allocate(self, size_bytes: int) -> int:
        self._allocations.append(memory := np.empty(size_bytes + ALIGNMENT_BYTES, np.uint8))
        return memory.ctypes.data + -memory.ctypes.data % ALIGNMENT_BYTES

    def fill(self, address: int, byte: int, size_bytes: int) -> None:
        ctypes.memset(address, byte, size_bytes)

    def copy(self, to: int, source: int, size_bytes: int) -> None:
        """On all cores, as the programs that it is compared with."""
        share_bytes = max(LEAST_SHARE_BYTES, -(-size_bytes // self._cores))

        def copy_share(at: int) -> None:
            ctypes.memmove(to + at, source + at, min(share_bytes, size_bytes - at))

        starts = range(0, size_bytes, share_bytes)
        list((self._copiers.map if len(starts) > 1 else map)(copy_share, starts))

    def upload(self, to: int, source: Array) -> None:
        self.copy(to, source.ctypes.data, source.nbytes)

    def download(self, to: Array, source: int) -> None:
        self.copy(to.ctypes.data, source, to.nbytes)

    def elapsed_ms(self, enqueue: Callable[[], None]) -> float:
        start = time.perf_counter()
        enqueue()
        return 1000 * (time.perf_counter() - start)
