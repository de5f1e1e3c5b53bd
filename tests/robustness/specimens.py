"""Small sound programs that between them have every kind of call, and every field of the files."""

import json
from functools import cache
from pathlib import Path

from fus_compiler.emit.files import generate
from fus_compiler.frontend.parse import parse_file
from fus_compiler.planner.plan import make_plan
from fus_ir.dag import Dag
from fus_ir.files import to_json, with_hash

FOLDER = Path(__file__).with_name("programs")
TARGETS = ("cuda", "cpu", "opencl")
NAMES = sorted(path.stem for path in FOLDER.glob("*.fus"))


@cache
def dag_of(name):
    path = FOLDER / f"{name}.fus"
    return parse_file(path, {"V": "50"} if "[V" in path.read_text() else {})


@cache
def plan_of(name, target="cuda", strategy="auto"):
    return make_plan(dag_of(name), strategy, target)


def as_data(file):
    return json.loads(to_json(file))


def rehashed(data):
    """As a user would after an edit, with the hash that the message gives."""
    try:
        return data | {"hash": with_hash(Dag.model_validate_json(json.dumps(data))).hash}
    except ValueError:
        return data


def saved(data, path):
    path.write_text(json.dumps(data), encoding="utf-8")
    return path


def compiled(dag, target="cuda", strategy="auto", arch=None):
    return generate(dag, make_plan(dag, strategy, target, arch))
