"""How the benchmark of the factorisations judges results, and treats its peers."""

import numpy as np
import pytest

from bench.results import Result
from bench_linalg import worker
from bench_linalg.cases import CASES, ROUTINES, Job
from bench_linalg.report import report


@pytest.mark.parametrize("routine", ROUTINES)
def test_any_wrong_output_shows_in_the_error(routine):
    case = CASES[f"{routine}_f64:4"]
    arrays = case.draw(5)
    outputs = case.expected(arrays)
    assert case.error(arrays, outputs) < 1e-14
    for wrong in outputs:
        assert case.error(arrays, [x * 1.001 if x is wrong else x for x in outputs]) > 1e-5


def test_the_best_peer_is_the_fastest_for_each_element_that_is_right():
    def timed(spelling, n, ms, error=1e-7):
        return Result(workload="qr_f32:2", spelling=spelling, n=n, ms=ms, error=error)

    peers = [timed("torch.eager", 10, 1), timed("cupy", 1000, 4), timed("jax", 1000, 1, error=1)]
    text = "\n".join(report([*peers, timed("fus", 1000, 2)]))
    assert "| qr_f32:2 | 1,000 | 2,000 | 4,000 | cupy | 2x |" in text
    assert "- jax on qr_f32:2: wrong" in text


def test_a_peer_is_timed_at_a_batch_that_it_survives(monkeypatch):
    def inv(a, invert=np.linalg.inv):
        if len(a) > 3000:
            raise MemoryError
        return invert(a)

    monkeypatch.setattr(np.linalg, "inv", inv)
    monkeypatch.setattr(worker, "_one_call_ms", lambda trial: trial.call() and 0.01)
    trial = worker.GrowingTrial(Job("inv_f32:2", "numpy", 1 << 30, "cpu"))
    trial.milliseconds()
    assert 3000 / worker.RETREAT < trial.n <= 3000
    assert trial.error() < 1e-6
