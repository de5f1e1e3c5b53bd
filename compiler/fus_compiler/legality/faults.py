"""How a broken rule is reported."""

from collections.abc import Iterable
from difflib import get_close_matches

from fus_ir.diagnostics import Diagnostic, Error, json_path
from fus_ir.files import MOST_DIAGNOSTICS

Path = tuple[str | int, ...]


def enforce(faults: Iterable[Diagnostic]) -> None:
    if found := list(faults)[:MOST_DIAGNOSTICS]:
        raise Error(*found)


def fault(path: Path, message: str, hint: str | None = None) -> Diagnostic:
    return Diagnostic(message, json_path(*path), hint=hint)


def nearest(name: str, known: Iterable[str]) -> str | None:
    return next((f"did you mean {m!r}?" for m in get_close_matches(name, list(known), 1)), None)
