"""What a call needs of an array library. Each framework supplies one `Memory` for each device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from fus.conversion import Array
from fus_ir.types import Shape

Layout = tuple[Any, Shape, bool]
"""A library's own dtype object, a shape, and whether a kernel can take the array as it is."""


class Memory(ABC):
    """The arrays of one library on one device. The defaults are those of the host."""

    description: str
    """`a PyTorch tensor on cuda:0`."""
    on_gpu = False

    @abstractmethod
    def layouts(self, values: Sequence[Any]) -> tuple[Layout | None, ...]:
        """None for each value that is not one of these arrays."""

    @abstractmethod
    def dense_copy(self, array: Any) -> Any: ...

    @abstractmethod
    def addresses(self, arrays: Sequence[Any]) -> list[int]: ...

    @abstractmethod
    def allocator(self, shape: Shape, dtype: str) -> Callable[[], Any]:
        """A function that gives a new dense array, with its arguments worked out beforehand."""

    @abstractmethod
    def upload(self, array: Array) -> Any:
        """Takes over a dense array in pageable memory, and does not wait for the stream."""

    @abstractmethod
    def download(self, array: Any) -> bytes: ...

    @abstractmethod
    def is_writable(self, array: Any) -> bool:
        """False also if several entries share one place."""

    def stream(self) -> int:
        return 0

    def is_capturing(self) -> bool:
        return False

    def keep_for_graph(self, arrays: Sequence[Any]) -> None:  # noqa: B027
        """Told of a captured call's temporaries, whose memory each replay will use."""


@cache
def dtype_name(dtype: Any) -> str:
    """NumPy's name for any library's dtype, in either byte order."""
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def repeats_entries(shape: Shape, strides: Sequence[int]) -> bool:
    if 0 not in strides or 0 in shape:
        return False
    return any(size > 1 and stride == 0 for size, stride in zip(shape, strides, strict=True))
