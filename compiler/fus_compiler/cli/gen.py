"""`fus-gen`: a DAG and a plan in, a folder of kernels and C++ out."""

from pathlib import Path
from typing import Annotated

import typer

from fus_compiler.cli.common import run_command
from fus_compiler.emit.files import generate, write_files
from fus_ir.files import blaming, read_dag, read_plan


def gen(
    dag_path: Annotated[Path, typer.Argument(metavar="DAG", help="From fus-parse.")],
    plan_path: Annotated[Path, typer.Argument(metavar="PLAN", help="From any planner.")],
    folder: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="Where to write.")],
) -> None:
    """Writes a program's kernels, host code, C header, checker and Makefile."""
    dag, plan = read_dag(dag_path), read_plan(plan_path)
    with blaming(plan_path):
        files = generate(dag, plan)
    write_files(files, folder)


def main() -> None:
    run_command(gen)
