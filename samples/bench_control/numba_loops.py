"""newton and fractal in Numba: a plain loop for each element, into outputs that exist already."""

from collections.abc import Callable

import numpy as np
from numba import cuda, njit, prange

from bench.formulas import Outputs
from bench.numba_matrices import parallel
from bench.peers import Call, NumPy
from bench.styles import Array
from bench_control.iterations import ITERATIONS, Scalars

THREADS_PER_BLOCK = 256

Function = Callable[..., Array]


class NumbaCuda(NumPy):
    def upload(self, array: Array, repeats: tuple[int, ...]) -> Array:
        return cuda.to_device(np.tile(array, repeats))

    def wait(self, outputs: Outputs) -> None:
        cuda.synchronize()

    def download(self, array: Array) -> Array:
        return array.copy_to_host()


def on_cpu(name: str, inputs: list[Array]) -> Call:
    element = _element(name, njit(fastmath=True, error_model="numpy", forceinline=True))

    def newton(A: Array, b: Array, x: Array, steps: Array) -> None:
        for i in prange(len(steps)):
            element(i, A, b, x, steps)

    def fractal(c: Array, steps: Array) -> None:
        for i in prange(len(steps)):
            element(i, c, steps)

    return _call(name, parallel(newton if name == "newton" else fractal), inputs, np.empty)


def on_gpu(name: str, inputs: list[Array]) -> Call:
    element = _element(name, cuda.jit(device=True))

    def newton(A: Array, b: Array, x: Array, steps: Array) -> None:
        i = cuda.grid(1)
        if i < len(steps):
            element(i, A, b, x, steps)

    def fractal(c: Array, steps: Array) -> None:
        i = cuda.grid(1)
        if i < len(steps):
            element(i, c, steps)

    kernel = cuda.jit(newton if name == "newton" else fractal)
    blocks = -(-len(inputs[0]) // THREADS_PER_BLOCK)
    return _call(name, kernel[blocks, THREADS_PER_BLOCK], inputs, cuda.device_array)


def _element(name: str, jit: Callable[[Function], Function]) -> Function:
    iteration = ITERATIONS[name]
    start, step, most_steps = jit(iteration.start), jit(iteration.step), iteration.most_steps

    @jit
    def iterate(given: Scalars, state: Scalars) -> tuple[Scalars, int]:
        for steps in range(1, most_steps + 1):
            state, is_last = step(given, state)
            if is_last:
                return state, steps
        return state, most_steps

    def newton(i: int, A: Array, b: Array, x: Array, steps: Array) -> None:
        given, state = start(A[i], b[i])
        (x[i, 0], x[i, 1], x[i, 2]), steps[i] = iterate(given, state)

    def fractal(i: int, c: Array, steps: Array) -> None:
        given, state = start(c[i])
        steps[i] = iterate(given, state)[1]

    return jit(newton if name == "newton" else fractal)


def _call(name: str, kernel: Function, inputs: list[Array], empty: Function) -> Call:
    n = len(inputs[0])
    steps = empty(n, np.int32)
    outputs = (empty((n, 3), np.float32), steps) if name == "newton" else (steps,)

    def call() -> Outputs:
        kernel(*inputs, *outputs)
        return outputs

    return call
