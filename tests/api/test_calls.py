"""A call gives the right results, or names what is wrong, on every kind of array."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from array_kinds import PICK, STEP, U, compiled, picks, step, whole_numbers

import fus


@pytest.mark.parametrize("batch", [(0,), (1,), (3,), (33,), (257,), (65_537,), (2, 5), (4, 0, 2)])
def test_any_batch(kind, batch):
    A, x = whole_numbers(*batch, 3, 3), whole_numbers(*batch, 3)
    results = compiled(STEP, kind.target)(kind.make(A), kind.make(x), s=2, U=kind.make(U))
    assert results._fields == ("B", "y")
    kind.assert_equal(results, step(A, x))


def test_a_plan_with_a_workspace(kind):
    A, x = whole_numbers(70, 3, 3), whole_numbers(70, 3)
    program = compiled(STEP, kind.target, "unfused")
    kind.assert_equal(program(kind.make(A), kind.make(x), U, 2), step(A, x))


VIEWS = {
    "transposed": lambda a: a[:20].mT,
    "every other": lambda a: a[::2],
    "misaligned": lambda a: a[1:21],
    "reversed": lambda a: a.flip(0)[:20] if hasattr(a, "flip") else a[::-2],
    "a window": lambda a: a.reshape(20, 6, 3)[:, 2:5],
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides(kind, view):
    A, x = VIEWS[view](kind.make(whole_numbers(40, 3, 3))), whole_numbers(20, 3)
    results = compiled(STEP, kind.target)(A, kind.make(x), kind.make(U).T, 2)
    kind.assert_equal(results, step(kind.read(A), x, U.T))


def test_numpy_arrays_that_are_broadcast_swapped_or_unaligned():
    A, x = whole_numbers(3, 3), whole_numbers(5, 3)
    unaligned = np.frombuffer(b" " + x.tobytes(), np.float32, offset=1).reshape(5, 3)
    for odd in (unaligned, x.astype(">f4")):
        y = compiled(STEP)(np.broadcast_to(A, (5, 3, 3)), odd, U.astype(">f4"), 2).y
        np.testing.assert_array_equal(y, step(A, x)[1], strict=True)


@pytest.mark.parametrize(
    ("given", "s"),
    [(U.tolist(), 0.1), (U.astype(int), np.float64(0.1)), (U.astype(float), np.float32(0.1))],
)
def test_uniforms_from_numbers_lists_and_host_arrays(kind, given, s):
    A, x = whole_numbers(5, 3, 3), whole_numbers(5, 3)
    results = compiled(STEP, kind.target)(kind.make(A), kind.make(x), given, s)
    kind.assert_equal(results, step(A, x, U, np.float32(0.1)))


def test_a_host_uniform_is_read_at_each_call(kind):
    A, x, changing = whole_numbers(5, 3, 3), whole_numbers(5, 3), U.copy()
    program = compiled(STEP, kind.target)
    for more in range(3):
        changing[...] = U + more
        kind.assert_equal(program(kind.make(A), kind.make(x), changing, 2), step(A, x, U + more))


WRONG = [
    ({"A": np.ones((4, 3, 3), np.float16)}, "A must be f32[N, 3, 3], but holds float16"),
    ({"A": np.ones((4, 3, 3), np.int32)}, "A must be f32[N, 3, 3], but holds int32"),
    ({"A": whole_numbers(4, 3, 2)}, "A must be f32[N, 3, 3], but has the shape [4, 3, 2]"),
    ({"A": U}, "hint: an input has a leading axis"),
    ({"x": whole_numbers(2, 2, 3)}, "A has 4, x has 2 x 2"),
    ({"x": [[1, 2, 3]] * 4}, "not list\nhint: a call's inputs are arrays of one kind"),
    ({"U": whole_numbers(4, 3, 3)}, "hint: a uniform is given once"),
    ({"U": [[1, 2], [3]]}, "U must be f32[3, 3]: "),
    ({"s": 1e300}, "s holds 1e+300, which does not fit f32"),
    ({"s": 1j}, "s must be f32, but holds complex128"),
    ({"s": "2"}, "s must be numbers, a host array or "),
    ({"s": None}, "not NoneType"),
]


@pytest.mark.parametrize(("change", "message"), WRONG)
def test_a_wrong_argument_is_named(kind, change, message):
    arguments = {"A": whole_numbers(4, 3, 3), "x": whole_numbers(4, 3), "U": U, "s": 2} | change
    made = {name: kind.make(a) if isinstance(a, np.ndarray) else a for name, a in arguments.items()}
    with pytest.raises(fus.ArgumentError, match=re.escape(message)):
        compiled(STEP, kind.target)(**made)


def test_a_host_array_is_never_rounded(kind):
    A, x = kind.make(whole_numbers(4, 3, 3)), kind.make(whole_numbers(4, 3))
    with pytest.raises(fus.ArgumentError, match=r"U must be .* holds float64\nhint: .* rounded"):
        compiled(STEP, kind.target)(A, x, np.full((3, 3), 0.1), 2)


def test_numbers_keep_their_kind_and_must_fit():
    program = compiled("uniform i32 k; uniform bool b; y = k + b; output y;")
    assert program(2, True) == 3
    for k, b, message in [(2.0, True, "k .* float64"), (2**31, True, "fit"), (2, 1, "b .* int64")]:
        with pytest.raises(fus.ArgumentError, match=message):
            program(k, b)


def test_a_fault_names_its_line_and_the_lowest_element(kind):
    program = compiled(PICK, kind.target)
    x, i = picks(300, 299, 70)
    with pytest.raises(fus.ElementError, match=r"(?s)^program.fus:2:.*element 70\n.*x\[i\]"):
        program(kind.make(x.reshape(3, 100, 3)), kind.make(i.reshape(3, 100)), 2)
    results = program(*map(kind.make, picks(300)), 2)
    kind.assert_equal(results, (np.full(300, 2, np.float32), np.float32(4)))


def test_a_uniform_output_comes_with_no_elements(kind):
    results = compiled(PICK, kind.target)(*map(kind.make, picks(0)), 2)
    kind.assert_equal(results, (np.zeros(0, np.float32), np.float32(4)))


def test_threads_call_one_program_at_once(kind):
    A, x = whole_numbers(3000, 3, 3), whole_numbers(3000, 3)
    program = compiled(STEP, kind.target, "unfused")
    with ThreadPoolExecutor(4) as pool:
        calls = pool.map(lambda s: program(kind.make(A), kind.make(x), U, s), range(12))
        for s, results in enumerate(calls):
            kind.assert_equal(results, step(A, x, U, s))
