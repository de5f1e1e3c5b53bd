"""`fus.compile` and the object that it returns."""

import inspect
import pickle
import sys

import numpy as np
import pytest
from array_kinds import STEP, U, compiled, step, whole_numbers

import fus
from fus_ir.files import to_json
from harness import call

A, X = whole_numbers(5, 3, 3), whole_numbers(5, 3)


def test_it_shows_what_it_is():
    program = compiled(STEP)
    arguments = "A: f32[N, 3, 3], x: f32[N, 3], U: f32[3, 3], s: f32"
    outputs = "B: f32[N, 3, 3], y: f32[N, 3]"
    assert repr(program) == f"<fus.Program program({arguments}) -> ({outputs}) on cpu>"
    assert list(inspect.signature(program).parameters) == ["A", "x", "U", "s", "out"]
    assert program.dag.outputs == ("B", "y")
    assert (program.plan.dag_hash, program.plan.target) == (program.dag.hash, "cpu")
    assert "fus_program_kernel_0" in program.source


def test_params_take_numbers_arrays_and_types(tmp_path):
    text = "param n = 1, real = f32, w = [0.0], k = 1; input real[n] x; y = x * w * k; output y;"
    (tmp_path / "scale.fus").write_text(text)
    params = {"n": np.int64(2), "real": np.float64, "w": np.array([0.1, np.inf]), "k": "1 + 1"}
    program = fus.compile(tmp_path / "scale.fus", params=params)
    assert program.name == "scale"
    assert program(np.ones((1, 2))).tolist() == [[0.2, np.inf]]


def test_a_given_plan_is_obeyed(tmp_path):
    plan = compiled(STEP, "cpu", "unfused").plan
    (tmp_path / "plan.json").write_text(to_json(plan))
    for given in (plan, tmp_path / "plan.json"):
        assert fus.compile(source=STEP, plan=given).plan == plan


def test_names_that_python_has_a_use_for():
    program = compiled("input f32 out, lambda, self; class = out + lambda; output class, self;")
    one, into = np.ones(2, np.float32), np.zeros(2, np.float32)
    assert list(inspect.signature(program).parameters) == ["out", "lambda_", "self", "out_"]
    assert program(out=one, lambda_=one, self=one, out_=(into, None)).class_.tolist() == [2, 2]
    assert into.tolist() == [2, 2]


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        ((A, X), {"U": U}, "the call lacks s\nhint: program takes A, x, U, s"),
        ((A, X, U, 2), {"t": 1}, "there is no argument t"),
        ((A, X, U), {"s": 1, "x": X}, "x is given twice"),
        ((A, X, U, 2, 3), {}, "5 arguments are too many"),
    ],
)
def test_a_wrong_call(positional, named, message):
    with pytest.raises(fus.ArgumentError, match=message):
        compiled(STEP)(*positional, **named)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a path or source="),
        ({"path": "missing.fus"}, "missing.fus: error: cannot read this file"),
        ({"source": "y = ;"}, "program.fus:1:5: error"),
        ({"source": STEP, "params": {"n": 1}}, "no param `n`"),
        ({"source": STEP, "target": "tpu"}, "no target 'tpu'\nhint: choose one of"),
        ({"source": STEP, "strategy": "best"}, "no strategy 'best'"),
    ],
)
def test_a_wrong_request(options, message):
    with pytest.raises(fus.Error, match=message):
        fus.compile(**options)


def test_programs_and_results_pickle():
    results = pickle.loads(pickle.dumps(compiled(STEP)))(A, X, U, 2)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(results)).y, step(A, X)[1])


FORKING = """
import multiprocessing, sys
import numpy as np
import fus

program = fus.compile(source=sys.argv[1], target="cpu")
arguments = np.ones((500_000, 3, 3), "f"), np.ones((500_000, 3), "f"), np.eye(3), 2

def total(_):
    return program(*arguments).y.sum(dtype=float)

before = total(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(before, *pool.map_async(total, range(2)).get(60))
print(sorted({"fus_compiler", "torch", "jax", "cupy", "dask"} & set(sys.modules)))
"""


def test_a_cached_program_imports_no_compiler_or_framework_and_survives_a_fork():
    compiled(STEP)
    done = call(sys.executable, "-c", FORKING, STEP)
    assert done.stdout.splitlines() == ["9000000.0 9000000.0 9000000.0", "[]"], done.stderr
