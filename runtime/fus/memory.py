"""What a call needs of an array library. Each framework supplies one `Memory` for each device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from fus.conversion import Array
from fus_ir.types import Shape

Layout = tuple[Any, Shape]
"""A library's own dtype object, and a shape."""


class Memory(ABC):
    """The arrays of one library on one device. The defaults are those of the host."""

    description: str
    """`a PyTorch tensor on cuda:0`."""
    on_gpu = False

    @abstractmethod
    def layouts(self, values: Sequence[Any]) -> tuple[Layout | None, ...]:
        """None for each value that is not one of these arrays."""

    @abstractmethod
    def is_dense(self, array: Any) -> bool:
        """Whether a kernel can take the array as it is."""

    @abstractmethod
    def dense_copy(self, array: Any) -> Any: ...

    @abstractmethod
    def addresses(self, arrays: Sequence[Any]) -> list[int]: ...

    @abstractmethod
    def empty(self, shape: Shape, dtype: str) -> Any: ...

    @abstractmethod
    def upload(self, array: Array) -> Any:
        """Has read the array when it returns, and does not wait for the stream."""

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


def dtype_name(dtype: Any) -> str:
    """NumPy's name for any library's dtype, in either byte order."""
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def repeats_entries(shape: Shape, strides: Sequence[int]) -> bool:
    return 0 not in shape and any(n > 1 and not s for n, s in zip(shape, strides, strict=True))
