"""Takes a uniform or a table, given as numbers or a host array, to a call's other arrays."""

from functools import lru_cache
from threading import get_ident
from typing import Any

import numpy as np

from fus.conversion import Array, from_array, from_numbers, numpy_dtype
from fus.gpu import load_gpu
from fus.memory import Memory, dtype_name
from fus.slots import Slot, refusal
from fus_ir.types import Shape

NUMBERS = (bool, int, float, complex, list, tuple)
MOST_REMEMBERED_BYTES = 64 << 10
DLPACK_HOST_DEVICES = (1, 3)  # kDLCPU, kDLCUDAHost


def place(value: Any, slot: Slot, memory: Memory) -> Any:
    array = host_array(value, slot, memory.description)
    if memory.is_capturing():
        # A captured copy would read the host's memory at each replay, long after it was freed.
        placed = memory.allocator(array.shape, slot.dtype)()
        load_gpu().store(memory.addresses([placed])[0], array.tobytes(), memory.stream())
        return placed
    if memory.on_gpu and array.nbytes <= MOST_REMEMBERED_BYTES:
        content = array.tobytes()
        return _remembered(content, slot.dtype, array.shape, memory, memory.stream(), get_ident())
    # A table may be large, and is copied only if a GPU might read it after the call has returned.
    must_copy = memory.on_gpu or not (array.flags.writeable and array.flags.aligned)
    return memory.upload(np.array(array, order="C", copy=must_copy or None))


@lru_cache(maxsize=256)
def _remembered(
    content: bytes, dtype: str, shape: Shape, memory: Memory, stream: int, thread: int
) -> Any:
    """A loop passes the same values again and again. Each copy is used on one stream alone,
    which orders it; the default stream may differ between threads.
    """
    return memory.upload(np.frombuffer(content, numpy_dtype(dtype)).reshape(shape).copy())


def host_array(value: Any, slot: Slot, kind_of_inputs: str) -> Array:
    if isinstance(value, NUMBERS):
        return from_numbers(value, slot)
    if not is_on_host(value):
        choices = f"numbers, a host array or {kind_of_inputs}"
        raise refusal(f"{slot.name} must be {choices}, not {kind_of(value)}")
    try:
        array = _as_numpy(value)
    except (TypeError, RuntimeError) as error:
        raise refusal(f"cannot read {slot.name}: {error}") from None
    return from_array(array, slot)


def _as_numpy(value: Any) -> Array:
    if not hasattr(value, "resolve_conj"):
        return np.asarray(value)
    # PyTorch gives NumPy neither a tensor with a lazy sign nor a bf16 one.
    tensor = value.resolve_conj().resolve_neg()
    if dtype_name(tensor.dtype) == "bfloat16":
        return np.asarray(tensor.float()).astype(numpy_dtype("bfloat16"))
    return np.asarray(tensor)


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
