"""The `fus` command: all three stages, a build, and then a run, a check or a benchmark."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import fus
from fus import views
from fus.arrays import extents_of
from fus.data_files import DataFile, saving_outputs
from fus.executable import Executable
from fus.pieces import run_in_pieces
from fus.preparing import Job, Planning, note, refuse_beside_plan
from fus.slots import refusal
from fus.translation import translation_of
from fus_compiler.cli.common import new_app, run_app
from fus_compiler.cli.parse import Defines, parse_overrides
from fus_compiler.cli.plan import BudgetOption, ReproducibleOption, TuneOption
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_file
from fus_compiler.mapping.device import read_arch
from fus_compiler.planner.plan import Strategy
from fus_ir.dag import Dag
from fus_ir.device import DeviceDescription
from fus_ir.files import blaming, read_plan, write_text
from fus_ir.plan import Plan, Target
from fus_ir.types import Model

DRAWN_FOR_A_RUN = 1000
MOST_ELEMENTS = 2**43

Source = Annotated[Path, typer.Argument(metavar="FILE.fus", help="The program.")]
TargetOption = Annotated[
    Target | None, typer.Option(help="Where to run. [default: cuda if there is a GPU, else cpu]")
]
PlanOption = Annotated[Path | None, typer.Option("--plan", metavar="FILE", help="A plan to obey.")]
StrategyOption = Annotated[Strategy | None, typer.Option(help="How to plan. [default: auto]")]
ArchOption = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE.json", help="The GPU to plan for. [default: this machine's]"),
]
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
    arch: ArchOption = None,
    reproducible: ReproducibleOption = False,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Runs a program, and saves its outputs or shows their start."""
    planning = Planning(target, plan, strategy, arch, reproducible, tune, budget)
    job = Job(source, defines, _data_files(archives, mapped), n, planning)
    executable = Executable(translation_of(job.dag, job.plan))
    if job.data:
        arrays = job.data.arrays
    else:
        n = DRAWN_FOR_A_RUN if n is None else n
        if arrays := fus.draw(fus.build(job.dag, job.plan), n, seed):
            note("the arguments are drawn at random; --in gives your own")
    extents = (job.data.extents if job.data else extents_of(ports(job.dag), arrays)).told(n)
    if executable.takes_n and n is None:
        raise refusal("the program has no input to tell N", "give it with -n")
    with saving_outputs(executable.outputs, extents, _data_files(out)) as outputs:
        kept = run_in_pieces(executable, arrays, outputs, extents)
        outputs |= {name: outputs[name][: kept[name]] for name in kept.keys() & outputs.keys()}
    if not out:
        print(views.show_outputs(executable.outputs, outputs))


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
    arch: ArchOption = None,
    reproducible: ReproducibleOption = False,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Compares a program's kernels with the CPU reference."""
    planning = Planning(target, plan, strategy, arch, reproducible, tune, budget)
    job = Job(source, defines, _data_files(archives, mapped), n, planning)
    built, arrays = fus.build(job.dag, job.plan), job.arrays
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
    arch: ArchOption = None,
    reproducible: ReproducibleOption = False,
    tune: TuneOption = False,
    budget: BudgetOption = None,
) -> None:
    """Times a program beside a device copy with the same traffic."""
    if n == 0:
        raise typer.BadParameter("a benchmark needs at least one element", param_hint="-n")
    planning = Planning(target, plan, strategy, arch, reproducible, tune, budget)
    job = Job(source, defines, _data_files(archives, mapped), n, planning)
    built, arrays = fus.build(job.dag, job.plan), job.arrays
    if built.target == "emu":
        note("emu is for testing; its times say nothing about a GPU")
    print((views.bench_json if as_json else views.show_bench)(built, fus.bench(built, n, arrays)))


@app.command()
def explain(
    source: Source,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE.html", help="A page to write.")
    ] = None,
    target: Annotated[
        Target | None, typer.Option(help="What to plan for. [default: cuda; opencl to simulate]")
    ] = None,
    defines: Defines = None,
    plan: PlanOption = None,
    strategy: StrategyOption = None,
    arch: ArchOption = None,
    reproducible: ReproducibleOption = False,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Count instructions, traffic and races in Oclgrind.")
    ] = False,
    n: Annotated[
        int | None,
        typer.Option("-n", metavar="N", min=0, max=MOST_ELEMENTS, help="Elements to simulate."),
    ] = None,
) -> None:
    """Shows each kernel, what it needs and why it ends where it does."""
    from fus.explain import as_html, as_text, compare, explain_plan, explain_strategy

    refuse_beside_plan(plan, strategy=strategy, arch=arch, reproducible=reproducible)
    if simulate and target not in (None, "opencl"):
        raise typer.BadParameter("only the target opencl is simulated", param_hint="--target")
    if n is not None and not (simulate and n):
        raise typer.BadParameter("it is for --simulate, and at least 1", param_hint="-n")
    dag, target = parse_file(source, parse_overrides(defines)), "opencl" if simulate else target
    if plan:
        given = read_plan(plan)
        with blaming(plan):
            explanation = explain_plan(
                dag, given.model_copy(update={"target": target or given.target})
            )
    else:
        target = target or "cuda"
        device = read_arch(arch or fus.default_arch(target))
        explanation = explain_strategy(dag, strategy or "auto", target, device, reproducible)
    comparison = compare(explanation, n) if simulate else None
    if output:
        write_text(output, as_html(explanation, comparison))
    print(as_text(explanation, comparison))
    if comparison and comparison.problems:
        raise typer.Exit(1)


@app.command()
def schema(
    file: Annotated[Literal["dag", "plan", "device"], typer.Argument(metavar="dag|plan|device")],
) -> None:
    """Prints the JSON Schema of a DAG file, a plan file or a device's description."""
    models: dict[str, type[Model]] = {"dag": Dag, "plan": Plan, "device": DeviceDescription}
    print(json.dumps(models[file].model_json_schema(), indent=2))


def _data_files(*groups: list[str] | None) -> list[DataFile]:
    return [DataFile.parse(text) for group in groups for text in group or ()]


def main() -> None:
    run_app(app)
