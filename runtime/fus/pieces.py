"""Runs a program over a batch that may not fit in memory, a piece at a time, showing progress."""

import time
from collections.abc import Sequence
from math import prod
from typing import Any

from rich.console import Console
from rich.progress import Progress

from fus import calling
from fus.arrays import Arrays
from fus.conversion import rounded
from fus.executable import Executable
from fus.frameworks.numpy import HOST
from fus.slicing import run_in_slices
from fus.slots import Extents

PIECE_BYTES = 256 << 20
PIECES_WORTH_PASSES = 4
"""A program that looks across a batch of fewer pieces runs on all of it at once."""
QUIET_SECONDS = 0.5
"""Work that ends sooner shows no bar."""


def run_in_pieces(
    executable: Executable, arguments: Arrays, outputs: Arrays, extents: Extents
) -> dict[str, int]:
    """Fills those outputs that are given, and returns each filtered one's count."""
    arguments = {
        slot.name: arguments[slot.name] if slot.is_batched else rounded(arguments[slot.name], slot)
        for slot in executable.arguments
    }
    console, start = Console(stderr=True), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(executable.translation.name, total=1, visible=False)

        def advance(share: float) -> None:
            bar.update(task, advance=share, visible=time.monotonic() > start + QUIET_SECONDS)

        step = _rows_per_piece(executable, extents)
        return run_in_slices(executable, arguments, outputs, extents.batch, step, _call, advance)


def _rows_per_piece(executable: Executable, extents: Extents) -> int:
    slots, batch = executable.slots, extents.batch
    row_bytes = prod(batch[1:]) * sum(slot.element_bytes for slot in slots if slot.is_batched)
    # Each piece may pay for the tables again, so none is smaller than they are.
    table_bytes = sum(slot.bytes_for(extents) for slot in slots if slot.rows)
    step = max(1, max(PIECE_BYTES, table_bytes) // max(1, row_bytes))
    if executable.translation.is_batch_wide and batch[0] <= PIECES_WORTH_PASSES * step:
        return max(1, batch[0])
    return step


def _call(
    executable: Executable, values: Sequence[Any], out: Sequence[Any], n: int | None
) -> list[Any]:
    """Each piece of an input is converted as it is read."""
    pairs = zip(values, executable.arguments, strict=True)
    arrays = [rounded(value, slot) if slot.is_batched else value for value, slot in pairs]
    return calling.call(executable, HOST, arrays, out, n)
