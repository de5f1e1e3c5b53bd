"""Takes a uniform given as numbers or a host array to where a call's other arrays are."""

from functools import lru_cache
from threading import get_ident
from typing import Any

import numpy as np

from fus.conversion import Array, uniform_from_array, uniform_from_numbers
from fus.gpu import load_gpu
from fus.memory import Memory
from fus.slots import Slot, refusal

NUMBERS = (bool, int, float, complex, list, tuple)
MOST_REMEMBERED_BYTES = 64 << 10
DLPACK_HOST_DEVICES = (1, 3)  # kDLCPU, kDLCUDAHost


def place_uniform(value: Any, slot: Slot, memory: Memory) -> Any:
    array = host_uniform(value, slot, memory.description)
    if memory.is_capturing():
        # A captured copy would read the host's memory at each replay, long after it was freed.
        placed = memory.allocator(slot.shape, slot.dtype)()
        load_gpu().store(memory.addresses([placed])[0], array.tobytes(), memory.stream())
        return placed
    if memory.on_gpu and array.nbytes <= MOST_REMEMBERED_BYTES:
        return _remembered(array.tobytes(), slot.dtype, memory, memory.stream(), get_ident())
    return memory.upload(np.array(array, order="C"))


@lru_cache(maxsize=256)
def _remembered(content: bytes, dtype: str, memory: Memory, stream: int, thread: int) -> Any:
    """A loop passes the same values again and again. Each copy is used on one stream alone,
    which orders it; the default stream may differ between threads.
    """
    return memory.upload(np.frombuffer(content, dtype).copy())


def host_uniform(value: Any, slot: Slot, kind_of_inputs: str) -> Array:
    if isinstance(value, NUMBERS):
        return uniform_from_numbers(value, slot)
    if not is_on_host(value):
        choices = f"numbers, a host array or {kind_of_inputs}"
        raise refusal(f"{slot.name} must be {choices}, not {kind_of(value)}")
    try:
        array = np.asarray(value)
    except (TypeError, RuntimeError) as error:
        raise refusal(f"cannot read {slot.name}: {error}") from None
    return uniform_from_array(array, slot)


def is_on_host(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return True
    is_array = hasattr(value, "__dlpack_device__")
    return is_array and value.__dlpack_device__()[0] in DLPACK_HOST_DEVICES


def kind_of(value: object) -> str:
    """`torch.Tensor on cuda:0`."""
    kind = type(value)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")
    return f"{name} on {value.device}" if hasattr(value, "device") else name
