"""Host arrays pass through the GPU in chunks. Without one, emu and a model of CUDA stand in."""

import ctypes
from collections import defaultdict
from functools import partial
from itertools import count

import numpy as np
import pytest
from array_kinds import PICK, STEP, U, compiled, open_kind, picks, step, whole_numbers

import fus
from fus import streaming

CHUNK_BYTES = 1 << 14
N = 5003


class ModelGpu:
    """Queued work happens only when its stream is waited for, so that a missing wait shows."""

    def __init__(self, callers_are_pinned):
        self.allocations, self.queues = {}, defaultdict(list)
        self.is_pinned = lambda address: callers_are_pinned
        self.new_stream = partial(next, count(1))
        self.current_device, self.use_device = int, int

    def allocate(self, size_bytes, pinned):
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
    return gpu


def streamed(gpu, source, strategy="auto"):
    program = fus.compile(source=source, target="emu", strategy=strategy)
    program._executable.on_gpu = True
    library = program._executable.library
    launch = library.launch
    library.launch = lambda *call: gpu.queues[call[-1]].append(partial(launch, *call))
    return program


def test_chunks_give_the_whole_result_in_place_and_in_bounded_memory(model):
    A, x = whole_numbers(10 * N, 3, 3), whole_numbers(10 * N, 3)
    expected = step(A, x)
    streamed(model, STEP, "unfused")(A, x, U, 2, out=(A, x))
    open_kind("numpy-cpu-emu").assert_equal((A, x), expected)
    assert sum(map(len, model.allocations.values())) <= 6 * CHUNK_BYTES * streaming.MOST_THREADS


def test_a_fault_names_the_lowest_element_of_the_whole_batch(model):
    program = streamed(model, PICK)
    with pytest.raises(fus.ElementError, match="in element 3210\n"):
        program(*picks(N, 5000, 3210), 2)
    assert [program(*picks(n), 2).t for n in (0, N)] == [4, 4]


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
