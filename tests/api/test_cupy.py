"""CuPy's own ways: streams, and graphs that its memory pool knows nothing of."""

import numpy as np
import pytest
from array_kinds import STEP, U, compiled, need, open_kind, step, whole_numbers

pytestmark = pytest.mark.gpu

A, X = whole_numbers(1000, 3, 3), whole_numbers(1000, 3)


def test_a_replay_writes_nothing_that_was_allocated_since():
    cupy, kind = need("cupy"), open_kind("cupy-cuda-cuda")
    program = compiled(STEP, "cuda", "unfused")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a, x = cupy.zeros_like(kind.make(A)), kind.make(X)
        program(a[::-1], x, U, 1)
        stream.begin_capture()
        results = program(a[::-1], x, U, 2)
        graph = stream.end_capture()
        later = [cupy.full(size, 7, np.float32) for size in (1, 9, 3000, 9000) * 4]
        a[...] = kind.make(A)
        graph.launch(stream)
        kind.assert_equal(results, step(A[::-1], X))
        assert all((array == 7).all() for array in later)


def test_a_graph_keeps_a_host_uniform_larger_than_a_kernels_parameters():
    cupy, table = need("cupy"), np.arange(2500, dtype=np.float32)
    program = compiled("input i32 i; uniform f32[2500] t; y = t[i]; output y;", "cuda")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        indices = cupy.arange(2500, dtype=np.int32)
        program(indices, table * 0)
        stream.begin_capture()
        y = program(indices, table.copy())
        stream.end_capture().launch(stream)
        np.testing.assert_array_equal(y.get(), table)
