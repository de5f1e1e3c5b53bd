"""Calls on CuPy arrays, on their device and its current stream."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import cupy

from fus import calling
from fus.conversion import Array, numpy_dtype
from fus.executable import Executable
from fus.memory import Layout, Memory, repeats_entries
from fus_ir.types import Shape


class CupyMemory(Memory):
    """Its methods run while its device is the current one."""

    on_gpu = True

    def __init__(self, device: int) -> None:
        self.description = f"a CuPy array on device {device}"
        self._device = device
        self._captured: list[Any] = []

    def layouts(self, values: Sequence[Any]) -> tuple[Layout | None, ...]:
        return tuple(
            [
                (v.dtype, v.shape, v.flags.c_contiguous)
                if isinstance(v, cupy.ndarray) and v.data.device_id == self._device
                else None
                for v in values
            ]
        )

    def dense_copy(self, array: Any) -> Any:
        return array.copy(order="C")

    def addresses(self, arrays: Sequence[Any]) -> list[int]:
        return [array.data.ptr for array in arrays]

    def allocator(self, shape: Shape, dtype: str) -> Callable[[], Any]:
        return partial(cupy.empty, shape, numpy_dtype(dtype))

    def upload(self, array: Array) -> Any:
        return cupy.asarray(array)

    def download(self, array: Any) -> bytes:
        return bytes(array.get())

    def is_writable(self, array: Any) -> bool:
        return not repeats_entries(array.shape, array.strides)

    def stream(self) -> int:
        return int(cupy.cuda.get_current_stream().ptr)

    def is_capturing(self) -> bool:
        stream = cupy.cuda.get_current_stream()
        return bool(stream.ptr and stream.is_capturing())

    def keep_for_graph(self, arrays: Sequence[Any]) -> None:
        """CuPy's pool knows nothing of graphs, and would hand their memory to the next array."""
        if self.is_capturing():
            self._captured += arrays


_memory = cache(CupyMemory)


def call(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    with leader.device as device:
        return calling.call(executable, _memory(device.id), values, out, n)
