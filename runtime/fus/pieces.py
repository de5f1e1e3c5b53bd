"""Runs a program over a batch that may not fit in memory, a piece at a time, showing progress."""

import time
from math import prod

from rich.console import Console
from rich.progress import Progress

from fus.arrays import Arrays
from fus.conversion import rounded
from fus.native import ElementError
from fus.program import Program
from fus_ir.types import Shape

PIECE_BYTES = 256 << 20
QUIET_SECONDS = 0.5
"""Work that ends sooner shows no bar."""


def run_in_pieces(program: Program, arguments: Arrays, outputs: Arrays, batch: Shape) -> None:
    """Fills those outputs that are given. Each piece of an argument is converted as it is read."""
    rows, row_elements = (batch or (1,))[0], prod(batch[1:])
    slots = (*program.arguments, *program.outputs)
    row_bytes = sum(slot.element_bytes * row_elements for slot in slots if not slot.uniform)
    step = max(1, PIECE_BYTES // max(1, row_bytes))

    console, start = Console(stderr=True), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(program.name, total=rows, visible=False)
        for first in range(0, max(1, rows), step):
            _run_rows(program, arguments, outputs, slice(first, first + step), row_elements)
            bar.update(task, advance=step, visible=time.monotonic() > start + QUIET_SECONDS)


def _run_rows(
    program: Program, arguments: Arrays, outputs: Arrays, rows: slice, row_elements: int
) -> None:
    values = (rounded(arguments[s.name][... if s.uniform else rows], s) for s in program.arguments)
    out = [
        outputs[s.name][... if s.uniform else rows] if s.name in outputs else None
        for s in program.outputs
    ]
    try:
        program(*values, **{program.out_keyword: out})
    except ElementError as error:
        raise error.renumbered(rows.start * row_elements + error.element) from None
