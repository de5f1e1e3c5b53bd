"""One arrangement of a kernel to kernel IR for a CPU: the usual body, with its lanes in vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import gcd

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import ZERO
from fus_compiler.kernel_ir.complex_parts import holds_complex, in_parts, part_count, split_complex
from fus_compiler.kernel_ir.dead_code import drop_dead_code
from fus_compiler.kernel_ir.narrowing import NarrowingBuilder
from fus_compiler.kernel_ir.walk import map_blocks
from fus_compiler.lower.body import BodyLowering
from fus_compiler.lower.frame import Frame
from fus_compiler.lower.lanes import Point
from fus_compiler.lower.values import Fetch, Values
from fus_compiler.mapping.layout import used_mask
from fus_compiler.mapping.memory import Block
from fus_compiler.mapping.routes import Nest, Route
from fus_compiler.mapping.steps import Access
from fus_compiler.simd.mapping import Arrangement
from fus_compiler.simd.masks import with_masks
from fus_compiler.simd.prefetching import with_prefetches
from fus_compiler.simd.tiling import crosswise_axis
from fus_compiler.simd.variation import Variation, find_variation
from fus_ir.dag import Dag, Value
from fus_ir.diagnostics import Position
from fus_ir.types import DType

_WIDEST_RUN = 16


@dataclass(frozen=True)
class SimdKernel:
    kernel: k.Kernel
    """Its `Sweep` is what a thread does for each block: a vector of elements, or one element."""
    variation: Variation
    flows: dict[str, int]
    """The parameters that blocks move through, with the scalars in an element of each."""
    word_bytes: int
    vector_bytes: int | None
    """The size of vector that it is written for, unless it suits any."""


def lower_simd_kernel(
    name: str, arrangement: Arrangement, dag: Dag, fault_sites: list[Position]
) -> SimdKernel:
    b, storage, lanes = NarrowingBuilder(), arrangement.storage, arrangement.placement.lanes
    values = _VectorValues(b, arrangement, group=1 if arrangement.vector_bytes else None)
    frame = Frame(values)
    block = BodyLowering(frame, dag, fault_sites).statements(
        lambda each: (*frame.staged("in"), *each, *frame.staged("out"))
    )
    if not arrangement.body.sweep:
        block = (k.Sweep(block),)

    statements = _in_lockstep(block)
    widened = {values.memories[value_id] for value_id in frame.tiles} if lanes == 1 else set()
    if holds_complex(statements):
        # A wide load is a run of scalars in each lane, from starts that are known distances apart.
        starts = find_variation(statements, widened, lanes).offsets
        parameters = frame.parameters.values()
        statements = split_complex(statements, b, parameters, lambda at: at.index in starts)
    statements = drop_dead_code(statements)
    variation = find_variation(statements, set(map(in_parts, widened)), lanes)
    statements = drop_dead_code(with_masks(statements, variation, b))
    crossing = [
        v
        for v in (*arrangement.body.imports, *arrangement.body.exports)
        if v.id not in storage.streams
    ]
    flows = {
        frame.parameters[v.id].name: v.size * part_count(v.dtype)
        for v in crossing
        if v.id in frame.tiles or not v.uniform
    }
    prefetching = partial(with_prefetches, sizes=flows, elements=arrangement.most_elements)
    statements = tuple(
        map_blocks(s, prefetching) if isinstance(s, k.Sweep) else s for s in statements
    )
    on_one_thread = Block(threads=1, elements=arrangement.most_elements)
    kernel = frame.kernel(name, statements, on_one_thread, 0, arrangement.scratch_bytes)
    return SimdKernel(kernel, variation, flows, arrangement.word_bytes, arrangement.vector_bytes)


def _in_lockstep(statements: k.Statements) -> k.Statements:
    """The lanes of a vector need no barriers."""
    return tuple(
        map_blocks(s, _in_lockstep)
        for s in statements
        if not isinstance(s, k.Touch | k.Barrier | k.WaitForCopies)
    )


class _VectorValues(Values):
    """A lane moves one scalar at a time, unless a run of them in each lane is a transposition."""

    def addresser(self, access: Access) -> Callable[[Point], tuple[k.Expression, int, int]]:
        address = super().addresser(access)
        return lambda point: (*address(point)[:2], 1)

    def widest_load(self, table: Value) -> int:
        """Across the batch, a run of scalars from each lane's row is transposed."""
        if self.lanes.count > 1 or table.dtype is DType.BOOL or table.dtype.is_complex:
            return 1
        return table.size if table.size <= _WIDEST_RUN else gcd(table.size, _WIDEST_RUN)

    def fetcher(self, access: Access, route: Route, nest: Nest, chosen: bool = False) -> Fetch:
        axis = crosswise_axis(access, nest) if route is Route.MEMORY and not chosen else None
        if axis is None or access.value.dtype is DType.BOOL:
            return super().fetcher(access, route, nest, chosen)
        others = (stride for each, stride in enumerate(access.strides) if each != axis)
        widest = self.lanes.count // part_count(access.value.dtype)
        width = gcd(widest, nest.unrolled[axis], access.value.size, access.offset, *others)
        memory, address = self.memories[access.value.id], self.addresser(access)
        return lambda point: self.b.load(memory, *address(point)[:2], width)

    def agreed(self, sums: list[k.Expression], nest: Nest) -> list[k.Expression]:
        """A sum that all lanes share is taken from one, so that what follows from it is scalar."""
        if used_mask(nest.layout[nest.rank :]):
            return [self.b.shuffle(each, ZERO, divergent=False) for each in sums]
        return sums
