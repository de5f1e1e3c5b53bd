"""Files that a release wrote open, whole, and run in every later one."""

import json
from pathlib import Path

import pytest

import fus
from fus_ir.files import read_dag, read_plan, to_json

DAGS = sorted(Path(__file__).parent.glob("*/*.dag.json"))


@pytest.mark.parametrize("dag_path", DAGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_dag_and_plan_still_run(dag_path):
    plan_path = dag_path.with_name(dag_path.name.replace(".dag.", ".plan."))
    dag, plan = read_dag(dag_path), read_plan(plan_path)
    for file, path in ((dag, dag_path), (plan, plan_path)):
        assert json.loads(to_json(file)) == json.loads(path.read_text())
    built = fus.build(dag, plan, "emu" if plan.target == "cuda" else plan.target, optimize=False)
    assert fus.check(built, n=37).problems == ()
