"""Where each value's scalars are at this point of the kernel; fetches and stores them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby, product
from math import gcd

import numpy as np

from fus_compiler.batch.calls import Put
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE, ZERO, literal
from fus_compiler.kernel_ir.complex_parts import part_count
from fus_compiler.kernel_ir.narrowing import NarrowingBuilder
from fus_compiler.library.primitives import Array
from fus_compiler.lower.lanes import Index, Lanes, Point
from fus_compiler.mapping.layout import Layout, slot_shape, used_mask
from fus_compiler.mapping.memory import Mapped
from fus_compiler.mapping.routes import Nest, Route, followed_axis
from fus_compiler.mapping.steps import Access, Compute
from fus_compiler.mapping.tiles import Tile, Walk, access_width
from fus_ir.dag import Value
from fus_ir.types import DType, dense_strides

Fetch = Callable[[Point], k.Expression]


def stem(value: Value) -> tuple[str, bool]:
    """What to call a value in C, and whether the program gave it that name."""
    name = value.id.rpartition("/")[2].partition(".")[0]
    if not name.startswith("%"):
        return name, True
    return "t" + name[1:] if name[1:].isdigit() else name[1:], False


def scalar_name(name: str, index: Iterable[int]) -> str:
    return "_".join([name, *map(str, index)])


def flat_offset(access: Access, point: Point) -> int:
    return access.offset + sum(s * i.offset for s, i in zip(access.strides, point, strict=False))


class Values:
    def __init__(self, builder: NarrowingBuilder, mapping: Mapped, group: int | None) -> None:
        """`group`: how many elements run side by side, unless only the C++ compiler knows."""
        self.b, self.mapping, self.placement = builder, mapping, mapping.placement
        self.lanes, self.group = Lanes(builder, mapping.placement.lanes), group
        self.registers: dict[str, list[k.Expression]] = {}
        """By slot, in row-major order."""
        self.variables: dict[str, list[k.Variable]] = {}
        """Likewise, for the mutable values that have been declared."""
        self.divergent = False
        self.window_row: k.Expression = ZERO
        """Inside a loop that streams, the row of each window that this trip has."""
        self.memories = {name: self._memory(name) for name in mapping.storage.spaces}
        body, fresh = mapping.body, builder.identifiers.fresh
        self.tables = {
            (value.id, written): k.Memory(fresh("g_", stem(value)[0]), value.dtype, True)
            for written, tables in ((False, body.looked_up), (True, body.filled))
            for value in tables
        }
        """By id, and by whether it is written. Each bears the name of its parameter."""
        self.sizes = {name: k.Symbol(DType.I64, fresh("size_", name)) for name in body.sizes}
        self.sinks = dict(self._sinks())

    def _sinks(self) -> Iterator[tuple[Compute, k.Sink]]:
        offset_bytes = self.mapping.allocation.bytes_in("shared")
        for step, planned in self.mapping.storage.sinks.items():
            assert isinstance(step.call, Put) and step.call.op != "set"
            name = self.b.identifiers.fresh("sink_", stem(step.call.results[0])[0])
            tables = tuple(self.tables[table.id, True].name for table in step.call.results)
            dtype, op = step.result.dtype, step.call.op
            copied = planned.copied * part_count(dtype)
            yield step, k.Sink(name, tables, dtype, op, planned.width, offset_bytes, copied)
            offset_bytes += planned.bytes

    def _memory(self, name: str) -> k.Memory:
        value, space = self.mapping.body.values[name], self.mapping.storage.spaces[name]
        identifier = self.b.identifiers.fresh("s_" if space == "shared" else "m_", stem(value)[0])
        return k.Memory(identifier, value.dtype, scalar_aligned=space == "direct")

    def define(self, value: Value, scalars: list[k.Expression]) -> None:
        self.registers[value.id] = scalars
        if value.id in self.variables:
            pairs = zip(self.variables[value.id], scalars, strict=True)
            self.b.extend(k.Assign(variable, scalar) for variable, scalar in pairs)
        elif value.id in self.placement.body.mutable:
            self.variables[value.id] = list(map(self.b.declare, self.slot_names(value), scalars))

    def reread(self, assigned: Iterable[Value]) -> None:
        for value in assigned:
            self.registers[value.id] = list(map(self.b.read, self.variables[value.id]))

    def agreed(self, sums: list[k.Expression], nest: Nest) -> list[k.Expression]:
        """The results of a reduction, as the lanes that shared its terms go on with them."""
        return sums

    def widest_load(self, table: Value) -> int:
        return Tile.dense(table.shape, table.dtype).vector

    def slot_names(self, value: Value) -> Iterator[str]:
        slots = slot_shape(value.shape, self.placement.layouts[value.id])
        return (scalar_name(stem(value)[0], slot) for slot in product(*map(range, slots)))

    def fetcher(self, access: Access, route: Route, nest: Nest, chosen: bool = False) -> Fetch:
        fetch: Fetch
        if access.data is not None:
            fetch = self._constant(access, access.data)
        elif route is Route.MEMORY:
            fetch = self._loaded(access, Walk.of(access, nest, chosen))
        elif used_mask(self.placement.layouts[access.value.id]):
            fetch = self._spread(access, nest.layout)
        elif route is Route.SELECT:
            fetch = self._selected(access)
        else:
            scalars = self.registers[access.value.id]
            return lambda point: scalars[flat_offset(access, point)]

        # An entry that is broadcast over many points is fetched once in each rolled loop, whose
        # counter is in the bases: what a loop fetched is out of scope after it.
        known: dict[tuple[Index | k.Expression, ...], k.Expression] = {}

        def fetch_once(point: Point) -> k.Expression:
            axes = zip(point, access.strides, strict=False)
            key = tuple(index if stride else index.base for index, stride in axes)
            if key not in known:
                known[key] = fetch(point)
            return known[key]

        return fetch_once

    def _by_lane(self, access: Access, point: Point) -> Array | int | None:
        flat: Array | int = access.offset
        for stride, index in zip(access.strides, point, strict=False):
            if stride:
                if index.by_lane is None:
                    return None
                flat = flat + stride * index.by_lane
        return flat

    def _constant(self, access: Access, data: Array) -> Fetch:
        dtype = access.value.dtype

        def fetch(point: Point) -> k.Expression:
            flat = self._by_lane(access, point)
            if isinstance(flat, int):
                return literal(data[flat].item(), dtype)
            if flat is not None:
                return self.lanes.constant(data[flat], dtype)
            index, _ = self.dynamic_part(access.strides, point)
            return self.b.load(self.lanes.table(data, dtype), index, flat_offset(access, point))

        return fetch

    def _selected(self, access: Access) -> Fetch:
        scalars = self.registers[access.value.id]

        def fetch(point: Point) -> k.Expression:
            flat = np.asarray(self._by_lane(access, point))
            first, *others = np.unique(flat).tolist()
            chosen: k.Expression = scalars[first]
            for other in others:
                is_other = self.lanes.constant(flat == other, DType.BOOL)
                chosen = self.b.op("where", is_other, scalars[other], chosen)
            return chosen

        return fetch

    def _spread(self, access: Access, layout: Layout) -> Fetch:
        """From this lane's registers, or by a shuffle from those of the lane that holds it."""
        b, held = self.b, self.placement.layouts[access.value.id]
        scalars = self.registers[access.value.id]
        assert access.indices is not None
        slot_strides = dense_strides(slot_shape(access.value.shape, held))
        axes = list(zip(access.indices, held, slot_strides, strict=True))

        def fetch(point: Point) -> k.Expression:
            slot, foreign_mask, owner_bits = 0, 0, []
            for index, spread, slot_stride in axes:
                axis = followed_axis(index, spread)
                if axis is not None and layout[axis].mask:
                    slot += slot_stride * (point[axis].slot + spread.slot_of(index.start))
                    if layout[axis].mask != spread.mask:
                        foreign_mask |= spread.mask
                        owner_bits.append(self.lanes.moved_bits(layout[axis].mask, spread.mask))
                    continue
                entry = index.start + sum(
                    s * i.offset for s, i in zip(index.steps, point, strict=False)
                )
                slot += slot_stride * spread.slot_of(entry)
                foreign_mask |= spread.mask
                owner_bits.append(literal(spread.lane_of(entry), DType.I32))
            if not foreign_mask:
                return scalars[slot]
            owner = self.lanes.in_warp_without(foreign_mask)
            for part in owner_bits:
                owner = b.index("bitwise_or", owner, part)
            return b.shuffle(scalars[slot], owner, self.divergent)

        return fetch

    def dynamic_part(self, strides: Sequence[int], point: Point) -> tuple[k.Expression, int]:
        """The part of an address that is not constant, and a number that divides it."""
        total, multiple = None, 0
        for stride, index in zip(strides, point, strict=False):
            if stride and index.base is not ZERO:
                term = self.b.index("multiply", index.base, stride)
                total = self.b.index("add", total, term) if total else term
                multiple = gcd(multiple, stride * index.multiple)
        return total or ZERO, multiple

    def addresser(self, access: Access) -> Callable[[Point], tuple[k.Expression, int, int]]:
        """Gives a point's index, its constant offset, and the widest vector that is aligned."""
        name = access.value.id
        tile = self.mapping.storage.tiles[name]
        strides, start = tile.addressing(access)
        unpadded = access.value.size if self.memories[name].scalar_aligned else 0
        widest = gcd(tile.vector, tile.element_stride, unpadded)

        def address(point: Point) -> tuple[k.Expression, int, int]:
            index, multiple = self.dynamic_part(strides, point)
            offset = start + sum(s * i.offset for s, i in zip(strides, point, strict=False))
            return index, offset, gcd(widest, multiple)

        return address

    def _loaded(self, access: Access, walk: Walk) -> Fetch:
        value, address = access.value, self.addresser(access)
        useful_width = access_width(walk, self.mapping.storage.tiles[value.id])
        name = stem(value)[0]

        def fetch(point: Point) -> k.Expression:
            index, offset, width = address(point)
            loaded = self.b.load(self.memories[value.id], index, offset, gcd(width, useful_width))
            known = index is ZERO and isinstance(self._by_lane(access, point), int)
            entry = np.unravel_index(flat_offset(access, point), value.shape) if known else ()
            self.b.name(loaded, scalar_name(name, map(int, entry)), own=True)
            return loaded

        return fetch

    def store(
        self, region: Access, layout: Layout, entries: Iterable[tuple[Point, k.Expression]]
    ) -> None:
        """In order. Of the lanes that hold the same entry, one stores it."""
        b, memory, address = self.b, self.memories[region.value.id], self.addresser(region)
        may_store = self.lanes.is_first((self.lanes.count - 1) & ~used_mask(layout))
        if memory.scalar_aligned:
            may_store = self.all_of([may_store, k.ACTIVE])
        stores = []
        for point, scalar in entries:
            index, offset, width = address(point)
            stores.append(
                (self.all_of([may_store, *(i.valid for i in point)]), index, width, offset, scalar)
            )
        for condition, guarded in groupby(stores, key=lambda store: store[0]):
            with b.when(condition):
                for (index, width), group in groupby(guarded, key=lambda store: store[1:3]):
                    scalars = {offset: scalar for *_, offset, scalar in group}
                    for offset, vector in _vectors(scalars, width):
                        b.add(k.Store(k.Address(memory, index, offset), vector))

    def all_of(self, conditions: Iterable[k.Expression]) -> k.Expression:
        start: k.Expression = TRUE
        return reduce(
            lambda so_far, more: self.b.op("bitwise_and", so_far, more), conditions, start
        )


def _vectors(
    scalars: dict[int, k.Expression], widest: int
) -> Iterator[tuple[int, tuple[k.Expression, ...]]]:
    """Covers the offsets with aligned vectors, each as wide as it can be."""
    for offset in sorted(scalars):
        if offset in scalars:
            width = gcd(widest, offset)
            while any(offset + n not in scalars for n in range(width)):
                width //= 2
            yield offset, tuple(scalars.pop(offset + n) for n in range(width))


def static_points(shape: Sequence[int]) -> Iterator[Point]:
    return product(*([Index(n, n, by_lane=n) for n in range(extent)] for extent in shape))
