"""What surrounds a kernel's body on any target: its parameters, tiles and transfers."""

from collections.abc import Collection
from math import gcd
from typing import Literal

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder
from fus_compiler.kernel_ir.complex_parts import in_parts
from fus_compiler.kernel_ir.dead_code import needed_by
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.lower.values import Values, stem
from fus_compiler.mapping.memory import Allocation, Block
from fus_compiler.mapping.streams import row_size

Direction = Literal["in", "out"]


class Frame:
    """Each of its tables is by value id."""

    def __init__(self, values: Values) -> None:
        b, mapped = values.b, values.mapping
        self.values, self.storage = values, mapped.storage
        self.parameters = {
            value.id: k.Parameter(b.identifiers.fresh("g_", stem(value)[0]), value.dtype, written)
            for written, crossing in ((False, mapped.body.imports), (True, mapped.body.exports))
            for value in crossing
        }
        tables = {key: k.Parameter(m.name, m.dtype, key[1]) for key, m in values.tables.items()}
        read, written = (
            [p for p in (*self.parameters.values(), *tables.values()) if p.written == wanted]
            for wanted in (False, True)
        )
        self.arrays = (*read, *written)
        """In the order of the body's `arguments`."""
        tiled = (name for name, space in self.storage.spaces.items() if space != "direct")
        self.tiles = {name: _tile(b, name, mapped.allocation) for name in tiled}
        self.transfers = _transfers(self.parameters, self.tiles, mapped.allocation)

    def pointers(self, only: Collection[str] | None = None) -> list[k.Point]:
        return [
            k.Point(
                memory,
                self.tiles.get(name)
                or (self.parameters[name].name, self.storage.tiles[name].element_stride),
            )
            for name, memory in self.values.memories.items()
            if only is None or name in only
        ]

    def staged(self, direction: Direction) -> list[k.Transfer]:
        """The transfers of whole values; a loop moves its own windows."""
        whole = (t for name, t in self.transfers.items() if name not in self.storage.streams)
        return [transfer for transfer in whole if transfer.direction == direction]

    def kernel(
        self, name: str, body: k.Statements, block: Block, register_cap: int, scratch_bytes: int
    ) -> k.Kernel:
        """`body` is in real types already."""
        needed, lanes = needed_by(body), self.values.lanes
        tables = map(in_parts, lanes.tables.values())
        return k.Kernel(
            name=name,
            parameters=tuple(map(in_parts, self.arrays)),
            threads=block.threads,
            elements=block.elements,
            lanes=lanes.count,
            register_cap=register_cap,
            scratch_bytes=scratch_bytes,
            can_fail=any(isinstance(s, k.Report) for s in every_statement(body)),
            tiles=tuple(map(in_parts, self.tiles.values())),
            tables=tuple(table for table in tables if table.memory in needed),
            body=body,
            names=self.values.b.names,
            sizes=tuple(symbol.name for symbol in self.values.sizes.values()),
            sinks=tuple(map(in_parts, self.values.sinks.values())),
            sweeps=self.values.mapping.body.sweep is not None,
        )


def _transfers(
    parameters: dict[str, k.Parameter], tiles: dict[str, k.Tile], allocation: Allocation
) -> dict[str, k.Transfer]:
    storage, transfers = allocation.storage, {}
    for name, parameter in parameters.items():
        if name in tiles:
            width = storage.tiles[name].copy_width(allocation.block.elements)
            if stream := storage.streams.get(name):
                value, tile = storage.placement.body.values[name], tiles[name]
                skipped = stream.first_row * row_size(value)
                width = gcd(width, value.size, skipped, tile.rows * tile.columns)
            direction: Direction = "out" if parameter.written else "in"
            transfers[name] = k.Transfer(direction, tiles[name], parameter.name, width)
    return transfers


def _tile(b: Builder, name: str, allocation: Allocation) -> k.Tile:
    storage = allocation.storage
    value, tile = storage.placement.body.values[name], storage.tiles[name]
    return k.Tile(
        name=b.identifiers.fresh("t_", stem(value)[0]),
        dtype=value.dtype,
        rows=tile.rows,
        columns=tile.columns,
        row_pitch=tile.row_pitch,
        element_stride=tile.element_stride,
        offset_bytes=allocation.offsets[name],
        in_scratch=storage.spaces[name] == "scratch",
    )
