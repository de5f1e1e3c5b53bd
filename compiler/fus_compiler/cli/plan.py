"""`fus-plan`: DAG to plan."""

from pathlib import Path
from typing import Annotated

import typer

from fus_compiler.cli.common import run_command
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.files import read_dag, to_json, write_text
from fus_ir.plan import Target


def plan(
    dag_file: Annotated[Path, typer.Argument(metavar="DAG", help="What fus-parse wrote.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .plan.json to write.")],
    target: Annotated[Target, typer.Option(help="What the generated code runs on.")] = "cuda",
    arch: Annotated[str, typer.Option(help="The GPU architecture to plan for.")] = "sm_90",
    strategy: Annotated[Strategy, typer.Option(help="How calls become kernels.")] = "auto",
) -> None:
    """Decides which calls fuse into each kernel, and where their values live."""
    write_text(output, to_json(make_plan(read_dag(dag_file), strategy, target, arch)))


def main() -> None:
    run_command(plan)
