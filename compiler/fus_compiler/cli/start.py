"""What the installed executables call. It imports nothing large until Ctrl-C is provided for."""

import signal
from functools import partial
from importlib import import_module


def _start(module: str) -> None:
    """While it is imported nothing is half done, so Ctrl-C may end the process without a word."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    main = import_module(module).main
    signal.signal(signal.SIGINT, handler)
    main()


parse = partial(_start, "fus_compiler.cli.parse")
plan = partial(_start, "fus_compiler.cli.plan")
gen = partial(_start, "fus_compiler.cli.gen")
fus = partial(_start, "fus.cli")
