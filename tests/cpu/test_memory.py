"""Elements of any size reach the vectors and come back, wherever their arrays start and end."""

import threading

import numpy as np
import pytest
from cpu_programs import build_for_cpu, run, stated_plan

import fus
from fus_compiler.emit.files import generate, write_files
from fus_compiler.frontend.parse import parse_source
from harness import make

SIZES = (1, 2, 3, 4, 5, 8, 15, 16, 17, 40)
PRODUCTS = """
input f32[16, 16] A;
input f32[17, 35] B;
input f64[35] v;
input bool[35] keep;
uniform f32[4, 8, 16] T;
square = A @ A.T + A.T;
ragged = B.T @ B[:, ::-1];
mixed = where(keep, v, 0) @ B.T;
stacked = einsum("ijk,lk->lji", T, A);
best = B[argmax(B[:, 0])] / norm(B);
flags = keep != (v > 0);
output square, ragged, mixed, stacked, best, flags;
"""
BEYOND_THE_CACHE_BYTES = 40 << 20


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_each_size_of_element_is_transposed_both_ways(dtype, instruction_set):
    statements = [f"input {dtype}[{n}] x{n}; y{n} = x{n}[::-1] + 1;" for n in SIZES]
    source = "".join(statements) + f"output {', '.join(f'y{n}' for n in SIZES)};"
    arrays = {f"x{n}": np.arange(37 * n).reshape(37, n) for n in SIZES}
    outputs = run(build_for_cpu(source, "batch"), **arrays)
    for x, y in zip(arrays.values(), outputs.values(), strict=True):
        np.testing.assert_array_equal(y, x[:, ::-1] + 1)


def test_products_of_any_shape_and_orientation(simd, instruction_set):
    assert fus.check(build_for_cpu(PRODUCTS, simd), 35, misaligned=True).problems == ()


def test_no_access_leaves_its_array(tmp_path):
    dag = parse_source(PRODUCTS, "products", {})
    for simd in ("batch", "element"):  # In one folder, which then builds the checker once.
        write_files(generate(dag, stated_plan(dag, simd=simd)), tmp_path)
        flags = ["CXXFLAGS=-O0", "CPUFLAGS=-march=native -O0", "ARGS=-n 19 --misaligned"]
        done = make(tmp_path, "check", "SANITIZE=1", *flags)
        assert done.stdout.endswith("passed\n"), done.stderr


@pytest.mark.parametrize("misaligned", [False, True])
def test_outputs_that_bypass_the_cache_are_whole(misaligned, instruction_set):
    built = build_for_cpu("input f32[3] x; s = x @ x; P = outer(x, x); b = s > 1; output s, P, b;")
    n = BEYOND_THE_CACHE_BYTES // 53
    assert fus.check(built, n, misaligned=misaligned).problems == ()


def test_a_long_series_passes_through_a_window(instruction_set):
    source = """
    input f32[5001] a; input f64[5001, 3] b; f32[5001, 2] y; level = f32(0);
    for t in range(5001) { level = level / 2 + a[t]; y[t] = [level, f32(b[t, 2])]; }
    output y;
    """
    built = build_for_cpu(source)
    assert built.library.kernels()[0].local_bytes < 16 << 10
    assert fus.check(built, 37, misaligned=True).problems == ()


def test_a_huge_element_needs_little_stack(simd):
    built = build_for_cpu("input f32[300, 300] A; B = (A + 1) @ (A - 1).T; output B;", simd)
    A, outputs = np.arange(2 * 300 * 300).reshape(2, 300, 300) % 5, {}
    usual_bytes = threading.stack_size(256 << 10)
    thread = threading.Thread(target=lambda: outputs.update(run(built, A=A)))
    thread.start()
    threading.stack_size(usual_bytes)
    thread.join()
    np.testing.assert_array_equal(outputs["B"], (A + 1) @ (A - 1).mT)
