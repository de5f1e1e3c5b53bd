"""Each kind of array that a call takes, behind one face, and programs that are compiled once."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

import fus

# Several test processes share one GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

STEP = """input f32[3, 3] A; input f32[3] x; uniform f32[3, 3] U; uniform f32 s;
B = A @ A + U; y = A @ x * s; output B, y;"""
PICK = "input f32[3] x; input i32 i; uniform f32 s;\ny = x[i] * s; t = s * 2;\noutput y, t;"
U = np.arange(9, dtype=np.float32).reshape(3, 3)


@cache
def compiled(source, target="cpu", strategy="auto"):
    return fus.compile(source=source, target=target, strategy=strategy)


def whole_numbers(*shape):
    """Results on these are exact, in whatever order they are summed."""
    return np.random.default_rng(len(shape)).integers(-9, 9, shape).astype(np.float32)


def step(A, x, U=U, s=2):
    return A @ A + U, np.matvec(A, x) * s


def picks(n, *failing):
    indices = np.zeros(n, np.int32)
    indices[list(failing)] = 3
    return np.ones((n, 3), np.float32), indices


def need(module):
    return pytest.importorskip(module, reason=f"needs {module}")


@dataclass(frozen=True)
class Kind:
    target: str
    make: Callable
    """Copies a NumPy array."""
    read: Callable = np.asarray

    def assert_equal(self, results, expected):
        for result, right in zip(results, expected, strict=True):
            assert type(result) is type(self.make(U))
            assert result.device == self.make(U).device
            np.testing.assert_array_equal(self.read(result), right, strict=True)


def open_kind(name):
    library, place, target = name.split("-")
    module = need(library)
    match library, place:
        case "numpy", _:
            return Kind(target, np.array)
        case "torch", "pinned":
            return Kind(target, lambda a: module.tensor(a).pin_memory())
        case "torch", _:
            return Kind(target, lambda a: module.tensor(a, device=place), lambda t: t.cpu().numpy())
        case "cupy", _:
            return Kind(target, module.array, module.asnumpy)
        case "jax", _:
            return Kind(target, lambda a: module.device_put(np.array(a), module.devices(place)[0]))


def kinds(*names):
    """A name is a library, the place of its arrays, and a target."""
    return [pytest.param(n, marks=pytest.mark.gpu) if n.endswith("cuda") else n for n in names]


WRITABLE = kinds(
    *("numpy-cpu-cpu", "numpy-cpu-emu", "numpy-cpu-cuda"),
    *("torch-cpu-cpu", "torch-pinned-cuda", "torch-cuda-cuda", "cupy-cuda-cuda"),
)
JAX = kinds("jax-cpu-cpu", "jax-cuda-cuda")
ALL = [*WRITABLE, *JAX, *kinds("jax-cpu-cuda")]
