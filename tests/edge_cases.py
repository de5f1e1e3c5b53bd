"""Every real operation on every pair of edge values, and what `primitives.evaluate` gives."""

from itertools import product

import numpy as np

from fus_compiler.library.primitives import PRIMITIVES, evaluate
from fus_ir.types import DType

FLOATS, INTEGERS = [DType.F32, DType.F64], [dtype for dtype in DType if dtype.is_integer]
TYPES = [DType.BOOL, *INTEGERS, *FLOATS]
ADMITTED = {
    "number": INTEGERS + FLOATS,
    "float": FLOATS,
    "classify": FLOATS,
    "integer": INTEGERS,
    "bits": [DType.BOOL, *INTEGERS],
    "order": TYPES,
    "compare": TYPES,
}
EXACT = {"divide", "floor_divide", "remainder", "sqrt", "ldexp"}
EXPONENTS = np.array([0, 1, -1, 127, -149, 300, -1100, 2**31 - 1, -(2**31)], np.int32)
ROWS = 1024


def edge_values(dtype):
    if dtype is DType.BOOL:
        return [False, True]
    if dtype.is_integer:
        limits = np.iinfo(dtype.numpy_name)
        small = [0, 1, -1, 2, -2, 3, 4, -4, 9, -9, 31, 32, 33, 63, 64, 65]
        if dtype.is_unsigned:
            return [n % (limits.max + 1) for n in small] + [limits.max // 2, limits.max // 2 + 1]
        return [*small, limits.min, limits.max]
    limits = np.finfo(dtype.numpy_name)
    sizes = [
        0.0,
        0.1,
        0.5,
        1,
        1.5,
        2.5,
        4,
        9,
        2.0**31,
        2.0**32,
        2.0**63,
        2.0**64,
        limits.max,
        np.inf,
    ]
    return [np.nan, *(sign * x for x in [*sizes, limits.smallest_subnormal] for sign in (1, -1))]


def operands(dtype):
    pairs = np.array(list(product(edge_values(dtype), repeat=2)), dtype.numpy_name)
    a, b = np.resize(pairs, (ROWS, 2)).T
    return {"a": a, "b": b, "e": np.resize(EXPONENTS, ROWS), "a < b": a < b}


def cases():
    """(op, type of the arguments, their names, type of the result)."""
    for op, primitive in PRIMITIVES.items():
        for dtype in ADMITTED.get(primitive.rule, []):
            result = DType.BOOL if primitive.rule in ("compare", "classify") else dtype
            yield op, dtype, ["a", "b"][: primitive.arity], result
    yield from (("cast", source, ["a"], result) for source, result in product(TYPES, TYPES))
    yield from (("where", dtype, ["a < b", "b", "a"], dtype) for dtype in TYPES)
    yield from (("exponent", dtype, ["a"], DType.I32) for dtype in FLOATS)
    yield from (("ldexp", dtype, ["a", "e"], dtype) for dtype in FLOATS)


CASES = list(cases())


def assert_means_its_primitive(got, op, dtype, args, result):
    expected = evaluate(op, [operands(dtype)[name] for name in args], result)
    name = f"{op} of {dtype} to {result}"
    if op == "power":  # On x86, the powl behind `evaluate` gives inf for this, not 0.
        expected[(operands(dtype)["a"] == -np.inf) & (operands(dtype)["b"] == -(2.0**63))] = 0
    if result.is_float and (PRIMITIVES[op].instructions >= 5 and op not in EXACT):
        limits = np.finfo(got.dtype)
        tolerance = {"rtol": 4 * limits.eps, "atol": limits.smallest_subnormal}
        # Infinity is one rounding past the largest number.
        ends = np.abs(expected) == limits.max
        got = np.where(ends, np.clip(got, limits.min, limits.max), got)
        np.testing.assert_allclose(got, expected, **tolerance, err_msg=name)
        return
    np.testing.assert_array_equal(got, expected, err_msg=name)
    if result.is_float and op not in ("minimum", "maximum"):  # NumPy leaves max(0, -0) open.
        zeros = expected == 0
        assert (np.signbit(got) == np.signbit(expected))[zeros].all(), name
