"""Prints the moves between arrays and tiles, as the macros of `fus_device.cl`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fus_compiler.emit.printer import INDENT, indented
from fus_compiler.kernel_ir import nodes as k

_PIECE_TYPES = {1: "uchar", 2: "ushort", 4: "uint", 8: "uint2", 16: "uint4"}
_MOST_PIECES_HELD = 16
"""By a thread, in its registers, between their loads and their stores."""


@dataclass(frozen=True)
class Move:
    transfer: k.Transfer
    slice: str
    """Where the block's first element, or its window, starts in the array."""
    stride: int
    scalars: str
    """How many of each element's move."""
    turns: int
    """The most pieces that a thread moves."""

    @property
    def head(self) -> str:
        tile = self.transfer.tile
        return f"{tile.name}, {_PIECE_TYPES[self.transfer.width * tile.dtype.bytes]}"

    @property
    def in_array(self) -> str:
        return f"{self.slice}, {self.stride}, {self.scalars}"


def move_of(
    statement: k.Transfer | k.MoveWindow, kernel: k.Kernel, spell: Callable[[k.Expression], str]
) -> Move:
    transfer = statement.transfer if isinstance(statement, k.MoveWindow) else statement
    tile, array = transfer.tile, transfer.argument
    size = tile.rows * tile.columns
    whole = size * (kernel.elements if tile.element_stride else 1)
    turns = -(-whole // (transfer.width * kernel.threads))
    if isinstance(statement, k.MoveWindow):
        start = f"{array} + first * {statement.size} + {spell(statement.start)}"
        return Move(transfer, start, statement.size, spell(statement.scalars), turns)
    start = f"{array} + first * {size}" if tile.element_stride else array
    return Move(transfer, start, size, str(size), turns)


def move_lines(moves: Sequence[Move], fresh: Callable[[str, str], str]) -> Iterator[str]:
    """For moves that follow one another, and may overlap in time."""
    if not any(move.transfer.tile.element_stride for move in moves):
        yield from _in_pieces(moves, fresh)
        return
    yield "if (count == ELEMENTS) {"
    yield from indented(_in_pieces(moves, fresh))
    yield "} else {"
    for move in moves:
        macro = "FUS_SEND_SCALARS" if move.transfer.direction == "out" else "FUS_FETCH_SCALARS"
        yield f"{INDENT}{macro}({move.transfer.tile.name}, {move.in_array})"
    yield "}"


def _in_pieces(moves: Sequence[Move], fresh: Callable[[str, str], str]) -> Iterator[str]:
    stores: list[str] = []
    room = _MOST_PIECES_HELD
    for move in moves:
        if move.transfer.direction == "out":
            yield f"FUS_SEND({move.head}, {move.in_array}, {move.turns})"
            continue
        start = 0
        while start < move.turns:
            if not room:
                yield from stores
                stores, room = [], _MOST_PIECES_HELD
            stop, held = min(move.turns, start + room), fresh("h_", move.transfer.tile.name[2:])
            yield f"FUS_FETCH({held}, {move.head}, {move.in_array}, {start}, {stop})"
            stores.append(f"FUS_PLACE({held}, {move.head}, {move.scalars}, {start}, {stop})")
            start, room = stop, room - (stop - start)
    yield from stores
