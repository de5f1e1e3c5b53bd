"""The `fus` command as a user calls it: its files, its output and its exit status."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from fus import cli, machine, pieces
from fus_compiler.frontend.parse import parse_file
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
    arrays = GOOD | {"A": np.asfortranarray(GOOD["A"]).astype(">f4"), "unused": np.zeros(2)}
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
        ("A=cut.npy", "cut.npy: error: this is not a whole .npy file"),
        ("A=pickled.npy", "pickled.npy: error: this is not a whole .npy file of numbers"),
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
