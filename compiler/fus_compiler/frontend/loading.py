"""Reads a program and the files that it names, and checks where each statement stands.

These checks need no types, so they also cover code that is never elaborated.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from fus_compiler.frontend import syntax
from fus_compiler.frontend.grammar import parse_program
from fus_compiler.frontend.source import Fault, LimitFault, Place, Source
from fus_compiler.library.directives import directives
from fus_ir import limits
from fus_ir.diagnostics import Error
from fus_ir.files import read_text
from fus_ir.verify import is_c_identifier


@dataclass
class Program:
    source: Source
    statements: syntax.Block = ()
    definitions: dict[str, syntax.Def | syntax.Extern] = field(default_factory=dict)
    """Its own functions, and those of the files that it uses."""
    headers: dict[str, Source] = field(default_factory=dict)
    """By the name of each `extern` function."""
    used_files: list[Path] = field(default_factory=list)
    """The headers too."""
    token_numbers: Iterator[int] = field(default_factory=count)


def new_source(text: str, shown_path: str, stored_path: str, is_library: bool = False) -> Source:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = Source(_as_unicode(text), shown_path, _as_unicode(stored_path), is_library)
    if len(text) > limits.SOURCE_CHARACTERS:
        message = (
            f"this file has {len(text):,} characters; the limit is {limits.SOURCE_CHARACTERS:,}"
        )
        raise LimitFault(message, Place(Source(text[:80], shown_path, stored_path), 0))
    return source


def _as_unicode(text: str) -> str:
    """A file's name may hold bytes that are no UTF-8, and a DAG cannot."""
    return text.encode(errors="replace").decode()


def load(source: Source) -> Program:
    program = Program(source)
    program.statements = _load(program, source, [os.path.realpath(source.shown_path)], set())
    return program


def _load(program: Program, source: Source, chain: list[str], loaded: set[str]) -> syntax.Block:
    statements = parse_program(source, program.token_numbers)
    _check_places(statements)
    for statement in statements:
        match statement:
            case syntax.Def(name=name) | syntax.Extern(name=name):
                if earlier := program.definitions.get(name.text):
                    note = f"the first is at {earlier.name.at}"
                    raise Fault(f"`{name.text}` is defined twice", name.at, notes=[note])
                _check_parameters(statement.parameters)
                program.definitions[name.text] = statement
                if isinstance(statement, syntax.Extern):
                    _check_extern(statement)
                    program.headers[name.text] = _read_header(program, statement)
            case syntax.Use():
                _use(program, statement, chain, loaded)
    return statements


def _use(program: Program, use: syntax.Use, chain: list[str], loaded: set[str]) -> None:
    if len(chain) > limits.NESTED_FILES:
        raise LimitFault(f"files use each other more than {limits.NESTED_FILES} deep", use.at)
    identity = os.path.realpath(_beside(use.at.source.shown_path, use.path))
    if identity in chain:
        cycle = " -> ".join(Path(step).name for step in (*chain[chain.index(identity) :], identity))
        hint = "move the functions that they share to a file of their own"
        raise Fault(f"these files use each other in a cycle: {cycle}", use.at, hint)
    if identity in loaded:
        return
    loaded.add(identity)
    _load(program, _read(program, use.path, use.at), [*chain, identity], loaded)


def _beside(file: str, relative: str) -> Path:
    return Path(file).parent / relative


def _read(program: Program, relative: str, at: Place) -> Source:
    """The file that the statement at `at` names."""
    path = _beside(at.source.shown_path, relative)
    try:
        text = read_text(path)
    except Error as error:
        [reason] = error.diagnostics
        hint = reason.hint or "a path is relative to the file that holds it"
        raise Fault(f"{path}: {reason.message}", at, hint) from None
    if path not in program.used_files:
        program.used_files.append(path)
    stored = Path(os.path.normpath(_beside(at.source.stored_path, relative))).as_posix()
    return new_source(text, str(path), stored)


def _read_header(program: Program, extern: syntax.Extern) -> Source:
    header = _read(program, extern.path, extern.path_at)
    for directive in directives(header.text):
        if directive.name == "include" and not directive.rest.startswith("<"):
            message = "a header is copied into the generated code, so it cannot include your files"
            hint = "paste that file's text here; a standard header is written `#include <cmath>`"
            raise Fault(message, Place(header, directive.start), hint)
    return header


def _check_extern(extern: syntax.Extern) -> None:
    if not is_c_identifier(extern.name.text):
        raise Fault("the name of an `extern` function must be plain ASCII", extern.name.at)
    for parameter in extern.parameters:
        if not parameter.type:
            name, hint = parameter.name, f"write it as `f32[3] {parameter.name.text}`"
            raise Fault(f"`{name.text}` needs a type, as the function is `extern`", name.at, hint)


def _check_places(statements: syntax.Block) -> None:
    pending = [(statement, frozenset[type]()) for statement in reversed(statements)]
    while pending:
        statement, around = pending.pop()
        inner: syntax.Block = ()
        match statement:
            case syntax.TopLevel(keyword=keyword) if around:
                hint = "move it to the top level; is a `}` missing above?"
                raise Fault(f"`{keyword}` cannot stand inside a block", statement.at, hint)
            case syntax.Break() | syntax.Continue() if syntax.For not in around:
                keyword = type(statement).__name__.lower()
                raise Fault(f"`{keyword}` must stand inside a loop", statement.at)
            case syntax.Return() if syntax.Def not in around:
                hint = "a program gives its results with `output a, b;`"
                raise Fault("`return` must stand inside a function", statement.at, hint)
            case syntax.If(then=then, otherwise=otherwise):
                inner = then + otherwise
            case syntax.For(body=body) | syntax.Def(body=body):
                inner = body
        pending += ((part, around | {type(statement)}) for part in reversed(inner))


def _check_parameters(parameters: Iterable[syntax.Binding]) -> None:
    seen: set[str] = set()
    needs_default = False
    for parameter in parameters:
        name = parameter.name
        if name.text in seen:
            raise Fault(f"two parameters are called `{name.text}`", name.at)
        if not parameter.value and needs_default:
            raise Fault(f"`{name.text}` needs a default, as it follows one that has", name.at)
        seen.add(name.text)
        needs_default = parameter.value is not None
