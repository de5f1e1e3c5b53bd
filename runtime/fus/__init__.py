"""Builds, runs, checks and times fus programs. Every fault of the user's raises `fus.Error`."""

from fus.building import Built, build
from fus.machine import default_arch, default_target
from fus.running import draw, run
from fus.trial import BenchReport, CheckReport, Trial, bench, check, open_trial
from fus_ir.diagnostics import Error

__all__ = [
    "BenchReport",
    "Built",
    "CheckReport",
    "Error",
    "Trial",
    "bench",
    "build",
    "check",
    "default_arch",
    "default_target",
    "draw",
    "open_trial",
    "run",
]
