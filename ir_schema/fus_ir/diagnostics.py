"""Faults in a user's files, and how they are shown. Any other exception is a bug in fus."""

import json
import unicodedata
from dataclasses import dataclass

from pydantic import Field

from fus_ir.types import Model

_CHARACTERS_BESIDE_CARET = 120


class Position(Model):
    """A place in a program. Lines and columns count from 1, columns in characters."""

    file: str
    line: int = Field(ge=1, lt=2**31)
    column: int = Field(ge=1, lt=2**31)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    where: Position | str | None = None
    """A place in a program, a file, or a JSON path such as `kernels[0].lanes`."""
    source_line: str | None = None
    hint: str | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [(f"{self.where}: " if self.where else "") + f"error: {self.message}"]
        if self.source_line is not None and isinstance(self.where, Position):
            lines += ("    " + line for line in _pointing(self.source_line, self.where.column))
        lines += [f"note: {note}" for note in self.notes]
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


def _pointing(line: str, column: int) -> tuple[str, str]:
    """The line, or a generated program's long one in part, and a caret under it."""
    before, after, room = line[: column - 1], line[column - 1 :], _CHARACTERS_BESIDE_CARET
    before = before if len(before) <= room else "..." + before[-room:]
    after = after if len(after) <= room else after[:room] + "..."
    indent = sum(map(_terminal_cells, before.expandtabs(4)))
    return (before + after).expandtabs(4), " " * indent + "^"


def _terminal_cells(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def json_path(*steps: str | int) -> str:
    """`kernels[0].values["P.1"].offset`."""
    parts = (
        f".{step}" if str(step).isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in steps
    )
    return "".join(parts).removeprefix(".")


class Error(Exception):
    """One or more faults of the user's."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))
