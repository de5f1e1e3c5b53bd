"""Calls on PyTorch tensors, on their device and its current stream.

To `torch.compile` and the other tracers, a call is one custom operator. A call that would have to
pass a gradient on is refused.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from fus import calling
from fus.conversion import Array
from fus.executable import LOADED, Executable
from fus.memory import Layout, Memory, dtype_name, repeats_entries
from fus.slots import Extents, Slot, refusal
from fus.uniforms import kind_of
from fus_ir.types import Shape, dense_strides


class TorchMemory(Memory):
    def __init__(self, device: Any, pinned: bool = False) -> None:
        if device.type not in ("cpu", "cuda"):
            raise refusal(f"fus runs on cpu and cuda tensors, and these are on {device}")
        self.description = f"a strided PyTorch tensor on {device}"
        self.on_gpu = device.type == "cuda"
        self._device, self._index, self._pinned = device, device.index, pinned

    def layouts(self, values: Sequence[Any]) -> tuple[Layout | None, ...]:
        device, strided = self._device, torch.strided
        return tuple(
            [
                (v.dtype, v.shape, v.is_contiguous() and not (v.is_neg() or v.is_conj()))
                if isinstance(v, Tensor) and v.device == device and v.layout is strided
                else None
                for v in values
            ]
        )

    def dense_copy(self, array: Any) -> Any:
        return array.clone(memory_format=torch.contiguous_format)

    def addresses(self, arrays: Sequence[Any]) -> list[int]:
        return [array.data_ptr() for array in arrays]

    def allocator(self, shape: Shape, dtype: str) -> Callable[[], Any]:
        # `empty` takes half as long again, to choose among its overloads.
        options = {
            "dtype": getattr(torch, dtype),
            "device": self._device,
            "pin_memory": self._pinned,
        }
        return partial(torch.empty_strided, shape, dense_strides(shape), **options)

    def upload(self, array: Array) -> Any:
        return _from_numpy(array).to(self._device, non_blocking=True)

    def download(self, array: Any) -> bytes:
        return bytes(array.tolist())

    def is_writable(self, array: Any) -> bool:
        return not repeats_entries(array.shape, array.stride())

    def stream(self) -> int:
        # What Triton and Inductor call. Making a `torch.cuda.Stream` takes as long as a launch.
        return torch._C._cuda_getCurrentRawStream(self._index) if self.on_gpu else 0

    def is_capturing(self) -> bool:
        return self.on_gpu and torch.cuda.is_current_stream_capturing()


_memory = cache(TorchMemory)


def _from_numpy(array: Array) -> Any:
    if dtype_name(array.dtype) == "bfloat16":  # PyTorch does not take it from NumPy.
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    # It takes uint64, but not its twin ulonglong.
    return torch.from_numpy(array.view(np.uint64) if array.dtype.char == "Q" else array)


def call(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    if torch.is_grad_enabled():
        for value in values if out is None else (*values, *out):
            if isinstance(value, Tensor) and value.requires_grad:
                raise _gradient_refusal(executable, values, value)
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return _traced(executable, leader, values, out, n)
    if forward_ad._current_level >= 0:
        for value in (*values, *(out or ())):
            if isinstance(value, Tensor) and forward_ad.unpack_dual(value).tangent is not None:
                raise _gradient_refusal(executable, values, value)
    if torch._C._are_functorch_transforms_active():
        hint = "a program maps over any number of leading axes by itself"
        raise refusal("a fus program cannot be called inside a torch.func transform", hint)

    results = _run(executable, leader, values, out, n)
    if out is not None:
        # So that autograd notices if it had saved one of them.
        torch.autograd.graph.increment_version([given for given in out if given is not None])
    return results


def _run(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    device = leader.device
    if not leader.is_cuda:
        memory = _memory(device, executable.on_gpu and leader.is_pinned())
        return calling.call(executable, memory, values, out, n)
    if device.index == torch._C._cuda_getDevice():
        return calling.call(executable, _memory(device), values, out, n)
    with torch.cuda.device(device):
        return calling.call(executable, _memory(device), values, out, n)


def _gradient_refusal(executable: Executable, values: Sequence[Any], tensor: Any) -> Exception:
    named = zip(executable.arguments, values, strict=True)
    name = next((slot.name for slot, value in named if value is tensor), "out")
    message = f"{name} requires a gradient, and fus does not differentiate programs"
    return refusal(message, "detach it, or call under torch.no_grad()")


# ---- Tracing


def _traced(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    pairs = zip(values, executable.arguments, strict=True)
    tensors = [_tensor(value, slot, leader.device) for value, slot in pairs]
    results = list(torch.ops.fus.call(executable.key, tensors, n))
    if out is None:
        return results
    return [_copied(*each) for each in zip(results, out, executable.outputs, strict=True)]


def _copied(result: Any, given: Any, slot: Slot) -> Any:
    if given is None:
        return result
    if slot.kept is not None:
        raise refusal(f"{slot.name} is filtered, so a traced call takes no out for it")
    if given.dtype != result.dtype or given.shape != result.shape:
        raise refusal(f"out for {slot.name} must have that output's type and shape")
    return given.copy_(result)


def _tensor(value: Any, slot: Slot, device: Any) -> Any:
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return torch.as_tensor(value)
    dtype = getattr(torch, slot.dtype)
    if slot.is_batched or not _are_numbers_of(value, dtype):
        raise refusal(f"{slot.name} must be {slot.description}, and this {kind_of(value)} is not")
    # Made on the device, since even one scalar on the CPU makes Inductor compile C++.
    if isinstance(value, float):  # Given to `tensor`, each new value would be compiled anew.
        return (torch.ones((), dtype=torch.float64, device=device) * value).to(dtype)
    return torch.tensor(value, dtype=dtype, device=device)


def _are_numbers_of(value: Any, dtype: Any) -> bool:
    """The rule of `from_numbers`, in terms that can be traced."""
    if isinstance(value, list | tuple):
        return all(_are_numbers_of(part, dtype) for part in value)
    if dtype == torch.bool or isinstance(value, bool):
        return dtype == torch.bool and isinstance(value, bool)
    if dtype.is_complex and isinstance(value, complex):
        return _are_numbers_of([value.real, value.imag], dtype)
    if (dtype.is_floating_point or dtype.is_complex) and isinstance(value, int | float):
        return bool(abs(value) <= torch.finfo(dtype).max) or not math.isfinite(value)
    return isinstance(value, int) and torch.iinfo(dtype).min <= value <= torch.iinfo(dtype).max


def _operator(key: str, tensors: list[Any], n: int | None) -> list[Any]:
    executable = LOADED[key]
    # A filter may break torch.compile's graph, and Dynamo would then go on to trace fus itself.
    run = torch.compiler.disable(_run) if executable.filters else _run
    return list(run(executable, _leader(executable, tensors), tensors, None, n))


def _operator_shapes(key: str, tensors: list[Any], n: int | None) -> list[Any]:
    """Checks nothing, since lengths may be symbols. The operator itself does."""
    executable = LOADED[key]
    leader, batch = _leader(executable, tensors), () if n is None else (n,)
    sizes: dict[str, int] = {}
    for slot, tensor in zip(executable.arguments, tensors, strict=True):
        if slot.is_batched:
            batch = batch or tuple(tensor.shape[: max(0, tensor.ndim - len(slot.shape))])
        for size, length in zip(slot.rows, [*tensor.shape, *[0] * len(slot.rows)], strict=False):
            if isinstance(size, str):
                sizes.setdefault(size, length)

    def shape_of(slot: Slot) -> Shape:
        if slot.kept is None:
            return slot.shape_for(Extents(batch, sizes))
        return (torch.library.get_ctx().new_dynamic_size(), *slot.shape)

    return [
        leader.new_empty(shape_of(slot), dtype=getattr(torch, slot.dtype))
        for slot in executable.outputs
    ]


def _leader(executable: Executable, tensors: list[Any]) -> Any:
    """With no input, host arrays have become tensors too, and must not decide the device."""
    if executable.leader is not None:
        return tensors[executable.leader]
    return next((tensor for tensor in tensors if tensor.is_cuda), tensors[0])


torch.library.define("fus::call", "(str key, Tensor[] tensors, SymInt? n) -> Tensor[]")
torch.library.impl("fus::call", "default", _operator)
torch.library.register_fake("fus::call", _operator_shapes)
