"""`fus-parse` and the files that it reads: overrides, `use`, encodings and dependencies."""

import subprocess
import sys
from pathlib import Path

import pytest
from program_runner import parse

from fus_compiler.frontend.grammar import tables
from fus_compiler.frontend.parse import parse_file
from fus_ir.diagnostics import Error
from fus_ir.files import read_dag, to_json

MAIN = 'use "my lib/twice.fus";\nparam n = 2;\ninput f32[n] größe;\ny = twice(größe);\noutput y;\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src/my lib").mkdir(parents=True)
    files = {
        "main.fus": MAIN,
        "my lib/twice.fus": 'use "../add.fus";' * 2 + "\ndef twice(x) { return add(x, x); }",
        "add.fus": "def add(a, b) { return a + b; }",
    }
    for name, text in files.items():
        Path("src", name).write_text(text, encoding="utf-8")
    return Path("src/main.fus")


def fus_parse(*args):
    command = [sys.executable, "-c", "from fus_compiler.cli.parse import main; main()"]
    return subprocess.run([*command, *map(str, args)], capture_output=True, text=True, check=False)


def test_the_grammar_has_no_conflicts():
    assert tables().sr_conflicts == tables().rr_conflicts == []


def test_writes_the_dag_and_a_make_rule(project):
    assert fus_parse(project, "-D", "n=2 + 3", "-o", "out.json", "--depfile", "d").returncode == 0
    assert read_dag(Path("out.json")).params == {"n": "5"}
    used = [r"src/my\ lib/twice.fus", r"src/my\ lib/../add.fus"]
    rules = [f"out.json: src/main.fus {' '.join(used)}", *(f"{path}:" for path in used)]
    assert Path("d").read_text().splitlines() == rules


def test_a_mistake_exits_with_1_and_leaves_the_earlier_output(project):
    Path("out.json").write_text("earlier")
    Path("src/add.fus").write_text("def add(a, b) {\n\treturn a + c;\n}")
    finished = fus_parse(project, "-o", "out.json")
    assert (finished.returncode, Path("out.json").read_text()) == (1, "earlier")
    assert finished.stderr.splitlines() == [
        "src/my lib/../add.fus:2:13: error: `c` is not defined",
        "        return a + c;",
        "                   ^",
        "note: in `add`, called from src/my lib/twice.fus:2:23",
        "note: in `twice`, called from src/main.fus:4:5",
    ]


@pytest.mark.parametrize("args", [["-D", "n", "-o", "out.json"], ["-o", "src/main.fus"]])
def test_a_wrong_call_exits_with_2(project, args):
    assert fus_parse(project, *args).returncode == 2


def test_the_bytes_do_not_depend_on_the_working_directory(project, monkeypatch):
    dag = parse_file(project)
    assert list(dag.lines) == ["main.fus", "my lib/twice.fus", "add.fus"]
    monkeypatch.chdir("src/my lib")
    assert to_json(parse_file(Path("../main.fus"))) == to_json(dag)


def test_a_byte_order_mark_and_crlf_change_nothing(project):
    clean = parse_file(project)
    project.write_bytes(MAIN.rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    assert parse_file(project) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named_as_the_cause(project, encoding):
    project.write_bytes((MAIN if encoding == "latin-1" else "output y;").encode(encoding))
    with pytest.raises(Error, match="encoding is not UTF-8"):
        parse_file(project)


def test_a_cycle_of_uses_is_refused(project):
    Path("src/add.fus").write_text('use "main.fus";')
    cycle = "main.fus -> twice.fus -> add.fus -> main.fus"
    with pytest.raises(Error, match=f"add.fus:1:5: error: these files use each other .*: {cycle}"):
        parse_file(project)


PARAMS = "param n = 2, real = f32, dt = 0.5, w = [1, n]; input real[n] x; y = x * dt; output y;"


def test_overrides_reach_later_params_and_a_float_stays_a_float():
    dag = parse(PARAMS, n="3", real="f64", dt="2")
    assert dag.params == {"n": "3", "real": "f64", "dt": "2.0", "w": "[1, 3]"}


@pytest.mark.parametrize(
    ("overrides", "first_line"),
    [
        ({"N": "3"}, "error: program.fus has no param `N`"),
        ({"real": "3"}, "-D real:1:1: error: the param `real` must be a type, not int"),
        ({"n": "3 +"}, "-D n:1:4: error: expected an expression before the end of the text"),
        ({"n": "2.5"}, "program.fus:1:58: error: a size must be an integer, not float"),
    ],
)
def test_a_wrong_override(overrides, first_line):
    with pytest.raises(Error) as caught:
        parse(PARAMS, **overrides)
    assert str(caught.value).splitlines()[0] == first_line
