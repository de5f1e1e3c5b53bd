"""The functions of `support/gpu.cu`. Addresses are integers."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fus.native import run_failure
from fus.toolchain import build_gpu_support


class GpuMemory(NamedTuple):
    free_bytes: int
    total_bytes: int


class Gpu:
    def __init__(self, path: Path) -> None:
        self._dll = ctypes.CDLL(str(path))
        self._dll.fus_gpu_error_message.restype = c_char_p

    def current_device(self) -> int:
        return self._fetch("current_device", c_int())

    def use_device(self, device: int) -> None:
        self._call("use_device", device)

    def memory(self) -> GpuMemory:
        free, total = c_size_t(), c_size_t()
        self._call("memory", byref(free), byref(total))
        return GpuMemory(free.value, total.value)

    def allocate(self, size_bytes: int, pinned: bool) -> int:
        name = "allocate_pinned" if pinned else "allocate"
        return self._fetch(name, c_void_p(), c_size_t(size_bytes))

    def free(self, address: int, pinned: bool) -> None:
        self._call("free_pinned" if pinned else "free", c_void_p(address))

    def is_pinned(self, address: int) -> bool:
        return bool(self._fetch("is_pinned", c_int(), c_void_p(address)))

    def new_stream(self) -> int:
        return self._fetch("new_stream", c_void_p())

    def wait(self, stream: int) -> None:
        self._call("wait", c_void_p(stream))

    def copy(self, to: int, source: int, size_bytes: int, stream: int) -> None:
        """Queues a copy between the device and pinned memory, in either direction."""
        self._call("copy", c_void_p(to), c_void_p(source), c_size_t(size_bytes), c_void_p(stream))

    def store(self, to: int, content: bytes, stream: int) -> None:
        """Queues a write that a CUDA graph can capture."""
        self._call("store", c_void_p(to), content, c_size_t(len(content)), c_void_p(stream))

    def _fetch(self, name: str, result: c_int | c_void_p, *arguments: object) -> int:
        self._call(name, byref(result), *arguments)
        return result.value or 0

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._dll, f"fus_gpu_{name}")(*arguments):
            raise run_failure(code, self._dll.fus_gpu_error_message(code).decode())


@cache
def load_gpu() -> Gpu:
    return Gpu(build_gpu_support())
