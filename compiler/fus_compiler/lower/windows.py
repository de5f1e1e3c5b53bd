"""A loop that streams its series becomes two: over the windows, and over the rows of each."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import literal
from fus_compiler.lower.values import Values
from fus_compiler.mapping.steps import Repeat
from fus_compiler.mapping.streams import row_size
from fus_ir.types import DType


@contextmanager
def windowed_loop(
    values: Values, loop: Repeat, series: Mapping[str, k.Transfer]
) -> Iterator[k.Expression]:
    """Yields the trip's number from inside both loops."""
    b, storage = values.b, values.mapping.storage
    trips, rows = loop.count.first_constant, storage.tiles[next(iter(series))].shape[0]
    with b.loop("window", literal(-(-trips // rows), DType.I32)) as window:
        first = b.index("multiply", window, rows)
        left = b.index("subtract", literal(trips, DType.I32), first)
        length = b.index("minimum", left, rows) if trips % rows else literal(rows, DType.I32)

        def move(direction: str) -> None:
            for name, transfer in series.items():
                if transfer.direction == direction:
                    value = values.placement.body.values[name]
                    row = b.index("add", first, storage.streams[name].first_row)
                    start, count = (b.index("multiply", n, row_size(value)) for n in (row, length))
                    b.add(k.MoveWindow(transfer, value.size, start, count))

        move("in")
        b.add(k.WaitForCopies())
        b.add(k.Barrier(k.Scope.BLOCK))
        with b.loop("row", length) as values.window_row:
            yield b.op("cast", b.index("add", first, values.window_row), dtype=loop.trip.dtype)
        b.add(k.Barrier(k.Scope.BLOCK))
        move("out")
