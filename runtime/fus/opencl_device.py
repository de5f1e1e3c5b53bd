"""The chosen OpenCL device, through the code that `make check` uses: `fus_opencl_machine.h`."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import addressof, c_char_p, c_void_p

from fus.devices import Device
from fus.native import run_failure
from fus.toolchain import build_opencl_support
from fus_compiler.emit.files import support_files
from fus_compiler.library.primitives import Array


class OpenclDevice(Device):
    stream = 0
    """Programs then take the queue that this device uses."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._dll = ctypes.CDLL(str(build_opencl_support(support_files())))
        self._dll.fus_device_name.restype = self._dll.fus_error_message.restype = c_char_p
        self._call("open")
        self.name = str(self._dll.fus_device_name().decode(errors="replace"))

    def _call(self, function: str, *words: int) -> None:
        if code := self._dll[f"fus_{function}"](*map(c_void_p, words)):
            raise run_failure(code, self._dll.fus_error_message(code).decode(errors="replace"))

    def _pointer_from(self, function: str, *words: int) -> int:
        self._call(function, addressof(pointer := c_void_p()), *words)
        return pointer.value or 0

    def allocate(self, size_bytes: int) -> int:
        address = self._pointer_from("allocate", size_bytes)
        self._cleanup.callback(self._call, "release", address)
        return address

    def argument(self, address: int, size_bytes: int) -> int:
        return self._pointer_from("argument", address, size_bytes)

    def fill(self, address: int, byte: int, size_bytes: int) -> None:
        self._call("fill", address, byte, size_bytes)

    def copy(self, to: int, source: int, size_bytes: int) -> None:
        self._call("copy", to, source, size_bytes)

    def upload(self, to: int, source: Array) -> None:
        self._call("upload", to, source.ctypes.data, source.nbytes)

    def download(self, to: Array, source: int) -> None:
        self._call("download", to.ctypes.data, source, to.nbytes)

    def elapsed_ms(self, enqueue: Callable[[], None]) -> float:
        self._call("finish")
        start = time.perf_counter()
        enqueue()
        self._call("finish")
        return 1000 * (time.perf_counter() - start)


@contextmanager
def open_opencl_device() -> Iterator[OpenclDevice]:
    with ExitStack() as cleanup:
        yield OpenclDevice(cleanup)
