"""Files give the same result however an editor saved them, or a message that names the cause."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import fus
from fus_compiler.frontend.parse import parse_file
from fus_compiler.mapping.device import load_device
from fus_compiler.planner.plan import make_plan
from fus_ir.files import read_dag, read_device, read_plan, to_json
from robustness.specimens import FOLDER

SOURCES = {
    "größe 1.fus": """# Größe
use "my parts/halb.fus";
input f32[3] größe;
σ = halb(größe) + 1;
output σ;
""",  # noqa: RUF001
    "my parts/halb.fus": """# ½
extern def twice(f32[3] a) -> f32[3] from "zwei mal ä.cuh";
def halb(ä) {
    return twice(ä) / 4;
}
""",
    "my parts/zwei mal ä.cuh": "// Größer\n#define TWO \\\n    2\n"
    + (FOLDER / "twice.cuh").read_text().replace("2 *", "TWO *"),
}
MAIN = Path("größe 1.fus")
READERS = {"ä.dag.json": read_dag, "ä.plan.json": read_plan, "ä.device.json": read_device}
WAYS = {
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("\n    ", "\n\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


def as_notepad_would(text):
    return text.rstrip().replace("\n    ", "\n\t").replace("\n", "\r\n").encode("utf-8-sig")


def save(texts, way=str.encode):
    for name, text in texts.items():
        Path(name).write_bytes(way(text))


@pytest.fixture
def texts(folder):
    """Every kind of file, cleanly saved."""
    Path("my parts").mkdir()
    save(SOURCES)
    dag, device = parse_file(MAIN), load_device("sm_80").model_dump(exclude={"is_opencl"})
    device_text = json.dumps(device | {"card": "Größe"}, indent=4, ensure_ascii=False) + "\n"
    written = [to_json(dag), to_json(make_plan(dag)), device_text]
    save(texts := SOURCES | dict(zip(READERS, written, strict=True)))
    return texts


def meaning(dag):
    """A tab moves a column, and shows in the quoted lines."""
    calls = [call for graph in (dag.main, *dag.functions.values()) for call in graph.calls]
    headers = {path: text.expandtabs(4).rstrip() for path, text in dag.headers.items()}
    return headers, [(call.id, call.args, call.results, call.at.line) for call in calls]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_each_file_is_read_as_its_clean_twin(texts, way):
    def read_all():
        return [meaning(parse_file(MAIN)), *(read(Path(name)) for name, read in READERS.items())]

    clean = read_all()
    save(texts, way)
    assert read_all() == clean


def test_such_files_go_through_the_stages_the_command_and_the_api(texts, command):
    save(texts, as_notepad_would)
    for stage, *words, output in [
        ("parse", MAIN, "ä.dag.json"),
        ("plan", "ä.dag.json", "--target", "emu", "--arch", "ä.device.json", "ä.plan.json"),
        ("gen", "ä.dag.json", "ä.plan.json", "ä gen"),
    ]:
        assert command(stage, *words, "-o", output).stderr == ""
        if stage != "gen":
            save({output: Path(output).read_text("utf-8")}, as_notepad_would)
    assert "TWO * a[i]" in Path("ä gen/größe 1.cu").read_text("utf-8")

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(fus.compile(MAIN, plan="ä.plan.json")(größe=x), x / 2 + 1)
    np.savez("mein ä.npz", größe=x)
    words = "run", MAIN, "--plan", "ä.plan.json", "--in", "mein ä.npz"
    shown = command("fus", *words, PYTHONIOENCODING="ascii").stdout
    assert shown.startswith("\\u03c3: f32[2, 3]") and "2.5" in shown


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", [*SOURCES, *READERS])
def test_another_encoding_is_named_as_the_cause(texts, name, encoding):
    Path(name).write_bytes(texts[name].encode(encoding, errors="replace"))
    with pytest.raises(fus.Error, match=rf"{name}: (error: )?the file's encoding is not UTF-8"):
        READERS[name](Path(name)) if name in READERS else parse_file(MAIN)


def test_utf16_is_named_even_if_it_would_pass_for_utf8(folder):
    Path("plain.json").write_bytes('{"format": "fus.plan"}'.encode("utf-16-le"))
    with pytest.raises(fus.Error, match="encoding is not UTF-8"):
        read_plan(Path("plain.json"))


def test_a_name_that_is_no_utf8_still_names_a_program(texts):
    path = Path(shutil.copy(MAIN, os.fsdecode(b"gr\xf6sse.fus")))
    assert json.loads(to_json(parse_file(path)).encode())["name"] == "gr?sse"


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda text: text[: len(text) // 2], "the file ends too early"),
        (lambda text: text.rstrip()[:-1] + ",}", "not valid JSON: trailing comma at line"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2; fus reads 1"),
        (lambda text: text.replace("{", '{"note": 1,', 1), "note: error: Extra inputs"),
        (lambda text: text.replace("{", '{"version": 3,', 1), 'key "version" stands twice'),
        (lambda text: "[" * 100_000, "not valid JSON: recursion limit"),
    ],
)
def test_spoilt_json_gets_its_path_and_the_reason(texts, name, edit, reason):
    save({name: edit(texts[name])})
    with pytest.raises(fus.Error, match=rf"(?s)^{name}: .*{reason}"):
        READERS[name](Path(name))
