"""Past each limit of docs/limits.md comes a refusal that says where. At one, all stages work."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import fus
from fus_compiler.frontend.parse import parse_file, parse_source
from fus_compiler.planner.plan import make_plan
from fus_compiler.planner.stages import stages_of
from fus_ir import limits
from fus_ir.diagnostics import Position
from fus_ir.files import read_dag, read_plan
from fus_ir.verify import verify_dag
from harness import build_program
from ir.example_dag import as_dag, call, constant, edited, graph, use, value, view
from robustness.specimens import TARGETS, compiled


def refusal(read, *arguments):
    with pytest.raises(fus.Error) as caught:
        read(*arguments)
    [fault] = caught.value.diagnostics
    return fault


def chain_of_functions(depth):
    """Each is called once before the next calls it, so the parser itself never nests deeply."""
    links = (
        f"def g{n + 1}(a) {{ return g{n}(a) + k; }} y = g{n + 1}(x);" for n in range(depth - 1)
    )
    return "uniform i32 k; input f32 x; def g0(a) { return -a; }" + "".join(links) + "output y;"


def looking_up(uses, scalars):
    sums = " + ".join(f"c[k + {n}]" for n in range(uses))
    return f"input i32 k; c = arange({scalars}); y = {sums}; output y;"


PROGRAMS = {
    "name": (f"input f32 {'x' * 1025};", "more than 1,024 characters"),
    "number": (f"y = {'1' * 1025};", "more than 1,024 characters"),
    "depth": (chain_of_functions(101), "nest more than 100 deep"),
    "rows": ("table f32[1 << 20, 1 << 20, V] t;", "the limit is 17,179,869,184"),
    "axes of rows": (f"table f32[{'V, ' * 17}] t;", "17 axes"),
}


@pytest.mark.parametrize(("source", "reason"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_past_a_limit(source, reason):
    fault = refusal(parse_source, source)
    assert reason in fault.message
    assert isinstance(fault.where, Position)
    assert len(str(fault)) < 1000


def test_a_constant_counts_at_each_use(monkeypatch):
    dag = parse_source(source := looking_up(5, 100))
    monkeypatch.setattr(limits, "ALL_CONSTANT_SCALARS", 450)
    assert refusal(parse_source, source).where.column == source.rindex("[") + 1
    assert "450 scalars in all constants" in refusal(verify_dag, dag).message


def test_a_drawn_table_has_the_limit_of_a_constant_one():
    source = "table f32[V] t; y = t[0]; output y;"
    assert str(refusal(parse_source, source, "p", {"V": "1 << 63"}).where) == "-D V:1:3"


def test_tokens_are_counted_over_all_files(folder, monkeypatch):
    monkeypatch.setattr(limits, "TOKENS", 100)
    for name in "ab":
        Path(f"{name}.fus").write_text(";" * 60)
    Path("main.fus").write_text('use "a.fus"; use "b.fus";')
    assert str(refusal(parse_file, Path("main.fus")).where) == "b.fus:1:35"


def test_a_file_with_no_end_is_not_read_to_its_end():
    assert "more than 134,217,728 bytes" in refusal(parse_file, Path("/dev/zero")).message


@pytest.mark.parametrize(
    ("entry", "count"), [("{},", limits.JSON_OBJECTS), ("0,", limits.JSON_ENTRIES)]
)
@pytest.mark.parametrize("read", [read_dag, read_plan])
def test_json_of_too_many_parts_is_not_parsed(tmp_path, read, entry, count):
    (path := tmp_path / "long.json").write_text(f'{{"calls": [{entry * (count + 1)}0]}}')
    assert f"more than {count:,}" in refusal(read, path).message


def test_a_long_list_of_faults_is_read_to_the_first(tmp_path):
    (path := tmp_path / "long.json").write_text(json.dumps(summing(use("x", [-1] * 9, [0] * 9))))
    assert refusal(read_dag, path).where.endswith("view.shape[0]")


def dag_of(calls, functions=(), shape=()):
    main = graph([value("x", "f32", *shape)], calls, [use("y")])
    header = {"format": "fus.dag", "version": 1, "hash": "", "name": "p", "outputs": ["y"]}
    return header | {"main": main, "functions": dict(functions)}


def calling(count, times):
    """Functions that each call the one before."""

    def calls(function):
        names = ["x", *(f"t{n}" for n in range(times - 1)), "y"]
        return [
            call("apply", [use(names[n])], value(names[n + 1], "f32"), function=function)
            for n in range(times)
        ]

    negation = [call("elementwise", [use("x")], value("y", "f32"), op="negative")]
    bodies = [negation, *(calls(f"g{n}") for n in range(count))]
    graphs = (graph([value("x", "f32")], body, [use("y")]) for body in bodies[:-1])
    return dag_of(bodies[-1], ((f"g{n}", each) for n, each in enumerate(graphs)))


def summing(operand):
    return dag_of([call("reduce", [operand], value("y", "f32"), op="sum")])


SUM = summing(use("x"))
DAGS = [
    (calling(60, 2), "functions.g19.calls[1]", "1,048,576 calls"),
    (calling(1000, 1), "functions.g101.calls[0]", "100 levels"),
    (edited(SUM, ["main", "parameters", 0, "shape"], [2**40] * 2), ".shape", "16,777,216 entries"),
    (edited(SUM, ["main", "parameters", 0, "shape"], [1] * 17), ".shape", "16 axes"),
    (edited(SUM, ["main", "parameters", 0, "rows"], [2**40, "V"]), ".rows", "entries"),
    (summing(use("x", [2**30] * 2, [0, 0])), "args[0].view.shape", "entries"),
    (summing(use("x", [1] * 33, [0] * 33)), "args[0].view.shape", "32 axes"),
    (summing(use("x", [1], [2**64])), "args[0].view.strides", "64 bits"),
    (summing(constant("f32", *[0.5] * (2**20 + 1))), "args[0]", "scalars in a constant"),
]


@pytest.mark.parametrize(("data", "where", "reason"), DAGS, ids=[dag[2] for dag in DAGS])
def test_a_dag_past_a_limit(data, where, reason):
    fault = refusal(verify_dag, as_dag(data))
    assert fault.where.endswith(where)
    assert reason in fault.message


def test_regions_are_not_walked_entry_by_entry():
    overlapping = view([2**23] * 2, [1, 1])
    piece = use("x", overlapping["shape"], [0, 0])
    data = dag_of([call("assemble", [piece], value("y", "f32", 2**24), regions=[overlapping])])
    assert f"no region covers scalar {2**24 - 1} " in refusal(verify_dag, as_dag(data)).message


def test_a_constant_factor_is_not_spelt_out_for_each_term():
    source = "input f32[4096, 4096] A; y = A @ arange(4096 * 4).reshape(4096, 4); output y;"
    parse_source("y = 0; output y;")  # The parser's own tables are not what is measured.
    tracemalloc.start()
    parse_source(source)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 4096 * 4096


def test_a_long_line_or_name_does_not_lengthen_the_code():
    name = "x" * 1000
    source = f"input f32[9] {name}; y = sin({name}); output y; # {'-' * 100_000}"
    assert max(map(len, compiled(parse_source(source))["program.cu"].splitlines())) < 500


def test_the_deepest_and_the_longest_running_programs_compile():
    trips = "".join(f"for i{n} in range(1 << 60) {{ y = sin(y);" for n in range(20)) + "}" * 20
    updates = "".join(f"for i{n} in range(k) {{ y[i{n}] = y[k] + 1;" for n in range(30)) + "}" * 30
    for source in (
        chain_of_functions(100),
        f"input f32 y; {trips} output y;",
        f"input f32[1024] y; input i32 k; {updates} output y;",
    ):
        verify_dag(dag := parse_source(source))
        assert all("check.cpp" in compiled(dag, target) for target in TARGETS)


def test_a_kernel_of_very_many_tiles_reuses_their_memory():
    names = [f"x{n}" for n in range(120)]
    lines = "".join(f"y{n} = x{n} * {n} + x{n - 1};" for n in range(1, 120))
    source = (
        f"input f32[2] {', '.join(names)}; {lines} output {', '.join(names[1:]).replace('x', 'y')};"
    )
    tiles = make_plan(parse_source(source), "fused").kernels[0].values.values()
    assert len({tile.offset for tile in tiles if tile.place == "shared"}) < 130

    x = np.random.default_rng(0).integers(9, size=(120, 70, 2)).astype(np.float32)
    got = fus.run(build_program(source, "emu", "fused"), dict(zip(names, x, strict=True)))
    np.testing.assert_array_equal(
        [*got.values()], x[1:] * np.arange(1, 120)[:, None, None] + x[:-1]
    )


def test_a_long_chain_of_stages_repeats_only_recent_work():
    steps = "".join(f"z = z * 1.{n}1; y = y - batch.max(y * z);" for n in range(200))
    dag = parse_source(f"input f32 y, z; {steps} output y;")
    assert max(len(stage.calls) for stage in stages_of(dag, dag.main).graphs) < 140
