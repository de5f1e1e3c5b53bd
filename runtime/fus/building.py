"""Takes a DAG and a plan to a loaded library. Any number of threads may build at once."""

from dataclasses import dataclass, field
from functools import cached_property

from fus.native import Library
from fus.reference import Reference
from fus.toolchain import build_program, build_reference
from fus_compiler.emit.files import program_files
from fus_compiler.emit.interface import Port, ports
from fus_compiler.lower.host import lower
from fus_ir.dag import Dag
from fus_ir.plan import Plan, Target


@dataclass(frozen=True)
class Built:
    """A program under one plan, ready to run."""

    dag: Dag = field(repr=False)
    symbol: str
    target: Target
    files: dict[str, str] = field(repr=False)
    library: Library = field(repr=False)

    @cached_property
    def ports(self) -> tuple[Port, ...]:
        return ports(self.dag)

    @cached_property
    def reference(self) -> Reference:
        """Built on first use, since a plain run needs none."""
        return Reference(build_reference(self.files), self.symbol, self.dag)


def build(dag: Dag, plan: Plan, target: Target | None = None, optimize: bool = True) -> Built:
    """`target` overrides the plan's. Without `optimize`, emu builds sooner and runs slower."""
    plan = plan.model_copy(update={"target": target or plan.target})
    program = lower(dag, plan)
    files = program_files(dag, program)
    return build_files(dag, program.symbol, files, plan.target, optimize)


def build_files(
    dag: Dag, symbol: str, files: dict[str, str], target: Target, optimize: bool = True
) -> Built:
    """Builds generated files, which the caller may have edited."""
    path = build_program(files, target, optimize)
    library = Library(path, symbol, len(dag.sizes), len(ports(dag)), dag.lines)
    return Built(dag, symbol, target, files, library)
