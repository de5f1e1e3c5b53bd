"""Device memory between guard bands, filled and verified a period at a time."""

import numpy as np

from fus.devices import Device
from fus_compiler.library.primitives import Array

GUARD_BYTES = 64 << 10
DOWNLOAD_BYTES = 32 << 20


class Buffer:
    def __init__(self, device: Device, size_bytes: int, number: int, misalignment: int = 0) -> None:
        """Guards differ by `number`, so that one guard copied over another still shows."""
        self._device = device
        self._before_bytes = GUARD_BYTES + misalignment
        self._guard = 0xA0 + number % 32
        self.size_bytes = size_bytes
        whole_bytes = self._before_bytes + size_bytes + GUARD_BYTES
        self.address = device.allocate(whole_bytes) + self._before_bytes
        self.fill(self._guard)

    @property
    def argument(self) -> int:
        return self._device.argument(self.address, self.size_bytes)

    def fill(self, byte: int, size_bytes: int | None = None) -> None:
        """Also renews the guards. `size_bytes` first resizes it within its allocation."""
        self.size_bytes = self.size_bytes if size_bytes is None else size_bytes
        if self.size_bytes:
            self._device.fill(self.address, byte, self.size_bytes)
        for offset, size in self._guards():
            self._device.fill(self.address + offset, self._guard, size)

    def fill_with_repeats(self, period: Array) -> None:
        done = period.nbytes
        if done:
            self._device.upload(self.address, _bytes_of(period))
        while done < self.size_bytes:
            self._device.copy(self.address + done, self.address, min(done, self.size_bytes - done))
            done *= 2

    def download(self, size_bytes: int, offset: int = 0) -> Array:
        copy = np.empty(size_bytes, np.uint8)
        if size_bytes:
            self._device.download(copy, self.address + offset)
        return copy

    def guards_intact(self) -> bool:
        return all((self.download(size, at) == self._guard).all() for at, size in self._guards())

    def first_break(self, period: Array) -> int | None:
        """The offset of the first byte that does not repeat the period."""
        if period.nbytes == self.size_bytes:
            return None
        count = min(DOWNLOAD_BYTES, self.size_bytes) // period.nbytes + 1
        periods = np.tile(_bytes_of(period), count)
        for offset in range(period.nbytes, self.size_bytes, len(periods)):
            part = self.download(min(len(periods), self.size_bytes - offset), offset)
            if (differs := part != periods[: len(part)]).any():
                return offset + int(differs.argmax())
        return None

    def _guards(self) -> tuple[tuple[int, int], ...]:
        return (-self._before_bytes, self._before_bytes), (self.size_bytes, GUARD_BYTES)


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
