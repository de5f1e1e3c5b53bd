"""Runs the compiler's three stages for `fus.compile`, and keeps what a call needs of them."""

import os
from pathlib import Path
from typing import get_args

from fus.arrays import slot_of
from fus.in_place import in_place_pairs
from fus.machine import default_arch, default_target, target_for_plan
from fus.slots import refusal
from fus.translation import Request, Translation, file_digest
from fus_compiler.chunking import reach
from fus_compiler.emit.files import program_files, support_files
from fus_compiler.emit.interface import ports
from fus_compiler.frontend.parse import parse_text
from fus_compiler.lower.host import lower
from fus_compiler.mapping.device import read_arch
from fus_compiler.planner.plan import Strategy, make_plan
from fus_ir.dag import Dag
from fus_ir.plan import Plan, Target


def translate_request(request: Request) -> Translation:
    dag, used = parse_text(request.text, request.path, request.overrides)
    uses = {_from_folder(file, request.path.parent): file_digest(file) for file in used}
    return translate(dag, _plan(dag, request), uses)


def translate(dag: Dag, plan: Plan, uses: dict[str, str | None]) -> Translation:
    program = lower(dag, plan)
    files = program_files(dag, program)
    del files["check.cpp"]
    return Translation(
        name=dag.name,
        symbol=program.symbol,
        target=plan.target,
        arguments=tuple(slot_of(port) for port in ports(dag) if not port.is_output),
        outputs=tuple(slot_of(port) for port in ports(dag) if port.is_output),
        in_place=frozenset(in_place_pairs(program)),
        needs_n=reach.needs_n(dag),
        needs_elements=reach.needs_elements(dag),
        is_batch_wide=reach.is_batch_wide(dag),
        obstacle=reach.obstacle_to_chunks(dag),
        lines=dag.lines,
        dag=dag.model_dump_json(exclude_defaults=True),
        plan=plan.model_dump_json(exclude_defaults=True),
        files=files,
        kernel_file=_kernel_file(files),
        uses=uses,
    )


def _plan(dag: Dag, request: Request) -> Plan:
    _require_choice("target", request.target or "cuda", get_args(Target))
    _require_choice("strategy", request.strategy, get_args(Strategy))
    if request.plan is None:
        target = request.target or default_target()
        arch = read_arch(request.arch or default_arch(target))
        return make_plan(dag, request.strategy, target, arch, request.reproducible)
    plan = Plan.model_validate_json(request.plan)
    return plan.model_copy(update={"target": request.target or target_for_plan(plan)})


def _require_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise refusal(f"there is no {option} {value!r}", f"choose one of {', '.join(choices)}")


def _from_folder(path: Path, folder: Path) -> str:
    """Keeps each `..`, which means something else after a symbolic link."""
    return os.fspath(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _kernel_file(files: dict[str, str]) -> str:
    """The program's own files start with its kernels."""
    return next(name for name in files if name not in support_files())
