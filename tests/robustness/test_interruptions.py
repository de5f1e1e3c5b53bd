"""A full disk, too little memory and Ctrl-C spoil no file and no cache, and show no traceback."""

import resource
import sys
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import fus
from fus.cache import cached
from fus_compiler.emit.files import BANNER, write_files
from fus_compiler.frontend.parse import parse_file
from fus_compiler.planner.plan import make_plan
from fus_ir.files import to_json, write_text

RUN = "fus", "run", "twice.fus", "--target", "cpu", "--in", "in.npz"


@pytest.fixture(autouse=True)
def program(folder):
    Path("twice.fus").write_text("input f32[3] x; y = 2 * x; output y;")
    np.savez("in.npz", x=np.ones((100_000, 3), np.float32))
    dag = parse_file(Path("twice.fus"))
    write_text(Path("dag.json"), to_json(dag))
    write_text(Path("plan.json"), to_json(make_plan(dag)))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def with_room_for(size_bytes):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


@pytest.mark.parametrize(
    ("words", "room_bytes"),
    [
        (("parse", "twice.fus", "-o", "dag.json"), 100),
        (("plan", "dag.json", "--target", "cpu", "-o", "plan.json"), 100),
        (("gen", "dag.json", "plan.json", "-o", "."), 8000),
        ((*RUN, "--out", "y=out.npy"), 1_000_000),
        pytest.param((*RUN, "--out", "out.npz"), 1_000_000, marks=pytest.mark.long),
    ],
)
def test_a_full_disk_leaves_everything_as_it_was(folder, command, words, room_bytes):
    before = contents(folder)
    done = command(*words, prepare=with_room_for(room_bytes))
    assert done.returncode == 1
    assert done.stderr.endswith(": error: cannot write this file: File too large\n")
    assert contents(folder) == before


@pytest.mark.long
def test_a_build_that_is_cut_short_is_done_again(folder, command, tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text('#!/bin/sh\ncase "$CUT $*" in yes*-shared*) kill -INT 0;; esac\ng++ "$@"\n')
    compiler.chmod(0o755)
    places = {"FUS_CACHE": str(tmp_path / "cache"), "TMPDIR": str(folder), "CXX": str(compiler)}
    run, before = partial(command, *RUN, "--out", "out.npz", **places), contents(folder)

    interrupted = run(CUT="yes")
    assert (interrupted.returncode, interrupted.stderr) == (130, "")
    full = run(prepare=with_room_for(1000))
    assert (full.returncode, full.stderr) == (1, "error: File too large\n")
    assert contents(folder) == before
    assert run().returncode == 0
    assert (np.load("out.npz")["y"] == 2).all()


def interrupted_at_each_line(work, prepare):
    """Yields after each try. Only lines of fus's own are interrupted."""
    for last in count(1):
        lines = count(1)

        def trace(frame, event, _, lines=lines, last=last):
            if not frame.f_globals["__name__"].startswith("fus"):
                return None
            if event == "line" and next(lines) == last:
                raise KeyboardInterrupt
            return trace

        prepare()
        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            work()
            assert last > 10
            return
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(earlier)
        yield


def test_an_interrupted_folder_has_whole_files_and_a_new_makefile_only_if_finished():
    old, new = (dict.fromkeys(("p.cu", "host.cpp", "Makefile"), f"{BANNER}\n{age}") for age in "01")
    write = partial(write_files, folder=Path("gen"))
    write(new)
    for _ in interrupted_at_each_line(partial(write, new), partial(write, old)):
        found = {name: Path("gen", name).read_text() for name in new}
        assert all(found[name] in (old[name], new[name]) for name in new)
        assert found == new or found["Makefile"] == old["Makefile"]


def test_an_interrupted_cache_entry_is_whole_or_is_made_again(tmp_path, monkeypatch):
    folders = (str(tmp_path / f"cache{number}") for number in count())
    fetch = partial(cached, "recipe", ".so", lambda: b"content")
    for _ in interrupted_at_each_line(
        fetch, lambda: monkeypatch.setenv("FUS_CACHE", next(folders))
    ):
        assert fetch().content == b"content"


def test_too_little_memory_is_an_error_after_which_all_still_works(target):
    source = "y = f32(batch.index()) + zeros(1024); output y;"
    program = fus.compile(source=source, target=target)
    dag = parse_file(Path("twice.fus"))
    built = fus.build(dag, make_plan(dag, target=target, arch=fus.default_arch(target)))
    with pytest.raises((fus.Error, MemoryError), match=r"allocate|memory"):
        program(n=2**36)
    with pytest.raises(fus.Error, match="memory"):
        fus.bench(built, 2**40)
    assert program(n=3)[2, 7] == 2
    assert fus.check(built, 5).passed


@pytest.mark.gpu
def test_a_workspace_beyond_the_gpus_memory_is_an_error_and_leaves_no_file(folder, command):
    Path("sorts.fus").write_text("y = batch.max(batch.sort(-batch.index())); output y;")
    run = partial(command, "fus", "run", "sorts.fus", "--target", "cuda", "--out", "out.npz", "-n")
    before = contents(folder)
    done = run(str(2**36))
    assert done.returncode == 1
    assert "memory" in done.stderr and "Traceback" not in done.stderr
    assert contents(folder) == before
    assert run("5").returncode == 0
    assert np.load("out.npz")["y"] == 0
