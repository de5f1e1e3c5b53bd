"""Calls on JAX arrays, also inside `jax.jit`, as a custom call on XLA's own buffers and stream.

A call that would have to pass a derivative on is refused, and so is a type that JAX would narrow.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

from fus import calling
from fus.executable import Executable
from fus.fitting import require_reachable
from fus.frameworks.numpy import HOST
from fus.native import EMPTY_BATCH, STATUS_BYTES
from fus.slots import Slot, extents_of_arrays, refusal
from fus.toolchain import build_xla_support
from fus.uniforms import host_array

DESCRIPTION = "a JAX array"


def call(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> Sequence[Any]:
    if out is not None:
        raise refusal("JAX's arrays cannot be written, so a call on them takes no out")
    for slot in executable.slots:
        if jax.dtypes.canonicalize_dtype(slot.dtype) != slot.dtype:
            hint = 'run jax.config.update("jax_enable_x64", True) first'
            raise refusal(f"{slot.name} is {slot.description}, which JAX would narrow", hint)
    arrays = [_array(v, slot) for v, slot in zip(values, executable.arguments, strict=True)]

    if not any(isinstance(array, jax.core.Tracer) for array in arrays):
        device = next(iter(leader.devices()))
        if device.platform == "cpu" and (executable.on_gpu or executable.has_own_memory):
            results = calling.call(executable, HOST, [np.asarray(a) for a in arrays], None, n)
            return [jax.device_put(result, device) for result in results]
        require_reachable(executable, on_gpu=device.platform != "cpu")
    if executable.has_own_memory:
        target = executable.translation.target
        raise refusal(f"the target {target} cannot be called on traced arrays")

    *results, status = _jitted(executable, n)(*arrays)
    if not executable.library.can_fail:
        return tuple(results)

    def read(status: Any) -> Sequence[int]:
        return executable.library.raise_fault(np.asarray(status).tobytes())

    if not isinstance(status, jax.core.Tracer):
        kept = read(status)
        for number, count in executable.filters:
            results[number] = results[number][: kept[count]]
    elif executable.filters:
        raise calling.filter_refusal(executable, "a function that JAX traces")
    else:
        jax.debug.callback(read, status)
    return tuple(results)


def _array(value: Any, slot: Slot) -> Any:
    if isinstance(value, jax.Array):
        # What was a Python number has no width yet.
        is_number = value.weak_type and slot.uniform and _keeps_kind(value.dtype, slot.dtype)
        return value.astype(slot.dtype) if is_number else value
    if slot.is_batched:
        raise calling.mixed_inputs(slot, DESCRIPTION, value)
    return host_array(value, slot, DESCRIPTION)


def _keeps_kind(number: Any, dtype: str) -> bool:
    """Integer types are left out, since a traced value cannot be asked whether it fits."""
    kind = np.complexfloating if number.kind == "c" else np.inexact
    return bool(jax.numpy.issubdtype(dtype, kind))


@lru_cache(maxsize=1024)
def _jitted(executable: Executable, n: int | None) -> Callable[..., Any]:
    """It gives the outputs and then the status."""
    library = executable.library
    platform = "CUDA" if executable.on_gpu else "cpu"
    name = _registered(executable.size_count + len(executable.slots), platform)

    def launch(*arrays: Any) -> Any:
        extents = extents_of_arrays(executable.arguments, arrays, n)
        if extents.n == 0 and executable.translation.needs_elements:
            library.require_success(EMPTY_BATCH)
        types = [jax.ShapeDtypeStruct(s.shape_for(extents), s.dtype) for s in executable.outputs]
        sizes = extents.sizes.values()
        for size_bytes in (library.workspace_bytes(extents.n, sizes), STATUS_BYTES):
            types.append(jax.ShapeDtypeStruct((size_bytes,), "uint8"))
        # As a loop, since a mapped axis that joined the batch would be summed over with it.
        *results, _, status = jax.ffi.ffi_call(name, types, vmap_method="sequential")(
            *arrays,
            function=np.uint64(library.launch_address),
            lengths=np.array([extents.n, *sizes], np.int64),
        )
        return *results, status

    def refuse(primals: Any, tangents: Any) -> None:
        hint = "pass its arguments through jax.lax.stop_gradient"
        raise refusal(f"fus does not differentiate {executable.translation.name}", hint)

    guarded = jax.custom_jvp(launch)
    guarded.defjvp(refuse)
    return jax.jit(guarded)  # type: ignore[no-any-return]


@cache
def _registered(port_count: int, platform: str) -> str:
    path = build_xla_support(Path(jax.ffi.include_dir()), jaxlib.__version__, port_count)
    support = ctypes.CDLL(str(path))
    name = f"fus_{platform}_{port_count}"
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(support[f"fus_on_{platform}"]), platform)
    return name
