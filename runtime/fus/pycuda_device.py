"""The first GPU, through PyCUDA, on the primary context that generated libraries use too."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from pycuda import driver

from fus.devices import Device
from fus_compiler.library.primitives import Array
from fus_ir.diagnostics import Diagnostic, Error


class CudaDevice(Device):
    """Its stream is a blocking one, so PyCUDA's synchronous calls keep their place in its order."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._stream = driver.Stream()
        self.stream = int(self._stream.handle)
        self.name = str(driver.Device(0).name())

    def allocate(self, size_bytes: int) -> int:
        allocation = driver.mem_alloc(size_bytes)
        self._cleanup.callback(allocation.free)
        return int(allocation)

    def fill(self, address: int, byte: int, size_bytes: int) -> None:
        driver.memset_d8(address, byte, size_bytes)

    def copy(self, to: int, source: int, size_bytes: int) -> None:
        driver.memcpy_dtod_async(to, source, size_bytes, self._stream)

    def upload(self, to: int, source: Array) -> None:
        driver.memcpy_htod(to, source)

    def download(self, to: Array, source: int) -> None:
        driver.memcpy_dtoh(to, source)

    def elapsed_ms(self, enqueue: Callable[[], None]) -> float:
        start, end = driver.Event(), driver.Event()
        start.record(self._stream)
        enqueue()
        end.record(self._stream)
        end.synchronize()
        return float(end.time_since(start))


@contextmanager
def open_cuda_device() -> Iterator[CudaDevice]:
    try:
        with ExitStack() as cleanup:
            _primary_context().push()
            cleanup.callback(driver.Context.pop)
            yield CudaDevice(cleanup)
    except driver.Error as error:
        raise Error(Diagnostic(f"the GPU reported: {error}")) from None


@cache
def _primary_context() -> Any:
    """Kept for the life of the process, since making it takes a large part of a second."""
    driver.init()
    return driver.Device(0).retain_primary_context()
