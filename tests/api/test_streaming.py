"""Host arrays pass through the GPU in chunks. Without one, emu and a model of CUDA stand in."""

import ctypes
from collections import defaultdict
from functools import partial
from itertools import count

import numpy as np
import pytest
from array_kinds import PICK, STEP, U, compiled, open_kind, picks, step, whole_numbers
from batch_programs import GATHER, SORT, SUMMARY, gather, mesh, summary

import fus
from fus import streaming
from fus.executable import Executable
from fus.gpu import GpuMemory

CHUNK_BYTES = 1 << 14
N = 5003


class ModelGpu:
    """Queued work happens only when its stream is waited for, so that a missing wait shows."""

    def __init__(self, callers_are_pinned):
        self.allocations, self.queues = {}, defaultdict(list)
        self.is_pinned = lambda address: callers_are_pinned
        self.new_stream = partial(next, count(1))
        self.current_device, self.use_device = int, int
        self.total_bytes, self.peak_bytes = 1 << 30, 0

    def memory(self):
        return GpuMemory(self.total_bytes, self.total_bytes)

    def allocate(self, size_bytes, pinned):
        self.peak_bytes = max(self.peak_bytes, size_bytes)
        memory = np.full(size_bytes, 0xFF, np.uint8)
        self.allocations[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address, pinned):
        self.allocations.pop(address, None)

    def copy(self, to, source, size_bytes, stream):
        self.queues[stream].append(partial(ctypes.memmove, to, source, size_bytes))

    def wait(self, stream):
        for work in self.queues.pop(stream, ()):
            work()


@pytest.fixture(params=["pageable", "pinned"])
def model(request, monkeypatch):
    gpu = ModelGpu(request.param == "pinned")
    monkeypatch.setattr(streaming, "load_gpu", lambda: gpu)
    monkeypatch.setattr(streaming, "MOST_CHUNK_BYTES", CHUNK_BYTES)
    monkeypatch.setattr(streaming, "LEAST_CHUNK_BYTES", CHUNK_BYTES)
    initialize = Executable.__init__

    def as_if_on_gpu(executable, translation):
        initialize(executable, translation)
        executable.on_gpu, launch = True, executable.library.launch
        executable.library.launch = lambda *call: gpu.queues[call[4]].append(partial(launch, *call))

    monkeypatch.setattr(Executable, "__init__", as_if_on_gpu)
    return gpu


def streamed(source, strategy="auto", target="emu"):
    return fus.compile(source=source, target=target, strategy=strategy)


def test_chunks_give_the_whole_result_in_place_and_in_bounded_memory(model):
    A, x = whole_numbers(10 * N, 3, 3), whole_numbers(10 * N, 3)
    expected = step(A, x)
    streamed(STEP, "unfused")(A, x, U, 2, out=(A, x))
    open_kind("numpy-cpu-emu").assert_equal((A, x), expected)
    assert sum(map(len, model.allocations.values())) <= 6 * CHUNK_BYTES * streaming.MOST_THREADS


def test_a_fault_names_the_lowest_element_of_the_whole_batch(model):
    program = streamed(PICK)
    with pytest.raises(fus.ElementError, match="in element 3210\n"):
        program(*picks(N, 5000, 3210), 2)
    assert [program(*picks(n), 2).t for n in (0, N)] == [4, 4]


@pytest.mark.parametrize(("n", "total_bytes"), [(50, 1 << 30), (N, 1 << 30), (4 * N, 1 << 20)])
def test_a_batch_wide_program_goes_whole_if_it_fits_and_else_in_passes(model, n, total_bytes):
    model.total_bytes = total_bytes
    x, i, nodes = mesh((n,))
    expected = summary(x, i, nodes)
    results = streamed(SUMMARY, target="cpu")(x, i, nodes, out=(x, None, None, None, None))
    open_kind("numpy-cpu-cpu").assert_equal(results, expected)
    assert model.peak_bytes < total_bytes / 2


@pytest.mark.parametrize("total_bytes", [1 << 30, 1 << 20])
@pytest.mark.parametrize("rows", [7, 30_000])
def test_small_tables_travel_with_each_chunk_and_large_ones_once(model, rows, total_bytes):
    model.total_bytes = total_bytes + 24 * rows
    _, i, nodes = mesh((4 * N,), rows)
    program = streamed(GATHER, target="cpu")
    open_kind("numpy-cpu-cpu").assert_equal(program(i, nodes, nodes[:, 0]), gather(i, nodes))
    i[[-1, 15_000]] = rows
    with pytest.raises(fus.ElementError, match="in element 15000\n"):
        program(i, nodes, nodes[:, 0])


def test_a_sort_is_never_cut_and_is_refused_if_it_does_not_fit(model):
    program, x = streamed(SORT, target="cpu"), whole_numbers(4 * N)
    model.total_bytes = 1 << 20
    np.testing.assert_array_equal(program(x), np.sort(x))
    model.total_bytes = 1 << 16
    with pytest.raises(fus.ArgumentError, match=r"are free; batch.sort at program.fus:1:\d+ needs"):
        program(x)


@pytest.mark.gpu
@pytest.mark.parametrize("shares", [8, 2000])
def test_a_batch_wide_program_on_the_gpu_whole_and_in_passes(shares, monkeypatch):
    monkeypatch.setattr(streaming, "SHARES_OF_MEMORY", shares)
    arguments = mesh((5_000_001,))
    results = compiled(SUMMARY, "cuda")(*arguments)
    open_kind("numpy-cpu-cuda").assert_equal(results, summary(*arguments))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["numpy-cpu-cuda", "torch-pinned-cuda"])
def test_many_chunks_on_the_gpu(name):
    kind, n = open_kind(name), 3_000_001
    A, x = whole_numbers(n, 3, 3), whole_numbers(n, 3)
    out = kind.make(A), kind.make(x)
    compiled(STEP, "cuda", "unfused")(*out, U, 2, out=out)
    kind.assert_equal(out, step(A, x))
    with pytest.raises(fus.ElementError, match="in element 2000000\n"):
        compiled(PICK, "cuda")(*map(kind.make, picks(n, n - 1, 2_000_000)), 2)
