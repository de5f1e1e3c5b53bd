"""Given the layouts, how each step loops and how each lane comes by its operands.

The cost model and the lowering both follow these decisions, so they cannot disagree.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from math import prod

from fus_compiler.mapping.device import WARP_LANES, round_up
from fus_compiler.mapping.layout import (
    MOST_SLOTS,
    WHOLE,
    Layout,
    Spread,
    bits,
    mask_of,
    replicated,
    row_major_layout,
    slot_count,
    slot_shape,
    used_mask,
)
from fus_compiler.mapping.steps import Access, Compute
from fus_compiler.mapping.views import AxisIndex
from fus_ir.dag import Value
from fus_ir.types import Shape

_TILE_SLOTS = 16
_ROLL_ABOVE_TERMS = 512
_MOST_UNROLLED_TERMS = 2048
_TERMS_PER_TRIP = 512
_FEWEST_TRIPS = 4
_MOST_SELECTS = 256
_MOST_LANE_CHOICES = 8
_MOST_SHUFFLED_FACTORS = 16


class Route(Enum):
    CONSTANT = auto()
    LOCAL = auto()
    """The lane holds it, in the same slot as every other lane."""
    SELECT = auto()
    """The lane holds it, in a slot that depends on the lane."""
    SHUFFLE = auto()
    """Another lane of the warp holds it, in a known slot."""
    MEMORY = auto()


@dataclass(frozen=True)
class Nest:
    """A step's loop nest, over its own axes and then its inner ones."""

    shape: Shape
    layout: Layout
    unrolled: Shape
    """Slots per trip along each axis; an axis with more slots than this is a rolled loop."""
    routes: tuple[Route, ...]
    rank: int
    """How many of the axes are the step's own."""

    @classmethod
    def whole(cls, shape: Shape, routes: Iterable[Route] = ()) -> "Nest":
        """Every lane visits every point, with no loop."""
        return cls(shape, replicated(shape), shape, tuple(routes), len(shape))

    def of_operand(self, step: Compute, operand: Access) -> "Nest":
        return Nest.whole(operand.shape) if step.kind == "extern" else self

    @property
    def slots(self) -> Shape:
        return slot_shape(self.shape, self.layout)

    @property
    def is_tiled(self) -> bool:
        return self.unrolled[: self.rank] != self.slots[: self.rank]

    @property
    def is_rolled(self) -> bool:
        return self.unrolled[self.rank :] != self.slots[self.rank :]


def needs_memory(value: Value, layout: Layout, pieced: bool) -> bool:
    """Whether the value cannot be made in registers, whoever reads it."""
    return slot_count(value.shape, layout) > MOST_SLOTS or (pieced and used_mask(layout) != 0)


def plan_nest(
    step: Compute, layouts: Mapping[str, Layout], in_memory: Collection[str], lanes: int
) -> Nest:
    """An operand that is not yet `in_memory` may still get the route MEMORY; it must then move."""
    if step.kind == "extern":
        return Nest.whole(step.shape, [_whole_route(arg, layouts, in_memory) for arg in step.args])
    own = _own_layout(step, layouts, in_memory, lanes)
    shape, rank = step.shape + step.inner_shape, len(own)
    layout = own + _inner_layout(step, own, layouts, in_memory, lanes)
    slots = slot_shape(shape, layout)
    unrolled = slots[:rank]
    if prod(unrolled) > MOST_SLOTS:
        unrolled = _tile(unrolled, own, _TILE_SLOTS, most_per_axis=4 if rank > 1 else _TILE_SLOTS)

    routes = [_route(step, arg, layout, slots, layouts, in_memory) for arg in step.args]
    inner = slots[rank:]
    if step.reduces:
        terms = prod(unrolled) * prod(inner)
        can_roll = all(
            route is Route.MEMORY or not any(arg.strides[rank:])
            for arg, route in zip(step.args, routes, strict=True)
        )
        if terms > (_ROLL_ABOVE_TERMS if can_roll else _MOST_UNROLLED_TERMS):
            per_trip = min(_TERMS_PER_TRIP // max(prod(unrolled), 16), prod(inner) // _FEWEST_TRIPS)
            per_trip = max(per_trip // 4 * 4, 4)
            inner = _tile(inner, layout[rank:], per_trip, per_trip)
    unrolled += inner

    rolled = [axis for axis in range(len(shape)) if unrolled[axis] < slots[axis]]
    for number, arg in enumerate(step.args):
        if arg.data is None and any(arg.strides[axis] for axis in rolled if axis < len(arg.shape)):
            routes[number] = Route.MEMORY
    return Nest(shape, layout, unrolled, tuple(routes), rank)


def writes_memory(step: Compute, nest: Nest) -> bool:
    """Whether a piece is too large, or its place too uncertain, to be written into registers."""
    is_indexed = step.kind == "write" and bool(step.inner_shape)
    return nest.is_tiled or step.in_place or (is_indexed and prod(nest.slots) > _MOST_SELECTS)


def _tile(slots: Shape, layout: Layout, budget: int, most_per_axis: int) -> Shape:
    tile = []
    for count, spread in zip(reversed(slots), reversed(layout), strict=True):
        tile.append(min(count, round_up(max(min(budget, most_per_axis), 1), spread.run)))
        budget //= tile[-1]
    return tuple(reversed(tile))


def _own_layout(
    step: Compute, layouts: Mapping[str, Layout], in_memory: Collection[str], lanes: int
) -> Layout:
    layout = layouts[step.result.id]
    if step.region is None or (step.region.is_whole and not step.inner_shape):
        return layout
    piece, *indices = step.args
    # Indices that differ between points may repeat, and then the order of writing matters.
    if not used_mask(layout) or any(any(index.strides) for index in indices):
        return replicated(step.shape)
    if piece.data is not None or piece.value.id in in_memory:
        return row_major_layout(step.shape, lanes)
    return _pulled(piece, layouts)


def _inner_layout(
    step: Compute,
    own: Layout,
    layouts: Mapping[str, Layout],
    in_memory: Collection[str],
    lanes: int,
) -> Layout:
    """Lanes of a warp that would all compute the same sum share its terms instead."""
    if step.kind == "gather":
        return _choices_by_lane(step, own, layouts, in_memory)
    inner, rank = step.inner_shape, len(own)
    idle = (min(lanes, WARP_LANES) - 1) & ~used_mask(own)
    if not (step.reduces and inner and idle):
        return replicated(inner)
    varying = [arg for arg in step.args if arg.data is None and any(arg.strides[rank:])]
    for arg in varying:
        pulled = _pulled(arg, layouts)[rank:]
        if used_mask(pulled) and not used_mask(pulled) & ~idle:
            return pulled
    if any(a.value.id not in in_memory and not used_mask(layouts[a.value.id]) for a in varying):
        return replicated(inner)

    longest = max(range(len(inner)), key=lambda axis: (inner[axis], axis))
    # Each halving of the terms adds a shuffle and its wait, worth about four terms.
    halvings = min(range(len(bits(idle)) + 1), key=lambda n: prod(inner) / 2**n + 4 * n)
    mask = mask_of(bits(idle)[: min(halvings, inner[longest].bit_length() - 1)])
    return tuple(Spread(mask) if axis == longest else WHOLE for axis in range(len(inner)))


def _choices_by_lane(
    step: Compute, own: Layout, layouts: Mapping[str, Layout], in_memory: Collection[str]
) -> Layout:
    """Each lane picks among the rows that it holds, and the one with the right row passes it on."""
    source, whole = step.args[0], replicated(step.inner_shape)
    if len(whole) != 1 or source.data is not None or source.value.id in in_memory:
        return whole
    (spread,) = _pulled(source, layouts)[len(own) :]
    is_local = _register_route(source, layouts[source.value.id], (*own, spread)) is Route.LOCAL
    is_apart = spread.mask < WARP_LANES and not spread.mask & used_mask(own)
    selects = slot_count(source.shape, (*own, spread))
    return (spread,) if is_local and is_apart and selects <= _MOST_SELECTS else whole


def followed_axis(index: AxisIndex, spread: Spread) -> int | None:
    """The one axis of a view that walks a spread axis of its value in step with the lanes."""
    moving = [axis for axis, step in enumerate(index.steps) if step]
    if len(moving) == 1 and index.steps[moving[0]] == 1 and index.start % spread.period == 0:
        return moving[0]
    return None


def _pulled(access: Access, layouts: Mapping[str, Layout]) -> Layout:
    """The layout of a view under which its lanes read what they hold, as far as there is one."""
    pulled = list(replicated(access.shape))
    for index, spread in zip(access.indices or (), layouts[access.value.id], strict=False):
        if spread.mask and (axis := followed_axis(index, spread)) is not None:
            pulled[axis] = spread
    return tuple(pulled)


def _whole_route(arg: Access, layouts: Mapping[str, Layout], in_memory: Collection[str]) -> Route:
    if arg.data is not None:
        return Route.CONSTANT
    is_local = arg.value.id not in in_memory and not used_mask(layouts[arg.value.id])
    return Route.LOCAL if is_local else Route.MEMORY


def _route(
    step: Compute,
    arg: Access,
    layout: Layout,
    slots: Shape,
    layouts: Mapping[str, Layout],
    in_memory: Collection[str],
) -> Route:
    if arg.data is not None:
        return Route.CONSTANT
    if arg.value.id in in_memory:
        return Route.MEMORY
    route = _register_route(arg, layouts[arg.value.id], layout)
    if step.kind == "gather" and arg is step.args[0]:
        known = all(index.data is not None for index in step.args[1:]) and not used_mask(layout)
        few = known or not step.has_choices or prod(slots) <= _MOST_SELECTS
        return route if route is Route.LOCAL and few else Route.MEMORY
    if step.kind == "contract" and route is not Route.LOCAL:
        factors = prod(count for count, stride in zip(slots, arg.strides, strict=True) if stride)
        return route if factors <= _MOST_SHUFFLED_FACTORS else Route.MEMORY
    return route


def _register_route(arg: Access, held: Layout, layout: Layout) -> Route:
    if not used_mask(held):
        choices = prod(s.lanes for s, stride in zip(layout, arg.strides, strict=False) if stride)
        if choices == 1:
            return Route.LOCAL
        return Route.SELECT if choices <= _MOST_LANE_CHOICES else Route.MEMORY
    if arg.indices is None:
        return Route.MEMORY

    foreign_mask = 0
    for index, spread in zip(arg.indices, held, strict=True):
        if not any(s.mask and step for s, step in zip(layout, index.steps, strict=False)):
            foreign_mask |= spread.mask
            continue
        axis = followed_axis(index, spread)
        if axis is None or (layout[axis].lanes, layout[axis].run) != (spread.lanes, spread.run):
            return Route.MEMORY
        if layout[axis].mask != spread.mask:
            foreign_mask |= spread.mask
    if not foreign_mask:
        return Route.LOCAL
    return Route.SHUFFLE if foreign_mask < WARP_LANES else Route.MEMORY
