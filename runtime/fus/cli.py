"""The `fus` command: all three stages, a build, and then a run, a check or a benchmark."""

import json
import sys
from math import prod
from pathlib import Path
from typing import Annotated, Literal

import typer

import fus
from fus import views
from fus.arrays import Arrays, converted
from fus.data_files import Data, DataFile, read_arguments, saving_outputs
from fus.machine import require_gpu, target_for_plan
from fus.pieces import run_in_pieces
from fus.slots import refusal
from fus.tuning import tune_aloud
from fus_compiler.cli.common import new_app, run_app
from fus_compiler.cli.parse import parse_overrides
from fus_compiler.cli.plan import BudgetOption, TuneOption, check_budget
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_file
from fus_compiler.lower.host import lower
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.dag import Dag
from fus_ir.files import blaming, read_plan, write_text
from fus_ir.plan import Plan, Target

DRAWN_FOR_A_RUN = 1000
MOST_ELEMENTS = 2**43

Source = Annotated[Path, typer.Argument(metavar="FILE.fus", help="The program.")]
TargetOption = Annotated[
    Target | None, typer.Option(help="Where to run. [default: cuda if there is a GPU, else cpu]")
]
Defines = Annotated[
    list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Override a param.")
]
PlanOption = Annotated[Path | None, typer.Option("--plan", metavar="FILE", help="A plan to obey.")]
StrategyOption = Annotated[Strategy | None, typer.Option(help="How to plan. [default: auto]")]
DataOption = Annotated[
    list[str] | None,
    typer.Option("--in", metavar="FILE.npz", help="The arguments. [default: drawn]"),
]
MappedData = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME=FILE.npy]...", help="Single arguments, memory-mapped."),
]
OutOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE.npz|NAME=FILE.npy", help="For all outputs, or for one."),
]
CountOption = Annotated[
    int | None, typer.Option("-n", metavar="N", min=0, max=MOST_ELEMENTS, help="How many elements.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**63, help="Which data to draw.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]

app = new_app()


@app.callback()
def overview() -> None:
    """Compiles a program for one element into fused kernels for millions."""


@app.command()
def run(
    source: Source,
    mapped: MappedData = None,
    archives: DataOption = None,
    out: OutOption = None,
    n: CountOption = None,
    seed: SeedOption = 0,
    target: TargetOption = None,
    defines: Defines = None,
    plan: PlanOption = None,
    strategy: StrategyOption = None,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Runs a program, and saves its outputs or shows their start."""
    files = _data_files(archives, mapped)
    dag, chosen, data = _prepare(source, files, target, defines, plan, strategy, tune, budget, n)
    if data is None:
        n = DRAWN_FOR_A_RUN if n is None else n
        data = Data(fus.draw(fus.build(dag, chosen), n, seed), (n,), [])
        if data.arrays:
            _note("the arguments are drawn at random; --in gives your own")
    elif data.batch and n not in (None, given := prod(data.batch)):
        raise refusal(f"N is given as {n}, but the inputs have {given} elements")
    program = fus.compile(source, params=parse_overrides(defines), plan=chosen)
    with saving_outputs(program.outputs, data.batch, _data_files(out)) as outputs:
        run_in_pieces(program, data.arrays, outputs, data.batch)
    if not out:
        print(views.show_outputs(program.outputs, outputs))


@app.command()
def check(
    source: Source,
    mapped: MappedData = None,
    archives: DataOption = None,
    n: CountOption = None,
    seed: SeedOption = 0,
    misaligned: Annotated[
        bool, typer.Option("--misaligned", help="Align arrays to their scalars only.")
    ] = False,
    as_json: JsonOption = False,
    target: TargetOption = None,
    defines: Defines = None,
    plan: PlanOption = None,
    strategy: StrategyOption = None,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Compares a program's kernels with the CPU reference."""
    files = _data_files(archives, mapped)
    dag, chosen, data = _prepare(source, files, target, defines, plan, strategy, tune, budget, n)
    built, arrays = fus.build(dag, chosen), _in_memory(dag, data)
    report = fus.check(built, n, arrays, seed, misaligned)
    print((views.check_json if as_json else views.show_check)(built, report))
    if not report.passed:
        raise typer.Exit(1)


@app.command()
def bench(
    source: Source,
    mapped: MappedData = None,
    archives: DataOption = None,
    n: CountOption = None,
    as_json: JsonOption = False,
    target: TargetOption = None,
    defines: Defines = None,
    plan: PlanOption = None,
    strategy: StrategyOption = None,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Times a program beside a device copy with the same traffic."""
    if n == 0:
        raise typer.BadParameter("a benchmark needs at least one element", param_hint="-n")
    files = _data_files(archives, mapped)
    dag, chosen, data = _prepare(source, files, target, defines, plan, strategy, tune, budget, n)
    built, arrays = fus.build(dag, chosen), _in_memory(dag, data)
    if built.target == "emu":
        _note("emu is for testing; its times say nothing about a GPU")
    print((views.bench_json if as_json else views.show_bench)(built, fus.bench(built, n, arrays)))


@app.command()
def explain(
    source: Source,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.html", help="A page to write.")
    ] = None,
    target: Annotated[Target, typer.Option(help="What to plan for.")] = "cuda",
    defines: Defines = None,
    plan: PlanOption = None,
    strategy: StrategyOption = None,
    arch: Annotated[
        str | None, typer.Option(help="The GPU to plan for. [default: this machine's, else sm_90]")
    ] = None,
) -> None:
    """Shows each kernel, what it needs and why it ends where it does. Builds nothing."""
    from fus.explain import as_html, as_text, explain_plan, explain_strategy

    _refuse_beside_plan(plan, strategy=strategy, arch=arch)
    dag = parse_file(source, parse_overrides(defines))
    if plan:
        given = read_plan(plan)
        with blaming(plan):
            explanation = explain_plan(dag, given)
    else:
        arch = arch or fus.default_arch(target)
        explanation = explain_strategy(dag, strategy or "auto", target, arch)
    if output:
        write_text(output, as_html(explanation))
    print(as_text(explanation))


@app.command()
def schema(file: Annotated[Literal["dag", "plan"], typer.Argument(metavar="dag|plan")]) -> None:
    """Prints the JSON Schema of a DAG file or a plan file."""
    print(json.dumps((Dag if file == "dag" else Plan).model_json_schema(), indent=2))


def _prepare(
    source: Path,
    files: list[DataFile],
    target: Target | None,
    defines: Defines,
    plan_path: Path | None,
    strategy: Strategy | None,
    tune: bool,
    budget: float | None,
    n: int | None,
) -> tuple[Dag, Plan, Data | None]:
    """Reads all of the user's files before the build, which takes longest."""
    _refuse_beside_plan(plan_path, strategy=strategy, tune=tune)
    check_budget(tune, budget)
    dag = parse_file(source, parse_overrides(defines))
    data = read_arguments(ports(dag), files) if files else None
    for note in data.notes if data else ():
        _note(note)
    if plan_path:
        plan = read_plan(plan_path)
        plan = plan.model_copy(update={"target": target or target_for_plan(plan)})
        with blaming(plan_path):
            lower(dag, plan)
    else:
        target = target or fus.default_target()
        request = dag, strategy or "auto", target, fus.default_arch(target)
        plan = (
            tune_aloud(*request, budget, n, _in_memory(dag, data)) if tune else make_plan(*request)
        )
    if plan.target == "cuda":
        require_gpu()
    return dag, plan, data


def _refuse_beside_plan(plan_path: Path | None, **options: object) -> None:
    for name, value in options.items():
        if plan_path and value:
            message = "a plan has its own strategy, architecture and tuning"
            raise typer.BadParameter(message, param_hint=f"--{name}")


def _data_files(*groups: list[str] | None) -> list[DataFile]:
    return [DataFile.parse(text) for group in groups for text in group or ()]


def _in_memory(dag: Dag, data: Data | None) -> Arrays | None:
    return converted(ports(dag), data.arrays)[0] if data else None


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def main() -> None:
    run_app(app)
