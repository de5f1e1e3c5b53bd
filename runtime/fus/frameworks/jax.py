"""Calls on JAX arrays, also inside `jax.jit`, as a custom call on XLA's own buffers and stream.

A call that would have to pass a derivative on is refused, and so is a type that JAX would narrow.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

from fus import calling
from fus.executable import Executable
from fus.frameworks.numpy import HOST
from fus.native import STATUS_BYTES
from fus.slots import Slot, extents_of_arrays, refusal
from fus.toolchain import build_xla_support
from fus.uniforms import host_uniform

DESCRIPTION = "a JAX array"


def call(
    executable: Executable, leader: Any, values: Sequence[Any], out: Sequence[Any] | None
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
        if device.platform == "cpu" and executable.on_gpu:
            results = calling.call(executable, HOST, [np.asarray(a) for a in arrays], None)
            return [jax.device_put(result, device) for result in results]
        calling.require_reachable(executable, on_gpu=device.platform != "cpu")

    *results, status = _jitted(executable)(*arrays)
    if executable.library.can_fail:

        def report(status: Any) -> None:
            executable.library.raise_fault(np.asarray(status).tobytes())

        if isinstance(status, jax.core.Tracer):
            jax.debug.callback(report, status)
        else:
            report(status)
    return tuple(results)


def _array(value: Any, slot: Slot) -> Any:
    if isinstance(value, jax.Array):
        # What was a Python number has no width yet.
        is_number = value.weak_type and slot.uniform and slot.dtype.startswith("float")
        return value.astype(slot.dtype) if is_number else value
    if not slot.uniform:
        raise calling.mixed_inputs(slot, DESCRIPTION, value)
    return host_uniform(value, slot, DESCRIPTION)


@cache
def _jitted(executable: Executable) -> Callable[..., Any]:
    """It gives the outputs and then the status."""
    library = executable.library
    name = _registered(len(executable.slots), "CUDA" if executable.on_gpu else "cpu")

    def launch(*arrays: Any) -> Any:
        batch = extents_of_arrays(executable.arguments, arrays)
        n = batch.n
        types = [jax.ShapeDtypeStruct(s.shape_for(batch), s.dtype) for s in executable.outputs]
        for size_bytes in (library.workspace_bytes(n), STATUS_BYTES):
            types.append(jax.ShapeDtypeStruct((size_bytes,), "uint8"))
        *results, _, status = jax.ffi.ffi_call(name, types, vmap_method="sequential")(
            *arrays, function=np.uint64(library.launch_address), n=np.int64(n)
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
