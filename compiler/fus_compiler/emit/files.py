"""Takes a DAG and a plan, and gives every file of a folder that builds with `make` alone."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path

from fus_compiler.emit.checker import checker_source
from fus_compiler.emit.host import Host, header_source, host_source
from fus_compiler.emit.kernels import cpu_source, cuda_source
from fus_compiler.emit.opencl_host import OpenclHost
from fus_compiler.emit.opencl_kernels import opencl_source
from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.emit.templating import render
from fus_compiler.lower.host import lower
from fus_compiler.lower.program import Program
from fus_compiler.lower.work_group import work_group_kernels
from fus_compiler.mapping.device import load_device, usual_arch
from fus_ir.dag import Dag
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import replacing
from fus_ir.plan import Plan

INCLUDE = Path(__file__).parent / "include"
BANNER = "Written by fus-gen, which overwrites any change."
"""Stands on the first line of each file, and so tells ours from the user's own."""


def generate(dag: Dag, plan: Plan) -> dict[str, str]:
    """File names and their text."""
    return program_files(dag, lower(dag, plan))


def program_files(dag: Dag, program: Program) -> dict[str, str]:
    stem = file_stem(dag.name)
    header, target = f"{stem}.h", program.plan.target
    kernels, kernel_source, host = _kernels_and_host(program, stem)
    makefile = render(
        "Makefile",
        target=target,
        targets="cuda emu" if target in ("cuda", "emu") else target,
        arch=load_device(usual_arch(target) if target == "cpu" else program.plan.arch).cuda_arch,
        kernels=kernels.replace(" ", r"\ "),
        header=header.replace(" ", r"\ "),
        support_headers=[name for name in support_files() if name.endswith((".h", ".cuh", ".cl"))],
        sorted_keys={dtype: C_TYPES[dtype] for dtype in program.sorted_types},
    )
    own = {
        kernels: kernel_source,
        header: header_source(host),
        "host.cpp": host_source(host, header),
        "check.cpp": checker_source(dag, program.symbol, header),
        "Makefile": makefile,
    }
    return support_files() | {name: _with_banner(name, text) for name, text in own.items()}


def _kernels_and_host(program: Program, stem: str) -> tuple[str, str, Host]:
    """The name and the text of the file of kernels."""
    if program.plan.target == "cpu":
        return "kernels.cpp", cpu_source(program), Host(program)
    if program.plan.target != "opencl":
        return f"{stem}.cu", cuda_source(program), Host(program)
    name, groups = f"{stem}.cl", work_group_kernels(program)
    return name, opencl_source(program.dag, groups), OpenclHost(program, groups, name)


@cache
def support_files() -> dict[str, str]:
    """What is the same for every program."""
    paths = sorted(INCLUDE.glob("fus_*"))
    return {path.name: _with_banner(path.name, path.read_text("utf-8")) for path in paths}


def file_stem(name: str) -> str:
    """The program's name, less what make, a shell or an `#include` would act on."""
    stem = "".join(
        c if c.isalnum() or c in " +-." or (not c.isascii() and c.isprintable()) else "_"
        for c in name
    )
    # nvcc looks for its own cuda_runtime.h in the current folder first.
    taken = {name.rpartition(".")[0] for name in support_files()} | {"cuda_runtime", ""}
    return stem + "_" if stem.lower() in taken else stem


def _with_banner(name: str, text: str) -> str:
    return (f"# {BANNER}\n" if name == "Makefile" else f"/* {BANNER} */\n") + text


def write_files(files: dict[str, str], folder: Path) -> None:
    """Replaces nothing until all is written, and nothing that fus-gen did not write."""
    earlier = {name: _earlier_text(folder / name) for name in files}
    with ExitStack() as drafts:
        # Drafts land in reverse: the Makefile last, so that it never vouches for half a folder.
        for name, text in reversed(files.items()):
            # Support files keep their times, so that make keeps their objects.
            if name not in support_files() or earlier[name] != text:
                draft = drafts.enter_context(replacing(folder / name))
                draft.write_text(text, encoding="utf-8", newline="\n")


def _earlier_text(path: Path) -> str | None:
    try:
        text = path.read_text("utf-8", errors="replace")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Error(Diagnostic(f"cannot write this file: {error.strerror}", str(path))) from None
    if BANNER not in text.partition("\n")[0]:
        message = "this file is in the way, and fus-gen did not write it"
        raise Error(Diagnostic(message, str(path), hint="give -o a folder of its own"))
    return text
