"""What every command shares: how it starts, and how it reports a fault."""

import gc
import sys
from collections.abc import Callable
from io import TextIOWrapper
from typing import NoReturn

import typer

from fus_ir.diagnostics import Diagnostic, Error

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""A compiler's objects mostly stay alive, and Python's usual 700 spends half its time on them."""


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_app(app: typer.Typer) -> None:
    """Exits with 1 on a fault in the user's files; Typer exits with 2 on a wrong call."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, TextIOWrapper):  # A locale may lack the letters of a program's names.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Error as error:
        _fail(error)
    except OSError as error:  # Such as a full disk under the temporary folder or the cache.
        _fail(Diagnostic(error.strerror or str(error), error.filename))
    except KeyboardInterrupt:  # Typer catches those that come once it has read the arguments.
        sys.exit(130)
    except MemoryError as error:
        _fail(Diagnostic(f"out of memory: {error}".removesuffix(": ")))


def _fail(reason: Error | Diagnostic) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(1)


def run_command(command: Callable[..., None]) -> None:
    app = new_app()
    app.command()(command)
    run_app(app)
