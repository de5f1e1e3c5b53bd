"""Takes a DAG and a plan, and gives every file of a folder that builds with `make` alone."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path

from fus_compiler.emit.checker import checker_source
from fus_compiler.emit.host import header_source, host_source
from fus_compiler.emit.kernels import cpu_source, cuda_source
from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.emit.templating import render
from fus_compiler.lower.host import lower
from fus_compiler.lower.program import Program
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
    on_cpu, header = program.plan.target == "cpu", f"{stem}.h"
    kernels = "kernels.cpp" if on_cpu else f"{stem}.cu"
    makefile = render(
        "Makefile",
        target=program.plan.target,
        targets="cpu" if on_cpu else "cuda emu",
        arch=program.plan.arch,
        kernels=kernels.replace(" ", r"\ "),
        header=header.replace(" ", r"\ "),
        support_headers=[name for name in support_files() if name.endswith((".h", ".cuh"))],
        sorted_keys={dtype: C_TYPES[dtype] for dtype in getattr(program, "sorted_types", ())},
    )
    own = {
        kernels: cpu_source(program) if on_cpu else cuda_source(program),
        header: header_source(program),
        "host.cpp": host_source(program, header),
        "check.cpp": checker_source(dag, program.symbol, header),
        "Makefile": makefile,
    }
    return support_files() | {name: _with_banner(name, text) for name, text in own.items()}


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
    taken = f"{stem.lower()}.h" in (*support_files(), "cuda_runtime.h", ".h")
    return stem + "_" if taken else stem


def _with_banner(name: str, text: str) -> str:
    return (f"# {BANNER}\n" if name == "Makefile" else f"/* {BANNER} */\n") + text


def write_files(files: dict[str, str], folder: Path) -> None:
    """Replaces nothing until all is written, and nothing that fus-gen did not write."""
    earlier = {name: _earlier_text(folder / name) for name in files}
    with ExitStack() as drafts:
        for name, text in files.items():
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
