"""`fus_math.h` against `primitives.evaluate`, on every pair of edge values.

On emu it runs under UndefinedBehaviorSanitizer.
"""

import subprocess
from itertools import product

import numpy as np
import pytest

from edge_cases import CASES, ROWS, TYPES, assert_means_its_primitive, operands
from fus_compiler.emit.files import INCLUDE
from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.library.primitives import PRIMITIVES
from harness import nvcc_command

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


def source():
    """Every scalar stands at the start of an 8-byte slot."""
    lines = [
        '#include <stdio.h>\n#include "fus_hardware.cuh"\n#include "fus_math.h"',
        f"constexpr size_t ROWS = {ROWS}, CASES = {len(CASES)}, TYPES = {len(TYPES)};",
        "__global__ void apply(const long long* in, long long* out) {",
        "const int row = blockIdx.x * 32 + threadIdx.x;",
    ]
    for number, (op, dtype, args, result) in enumerate(CASES):
        slot, c_type = 3 * TYPES.index(dtype), C_TYPES[dtype]
        name = f"cast<{C_TYPES[result]}>" if op == "cast" else op
        lines += [
            f"{{ [[maybe_unused]] auto a = *({c_type}*)&in[{slot} * ROWS + row],",
            f"b = *({c_type}*)&in[{slot + 1} * ROWS + row];",
            f"[[maybe_unused]] int e = *(int*)&in[{slot + 2} * ROWS + row];",
            f"*({C_TYPES[result]}*)&out[{number} * ROWS + row] =",
            f"fus::{name}({', '.join(args)}); }}",
        ]
    return "\n".join([*lines, "}", MAIN])


@pytest.fixture(scope="module", params=["emu", pytest.param("cuda", marks=pytest.mark.gpu)])
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("math")
    (folder / "math.cu").write_text(source())
    if request.param == "emu":
        sanitize = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        compiler = ["g++", "-DFUS_EMU", *sanitize, INCLUDE / "fus_emu.cpp", "-x", "c++"]
    else:
        compiler = nvcc_command()
    subprocess.run([*compiler, "-std=c++17", f"-I{INCLUDE}", "math.cu"], cwd=folder, check=True)

    slots = np.zeros((3 * len(TYPES), ROWS, 8), np.uint8)
    for slot, (dtype, name) in zip(slots, product(TYPES, "abe"), strict=True):
        array = np.ascontiguousarray(operands(dtype)[name])
        slot[:, : array.itemsize] = array.view(np.uint8).reshape(ROWS, -1)
    output = subprocess.check_output([folder / "a.out"], input=slots.tobytes())
    return np.frombuffer(output, np.uint8).reshape(len(CASES), ROWS, 8)


def test_every_real_primitive_has_a_case():
    assert {op for op, *_ in CASES} == set(PRIMITIVES) - {"complex", "conj", "real", "imag"}


def test_each_operation_means_what_its_primitive_does(results):
    for slots, (op, dtype, args, result) in zip(results, CASES, strict=True):
        got = slots[:, : result.bytes].copy().view(result.numpy_name).ravel()
        assert_means_its_primitive(got, op, dtype, args, result)
