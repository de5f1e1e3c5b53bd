"""Source files, places in them, and the exception that reports a mistake at such a place."""

import difflib
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from fus_ir.diagnostics import Diagnostic, Position


@dataclass(frozen=True, eq=False)
class Source:
    text: str
    """With `\\n` for every line end."""
    shown_path: str
    """As the user gave it, for messages."""
    stored_path: str
    """Relative to the main file's folder, for the DAG."""
    is_library: bool = False

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


@dataclass(frozen=True)
class Place:
    source: Source
    offset: int

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.offset)

    @property
    def column(self) -> int:
        return self.offset - self.source.line_starts[self.line - 1] + 1

    @property
    def line_text(self) -> str:
        end = self.source.text.find("\n", self.offset)
        return self.source.text[self.offset - self.column + 1 : end if end >= 0 else None]

    def __str__(self) -> str:
        return f"{self.source.shown_path}:{self.line}:{self.column}"


Loops = frozenset[Place]
"""Loops, each known by the place of its `for`."""


@dataclass(eq=False)
class Fault(Exception):
    """A mistake in the program. If it has no place, the construct at hand lends its own."""

    message: str
    at: Place | None = None
    hint: str | None = None
    notes: list[str] = field(default_factory=list)
    cured_by: Loops | None = None
    """Rolled loops whose unrolling may make this no mistake at all."""

    def diagnostic(self) -> Diagnostic:
        if self.at is None:
            return Diagnostic(self.message, hint=self.hint, notes=tuple(self.notes))
        where = Position(file=self.at.source.shown_path, line=self.at.line, column=self.at.column)
        return Diagnostic(self.message, where, self.at.line_text, self.hint, tuple(self.notes))


class LimitFault(Fault):
    """The program is too large. No other way of elaborating it is worth trying."""


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """A hint that names the candidate which `name` most probably misspells."""
    ordered = sorted(candidates)
    matches = [other for other in ordered if other.lower() == name.lower()]
    matches += difflib.get_close_matches(name, ordered, n=1)
    return f"did you mean `{matches[0]}`?" if matches else None


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
