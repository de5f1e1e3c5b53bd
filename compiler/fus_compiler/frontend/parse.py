"""The frontend's entry points: a program's text to its DAG.

`overrides` gives `param`s new values, each as the text of an expression. Every mistake in the
program raises `fus_ir.diagnostics.Error`.
"""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from fus_compiler.frontend.loading import load, new_source
from fus_compiler.frontend.program import elaborate
from fus_compiler.frontend.source import Fault
from fus_ir.dag import Dag
from fus_ir.diagnostics import Error
from fus_ir.files import read_text

_NONE: Mapping[str, str] = MappingProxyType({})


def parse_file(path: Path, overrides: Mapping[str, str] = _NONE) -> Dag:
    return parse_file_and_uses(path, overrides)[0]


def parse_file_and_uses(path: Path, overrides: Mapping[str, str]) -> tuple[Dag, list[Path]]:
    """Also gives each file that the program `use`s, directly or not, and each header."""
    return parse_text(read_text(path), path, overrides)


def parse_source(text: str, name: str = "program", overrides: Mapping[str, str] = _NONE) -> Dag:
    """As if `text` were the file `name.fus` in the working directory."""
    return parse_text(text, Path(f"{name}.fus"), overrides)[0]


def parse_text(text: str, path: Path, overrides: Mapping[str, str]) -> tuple[Dag, list[Path]]:
    """As `parse_file_and_uses`, if the file at `path` held `text`."""
    try:
        program = load(new_source(text, str(path), path.name))
        name = program.source.stored_path.removesuffix(".fus")
        return elaborate(program, name, overrides), program.used_files
    except Fault as fault:
        raise Error(fault.diagnostic()) from None
