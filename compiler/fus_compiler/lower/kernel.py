"""One mapped kernel to kernel IR: staging in, each element's body, staging out."""

from functools import partial

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.barriers import place_barriers
from fus_compiler.kernel_ir.complex_parts import in_parts, split_complex
from fus_compiler.kernel_ir.dead_code import drop_dead_code
from fus_compiler.kernel_ir.hoisting import hoist_uniforms
from fus_compiler.kernel_ir.narrowing import NarrowingBuilder
from fus_compiler.lower.body import BodyLowering
from fus_compiler.lower.frame import Frame
from fus_compiler.lower.values import Values
from fus_compiler.mapping.cost import Mapping
from fus_ir.dag import Dag
from fus_ir.diagnostics import Position

_EVERYONE = k.Barrier(k.Scope.BLOCK)


def lower_kernel(name: str, mapping: Mapping, dag: Dag, fault_sites: list[Position]) -> k.Kernel:
    body, values = mapping.body, Values(NarrowingBuilder(), mapping, mapping.group)
    frame = Frame(values)
    statements = BodyLowering(frame, dag, fault_sites).statements(partial(_block, frame, mapping))
    if staying := [transfer for transfer in frame.staged("in") if _stays(transfer, mapping)]:
        statements = (*staying, k.WaitForCopies(), _EVERYONE, *statements)
    if mapping.allocation.scratch_bytes:  # The next block of elements reuses it.
        statements += (_EVERYONE,)
    # A constant table is aligned only to its parts.
    tables = {table.memory for table in values.lanes.tables.values()}
    statements = split_complex(
        statements, values.b, frame.parameters.values(), lambda at: at.memory not in tables
    )
    uniforms = {in_parts(values.memories[value.id]) for value in body.imports if value.uniform}
    statements = hoist_uniforms(drop_dead_code(statements), uniforms)
    statements = place_barriers(statements, partial(_hazard, mapping))
    scratch_bytes = mapping.allocation.scratch_bytes
    return frame.kernel(name, statements, mapping.block, mapping.register_cap, scratch_bytes)


def _block(frame: Frame, mapping: Mapping, each_element: k.Statements) -> k.Statements:
    arriving = [transfer for transfer in frame.staged("in") if not _stays(transfer, mapping)]
    leaving = frame.staged("out")
    prefetches = (
        k.Prefetch(frame.parameters[value.id].name, value.size)
        for value in mapping.body.imports
        if value.id not in frame.tiles and not value.uniform
    )
    return (
        *arriving,
        *prefetches,
        *((k.WaitForCopies(), _EVERYONE) if arriving else ()),
        k.EachElement(each_element, mapping.rounds),
        *((_EVERYONE,) if leaving else ()),
        *leaving,
        *((_EVERYONE,) if mapping.body.sweep else ()),
    )


def _stays(transfer: k.Transfer, mapping: Mapping) -> bool:
    """A uniform is staged once for a whole span."""
    return mapping.body.sweep is not None and not transfer.tile.element_stride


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
