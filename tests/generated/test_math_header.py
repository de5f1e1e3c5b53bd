"""`fus_math.h` against `primitives.evaluate`, on every pair of edge values.

On emu it runs under UndefinedBehaviorSanitizer.
"""

import subprocess
from itertools import product

import numpy as np
import pytest

from fus_compiler.emit.files import INCLUDE
from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.library.primitives import PRIMITIVES, evaluate
from fus_ir.types import DType
from harness import nvcc_command

FLOATS, INTEGERS = [DType.F32, DType.F64], [DType.I32, DType.I64]
ADMITTED = {
    "number": INTEGERS + FLOATS,
    "float": FLOATS,
    "classify": FLOATS,
    "integer": INTEGERS,
    "bits": [DType.BOOL, *INTEGERS],
    "order": list(DType),
    "compare": list(DType),
}
EXACT = {"divide", "floor_divide", "remainder", "sqrt", "ldexp"}
EXPONENTS = np.array([0, 1, -1, 127, -149, 300, -1100, 2**31 - 1, -(2**31)], np.int32)

MAIN = """
int main() {
    void *in, *out;
    static unsigned long long host[ROWS * CASES];
    if (fread(host, 8, 3 * ROWS * TYPES, stdin) != 3 * ROWS * TYPES) return 1;
    if (cudaMalloc(&in, sizeof host) || cudaMalloc(&out, sizeof host)) return 1;
    if (cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice)) return 1;
    void* arguments[] = {&in, &out};
    if (cudaLaunchKernel(apply, dim3(ROWS / 32), dim3(32), arguments, 0, nullptr)) return 1;
    if (cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost)) return 1;
    fwrite(host, 1, sizeof host, stdout);
    return cudaFree(in) || cudaFree(out);
}
"""
ROWS = 1024


def edge_values(dtype):
    if dtype is DType.BOOL:
        return [False, True]
    if dtype.is_integer:
        limits = np.iinfo(dtype.numpy_name)
        return [0, 1, -1, 2, -2, 3, 4, -4, 9, -9, 31, 32, 33, 63, 64, 65, limits.min, limits.max]
    limits = np.finfo(dtype.numpy_name)
    sizes = [0.0, 0.1, 0.5, 1, 1.5, 2.5, 4, 9, 2.0**31, 2.0**63, limits.max, np.inf]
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
    yield from (("cast", source, ["a"], result) for source, result in product(DType, DType))
    yield from (("where", dtype, ["a < b", "b", "a"], dtype) for dtype in DType)
    yield from (("exponent", dtype, ["a"], DType.I32) for dtype in FLOATS)
    yield from (("ldexp", dtype, ["a", "e"], dtype) for dtype in FLOATS)


CASES = list(cases())


def source():
    """Every scalar stands at the start of an 8-byte slot."""
    lines = [
        '#include <stdio.h>\n#include "fus_hardware.cuh"\n#include "fus_math.h"',
        f"constexpr size_t ROWS = {ROWS}, CASES = {len(CASES)}, TYPES = {len(DType)};",
        "__global__ void apply(const long long* in, long long* out) {",
        "const int row = blockIdx.x * 32 + threadIdx.x;",
    ]
    for number, (op, dtype, args, result) in enumerate(CASES):
        slot, c_type = 3 * list(DType).index(dtype), C_TYPES[dtype]
        name = f"cast<{C_TYPES[result]}>" if op == "cast" else op
        lines += [
            f"{{ [[maybe_unused]] auto a = *({c_type}*)&in[{slot} * ROWS + row],",
            f"b = *({c_type}*)&in[{slot + 1} * ROWS + row];",
            f"[[maybe_unused]] int e = *(int*)&in[{slot + 2} * ROWS + row];",
            f"*({C_TYPES[result]}*)&out[{number} * ROWS + row] =",
            f"fus::{name}({', '.join(args)}); }}",
        ]
    return "\n".join([*lines, "}", MAIN])


@pytest.fixture(scope="module")
def results(target, tmp_path_factory):
    folder = tmp_path_factory.mktemp("math")
    (folder / "math.cu").write_text(source())
    if target == "emu":
        sanitize = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        compiler = ["g++", "-DFUS_EMU", *sanitize, INCLUDE / "fus_emu.cpp", "-x", "c++"]
    else:
        compiler = nvcc_command()
    subprocess.run([*compiler, "-std=c++17", f"-I{INCLUDE}", "math.cu"], cwd=folder, check=True)

    slots = np.zeros((3 * len(DType), ROWS, 8), np.uint8)
    for slot, (dtype, name) in zip(slots, product(DType, "abe"), strict=True):
        array = np.ascontiguousarray(operands(dtype)[name])
        slot[:, : array.itemsize] = array.view(np.uint8).reshape(ROWS, -1)
    output = subprocess.check_output([folder / "a.out"], input=slots.tobytes())
    return np.frombuffer(output, np.uint8).reshape(len(CASES), ROWS, 8)


def test_every_primitive_has_a_case():
    assert {op for op, *_ in CASES} == set(PRIMITIVES)


def test_each_operation_means_what_its_primitive_does(results):
    for slots, (op, dtype, args, result) in zip(results, CASES, strict=True):
        got = slots[:, : result.bytes].copy().view(result.numpy_name).ravel()
        expected = evaluate(op, [operands(dtype)[name] for name in args], result)
        name = f"{op} of {dtype} to {result}"
        if op == "power":  # On x86, the powl behind `evaluate` gives inf for this, not 0.
            expected[(operands(dtype)["a"] == -np.inf) & (operands(dtype)["b"] == -(2.0**63))] = 0
        if result.is_float and (PRIMITIVES[op].instructions >= 5 and op not in EXACT):
            limits = np.finfo(got.dtype)
            tolerance = {"rtol": 4 * limits.eps, "atol": limits.smallest_subnormal}
            np.testing.assert_allclose(got, expected, **tolerance, err_msg=name)
            continue
        np.testing.assert_array_equal(got, expected, err_msg=name)
        if result.is_float and op not in ("minimum", "maximum"):  # NumPy leaves max(0, -0) open.
            zeros = expected == 0
            assert (np.signbit(got) == np.signbit(expected))[zeros].all(), name
