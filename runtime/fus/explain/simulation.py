"""Runs a program's OpenCL kernels in Oclgrind, and gives what they did and what they did wrong.

Oclgrind takes OpenCL's place in a child process. Its exit status says nothing of what it found.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fus.arrays import extents_of, for_ports
from fus.building import Built
from fus.running import draw
from fus.toolchain import build_program
from fus_compiler.emit.checker import drawing_hint
from fus_compiler.mapping.device import Device
from fus_ir.diagnostics import Diagnostic, Error

_MOST_REPORTS = 2000
_GLOBAL_BYTES = 2**31 - 1
# Oclgrind charges kernel_1 for the local memory of kernel_10 and kernel_11 too, so the device's
# own limit would refuse programs that fit. The plan's rules enforce that limit.
_LOCAL_BYTES = 2**30
_LAUNCH = re.compile(
    r"^Instructions executed for kernel '(\w+)':\n((?: +\d+ - .*\n)*)", re.MULTILINE
)
_TRAFFIC = re.compile(r"(load|store) (\w+) \((\d+) bytes\)")
_PLACE = re.compile(r" at (\w+ memory) address \w+")


@dataclass(frozen=True)
class Launch:
    kernel: str
    counts: Counter[str]
    """`instructions`, `barriers`, and bytes as `load global`, `store local` and so on."""


@dataclass(frozen=True)
class Run:
    launches: tuple[Launch, ...]
    problems: tuple[str, ...]
    """Races, bad accesses and diverging barriers: each kind once for each line of a kernel."""
    is_optimised: bool


def simulate(built: Built, device: Device, n: int, optimise: bool = True) -> Run:
    """On drawn data, with the largest work-group of `device`.

    Oclgrind cannot run all that its own optimiser makes (a rotation, say), and then goes without.
    """
    if not (oclgrind := shutil.which("oclgrind")):
        hint = "on Debian, run: apt install oclgrind"
        raise Error(Diagnostic("simulating needs Oclgrind, which was not found", hint=hint))
    drawn = draw(built, n)
    sizes = list(extents_of(built.ports, drawn, n).sizes.values())
    library = build_program(built.files, "opencl", optimize=True), built.symbol
    request = *library, built.dag.lines, n, sizes, for_ports(built.ports, drawn, n)
    environment = os.environ | {"FUS_OPENCL_DEVICE": "", "LC_ALL": "C"}
    with TemporaryDirectory(prefix="fus-") as folder:
        log = Path(folder, "log")
        options = {
            "--log": log,
            "--max-errors": _MOST_REPORTS,
            "--max-wgsize": device.most_threads,
            "--local-mem-size": _LOCAL_BYTES,
            "--global-mem-size": _GLOBAL_BYTES,
            "--build-options": "-w" if optimise else "-cl-opt-disable",
        }
        command = [oclgrind, "--inst-counts", "--data-races", "--uniform-writes"]
        command += [str(word) for option in options.items() for word in option]
        command += [sys.executable, "-P", "-m", "fus.simulated"]
        done = subprocess.run(
            command, input=pickle.dumps(request), capture_output=True, env=environment
        )
        reports = log.read_text(errors="replace") if log.exists() else ""
    if optimise and b"Undefined external function: llvm." in done.stderr:
        return simulate(built, device, n, optimise=False)
    problems = tuple(dict.fromkeys(_problems(reports)))
    run = Run(tuple(_launches(done.stdout.decode())), problems, optimise)
    if done.returncode != 0 and not run.problems:
        message = f"the simulation failed:\n{done.stderr.decode(errors='replace').rstrip()}"
        raise Error(Diagnostic(message, hint=drawing_hint(built.dag)))
    return run


def _launches(histograms: str) -> Iterator[Launch]:
    for kernel, histogram in _LAUNCH.findall(histograms):
        counts: Counter[str] = Counter()
        for count, _, instruction in (row.partition(" - ") for row in histogram.splitlines()):
            counts["instructions"] += int(count)
            counts["barriers"] += int(count) * ("barrier" in instruction)
            if moved := _TRAFFIC.match(instruction):
                counts[f"{moved[1]} {moved[2]}"] += int(moved[3])
        yield Launch(kernel, counts)


def _problems(reports: str) -> Iterator[str]:
    """A report is a line that says what, and indented ones that say where."""
    for what, details in re.findall(r"^(\S.*)\n((?:\t.*\n)*)", reports, re.MULTILINE):
        if "errors generated" not in what:
            kernel = re.search(r"Kernel: +(\w+)", details)
            code = re.search(r"At line .*\n\s*(.*)", details)
            yield "".join(
                [
                    _PLACE.sub(r" in \1", what),
                    f", in {kernel[1]}" if kernel else "",
                    f": {code[1]}" if code else "",
                ]
            )
