"""What every command shares: how it starts, and how it reports a fault."""

import sys
from collections.abc import Callable

import typer

from fus_ir.diagnostics import Error


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_app(app: typer.Typer) -> None:
    """Exits with 1 on a fault in the user's files; Typer exits with 2 on a wrong call."""
    try:
        app()
    except Error as error:
        print(error, file=sys.stderr)
        sys.exit(1)


def run_command(command: Callable[..., None]) -> None:
    app = new_app()
    app.command()(command)
    run_app(app)
