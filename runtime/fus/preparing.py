"""The `fus` command's common start: a program, its data and a plan, from the options."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import typer

from fus.arrays import Arrays, converted
from fus.data_files import Data, DataFile, read_arguments
from fus.machine import default_arch, default_target, require_gpu, target_for_plan
from fus.slots import refusal
from fus.tuning import tune_aloud
from fus_compiler.cli.parse import parse_overrides
from fus_compiler.cli.plan import check_budget
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_file
from fus_compiler.lower.host import lower
from fus_compiler.mapping.device import read_arch
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.files import blaming, read_plan
from fus_ir.plan import Plan, Target


@dataclass(frozen=True)
class Planning:
    """The options that choose a plan."""

    target: Target | None
    file: Path | None
    strategy: Strategy | None
    arch: str | None
    reproducible: bool
    tune: bool
    budget: float | None


class Job:
    """Reads all of the user's files before any build, which takes longest."""

    def __init__(
        self,
        source: Path,
        defines: list[str] | None,
        files: list[DataFile],
        n: int | None,
        planning: Planning,
    ) -> None:
        options = {"strategy": planning.strategy, "arch": planning.arch, "tune": planning.tune}
        refuse_beside_plan(planning.file, **options)
        check_budget(planning.tune, planning.budget)
        self.dag = parse_file(source, parse_overrides(defines))
        self.data: Data | None = read_arguments(ports(self.dag), files) if files else None
        for text in self.data.notes if self.data else ():
            note(text)
        file = planning.file
        self.plan = self._obeyed(file, planning) if file else self._made(planning, n)
        if self.plan.target == "cuda":
            require_gpu()

    @cached_property
    def arrays(self) -> Arrays | None:
        """All the data, converted."""
        return converted(ports(self.dag), self.data.arrays)[0] if self.data else None

    def _obeyed(self, file: Path, planning: Planning) -> Plan:
        plan = read_plan(file)
        plan = plan.model_copy(update={"target": planning.target or target_for_plan(plan)})
        with blaming(file):
            if planning.reproducible and not plan.reproducible:
                hint = "make it again with fus-plan --reproducible"
                raise refusal("this plan is not reproducible", hint)
            lower(self.dag, plan)
        return plan

    def _made(self, planning: Planning, n: int | None) -> Plan:
        target = planning.target or default_target()
        arch = read_arch(planning.arch or default_arch(target))
        request = self.dag, planning.strategy or "auto", target, arch
        reproducible = planning.reproducible
        if planning.tune:
            return tune_aloud(*request, planning.budget, n, self.arrays, reproducible=reproducible)
        return make_plan(*request, reproducible)


def refuse_beside_plan(plan_path: Path | None, **options: object) -> None:
    for name, value in options.items():
        if plan_path and value:
            message = "a plan has its own strategy, architecture and tuning"
            raise typer.BadParameter(message, param_hint=f"--{name}")


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
