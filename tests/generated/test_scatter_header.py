"""The sinks of `fus_scatter.cuh` and `fus_simd_scatter.h`, in small kernels, against `ufunc.at`."""

import ctypes
import subprocess
from typing import NamedTuple

import numpy as np
import pytest

from fus_compiler.emit.files import INCLUDE
from fus_compiler.mapping.sinks import sink_bytes, sink_slots
from harness import nvcc_command

C_TYPES = {"i4": "int", "u4": "unsigned", "i8": "long long", "u8": "unsigned long long"}
C_TYPES |= {"f4": "float", "f8": "double"}
UFUNCS = {"Add": np.add, "Minimum": np.minimum, "Maximum": np.maximum}


class Case(NamedTuple):
    dtype: str
    op: str
    width: int
    threads: int = 32

    @property
    def name(self):
        return "_".join(map(str, self))

    @property
    def total(self):
        return "f8" if (self.dtype, self.op) == ("f4", "Add") else self.dtype


SUM, ROW_SUM, UNMERGED_SUM = Case("f4", "Add", 1), Case("f4", "Add", 3), Case("f4", "Add", 1, 64)
FLOAT_EXTREMES = [Case(t, op, 1) for t in ("f4", "f8") for op in ("Minimum", "Maximum")]
CASES = [
    *(SUM, ROW_SUM, Case("f8", "Add", 16), UNMERGED_SUM, *FLOAT_EXTREMES),
    *(Case("i4", "Add", 1), Case("u8", "Add", 2), Case("i4", "Minimum", 2)),
    *(Case("u4", "Maximum", 1), Case("i8", "Maximum", 1), Case("u8", "Minimum", 1)),
]

# A negative row is not wanted. The table that is passed starts at `first_row` of a longer one.
ON_GPU = """
#include <vector>
#include "fus_cuda_host.h"
#include "fus_scatter.cuh"
using namespace fus::host;
constexpr int SPAN = 512;

template <class Sink, int Width, class T, class Table>
__global__ void kernel(const long long* rows, const T* x, Table table, long long n) {
    Sink::open();
    for (long long i = blockIdx.x * SPAN; i < n && i < (blockIdx.x + 1) * SPAN; i += blockDim.x) {
        const long long own = fus::minimum<long long>(i + threadIdx.x, n - 1);
        typename Sink::Row row;
        for (int k = 0; k < Width; ++k) row.scalars[k] = x[own * Width + k];
        Sink::deposit(table, rows[own] * Width, i + threadIdx.x < n && rows[own] >= 0, row);
    }
    Sink::close(table);
}

template <class T, class Op, int Width, class Total, int Slots, int Bytes, int Threads>
int scatter(long long n, long long* rows, T* x, Total* table, long table_bytes, long first_row) {
    constexpr bool split = sizeof(Total) > sizeof(T);
    std::vector<float> recent(split ? table_bytes / 8 : 0);
    Mirror m[] = {{n * 8, rows}, {n * Width * int(sizeof(T)), x}, {table_bytes, table, table},
                  {4 * (long long)recent.size(), recent.data(), recent.data()}};
    FUS_TRY(with_mirrors(m, [&] {
        T* plain = (T*)m[2].device - first_row * Width;
        fus::SplitSums sums{(float*)m[3].device - first_row * Width,
                            (double*)m[2].device - first_row * Width};
        void* arguments[] = {&m[0].device, &m[1].device, split ? (void*)&sums : &plain, &n};
        using Sink = fus::Sink<T, Op, Width, Slots, 16, Threads>;
        using Table = std::conditional_t<split, fus::SplitSums, T*>;
        return cudaLaunchKernel(kernel<Sink, Width, T, Table>, dim3(n / SPAN + 1), dim3(Threads),
                                arguments, 16 + Bytes, nullptr);
    }));
    for (size_t i = 0; i < recent.size(); ++i) table[i] += recent[i];
    return 0;
}
"""
ON_CPU = """
#include "fus_cpu_host.h"
#include "fus_simd_scatter.h"
namespace simd = fus::simd;
constexpr int LANES = FUS_VECTOR_BYTES / 4;

template <class T, class Op, class Total, int... K>
void kernel(long long* rows, T* x, Total* table, fus::Stretch stretch, simd::Sequence<K...>) {
    constexpr int WIDTH = sizeof...(K);
    simd::Sink<T, Op, WIDTH, Total> sink(table, stretch);
    for (long long first = stretch.first; first < stretch.end; first += LANES) {
        simd::Vector<long long, LANES> indices{};
        simd::Mask<LANES> wanted{};
        simd::Vector<T, LANES> row[WIDTH] = {};
        for (long long lane = 0, i = first; lane < LANES && i < stretch.end; ++lane, ++i) {
            indices[lane] = rows[i] * WIDTH;
            wanted[lane] = -(rows[i] >= 0);
            for (int k = 0; k < WIDTH; ++k) row[k][lane] = x[i * WIDTH + k];
        }
        sink.deposit(indices, wanted, row[K]...);
    }
}

template <class T, class Op, int Width, class Total, int...>
int scatter(long long n, long long* rows, T* x, Total* table, long, long first_row) {
    return fus::host::Kernel{"", LANES, 0, 0, 100}.cover(n, 0, [&](fus::Stretch stretch) {
        kernel<T, Op>(rows, x, table - first_row * Width, stretch, simd::Range<Width>{});
    });
}
"""


def entry(case):
    scalar, total, size = C_TYPES[case.dtype], C_TYPES[case.total], int(case.dtype[1])
    shape = f"{sink_slots(size, case.width)}, {sink_bytes(size, case.width)}, {case.threads}"
    return f"""
    extern "C" int {case.name}(long n, long long* rows, {scalar}* x, {total}* table, long bytes,
                               long first_row) {{
        return scatter<{scalar}, fus::{case.op}, {case.width}, {total}, {shape}>(
            n, rows, x, table, bytes, first_row);
    }}"""


def build(target, folder):
    source = ON_CPU if target == "cpu" else ON_GPU
    (folder / "sinks.cpp").write_text(source + "".join(map(entry, CASES)))
    plain = ["g++", "-fPIC", "-fno-strict-aliasing", "-Wno-psabi"]
    if target == "cuda":
        compiler = [*nvcc_command(), "-Xcompiler=-fPIC", "-x", "cu"]
    else:
        compiler = [*plain, "-DFUS_EMU", INCLUDE / "fus_emu.cpp"] if target == "emu" else plain
    options = ["-std=c++17", "-shared", f"-I{INCLUDE}", "sinks.cpp", "-o", "sinks.so"]
    subprocess.run([*compiler, *options], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "sinks.so"))


@pytest.fixture(scope="module")
def library(target, tmp_path_factory):
    return build(target, tmp_path_factory.mktemp("sinks"))


@pytest.fixture(params=["forwards alone", "backwards on 5 threads"])
def scatter(request, library, target, monkeypatch):
    """Scatters into a table in place. Order matters to emu, and the count of threads to cpu."""
    backwards = request.param.startswith("backwards")
    monkeypatch.setenv("FUS_NUM_THREADS", "5" if backwards else "1")
    if target == "emu":
        library.fus_emu_reverse_order(backwards)

    def run(case, rows, x, table, first_row=0):
        n, *place = map(ctypes.c_long, (len(rows), table.nbytes, first_row))
        assert library[case.name](n, rows.ctypes, x.ctypes, table.ctypes, *place) == 0
        return table

    return run


def mixed_rows(rng, each, row_count):
    """One row, a few, sliding neighbours, any, and a few among any; a tenth are not wanted."""
    anywhere, hot = rng.integers(row_count, size=(2, each)), rng.integers(row_count, size=5)
    sliding = np.arange(each) // 3 + rng.integers(4, size=each)
    among = np.where(rng.random(each) < 0.5, anywhere[1], rng.choice(hot, each))
    rows = np.concatenate([np.full(each, 7), rng.choice(hot, each), sliding, anywhere[0], among])
    return np.where(rng.random(len(rows)) < 0.1, -1, rows % row_count)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_sink_does_what_ufunc_at_does(case, scatter, target):
    rng = np.random.default_rng(0)
    rows = mixed_rows(rng, 601 if target == "emu" else 40_001, row_count=3000)
    x = rng.integers(-(2**63), 2**63, size=(len(rows), case.width))
    x = (x >> 52 if case.dtype[0] == "f" else x).astype(case.dtype)  # Such floats add exactly.
    table = rng.integers(100, size=(3000, case.width)).astype(case.total)
    expected = table.copy()
    UFUNCS[case.op].at(expected, rows[rows >= 0], x[rows >= 0])
    np.testing.assert_array_equal(scatter(case, rows, x, table), expected)


def test_rows_that_take_turns_at_one_lock_lose_nothing(scatter, target):
    """On the CPU these pages share a bin, which keeps a copy of each in turn."""
    i = np.arange(4000 if target == "emu" else 400_000)
    rows = i // 300 % 3 * 128 * 1024 + i % 1024
    expected = np.bincount(rows)
    table = scatter(SUM, rows, np.ones(len(rows), "f4"), np.zeros(len(expected)))
    np.testing.assert_array_equal(table, expected)


def test_indices_on_both_sides_of_32_bits(scatter):
    rows, first_row = np.arange(2000) % 200, 2**32 // 3 - 100
    x = np.ones((2000, 3), "f4")
    table = scatter(ROW_SUM, first_row + rows, x, np.zeros((200, 3)), first_row)
    np.testing.assert_array_equal(table, 10)


@pytest.mark.parametrize("case", FLOAT_EXTREMES, ids=lambda case: case.name)
def test_nan_and_zeros_give_the_same_bits_in_any_order(case, scatter):
    least = case.op == "Minimum"
    identity = np.inf if least else -np.inf
    pairs = [
        (np.nan, -np.inf),
        (-np.nan, np.inf),
        (np.nan, -np.nan),
        (0.0, -0.0),
        (-1, -2),
        (1, -1),
    ]
    tables = []
    for gap in (0, 58, 9000):  # The two meet in a warp, in its cache, and in the table.
        for first, second in (zip(*pairs, strict=True), list(zip(*pairs, strict=True))[::-1]):
            rows = np.array([*range(6), *[-1] * gap, *range(6)])
            x = np.array([*first, *[0] * gap, *second], case.dtype)
            tables.append(scatter(case, rows, x, np.full(7, identity, case.dtype)))
    winners = [-0.0, -2, -1] if least else [0.0, -1, 1]
    np.testing.assert_array_equal(tables[0], [np.nan] * 3 + winners + [identity])
    assert np.signbit(tables[0][3]) == least
    assert len({table.tobytes() for table in tables}) == 1


@pytest.mark.parametrize("case", [SUM, ROW_SUM, UNMERGED_SUM], ids=lambda case: case.name)
def test_a_constant_adds_up_accurately_in_busy_rows(case, scatter, target):
    n = 1 << {"emu": 14, "cpu": 20, "cuda": 24}[target]
    x = np.full((n, case.width), 0.1, "f4")
    table = scatter(case, np.arange(n) % 2 * 1024, x, np.zeros((1025, case.width)))
    np.testing.assert_allclose(table[::1024], n / 2 * float(x[0, 0]), rtol=5e-6)


@pytest.mark.nvcc
def test_the_sinks_build_with_nvcc(tmp_path):
    assert build("cuda", tmp_path)[SUM.name]
