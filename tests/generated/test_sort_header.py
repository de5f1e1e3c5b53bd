"""`fus_sort.h` on every target, built by the generated Makefile, against NumPy's stable sort."""

import ctypes
from functools import cache

import numpy as np
import pytest

import fus
from fus.toolchain import build_program
from fus_compiler.emit.files import generate
from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.types import DType

KEYS = [
    *(DType.F32, DType.I64),
    *(pytest.param(DType(name), marks=pytest.mark.long) for name in ("f64", "i32", "u32", "u64")),
]

# The result is aligned only to its scalar, and guarded by one more on either side.
HOST = """
#ifdef FUS_CPU
#include "fus_cpu_host.h"
#else
#include "fus_cuda_host.h"
#endif
#include "fus_sort.h"
using namespace fus::host;

extern "C" int run(long long n, Key* keys, void* result, bool positions) {
    const long long result_bytes = (n + 2) * (positions ? 8 : sizeof(Key));
    Mirror m[] = {{n * int(sizeof(Key)), keys}, {result_bytes, result, result},
                  {sort_bytes<Key>(n, positions)}};
    return with_mirrors(m, [&] {
        return positions ? argsort<Key>(n, m[0].device, (long long*)m[1].device + 1, m[2].device, 0)
                         : sort<Key>(n, m[0].device, (Key*)m[1].device + 1, m[2].device, 0);
    });
}
"""


@cache
def library(target, dtype):
    """That of a program that sorts, with HOST for its host.cpp."""
    dag = parse_source(f"input {dtype} x; y = batch.sort(x); output y;", "sorts", {})
    files = generate(dag, make_plan(dag, "auto", target, fus.default_arch(target)))
    files["host.cpp"] = f"using Key = {C_TYPES[dtype]};{HOST}"
    return ctypes.CDLL(str(build_program(files, target, optimize=False)))


def assert_sorts(keys, target, dtype):
    keys = np.array(keys, dtype.numpy_name)
    order = np.argsort(keys, kind="stable")
    for positions, expected in ((False, keys[order]), (True, order)):
        result, spent = np.full(len(keys) + 2, 77, expected.dtype), keys.copy()
        n = ctypes.c_longlong(len(keys))
        assert library(target, dtype).run(n, spent.ctypes, result.ctypes, positions) == 0
        bits = f"u{expected.itemsize}"
        guarded = np.pad(expected, 1, constant_values=77)
        np.testing.assert_array_equal(result.view(bits), guarded.view(bits))


def any_bits(rng, n, dtype):
    keys = np.frombuffer(rng.bytes(n * dtype.bytes), dtype.numpy_name)
    return np.where(keys != keys, np.nan, keys) if dtype.is_float else keys


def extremes(dtype):
    if dtype.is_integer:
        limits = np.iinfo(dtype.numpy_name)
        return np.array([limits.max, 0, 1, limits.min, limits.max // 2 + 1], dtype.numpy_name)
    tiny = np.finfo(dtype.numpy_name).smallest_subnormal
    return np.array([np.nan, 0.0, -0.0, np.inf, -np.inf, tiny, -tiny], dtype.numpy_name)


@pytest.mark.parametrize("dtype", KEYS)
def test_any_keys_at_small_sizes(dtype, target):
    rng = np.random.default_rng(0)
    for n in (0, 1, 2, 24, 25, 33, 129, 2047, 2049, 40_000):
        assert_sorts(any_bits(rng, n, dtype), target, dtype)
        assert_sorts(rng.choice(extremes(dtype), n), target, dtype)


def test_zeros_tie_and_nan_is_last(target):
    keys = np.array([2, np.nan, 0.0, -0.0, -np.inf, np.nan, -1], "f4")
    order = np.zeros(9, "i8")
    assert library(target, DType.F32).run(ctypes.c_longlong(7), keys.ctypes, order.ctypes, 1) == 0
    assert order[1:-1].tolist() == [4, 6, 2, 3, 0, 1, 5]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", KEYS)
def test_keys_that_crowd_into_few_buckets(dtype, threads, target, monkeypatch):
    """So many that the CPU deals them out on several threads, and deals full buckets again."""
    monkeypatch.setenv("FUS_NUM_THREADS", str(threads))
    rng, n = np.random.default_rng(0), 5000 if target == "emu" else 700_001
    spread, equal = any_bits(rng, n, dtype), np.full(n, 5, dtype.numpy_name)
    close = rng.integers(2**20, 2**20 + 3000, n).astype(dtype.numpy_name)
    mostly = rng.random(n) < 0.9
    for keys in (equal, np.where(mostly, equal, spread), np.where(mostly, close, spread)):
        assert_sorts(keys, target, dtype)


@pytest.mark.nvcc
@pytest.mark.long
def test_cub_builds_and_links():
    assert library("cuda", DType.F32).run
