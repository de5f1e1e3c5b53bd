"""Results and reports as the `fus` command prints them."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from textwrap import indent

import numpy as np

from fus.arrays import Arrays
from fus.building import Built
from fus.data_files import as_saved
from fus.native import KernelInfo
from fus.slots import Slot
from fus.trial import BenchReport, CheckReport
from fus_ir.plan import Target

SHOWN_ELEMENTS = 2


def show_outputs(slots: Sequence[Slot], outputs: Arrays) -> str:
    """Each output's type, and its first few elements."""
    lines = []
    for slot in slots:
        array = outputs[slot.name]
        batch_rank = array.ndim - len(slot.shape)
        elements = array.reshape(math.prod(array.shape[:batch_rank]), *slot.shape)
        head = array if slot.uniform else elements[:SHOWN_ELEMENTS]
        unit = "rows" if slot.rows else "elements"
        cut = f", the first {len(head)} {unit}" if head.size < array.size else ""
        text = np.array2string(as_saved(head), precision=4, threshold=200, max_line_width=96)
        lines += [f"{slot.name}: {slot.scalar}{list(array.shape)}{cut}", indent(text, "  ")]
    return "\n".join(lines)


def show_check(built: Built, report: CheckReport) -> str:
    errors = (f"  {name}: relative error {e:.1e}" for name, e in report.relative_errors.items())
    problems = (f"error: {problem}" for problem in report.problems)
    heading = f"{built.dag.name}: {_lengths(report)} on {built.target}"
    return "\n".join([heading, *errors, *problems, "passed" if report.passed else "FAILED"])


def show_bench(built: Built, report: BenchReport) -> str:
    heading = (
        f"{built.dag.name}: {_lengths(report)} on {report.device}, {report.ms:.4f} ms, "
        f"{report.gb_per_s:.1f} GB/s, {report.share_of_copy:.0%} of copy speed "
        f"({report.copy_ms:.4f} ms)"
    )
    kernels = (
        f"  {kernel.name}: {kernel.threads} threads, {_resources(kernel, built.target)}"
        for kernel in report.kernels
    )
    return "\n".join([heading, *kernels])


def _resources(kernel: KernelInfo, target: Target) -> str:
    """Only those that the target has, and reports."""
    if target == "cpu":
        return f"{kernel.local_bytes} scratch bytes"
    if target == "opencl":
        return f"{kernel.shared_bytes} bytes of local memory"
    return (
        f"{kernel.registers} registers, {kernel.local_bytes} local bytes, "
        f"{kernel.shared_bytes} shared bytes, {kernel.resident_blocks} resident blocks"
    )


def _lengths(report: CheckReport | BenchReport) -> str:
    return ", ".join(f"{name} = {n}" for name, n in [("N", report.n), *report.sizes.items()])


def check_json(built: Built, report: CheckReport) -> str:
    errors = {name: e if math.isfinite(e) else None for name, e in report.relative_errors.items()}
    return _json(built, asdict(report) | {"relative_errors": errors, "passed": report.passed})


def bench_json(built: Built, report: BenchReport) -> str:
    derived = {"gb_per_s": report.gb_per_s, "share_of_copy": report.share_of_copy}
    return _json(built, asdict(report) | derived)


def _json(built: Built, fields: dict[str, object]) -> str:
    return json.dumps({"program": built.dag.name, "target": built.target} | fields, indent=2)
