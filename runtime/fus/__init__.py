"""Compiles fus programs and calls them on arrays. Every fault of the user's raises `fus.Error`."""

from importlib import import_module
from typing import TYPE_CHECKING

from fus.machine import default_arch, default_target
from fus.native import ElementError, EmptyBatchError
from fus.program import Program, compile
from fus.slots import ArgumentError
from fus_ir.diagnostics import Error

if TYPE_CHECKING:
    from fus.building import Built, build
    from fus.running import draw, run
    from fus.trial import BenchReport, CheckReport, Trial, bench, check, open_trial
else:
    # These import the compiler, which a program that is already in the cache does not need.
    _LAZY = {
        **dict.fromkeys(("Built", "build"), "fus.building"),
        **dict.fromkeys(("draw", "run"), "fus.running"),
        **dict.fromkeys(("BenchReport", "CheckReport", "Trial"), "fus.trial"),
        **dict.fromkeys(("bench", "check", "open_trial"), "fus.trial"),
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'fus' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


__all__ = [
    "ArgumentError",
    "BenchReport",
    "Built",
    "CheckReport",
    "ElementError",
    "EmptyBatchError",
    "Error",
    "Program",
    "Trial",
    "bench",
    "build",
    "check",
    "compile",
    "default_arch",
    "default_target",
    "draw",
    "open_trial",
    "run",
]
