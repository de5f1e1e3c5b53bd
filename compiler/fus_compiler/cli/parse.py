"""`fus-parse`: a program to its DAG."""

import re
from pathlib import Path
from typing import Annotated

import typer

from fus_compiler.cli.common import run_command
from fus_compiler.frontend.parse import parse_file_and_uses
from fus_ir.files import to_json, write_text

Defines = Annotated[
    list[str] | None,
    typer.Option("-D", metavar="NAME=VALUE", help="Override a param, or size the drawn tables."),
]


def parse_overrides(definitions: list[str] | None) -> dict[str, str]:
    """The values of the `-D name=value` options, by name. The last one wins."""
    overrides = {}
    for definition in definitions or ():
        name, _, value = (part.strip() for part in definition.partition("="))
        if not name or not value:
            raise typer.BadParameter(f"write name=value, not {definition!r}", param_hint="-D")
        overrides[name] = value
    return overrides


def parse(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The program, a .fus file.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .dag.json file to write.")],
    definitions: Defines = None,
    depfile: Annotated[
        Path | None, typer.Option(help="Also write a make rule that lists the used files.")
    ] = None,
) -> None:
    """Check a program, and write the graph of its calls."""
    if file.resolve() in (output.resolve(), depfile and depfile.resolve()):
        raise typer.BadParameter("this would overwrite the program", param_hint="-o")
    dag, used_files = parse_file_and_uses(file, parse_overrides(definitions))
    if depfile:
        write_text(depfile, _make_rules(output, file, used_files))
    write_text(output, to_json(dag))


def _make_rules(output: Path, file: Path, used_files: list[Path]) -> str:
    """A used file gets an empty rule too, so that make goes on once it is deleted."""
    used = [_make_word(path) for path in used_files]
    rule = " ".join([f"{_make_word(output)}:", _make_word(file), *used])
    return "".join(f"{line}\n" for line in (rule, *(f"{word}:" for word in used)))


def _make_word(path: Path) -> str:
    """A character that make cannot quote becomes the wildcard `?`, so a path is never a command."""
    word = re.sub(r"[;=|%()\\\x00-\x1f]", "?", str(path))
    return re.sub(r"([ #:])", r"\\\1", word).replace("$", "$$")


def main() -> None:
    run_command(parse)
