"""The `fus` command as a user calls it: its files, its output and its exit status."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from fus import Error, cli, machine, pieces
from fus.data_files import DataFile, read_arguments
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_file, parse_source
from fus_compiler.planner.plan import make_plan
from fus_ir.files import to_json

SOURCE = """param k = 2;
input f32[2, 3] A;
input i32 count;
uniform f32 scale;
file = A * scale * k + count;
output file;
"""
GOOD = {
    "A": np.arange(24, dtype=np.float32).reshape(4, 2, 3),
    "count": np.arange(4, dtype=np.int32),
    "scale": np.float32(0.5),
}
EXPECTED = GOOD["A"] + GOOD["count"][:, None, None]


@pytest.fixture
def fus(tmp_path, monkeypatch, capsys):
    """Calls the command in a folder that holds p.fus. Returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    Path("p.fus").write_text(SOURCE)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["fus", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code, *capsys.readouterr()

    return call


def test_run_takes_an_npz_however_it_was_saved(fus, target):
    arrays = GOOD | {"A": np.asfortranarray(GOOD["A"]).astype(">f4"), "unused": np.array({})}
    np.savez_compressed("in.npz", **arrays)
    assert fus(f"run p.fus --in in.npz --out sub/result --target {target}") == (0, "", "")
    np.testing.assert_array_equal(np.load("sub/result")["file"], EXPECTED)


def test_run_takes_and_gives_npy_files_a_piece_at_a_time(fus, target, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 160)
    np.savez("in.npz", **GOOD | {"A": GOOD["A"] * 0})
    np.save("a.npy", np.asfortranarray(GOOD["A"]).astype(">f8"))
    line = f"run p.fus A=a.npy --in in.npz --out file=a.npy --out all.npz --target {target}"
    assert fus(line) == (0, "", "note: converted A from float64 to float32\n")
    np.testing.assert_array_equal(np.load("a.npy"), EXPECTED.astype("f4"), strict=True)
    np.testing.assert_array_equal(np.load("all.npz")["file"], EXPECTED)
    assert fus("check p.fus --in in.npz --in A=a.npy")[0] == 0


@pytest.mark.parametrize("batch", [(0,), (2, 2)])
def test_run_takes_any_batch_axes(fus, batch):
    np.savez("in.npz", A=np.ones((*batch, 2, 3), "f4"), count=np.ones(batch, "i4"), scale=1)
    assert fus("run p.fus --in in.npz --out file=out.npy")[0] == 0
    np.testing.assert_array_equal(np.load("out.npy"), np.full((*batch, 2, 3), 3, "f4"), strict=True)
    assert fus("run p.fus --in in.npz")[1].startswith(f"file: f32{[*batch, 2, 3]}")


def test_a_fault_in_a_late_piece_is_numbered_in_the_batch_and_leaves_no_file(fus, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 64)
    Path("pick.fus").write_text("input i32 i; y = [1, 2][i]; output y;")
    np.save("i.npy", 2 * (np.arange(100, dtype=np.int32) == 77).astype(np.int32).reshape(50, 2))
    status, _, errors = fus("run pick.fus i=i.npy --out y=y.npy")
    assert (status, "in element 77\n" in errors) == (1, True)
    assert sorted(path.name for path in Path().iterdir()) == ["i.npy", "p.fus", "pick.fus"]


SHARES = """input f32 x; input i32 i; table f32[V] weights;
share = batch.cumsum(x) - batch.max(x); large = batch.filter(x > 2, batch.index());
load = batch.scatter_add(V, i, x * weights[i]);
output share, large, load;"""


@pytest.mark.parametrize("piece_bytes", [100, 1 << 20])
def test_run_gives_the_whole_batchs_results_from_pieces(fus, monkeypatch, piece_bytes):
    monkeypatch.setattr(pieces, "PIECE_BYTES", piece_bytes)
    Path("q.fus").write_text(SHARES)
    x, i = np.arange(90.0).reshape(45, 2) % 7, np.arange(90).reshape(45, 2) % 3
    np.save("x.npy", np.asfortranarray(x))
    np.savez("in.npz", i=i, weights=[1, 2, 3, 4])
    line = "run q.fus x=x.npy --in in.npz --out large=large.npy --out all.npz --reproducible"
    assert fus(line)[0] == 0
    saved = np.load("all.npz")
    np.testing.assert_array_equal(saved["share"], x.cumsum().reshape(45, 2) - 6)
    np.testing.assert_array_equal(saved["load"], np.bincount(i.flat, (x * (i + 1)).flat, 4))
    for large in (saved["large"], np.load("large.npy")):
        np.testing.assert_array_equal(large, np.flatnonzero(x > 2), strict=True)


def test_run_never_sorts_a_piece_alone(fus, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 16)
    Path("q.fus").write_text("input f32 x; y = batch.sort(x); output y;")
    np.save("x.npy", -np.arange(99, dtype="f4"))
    assert fus("run q.fus x=x.npy --out y=y.npy")[0] == 0
    np.testing.assert_array_equal(np.load("y.npy"), np.arange(-98, 1))


def test_a_program_with_no_input_takes_n_and_the_size_of_its_drawn_table(fus):
    Path("q.fus").write_text("table f32[V] t; y = batch.index() + V; u = t * 2; output y, u;")
    shown = fus("run q.fus -n 3 -D V=40")[1]
    assert "y: i64[3], the first 2 elements\n  [40 41]\nu: f32[40], the first 2 rows" in shown
    assert fus("check q.fus -n 3 -D V=40")[1].startswith("q: N = 3, V = 40 on ")
    np.savez("in.npz", t=np.ones(5, "f4"))
    assert "no input to tell N\nhint: give it with -n" in fus("run q.fus --in in.npz")[2]
    assert "[5 6]" in fus("run q.fus --in in.npz -n 2")[1]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_tables_and_every_type_may_be_swapped_and_in_fortran_order(fus, version):
    Path("q.fus").write_text(
        "input u64 i; input f16[2] h; table c64[R, C] t; y = t[i, 1] * h; output y;"
    )
    i, h, t = np.arange(3), np.arange(6).reshape(3, 2), np.arange(6).reshape(3, 2) + 1j
    for name, array in {"i": i.astype(">u8"), "h": h.astype(">f2"), "t": t.astype(">c8")}.items():
        with open(f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, np.asfortranarray(array), version)
    assert fus("run q.fus t=t.npy i=i.npy h=h.npy --out y=y.npy") == (0, "", "")
    np.testing.assert_array_equal(np.load("y.npy"), (t[:, 1:] * h).astype("c8"), strict=True)
    assert version != (1, 0) or fus("check q.fus t=t.npy i=i.npy h=h.npy")[0] == 0


def test_bf16_is_read_from_floats_or_its_bits_and_saved_as_f32(fus):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    Path("q.fus").write_text("input bf16 a, b; y = bf16(a + b); output y;")
    np.savez("in.npz", a=np.array([1.001, 2.0**100]), b=np.array([0.5, 1], bfloat16))
    line = "run q.fus --in in.npz --out y=y.npy --out all.npz"
    assert fus(line) == (0, "", "note: converted a from float64 to bfloat16\n")
    for y in (np.load("y.npy"), np.load("all.npz")["y"]):
        np.testing.assert_array_equal(y, np.array([1.5, 2.0**100], "f4"), strict=True)


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_file_that_is_cut_or_damaged_anywhere_gets_its_path_and_a_reason(tmp_path, save):
    path = tmp_path / ("x.npy" if save is np.save else "x.npz")
    files = [DataFile(path, "arr_0" if save is np.save else None)]
    arguments = ports(parse_source("input f32 arr_0; y = arr_0 * 2; output y;"))
    save(path, np.arange(9, dtype="f4"))
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(Error, match=r"x\.np.: error: this is not a whole .*: \w"):
            read_arguments(arguments, files)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            read_arguments(arguments, files)
        except Error as error:
            assert str(error).startswith(f"{path}: error: ")


def test_long_work_shows_a_bar_on_a_terminal(fus, monkeypatch):
    monkeypatch.setattr(pieces, "QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "100%" in fus("run p.fus --out out.npz")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("B=a.npy", "the program has no argument B\nhint: it has A, count, scale"),
        ("--out y=y.npy", "the program has no output y"),
        ("--out file=x.npy --out file=y.npy", "twice"),
        ("A=missing.npy", "missing.npy: error: cannot read this file"),
        ("A=cut.npy", "cut.npy: error: this is not a whole .npy file of numbers: it ends before"),
        ("A=pickled.npy", ".npy file of numbers: it holds pickled objects"),
        ("count=a.npy", "a.npy: error: count must be i32[N], but holds float32"),
        ("-n 5", "N is given as 5, but the inputs have 4 elements"),
    ],
)
def test_a_wrong_npy_file_or_name_is_refused(fus, line, message):
    np.savez("in.npz", **GOOD)
    np.save("a.npy", GOOD["A"])
    np.save("pickled.npy", np.array([{}]))
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-8])
    status, _, errors = fus(f"run p.fus --in in.npz {line}")
    assert status == 1
    assert message in errors


def test_run_says_what_it_converts(fus):
    np.savez("in.npz", A=GOOD["A"].astype(int), count=np.arange(4, dtype=np.uint8), scale=0.25)
    status, _, notes = fus("run p.fus --in in.npz --out out.npz -D k=4")
    assert status == 0
    assert notes.splitlines() == [
        "note: converted A from int64 to float32",
        "note: converted count from uint8 to int32",
        "note: converted scale from float64 to float32",
    ]
    np.testing.assert_array_equal(np.load("out.npz")["file"], EXPECTED)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"scale": None, "Scale": 1},
            "no array scale, of type f32\nhint: the program does not use Scale",
        ),
        ({"A": GOOD["A"].mT}, "A must be f32[N, 2, 3], but has the shape [4, 3, 2]"),
        ({"A": GOOD["A"][0]}, "hint: an input has a leading axis"),
        ({"scale": np.ones(4)}, "hint: a uniform is given once"),
        ({"count": np.arange(5)}, "number of elements: A has 4, count has 5"),
        ({"count": np.ones(4)}, "count must be i32[N], but holds float64"),
        ({"count": np.full(4, 2**31)}, "count holds 2147483648, which does not fit i32"),
        ({"scale": 1e300}, "scale holds 1e+300, which does not fit f32"),
        ({"scale": 1j}, "but holds complex128"),
        ({"scale": np.array({}, object)}, "cannot read scale: it holds pickled objects"),
    ],
)
def test_wrong_data_is_named_and_leaves_earlier_output_whole(fus, change, message):
    np.savez("in.npz", **{name: a for name, a in (GOOD | change).items() if a is not None})
    Path("out.npz").write_text("earlier")
    status, _, errors = fus("run p.fus --in in.npz --out out.npz")
    assert status == 1
    assert errors.startswith("in.npz: error: ")
    assert message in errors
    assert Path("out.npz").read_text() == "earlier"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run missing.fus", 1, "missing.fus: error: cannot read this file"),
        ("run p.fus --in missing.npz", 1, "missing.npz: error: cannot read this file"),
        ("run p.fus --in p.fus", 1, "p.fus: error: this is not a whole .npz file"),
        ("run p.fus --out p.fus/out.npz", 1, "p.fus/out.npz: error: cannot write this file"),
        ("check p.fus --plan missing.json", 1, "missing.json: error: cannot read this file"),
        ("check p.fus -n -1", 2, "-n"),
        ("bench p.fus -n 0", 2, "at least one element"),
        ("run p.fus --target tpu", 2, "--target"),
        ("run p.fus --plan p.json --strategy fused", 2, "a plan has its own strategy"),
        ("run p.fus --plan p.json --arch sm_80", 2, "--arch"),
        ("run p.fus --target emu --arch sm_1", 1, "unknown architecture 'sm_1'"),
        ("schema kernel", 2, "dag"),
    ],
)
def test_a_fault_has_its_status_and_message(fus, line, status, message):
    got, _, errors = fus(line)
    assert got == status
    assert message in errors


def test_cuda_with_no_gpu_says_what_to_do(fus, monkeypatch):
    monkeypatch.setattr(machine, "gpu_capability", lambda: None)
    status, _, errors = fus("check p.fus --target cuda")
    assert status == 1
    assert "hint: install NVIDIA's driver, or use the target cpu" in errors


def test_run_with_no_data_draws_some_and_shows_the_start(fus):
    status, shown, notes = fus("run p.fus -n 5")
    assert status == 0
    assert shown.startswith("file: f32[5, 2, 3], the first 2 elements\n")
    assert "drawn at random" in notes


def test_check_passes_on_drawn_and_given_data_and_fails_on_nothing_finite(fus, target):
    status, shown, _ = fus(f"check p.fus --target {target}")
    assert (status, shown.splitlines()[-1]) == (0, "passed")

    np.savez("in.npz", **GOOD)
    report = json.loads(fus(f"check p.fus --in in.npz -n 77 --json --target {target}")[1])
    assert (report["passed"], report["n"], report["relative_errors"]) == (True, 77, {"file": 0})

    np.savez("in.npz", **GOOD | {"scale": np.float32("nan")})
    status, shown, _ = fus(f"check p.fus --in in.npz --target {target}")
    assert (status, shown.splitlines()[-1]) == (1, "FAILED")


def test_bench_obeys_a_plan_and_refuses_another_programs(fus, target):
    plan = make_plan(parse_file(Path("p.fus"), {}), "unfused", target, machine.default_arch(target))
    Path("p.json").write_text(to_json(plan))
    report = json.loads(fus("bench p.fus --plan p.json -n 100 --json")[1])
    assert (report["target"], report["traffic_bytes"]) == (target, 100 * 52 + 4)
    assert len(report["kernels"]) == len(plan.kernels) > 1
    assert report["share_of_copy"] == report["copy_ms"] / report["ms"]

    status, _, errors = fus("bench p.fus --plan p.json -D k=3")
    assert status == 1
    assert errors.startswith("p.json: dag_hash: error: ")
    assert "this plan is not reproducible" in fus("run p.fus --plan p.json --reproducible")[2]


def test_an_index_out_of_range_names_its_line_and_the_lowest_element(fus, target):
    Path("pick.fus").write_text("input f32[3] x; input i32 i;\ny = x[i];\noutput y;\n")
    indices = np.zeros(300, np.int32)
    indices[[5, 70, 299]] = -3, 3, -4
    np.savez("in.npz", x=np.ones((300, 3), np.float32), i=indices)
    for command in ("run", "check"):
        status, _, errors = fus(f"{command} pick.fus --in in.npz --target {target}")
        assert status == 1
        assert errors.startswith("pick.fus:2:")
        assert "error: an index is out of range in element 70\n    y = x[i];\n" in errors


@pytest.mark.parametrize("file", ["dag", "plan"])
def test_schema_prints_json_schema(fus, file):
    assert json.loads(fus(f"schema {file}")[1])["properties"]["format"]["const"] == f"fus.{file}"
