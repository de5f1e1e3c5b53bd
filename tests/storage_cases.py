"""Every f16 and bf16, and the numbers on and beside each tie between two, with the right casts."""

import ml_dtypes
import numpy as np

CASTS = """
input f16 h; input bf16 b; input u8 u; input f32[2, 3] single; input f64[2, 3] double; input i32 i;
wide = [h, b]; number = i32(u); byte = u8(i);
halves = f16(single[0]); brains = bf16(single[1]);
halves_of_doubles = f16(double[0]); brains_of_doubles = bf16(double[1]);
output wide, number, byte, halves, brains, halves_of_doubles, brains_of_doubles;
"""
BITS = np.arange(1 << 16, dtype=np.uint16)
NARROW = {"halves": np.float16, "brains": ml_dtypes.bfloat16}


def around_ties(narrow, wide):
    """Just short of, on and just past the tie that follows each number; and their roundings."""
    largest = float(ml_dtypes.finfo(narrow).max)
    here, following = (bits.view(narrow).astype(np.float64) for bits in (BITS, BITS + 1))
    beyond = np.copysign(2.0 ** np.ceil(np.log2(largest)), here)
    tie = ((here + np.where(np.abs(here) == largest, beyond, following)) / 2).astype(wide)
    numbers = np.stack([np.nextafter(tie, wide(0)), tie, np.nextafter(tie, 2 * tie)], axis=1)
    rounded = np.stack([BITS, BITS + BITS % 2, BITS + 1], axis=1).view(narrow).astype(np.float64)
    numbers[np.isinf(here)] = np.sign(here[np.isinf(here), None]) * [np.inf, np.finfo(wide).max, 0]
    rounded[np.isinf(here)] = np.sign(here[np.isinf(here), None]) * [np.inf, np.inf, 0]
    # Dropping the low bits of the NaN with the least payload would leave an infinity.
    least_nan = (wide(np.inf).view(f"u{numbers.itemsize}") + 1).view(wide)
    numbers[np.isnan(here)], rounded[np.isnan(here)] = [np.nan, -np.nan, least_nan], np.nan
    return numbers, rounded


def assert_same_numbers(got, expected, name):
    got = got.astype(np.float64)
    np.testing.assert_array_equal(got, expected, name)
    assert (np.signbit(got) == np.signbit(expected))[expected == 0].all(), name


@np.errstate(invalid="ignore", over="ignore")
def assert_casts_are_right(run):
    """`run` takes the arguments of `CASTS` by name, and gives its outputs."""
    h, b = (BITS.view(narrow) for narrow in NARROW.values())
    i = (BITS.astype(np.int32) - 2**15) * 12345
    arrays, expected = {"h": h, "b": b, "u": BITS.astype(np.uint8), "i": i}, {}
    for name, wide, suffix in (("single", np.float32, ""), ("double", np.float64, "_of_doubles")):
        numbers, rounded = zip(*(around_ties(t, wide) for t in NARROW.values()), strict=True)
        arrays[name] = np.stack(numbers, axis=1)
        expected |= {output + suffix: each for output, each in zip(NARROW, rounded, strict=True)}
    expected["wide"] = np.stack([h.astype(np.float64), b.astype(np.float64)], axis=1)
    expected |= {"number": BITS % 256, "byte": i % 256}
    got = run(arrays)
    for name, numbers in expected.items():
        assert_same_numbers(got[name], numbers, name)
