"""Both files survive a round trip byte for byte, and a bad one gets a message that locates it."""

import json

import pytest

from fus_ir.dag import Dag
from fus_ir.diagnostics import Error
from fus_ir.files import read_dag, read_plan, replacing, to_json, write_text
from fus_ir.plan import Plan
from ir.example_dag import as_dag, edited

DAG = as_dag()
STATED = {"place": "shared", "spread": [{"axis": 0, "lane_bits": [0, 1], "run": 2}], "offset": 0}
PLAN = Plan.model_validate(
    {
        "format": "fus.plan",
        "version": 1,
        "dag_hash": DAG.hash,
        "kernels": [
            {"calls": ["to_w"]},
            {"calls": ["to_v"], "lanes": 4, "values": {"P.1": STATED, "v": {"spread": []}}},
        ],
        "buffers": {"w": 0},
    }
)
BOTH = pytest.mark.parametrize(("file", "read"), [(DAG, read_dag), (PLAN, read_plan)])


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "a.json").relative_to(tmp_path)


def refusal(read, path, text):
    path.write_text(text)
    with pytest.raises(Error) as caught:
        read(path)
    return str(caught.value)


def with_edit(file, steps, replacement):
    return json.dumps(edited(json.loads(to_json(file)), steps, replacement))


@BOTH
def test_a_round_trip_keeps_the_model_and_every_byte(file, read, path):
    write_text(path, to_json(file))
    assert read(path) == file
    assert to_json(read(path)).encode() == path.read_bytes()


def test_the_hash_ignores_spacing_key_order_and_stated_defaults(path):
    path.write_text(json.dumps(DAG.model_dump(mode="json"), sort_keys=True, indent=7))
    assert read_dag(path) == DAG


@pytest.mark.parametrize(("file", "model"), [(DAG, Dag), (PLAN, Plan)])
def test_the_json_schema_accepts_the_file_but_no_unknown_key(file, model):
    jsonschema = pytest.importorskip("jsonschema")
    schema, data = model.model_json_schema(), json.loads(to_json(file))
    jsonschema.validate(data, schema)
    with pytest.raises(jsonschema.ValidationError, match="colour"):
        jsonschema.validate(data | {"colour": "red"}, schema)


def test_the_other_format_gets_one_message(path):
    message = refusal(read_dag, path, to_json(PLAN))
    assert message == "a.json: error: this is a fus.plan file, not a fus.dag file"


@BOTH
@pytest.mark.parametrize("text", ["[]", "7", '{"name": "package"}'])
def test_foreign_json_gets_one_message(file, read, path, text):
    message = refusal(read, path, text)
    assert message.startswith(f"a.json: error: this is not a {file.format} file\nhint:")


@BOTH
def test_another_version_gets_one_message(file, read, path):
    message = refusal(read, path, json.dumps({"format": file.format, "version": 2, "new": 1}))
    assert message.startswith("a.json: version: error: this file is version 2; fus reads 1\nhint:")


@BOTH
@pytest.mark.parametrize("length", [0, 1, 150, -3])
def test_a_truncated_file_gets_one_message(file, read, path, length):
    first, hint = refusal(read, path, to_json(file)[:length]).splitlines()
    assert first.startswith("a.json: error: this is not valid JSON")
    assert "ends too early" in hint


@pytest.mark.parametrize(
    ("steps", "replacement", "where"),
    [
        (["main", "calls", 0, "op"], "root", "main.calls[0].op"),
        (["main", "calls", 0, "args", 0, "veiw"], None, "main.calls[0].args[0].veiw"),
        (["main", "calls", 0, "args", 0], {"dtype": "f32"}, "main.calls[0].args[0].data"),
        (["main", "calls", 0, "args", 0], 3, "main.calls[0].args[0]"),
        (["main", "calls", 3, "args", 1, "data", 0], "big", "main.calls[3].args[1].data[0]"),
        (["main", "calls", 3, "regions", 0, "strides"], [], "main.calls[3].regions[0]"),
        (["main", "calls", 0, "args", 0, "value"], "nothing", "main.calls[0].args[0].value"),
        (["name"], "edited", "hash"),
    ],
)
def test_a_fault_in_a_dag_is_reported_once_at_its_path(path, steps, replacement, where):
    message = refusal(read_dag, path, with_edit(DAG, steps, replacement))
    assert message.startswith(f"a.json: {where}: error: ")
    assert message.count("error:") == 1


def test_a_path_quotes_a_key_that_is_no_identifier(path):
    text = with_edit(PLAN, ["kernels", 1, "values", "P.1", "offset"], -16)
    assert refusal(read_plan, path, text).startswith('a.json: kernels[1].values["P.1"].offset: ')


def test_an_unreadable_file_is_the_users_fault(path):
    with pytest.raises(Error, match=r"a\.json: error: cannot read this file"):
        read_dag(path)
    path.write_bytes(to_json(DAG).encode("utf-16"))
    with pytest.raises(Error, match="not UTF-8"):
        read_dag(path)


def test_a_failed_write_leaves_the_earlier_file_whole(path):
    write_text(path, "earlier")
    with pytest.raises(ZeroDivisionError), replacing(path) as draft:
        draft.write_text("half of a")
        raise ZeroDivisionError
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]
