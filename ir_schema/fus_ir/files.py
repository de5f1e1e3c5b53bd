"""Reads and writes the files. Equal models give equal bytes, and a write is all or nothing."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar, cast, get_args

from pydantic import JsonValue, ValidationError
from pydantic_core import ErrorDetails, from_json

from fus_ir import limits
from fus_ir.dag import Dag
from fus_ir.device import DeviceDescription
from fus_ir.diagnostics import Diagnostic, Error, Position, json_path
from fus_ir.plan import Plan
from fus_ir.verify import content_hash, verify_dag

File = TypeVar("File", Dag, Plan, DeviceDescription)

LINE_WIDTH = 120
MOST_DIAGNOSTICS = 5
_MOST_FAULTS_TO_LOCATE = 100_000

_flat = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def with_hash(dag: Dag) -> Dag:
    return dag.model_copy(update={"hash": content_hash(dag)})


def to_json(file: Dag | Plan) -> str:
    return _format(file.model_dump(mode="json", exclude_defaults=True), indent="") + "\n"


def _format(data: JsonValue, indent: str) -> str:
    """Breaks only what does not fit a line; `json.dumps` would give each number its own."""
    inner = indent + "  "
    if _room_after(data, LINE_WIDTH) >= 0 and len(indent) + len(flat := _flat(data)) <= LINE_WIDTH:
        return flat
    if isinstance(data, dict):
        items = (f"{inner}{_flat(k)}: {_format(v, inner)}" for k, v in data.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(data, list) and data and isinstance(data[0], dict):
        return "[\n" + ",\n".join(inner + _format(item, inner) for item in data) + f"\n{indent}]"
    return _flat(data)


def _room_after(data: JsonValue, room: int) -> int:
    """No less than the truth. It saves spelling a large part out again at each level above it."""
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    room -= len(parts) * (len('"": , ') if isinstance(data, dict) else len(", "))
    for part in parts:
        if room < 0:
            break
        room = _room_after(part, room) if isinstance(part, dict | list) else room - 1
    return room


def read_dag(path: Path) -> Dag:
    """The DAG that is returned has passed `verify_dag`."""
    dag = _read(Dag, path)
    with blaming(path):
        verify_dag(dag)
    return dag


def read_plan(path: Path) -> Plan:
    """Checks the plan's form alone: whether it suits a DAG is for `fus-gen` to say."""
    return _read(Plan, path)


def read_device(path: Path) -> DeviceDescription:
    return _read(DeviceDescription, path)


def _read(model: type[File], path: Path) -> File:
    text = read_text(path)
    with blaming(path):
        _check_length(text)
        try:
            file = model.model_validate_json(text)
        except ValidationError as error:
            data = _parse_json(text)
            _check_header(model, data)
            raise Error(*_field_faults(error, data)[:MOST_DIAGNOSTICS]) from None
        json.loads(text, object_pairs_hook=_check_keys, parse_float=len, parse_int=len)
    return file


def _check_length(text: str) -> None:
    """Counted in the text, since reading it as JSON is what would take the memory."""
    for sign, what, limit in (
        ("{", "objects", limits.JSON_OBJECTS),
        ('":', "keys", limits.JSON_KEYS),
        (",", "entries", limits.JSON_ENTRIES),
    ):
        if text.count(sign) > limit:
            raise Error(Diagnostic(f"this file has more than {limit:,} {what}"))


def _check_keys(pairs: list[tuple[str, object]]) -> None:
    """Readers keep the last of two, and so would ignore what someone added above it."""
    if len(dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Error(Diagnostic(f"the key {_flat(key)} stands twice in one object"))


def _parse_json(text: str) -> JsonValue:
    try:
        return cast(JsonValue, from_json(text))
    except ValueError as error:
        is_cut = str(error).startswith("EOF")
        hint = "the file ends too early; write it again" if is_cut else None
        raise Error(Diagnostic(f"this is not valid JSON: {error}", hint=hint)) from None


def _check_header(model: type[File], data: JsonValue) -> None:
    """The wrong sort of file gets one message, not one for each field that differs."""
    (format_,) = get_args(model.model_fields["format"].annotation)
    (version,) = get_args(model.model_fields["version"].annotation)
    header = data if isinstance(data, dict) else {}
    if "format" not in header:
        hint = f'it must be a JSON object with "format": "{format_}"'
        raise Error(Diagnostic(f"this is not a {format_} file", hint=hint))
    if header["format"] != format_:
        raise Error(Diagnostic(f"this is a {header['format']} file, not a {format_} file"))
    if header.get("version", version) != version:
        message = f"this file is version {json.dumps(header['version'])}; fus reads {version}"
        raise Error(Diagnostic(message, "version", hint="write the file again with this fus"))


def _field_faults(error: ValidationError, data: JsonValue) -> list[Diagnostic]:
    if error.error_count() > _MOST_FAULTS_TO_LOCATE:
        return [Diagnostic(f"this file has {error.error_count():,} wrong or unknown fields")]
    reasons: dict[str, str] = {}
    for fault in error.errors():
        if (steps := _steps_in_file(fault, data)) is not None:
            reasons.setdefault(json_path(*steps), fault["msg"])
    return [Diagnostic(reason, where) for where, reason in reasons.items()]


def _steps_in_file(fault: ErrorDetails, data: JsonValue) -> list[str | int] | None:
    """Pydantic's location, less the names of the union members that it tried.

    None if it tried the sort of operand that the file plainly does not mean.
    """
    steps: list[str | int] = []
    for step in fault["loc"]:
        match data, step:
            case dict(), str() if step in data:
                data = data[step]
            case list(), int():
                data = data[step]
            case dict(), "Use" | "Constant" if ("value" in data) != (step == "Use"):
                return None
            case _:
                continue
        steps.append(step)
    return [*steps, fault["loc"][-1]] if fault["type"] == "missing" else steps


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Puts the file's name before the JSON path of each fault raised inside."""
    try:
        yield
    except Error as error:
        located = (
            d
            if isinstance(d.where, Position)
            else replace(d, where=f"{path}: {d.where}" if d.where else str(path))
            for d in error.diagnostics
        )
        raise Error(*located) from None


def read_text(path: Path) -> str:
    with blaming(path):
        try:
            with path.open("rb") as file:
                content = file.read(limits.FILE_BYTES + 1)
        except OSError as error:
            raise Error(Diagnostic(f"cannot read this file: {error.strerror}")) from None
        if len(content) > limits.FILE_BYTES:
            raise Error(Diagnostic(f"this file has more than {limits.FILE_BYTES:,} bytes"))
        try:
            # UTF-16 with no mark would pass for UTF-8, but for its zero bytes.
            return content.replace(b"\0", b"\xff").decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            message = f"the file's encoding is not UTF-8 (see line {line})"
            raise Error(Diagnostic(message, hint="save it as UTF-8")) from None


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
