"""The number of threads changes no result, and a launch leaves nothing behind."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cpu_programs import build_for_cpu, run

import fus

N = 1_000_003
X = np.random.default_rng(0).standard_normal((N, 4), np.float32)
INDICES = np.arange(N, dtype=np.int32) % 4


@pytest.fixture(scope="module")
def built():
    return build_for_cpu("input f32[4] x; input i32 i; y = exp(x[i]) * x[0] + x[1]; output y;")


@pytest.fixture(autouse=True)
def several_threads(monkeypatch):
    monkeypatch.setenv("FUS_NUM_THREADS", "5")


def test_an_element_has_the_same_bits_on_any_thread_and_in_any_lane(built, monkeypatch):
    assert built.library.kernels()[0].threads == 5
    y = run(built, x=X, i=INDICES)["y"]
    monkeypatch.setenv("FUS_NUM_THREADS", "1")
    assert run(built, x=X[7:], i=INDICES[7:])["y"].tobytes() == y[7:].tobytes()


def test_the_lowest_failing_element_is_reported(built):
    with pytest.raises(fus.Error, match="element 400001"):
        run(built, x=X, i=INDICES + 4 * (np.arange(N, dtype=np.int32) > 400_000))


def test_concurrent_callers_and_a_forked_child(built):
    def same_again(_=None):
        assert run(built, x=X, i=INDICES)["y"].tobytes() == first

    first = run(built, x=X, i=INDICES)["y"].tobytes()
    with ThreadPoolExecutor(4) as callers:
        list(callers.map(same_again, range(8)))
    child = multiprocessing.get_context("fork").Process(target=same_again, daemon=True)
    child.start()
    child.join(timeout=60)
    assert child.exitcode == 0
