"""What each stage makes of the programs in this folder. `make golden` runs this to store it."""

import shutil
from pathlib import Path

from fus_compiler.emit.files import generate, support_files
from fus_compiler.frontend.parse import parse_source
from fus_compiler.planner.plan import make_plan
from fus_compiler.schedule import make_schedule
from fus_ir.files import to_json, write_text
from fus_ir.plan import KernelPlan

FOLDER = Path(__file__).parent
STORED = FOLDER / "expected"
PROGRAMS = sorted(path.stem for path in FOLDER.glob("*.fus"))
STATED_LANES = {"gram": 4}
"""The planner gives lanes only to elements whose code is too long to review."""
ALSO_FOR_CPU = "settle"
"""Its control flow shows the masks."""


def stage_outputs(name):
    """By file name. The support files are copies of sources, and are left out."""
    dag = parse_source((FOLDER / f"{name}.fus").read_text("utf-8"), name)
    plan = make_plan(dag)
    if name in STATED_LANES:
        kernels = [KernelPlan(calls=k.calls, lanes=STATED_LANES[name]) for k in plan.kernels]
        plan = make_schedule(dag, plan.model_copy(update={"kernels": kernels})).filled(plan)
    own = {file: text for file, text in generate(dag, plan).items() if file not in support_files()}
    if name == ALSO_FOR_CPU:
        own["kernels.cpp"] = generate(dag, make_plan(dag, target="cpu"))["kernels.cpp"]
    return {f"{name}.dag.json": to_json(dag), f"{name}.plan.json": to_json(plan), **own}


if __name__ == "__main__":
    outputs = {name: stage_outputs(name) for name in PROGRAMS}
    shutil.rmtree(STORED, ignore_errors=True)
    for name, files in outputs.items():
        for file, text in files.items():
            write_text(STORED / name / file, text)
