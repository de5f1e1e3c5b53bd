"""An `extern def` becomes one call, and the DAG carries its header into a reference that builds."""

import json
from pathlib import Path

import pytest
from program_runner import all_calls, kinds

from fus_compiler.emit import checker
from fus_compiler.frontend.parse import parse_file_and_uses
from fus_ir.diagnostics import Error
from fus_ir.files import read_dag, to_json
from fus_ir.verify import verify_dag
from harness import call

INCLUDE = Path(checker.__file__).with_name("include")
HEADER = """\
#pragma once
#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif
#include <algorithm>  /* A comment
                         of two lines. */
/*
#include "commented_out.h"
*/
#define frame 2
__host__ __device__ float helper(float x) { return frame * sqrtf(x); }
__host__ __device__ __forceinline__ void f(const float (&a)[3], float s, float (&r)[3], int& k) {
    for (k = 0; k < 3; ++k) r[k] = helper(a[k]) + s;
}
"""
DECLARATION = 'extern def f(f32[3] a, f32 s = 1) -> f32[3], i32 from "f.cuh";'


@pytest.fixture
def parse(tmp_path):
    def parse(body="y, k = f(x);", header=HEADER, declaration=DECLARATION):
        (tmp_path / "lib").mkdir(exist_ok=True)
        (tmp_path / "lib/f.cuh").write_text(header)
        (tmp_path / "lib/f.fus").write_text(f"# Declarations.\n{declaration}")
        (main := tmp_path / "p.fus").write_text(f'use "lib/f.fus"; input f32[3] x;{body} output y;')
        dag, used = parse_file_and_uses(main, {})
        assert used == [tmp_path / "lib/f.fus", tmp_path / "lib/f.cuh"]
        verify_dag(dag)
        return dag

    return parse


def compile_reference(dag, folder, name="check"):
    (source := folder / f"{name}.cpp").write_text(checker.checker_source(dag, name, "unused.h"))
    options = ["-std=c++17", "-Werror", "-DFUS_REFERENCE_ONLY", f"-I{INCLUDE}"]
    return call("c++", *options, "-c", source, cwd=folder)


def test_the_dag_carries_the_header(parse):
    dag = parse()
    assert dag.headers == {"lib/f.cuh": HEADER}
    assert dag.hash != parse(header=HEADER + "\n").hash
    assert parse("y = x;").headers == {}


def test_a_call_on_constants_is_not_folded(parse):
    [extern] = parse("y, k = f([1, 4, 9], s=2);").main.calls
    assert [arg.dtype for arg in extern.args] == ["f32", "f32"]
    assert [(r.dtype, r.shape, r.uniform) for r in extern.results] == [
        ("f32", (3,), True),
        ("i32", (), True),
    ]


def test_a_call_stays_under_its_condition(parse):
    main = parse("y = x; if x[0] > 0 { y, k = f(x); }").main
    assert "extern" not in kinds(main)
    assert "extern" in [call.kind for call in all_calls(main)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"body": "y, k = f(x[:2]);"}, r"`f` takes `a` as f32\[3\], not f32\[2\]"),
        ({"body": "y, k = f(f64(x));"}, r"`f` takes `a` as f32\[3\], not f64\[3\]"),
        ({"header": '\n #include "local.h"'}, r"f\.cuh:2:2: error: .* cannot include your files"),
        ({"declaration": DECLARATION.replace("i32", "i32[0]")}, "cannot pass an empty array"),
    ],
)
def test_refusal(parse, changes, message):
    with pytest.raises(Error, match=message):
        parse(**changes)


@pytest.mark.parametrize(
    ("field", "text", "reason"),
    [("function", "f(); g", "not a C identifier"), ("header", "g.cuh", "not among the headers")],
)
def test_an_edited_dag_is_refused(parse, tmp_path, field, text, reason):
    content = json.loads(to_json(parse()))
    content["main"]["calls"][0][field] = text
    (path := tmp_path / "p.dag.json").write_text(json.dumps(content))
    with pytest.raises(Error, match=reason):
        read_dag(path)


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("sqrtf(x)", "sqrtf(oops)", "lib/f.cuh:11:", "oops"),
        ("<algorithm>", "<no_such_header>", "lib/f.cuh:5:", "no_such_header"),
        ("int& k", "int k", "lib/f.fus:2:", "must define __host__ __device__ void f(const float"),
        ("float s", "double s", "lib/f.fus:2:", "float a1, float (&r0)[3], int& r1)"),
        ("void f(", "void g(", "lib/f.fus:2:", "f"),
    ],
)
def test_a_compile_error_points_at_the_users_file(parse, tmp_path, old, new, place, message):
    compiled = compile_reference(parse(header=HEADER.replace(old, new)), tmp_path)
    first = next(line for line in compiled.stderr.splitlines() if "error" in line)
    assert first.startswith(place) and message in first.removeprefix(place)


def test_two_programs_with_the_same_helper_link(parse, tmp_path):
    for name, header in (("one", HEADER), ("two", HEADER.replace("sqrtf", "expf"))):
        assert compile_reference(parse(header=header), tmp_path, name).stderr == ""
    assert call("c++", "-r", "one.o", "two.o", "-o", "both.o", cwd=tmp_path).returncode == 0


def test_a_template_serves_each_size(parse, tmp_path):
    header = "template <int n> void f(const float (&a)[n], float (&r)[n][2]) {}"
    declaration = 'extern def f(f32[n] a) -> f32[n, 2] from "f.cuh";'
    dag = parse("y = f(x)[0] + f(x[1:])[0];", header, declaration)
    assert compile_reference(dag, tmp_path).stderr == ""


def test_generated_lines_keep_their_numbers(parse):
    lines = checker.checker_source(parse(), "p", "p.h").splitlines()
    [number] = (n for n, line in enumerate(lines, 1) if "__BASE_FILE__" in line)
    assert lines[number - 1] == f"#line {number + 1} __BASE_FILE__"
