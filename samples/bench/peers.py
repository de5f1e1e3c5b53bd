"""Runs a workload in PyTorch, CuPy, JAX, Numba or NumPy, with TF32 off.

Each library is imported by its own class, in a worker process that runs nothing else.
"""

import os
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from bench.batches import Batch
from bench.formulas import Outputs
from bench.styles import Array, Broadcast, Library, Unrolled
from bench.trial import Job

Function = Callable[..., Outputs]
Call = Callable[[], Outputs]

SPELLINGS = {
    "cupy": ("cupy",),
    "jax": ("jax.jit/Library", "jax.jit/Broadcast", "jax.jit/Unrolled"),
    "numba": ("numba",),
    "numpy": ("numpy",),
    "torch": (
        "torch.eager",
        "torch.compile/Broadcast",
        "torch.compile/Unrolled",
        "torch.compile/Library",
    ),
}
"""In the order in which they are run. The last seldom wins, so a deadline costs least there."""
STYLES = {"": Library, "Library": Library, "Broadcast": Broadcast, "Unrolled": Unrolled}

JAX_MEMORY_SHARE = 0.1
"""JAX never gives memory back, so each of its processes is held to this share of the GPU's."""
TORCH_MEMORY_SHARE = 0.25
BURSTS, BURST_MS, MOST_CALLS_IN_BURST = 5, 10, 20
SLOW_GPU_MS, SLOW_CPU_MS = 50, 250
"""A call this slow is far from winning, and is timed only once after its warm-up."""


class Peer(Protocol):
    xp: Any

    def upload(self, array: Array, repeats: tuple[int, ...]) -> Array:
        """As `np.tile`, on the device."""

    def prepare(self, job: Job, function: Function, args: list[Array], on_few: Call) -> Call:
        """Compiles for `args`. Where sizes do not matter it warms up with `on_few` instead."""

    def wait(self, outputs: Outputs) -> None: ...

    def download(self, array: Array) -> Array: ...

    def release_memory(self) -> None: ...


def style_of(job: Job) -> type[Library]:
    return STYLES[job.spelling.partition("/")[2]]


class Torch:
    def __init__(self, on_gpu: bool) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # The workers fill the cores already.
        import torch

        self.xp = self.torch = torch
        self.device = "cuda" if on_gpu else "cpu"
        torch.set_float32_matmul_precision("highest")
        if on_gpu:
            torch.cuda.set_per_process_memory_fraction(TORCH_MEMORY_SHARE)

    def upload(self, array: Array, repeats: tuple[int, ...]) -> Array:
        on_device = self.torch.from_numpy(array).to(self.device)
        return on_device.tile(repeats) if repeats else on_device

    def prepare(self, job: Job, function: Function, args: list[Array], on_few: Call) -> Call:
        if job.spelling == "torch.eager":
            self.wait(on_few())
            return partial(function, *args)
        # After a few shapes of one function, PyTorch would silently stop compiling it.
        self.torch.compiler.reset()
        call = partial(self.torch.compile(function, dynamic=False), *args)
        self.wait(call())
        return call

    def wait(self, outputs: Outputs) -> None:
        self.torch.get_device_module(self.device).synchronize()

    def download(self, array: Array) -> Array:
        return array.cpu().numpy()

    def release_memory(self) -> None:
        self.torch.cuda.empty_cache()


class CuPy:
    def __init__(self, on_gpu: bool) -> None:
        import cupy

        self.xp = self.cupy = cupy

    def upload(self, array: Array, repeats: tuple[int, ...]) -> Array:
        on_device = self.cupy.asarray(array)
        return self.cupy.tile(on_device, repeats) if repeats else on_device

    def prepare(self, job: Job, function: Function, args: list[Array], on_few: Call) -> Call:
        self.wait(on_few())
        return partial(function, *args)

    def wait(self, outputs: Outputs) -> None:
        self.cupy.cuda.Device().synchronize()

    def download(self, array: Array) -> Array:
        return self.cupy.asnumpy(array)

    def release_memory(self) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()


class Jax:
    def __init__(self, on_gpu: bool) -> None:
        os.environ["JAX_PLATFORMS"] = "cuda" if on_gpu else "cpu"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(JAX_MEMORY_SHARE)
        import jax

        self.jax, self.xp = jax, jax.numpy
        jax.config.update("jax_default_matmul_precision", "highest")

    def compute_in(self, dtype: str) -> None:
        """As its users would, 64-bit mode is on only for 64-bit data: it widens indices too."""
        self.jax.config.update("jax_enable_x64", dtype == "float64")

    def upload(self, array: Array, repeats: tuple[int, ...]) -> Array:
        on_device = self.jax.device_put(array)
        return self.jax.numpy.tile(on_device, repeats) if repeats else on_device

    def prepare(self, job: Job, function: Function, args: list[Array], on_few: Call) -> Call:
        return partial(self.jax.jit(function).lower(*args).compile(), *args)

    def wait(self, outputs: Outputs) -> None:
        self.jax.block_until_ready(outputs)

    def download(self, array: Array) -> Array:
        return self.jax.device_get(array)

    def release_memory(self) -> None:
        """JAX cannot; see `JAX_MEMORY_SHARE`."""


class NumPy:
    xp: Any = np

    def __init__(self, on_gpu: bool) -> None:
        """There is nothing to set up."""

    def upload(self, array: Array, repeats: tuple[int, ...]) -> Array:
        return np.tile(array, repeats) if repeats else array

    def prepare(self, job: Job, function: Function, args: list[Array], on_few: Call) -> Call:
        return partial(function, *args)

    def wait(self, outputs: Outputs) -> None:
        """A call returns when it is done."""

    def download(self, array: Array) -> Array:
        return array

    def release_memory(self) -> None:
        """An array is freed with its last reference."""


class Numba(NumPy):
    """Like fus, it writes into outputs that exist already."""

    def prepare(self, job: Job, function: Function, args: list[Array], on_few: Call) -> Call:
        os.environ["NUMBA_SLP_VECTORIZE"] = "1"  # It is off by default, and helps most of these.
        from bench.numba_loops import loop_for

        loop, likes = loop_for(job.workload), on_few()
        outputs = tuple(np.empty((len(args[0]), *like.shape[1:]), like.dtype) for like in likes)

        def call() -> Outputs:
            loop(*args, *outputs)
            return outputs

        call()
        return call


@cache
def peer_for(library: str, on_gpu: bool) -> Peer:
    peers: dict[str, Callable[[bool], Peer]] = {
        "cupy": CuPy,
        "jax": Jax,
        "numba": Numba,
        "numpy": NumPy,
        "torch": Torch,
    }
    return peers[library](on_gpu)


class PeerTrial:
    device = ""

    def __init__(self, job: Job) -> None:
        self.batch = job.batch()
        self.peer = peer_for(job.spelling.partition(".")[0], job.on_gpu)
        if isinstance(self.peer, Jax):
            self.peer.compute_in(job.workload.dtype)
        self.n, self.traffic_bytes = self.batch.n, self.batch.traffic_bytes
        self.arrays = self.batch.arrays
        style = style_of(job)(self.peer.xp)
        function, few = self._spelt(style, self.batch.few)
        self.on_few: Call = partial(function, *few)
        self.call = self.peer.prepare(job, *self._spelt(style, self.batch), self.on_few)
        self.slow_ms = SLOW_GPU_MS if job.on_gpu else SLOW_CPU_MS
        self.outputs: Outputs = ()

    def _spelt(self, style: Library, batch: Batch) -> tuple[Function, list[Array]]:
        return batch.workload.spelt(style, batch.uploaded(self.peer.upload), batch.n)

    def milliseconds(self) -> float:
        self._burst_ms(1)
        if (once := self._burst_ms(1)) > self.slow_ms:
            return once
        calls = max(1, min(MOST_CALLS_IN_BURST, int(BURST_MS / once)))
        return min(self._burst_ms(calls) for _ in range(min(BURSTS, int(self.slow_ms / once))))

    def _burst_ms(self, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            self.outputs = self.call()
        self.peer.wait(self.outputs)
        return (time.perf_counter() - start) / calls * 1e3

    def error(self) -> float:
        if self.batch.can_judge:
            return self.batch.error(self.outputs, self.peer.download)
        return self.batch.few.error(self.on_few(), self.peer.download)

    def close(self) -> None:
        del self.call, self.outputs
        self.peer.release_memory()
