"""Calls on NumPy arrays, memory-mapped ones included."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fus import calling
from fus.conversion import Array, numpy_dtype
from fus.executable import Executable
from fus.memory import Layout, Memory, repeats_entries
from fus_ir.types import Shape


class NumpyMemory(Memory):
    description = "a NumPy array"

    def layouts(self, values: Sequence[Any]) -> tuple[Layout | None, ...]:
        return tuple([_layout(v) if isinstance(v, np.ndarray) else None for v in values])

    def dense_copy(self, array: Array) -> Array:
        return np.array(array, numpy_dtype(array.dtype.name), order="C")

    def addresses(self, arrays: Sequence[Array]) -> list[int]:
        return [array.ctypes.data for array in arrays]

    def allocator(self, shape: Shape, dtype: str) -> Callable[[], Array]:
        return partial(np.empty, shape, numpy_dtype(dtype))

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> bytes:
        return array.tobytes()

    def is_writable(self, array: Array) -> bool:
        return not repeats_entries(array.shape, array.strides) and array.flags.writeable


def _layout(array: Array) -> Layout:
    dtype, flags = array.dtype, array.flags
    return dtype, array.shape, flags.c_contiguous and flags.aligned and dtype.isnative


HOST = NumpyMemory()


def call(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    return calling.call(executable, HOST, values, out, n)
