"""One mapped kernel to kernel IR: staging in, each element's body, staging out."""

from functools import partial
from math import gcd
from typing import Literal

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.barriers import place_barriers
from fus_compiler.kernel_ir.builder import Builder
from fus_compiler.kernel_ir.dead_code import drop_dead_code, needed_by
from fus_compiler.kernel_ir.hoisting import hoist_uniforms
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.lower.body import BodyLowering
from fus_compiler.lower.values import Values, stem
from fus_compiler.mapping.cost import Mapping
from fus_compiler.mapping.memory import Allocation
from fus_compiler.mapping.steps import Body
from fus_compiler.mapping.streams import row_size
from fus_ir.dag import Dag
from fus_ir.diagnostics import Position


def lower_kernel(name: str, mapping: Mapping, dag: Dag, fault_sites: list[Position]) -> k.Kernel:
    b, body, storage = Builder(), mapping.body, mapping.storage
    parameters = kernel_parameters(b, body)
    tiled = (value_id for value_id, space in storage.spaces.items() if space != "direct")
    tiles = {value_id: kernel_tile(b, value_id, mapping.allocation) for value_id in tiled}
    values = Values(b, mapping)
    transfers = kernel_transfers(parameters, tiles, mapping.allocation)
    with b.block() as each_element:
        for value_id, memory in values.memories.items():
            stride = storage.tiles[value_id].element_stride
            b.add(k.Point(memory, tiles.get(value_id) or (parameters[value_id].name, stride)))
        BodyLowering(values, dag.lines, fault_sites, transfers).steps(body.steps)

    whole = [transfers[value_id] for value_id in transfers if value_id not in storage.streams]
    arriving = [transfer for transfer in whole if transfer.direction == "in"]
    leaving = [transfer for transfer in whole if transfer.direction == "out"]
    prefetches = (
        k.Prefetch(parameters[value.id].name, value.size)
        for value in body.imports
        if value.id not in tiles and not value.uniform
    )
    everyone = k.Barrier(k.Scope.BLOCK)
    statements: k.Statements = (
        *arriving,
        *prefetches,
        *((k.WaitForCopies(), everyone) if arriving else ()),
        k.EachElement(tuple(each_element), mapping.rounds),
        *((everyone,) if leaving else ()),
        *leaving,
        *((everyone,) if mapping.allocation.scratch_bytes else ()),
    )
    uniforms = {values.memories[value.id] for value in body.imports if value.uniform}
    statements = hoist_uniforms(drop_dead_code(statements), uniforms)
    statements = place_barriers(statements, partial(_hazard, mapping))

    needed = needed_by(statements)
    return k.Kernel(
        name=name,
        parameters=tuple(parameters.values()),
        threads=mapping.block.threads,
        elements=mapping.block.elements,
        lanes=mapping.placement.lanes,
        register_cap=mapping.register_cap,
        scratch_bytes=mapping.allocation.scratch_bytes,
        can_fail=any(isinstance(s, k.Report) for s in every_statement(statements)),
        tiles=tuple(tiles.values()),
        tables=tuple(table for table in values.lanes.tables.values() if table.memory in needed),
        body=statements,
        names=b.names,
    )


def kernel_parameters(b: Builder, body: Body) -> dict[str, k.Parameter]:
    return {
        value.id: k.Parameter(b.identifiers.fresh("g_", stem(value)[0]), value.dtype, written)
        for written, crossing in ((False, body.imports), (True, body.exports))
        for value in crossing
    }


def kernel_transfers(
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
            direction: Literal["in", "out"] = "out" if parameter.written else "in"
            transfers[name] = k.Transfer(direction, tiles[name], parameter.name, width)
    return transfers


def kernel_tile(b: Builder, name: str, allocation: Allocation) -> k.Tile:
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


def _hazard(mapping: Mapping, earlier: k.Touch, later: k.Touch) -> k.Scope | None:
    if not (earlier.writes or later.writes):
        return None
    first, second, allocation = earlier.value, later.value, mapping.allocation
    if first != second:
        space = mapping.storage.spaces[first]
        if space == "direct" or space != mapping.storage.spaces[second]:
            return None
        if not allocation.overlap(first, second):
            return None
        if not allocation.coincide(first, second):
            return k.Scope.BLOCK
    return k.Scope.ELEMENT if mapping.placement.lanes > 1 else None
