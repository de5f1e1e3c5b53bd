"""With `out=`, results are as if all arguments were read first, whatever overlaps."""

import tracemalloc

import numpy as np
import pytest
from array_kinds import STEP, WRITABLE, U, compiled, open_kind, step, whole_numbers

import fus

N = 1031
CROSSED = "input f32[3] a, b; p = flip(b) + 1; q = roll(a, 1) * p; output p, q;"


@pytest.fixture(params=WRITABLE)
def kind(request):
    return open_kind(request.param)


@pytest.mark.parametrize("strategy", ["auto", "unfused"])
def test_in_place(kind, strategy):
    A, x = whole_numbers(N, 3, 3), whole_numbers(N, 3)
    out = kind.make(A), kind.make(x)
    results = compiled(STEP, kind.target, strategy)(*out, U, 2, out=out)
    assert results.B is out[0] and results.y is out[1]
    kind.assert_equal(out, step(A, x))


@pytest.mark.parametrize("strategy", ["auto", "unfused"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_in_place_of_another_input(kind, strategy, order):
    a, b = whole_numbers(2, N, 3)
    given = kind.make(a), kind.make(b)
    results = compiled(CROSSED, kind.target, strategy)(*given, out=[given[k] for k in order])
    kind.assert_equal(results, (b[:, ::-1] + 1, np.roll(a, 1, 1) * (b[:, ::-1] + 1)))


def test_in_place_on_large_elements(kind):
    A = whole_numbers(37, 24, 24)
    given = kind.make(A)
    compiled("input f32[24, 24] A; A = A.T @ A; output A;", kind.target)(given, out=given)
    kind.assert_equal([given], [A.mT @ A])


def test_in_place_of_a_series_that_a_later_loop_streams(kind):
    source = """
    input f32[500] z;
    input f32 x;
    f32[500] ramp;
    for t in range(500) { ramp[t] = x + t; }
    for t in range(500) { x += z[t] * (t % 2); }
    output ramp, x;
    """
    z, x = whole_numbers(37, 500), whole_numbers(37)
    given = kind.make(z), kind.make(x)
    results = compiled(source, kind.target)(*given, out=(given[0], None))
    kind.assert_equal(
        results, (x[:, None] + np.arange(500, dtype="f4"), x + z[:, 1::2].sum(axis=1))
    )


OVERLAPS = {
    "one element on": lambda whole: (whole[:-1], whole[1:]),
    "one element back": lambda whole: (whole[1:], whole[:-1]),
    "transposed": lambda whole: (whole[1:], whole[1:].mT),
    "from a transposed view": lambda whole: (whole[1:].mT, whole[1:]),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_partial_overlap(kind, overlap):
    A, B = OVERLAPS[overlap](kind.make(whole_numbers(N + 1, 3, 3)))
    x = whole_numbers(N, 3)
    expected = step(kind.read(A), x)
    results = compiled(STEP, kind.target)(A, kind.make(x), U, 2, out=(B, None))
    kind.assert_equal((B, results.y), expected)


def test_a_smaller_output_at_the_start_of_an_input_and_a_uniform_inside_an_output(kind):
    A, x, B = whole_numbers(N, 3, 3), whole_numbers(N, 3), kind.make(np.tile(U, (N, 1, 1)))
    given = kind.make(A)
    out = B, given.reshape(-1, 3)[:N]
    compiled(STEP, kind.target)(given, kind.make(x), B[0], 2, out=out)
    kind.assert_equal(out, step(A, x))


def test_wrong_destinations_are_refused(kind):
    program = compiled(CROSSED, kind.target)
    a, b, spare = (kind.make(whole_numbers(4, 3)) for _ in range(3))
    for out, message in [
        (spare, "for each of p, q"),
        ((spare, spare), "for p and q overlap"),
        ((spare[:3], None), r"out for p must be float32\[4, 3\], not float32\[3, 3\]"),
        ((None, kind.make(np.ones((4, 3)))), r"out for q must be .* not float64"),
        ((None, [1]), "out for q must be .* not list"),
    ]:
        with pytest.raises(fus.ArgumentError, match=message):
            program(a, b, out=out)


def test_a_read_only_destination_is_refused():
    a = whole_numbers(4, 3)
    for out in (np.broadcast_to(a[0], (4, 3)), np.frombuffer(a.tobytes(), "f").reshape(4, 3)):
        with pytest.raises(fus.ArgumentError, match="out for p is read-only or broadcast"):
            compiled(CROSSED)(a, a, out=(out, None))


@pytest.mark.parametrize("target", ["cpu", "emu"])
def test_a_fused_program_works_in_place_with_no_copy(target):
    program, A, x = compiled(STEP, target), whole_numbers(20_000, 3, 3), whole_numbers(20_000, 3)
    program(A[:1], x[:1], U, 2)
    tracemalloc.start()
    program(A, x, U, 2, out=(A, x))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < x.nbytes
