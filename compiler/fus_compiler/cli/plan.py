"""`fus-plan`: DAG to plan."""

from pathlib import Path
from typing import Annotated

import typer

from fus_compiler.cli.common import run_command
from fus_compiler.mapping.device import read_arch, usual_arch
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.files import read_dag, to_json, write_text
from fus_ir.plan import Target

TuneOption = Annotated[
    bool, typer.Option("--tune", help="Time the best few plans on the device; keep the fastest.")
]
BudgetOption = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", min=0, help="When --tune stops trying plans. [default: 60]"),
]
ArchOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE.json",
        help="The GPU to plan for. [default: sm_90; generic for opencl; to tune, this machine's]",
    ),
]
ReproducibleOption = Annotated[
    bool, typer.Option("--reproducible", help="Make float scatters give the same bits every time.")
]


def plan(
    dag_file: Annotated[Path, typer.Argument(metavar="DAG", help="What fus-parse wrote.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .plan.json to write.")],
    target: Annotated[Target, typer.Option(help="What the generated code runs on.")] = "cuda",
    arch: ArchOption = None,
    strategy: Annotated[Strategy, typer.Option(help="How calls become kernels.")] = "auto",
    reproducible: ReproducibleOption = False,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Decides which calls fuse into each kernel, and where their values live."""
    check_budget(tune, budget)
    dag = read_dag(dag_file)
    if tune:
        # Imported late: only tuning builds and runs anything.
        from fus.machine import default_arch
        from fus.tuning import tune_aloud

        device = read_arch(arch or default_arch(target))
        chosen = tune_aloud(dag, strategy, target, device, budget, reproducible=reproducible)
    else:
        device = read_arch(arch or usual_arch(target))
        chosen = make_plan(dag, strategy, target, device, reproducible)
    write_text(output, to_json(chosen))


def check_budget(tune: bool, budget: float | None) -> None:
    if budget is not None and not tune:
        raise typer.BadParameter("only --tune has a budget", param_hint="--budget")


def main() -> None:
    run_command(plan)
