"""Reads and writes the two files. Equal models give equal bytes, and a write is all or nothing."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import JsonValue, ValidationError

from fus_ir.dag import Dag
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Plan

File = TypeVar("File", Dag, Plan)

LINE_WIDTH = 120
MOST_DIAGNOSTICS = 5


def with_hash(dag: Dag) -> Dag:
    """Defaults are left out, so a field that a later version adds changes no stored hash."""
    content = dag.model_dump(mode="json", exclude_defaults=True, exclude={"hash"})
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return dag.model_copy(update={"hash": digest})


def to_json(file: Dag | Plan) -> str:
    return _format(file.model_dump(mode="json", exclude_defaults=True), indent="") + "\n"


def _format(data: JsonValue, indent: str) -> str:
    """Breaks only what does not fit a line; `json.dumps` would give each number its own."""
    flat = json.dumps(data, ensure_ascii=False, allow_nan=False)
    inner = indent + "  "
    if len(indent) + len(flat) <= LINE_WIDTH:
        return flat
    if isinstance(data, dict):
        items = (f"{inner}{_format(k, '')}: {_format(v, inner)}" for k, v in data.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(data, list) and isinstance(data[0], dict):
        return "[\n" + ",\n".join(inner + _format(item, inner) for item in data) + f"\n{indent}]"
    return flat


def read_dag(path: Path) -> Dag:
    return _read(Dag, path)


def read_plan(path: Path) -> Plan:
    return _read(Plan, path)


def _read(model: type[File], path: Path) -> File:
    text = read_text(path)
    with blaming(path):
        try:
            return model.model_validate_json(text)
        except ValidationError as error:
            faults = error.errors()[:MOST_DIAGNOSTICS]
            raise Error(*(Diagnostic(f["msg"], json_path(*f["loc"])) for f in faults)) from None


def json_path(*steps: str | int) -> str:
    """`kernels[0].values["P.1"].offset`."""
    parts = (
        f".{step}" if str(step).isidentifier() else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in steps
    )
    return "".join(parts).removeprefix(".")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Puts the file's name before the JSON path of each fault raised inside."""
    try:
        yield
    except Error as error:
        located = (
            replace(d, where=f"{path}: {d.where}" if d.where else str(path))
            for d in error.diagnostics
        )
        raise Error(*located) from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Error(Diagnostic(f"cannot read this file: {error.strerror}", str(path))) from None
    except UnicodeDecodeError as error:
        message = f"the file's encoding is not UTF-8 (see byte {error.start})"
        raise Error(Diagnostic(message, str(path), hint="save it as UTF-8")) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which becomes `path` only if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".fus-") as folder:
            yield (draft := Path(folder, path.name))
            os.replace(draft, path)
    except OSError as error:
        raise Error(Diagnostic(f"cannot write this file: {error.strerror}", str(path))) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
