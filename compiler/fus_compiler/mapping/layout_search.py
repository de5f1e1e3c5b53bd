"""Chooses a layout for every value of a kernel, given its number of lanes.

Values that gain nothing from differing form a class with one layout. The search starts from
the best few ways of giving all classes the same lane grid, and then improves one class at a time.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import cache
from itertools import combinations, product

from fus_compiler.mapping.device import WARP_LANES, Device, round_up
from fus_compiler.mapping.layout import (
    WHOLE,
    Layout,
    fitted,
    mask_of,
    replicated,
    row_major_layout,
    slot_count,
)
from fus_compiler.mapping.routes import needs_memory, plan_nest
from fus_compiler.mapping.steps import Body, Compute
from fus_compiler.mapping.tiles import Tile, Walk, traffic
from fus_compiler.mapping.weights import Weight
from fus_compiler.mapping.work import Work, loads, register_work, store, whole_walk, words
from fus_ir.dag import Value
from fus_ir.types import Shape

_STARTS = 4
_MOST_SWEEPS = 3
_MOST_CLASSES = 64
_MOST_ORIGINS = 128
_MOST_PADDING = 1.4
_COMFORTABLE_WORDS = 96
_SPILLING_WORDS, _CYCLES_PER_SPILLED_WORD = 200, 16
_CYCLES_PER_SHARED_BYTE = 1 / 300
_FORBIDDEN_CYCLES = 1e12

Assignment = dict[int, Layout]


def choose_layouts(
    body: Body,
    weights: Mapping[Compute, Weight],
    lanes: int,
    device: Device,
    stated: Mapping[str, Layout],
    in_memory: Collection[str],
    in_registers: Collection[str],
) -> list[dict[str, Layout]]:
    """Best first. `stated` layouts are kept, and so are the places wherever that is possible."""
    if lanes == 1:
        return [{name: replicated(value.shape) for name, value in body.values.items()}]
    search = _Search(body, weights, lanes, device, stated, in_memory, in_registers)
    starts = search.ranked(search.uniform_grids())[:_STARTS]
    # The search assumes ideal padding, so the best plain grid may yet win once tiles are chosen.
    best, *others = search.ranked(map(search.improved, starts))
    found = {tuple(each.values()): each for each in (best, starts[0], *others)}.values()
    return [{name: each[number] for name, number in search.class_of.items()} for each in found]


def _column_masks(lanes: int) -> list[int]:
    """One for each size of lane grid. Bits 0 and 1 go to different axes, so that both operands
    of a product are shared by pairs of lanes, which halves the cost of a wide load."""
    order = [0, *range(2, lanes.bit_length() - 1), 1][: lanes.bit_length() - 1]
    return [mask_of(order[:count]) for count in range(len(order) + 1)]


def _on_axes(shape: Shape, masks: Mapping[int, int], runs: Mapping[int, int]) -> Layout:
    return tuple(
        fitted(masks[axis], extent, runs.get(axis, 1)) if axis in masks else WHOLE
        for axis, extent in enumerate(shape)
    )


@cache
def _candidates(shape: Shape, vector: int, lanes: int) -> tuple[Layout, ...]:
    axes = [axis for axis, extent in enumerate(shape) if extent > 1]
    found = [replicated(shape), row_major_layout(shape, lanes)]
    for columns in _column_masks(lanes):
        rows = (lanes - 1) & ~columns
        grids = [{first: rows, second: columns} for first, second in combinations(axes, 2)]
        if len(axes) == 1:
            grids = [{axes[0]: rows}, {axes[0]: columns}]
        for masks in grids:
            fewest = slot_count(shape, _on_axes(shape, masks, {}))
            for runs in product(sorted({1, 2, vector}), repeat=len(masks)):
                layout = _on_axes(shape, masks, dict(zip(masks, runs, strict=True)))
                if slot_count(shape, layout) <= fewest * _MOST_PADDING:
                    found.append(layout)
    return tuple(dict.fromkeys(found))


def _classes(body: Body, stated: Mapping[str, Layout]) -> dict[str, str]:
    """Joins a value to those it is computed from entry by entry, and to its own unrolled copies.

    If that leaves too many to search, all values of one shape are joined.
    """
    parent = {name: name for name in body.values}

    def root(name: str) -> str:
        while parent[name] != name:
            parent[name] = name = parent[parent[name]]
        return name

    def join(first: str, second: str) -> None:
        # A stated value is always its class's root.
        kept, joined = sorted((root(first), root(second)), key=lambda name: name not in stated)
        if joined not in stated or stated[joined] == stated[kept]:
            parent[joined] = kept

    first_from: dict[Hashable, str] = {}
    for step in body.computes:
        origin = (step.call.at, step.call.label, step.result.shape)
        join(first_from.setdefault(origin, step.result.id), step.result.id)
        for arg in step.args if step.kind == "elementwise" else ():
            if arg.is_whole and arg.data is None and arg.value.id not in body.imported:
                join(arg.value.id, step.result.id)
    if len(set(map(root, body.values))) > _MOST_CLASSES or len(first_from) > _MOST_ORIGINS:
        for step in body.computes:
            join(first_from.setdefault(step.result.shape, step.result.id), step.result.id)
    return {name: root(name) for name in body.values}


@cache
def _ideal_work(walk: Walk, dense: Tile, lanes: int) -> Work:
    """With the best row pitch, and elements that never meet in a bank."""
    staggered = (round_up(dense.columns, dense.vector) // dense.vector | 1) * dense.vector
    pitches = [dense.columns, staggered] if walk.indices and dense.rows > 1 else [dense.columns]
    stride = dense.vector * 1025 if dense.element_stride and lanes <= 2 else 0
    tiles = (dense._replace(row_pitch=pitch, element_stride=stride) for pitch in pitches)
    return Work.of(min((traffic(walk, tile, lanes) for tile in tiles), key=sum))


class _Search:
    def __init__(
        self,
        body: Body,
        weights: Mapping[Compute, Weight],
        lanes: int,
        device: Device,
        stated: Mapping[str, Layout],
        in_memory: Collection[str],
        in_registers: Collection[str],
    ) -> None:
        self.body, self.lanes, self.device = body, lanes, device
        self.in_memory = {*in_memory, *(step.result.id for step in body.computes if step.in_place)}
        self.in_registers = in_registers
        roots = _classes(body, stated)
        numbers = {root: number for number, root in enumerate(dict.fromkeys(roots.values()))}
        self.class_of = {name: numbers[root] for name, root in roots.items()}
        self.examples = [body.values[root] for root in numbers]
        self.choices = [self._choices(value, stated) for value in self.examples]

        # Steps that differ only in an offset cost the same, so one stands for them all.
        alike: dict[Hashable, list[Compute]] = {}
        for step in body.computes:
            views = tuple((arg.shape, arg.strides) for arg in step.args)
            key = (step.call.label, step.kind, self._involved(step), views)
            alike.setdefault(key, []).append(step)
        self.weights: dict[Compute, Weight] = {}
        self.steps_of: list[list[Compute]] = [[] for _ in numbers]
        for steps in alike.values():
            step = steps[len(steps) // 2]
            density = sum(weights[each].density for each in steps) / len(steps)
            self.weights[step] = Weight(sum(weights[each].runs for each in steps), density)
            for number in dict.fromkeys(self._involved(step)):
                self.steps_of[number].append(step)
        self.involved = {step: self._involved(step) for step in self.weights}
        self.known: dict[Hashable, float] = {}

    def _choices(self, value: Value, stated: Mapping[str, Layout]) -> tuple[Layout, ...]:
        if value.id in self.body.imported:
            return (replicated(value.shape),)
        if value.id in stated:
            return (stated[value.id],)
        return _candidates(value.shape, Tile.dense((), value.dtype).vector, self.lanes)

    def _involved(self, step: Compute) -> tuple[int, ...]:
        return tuple(self.class_of[value.id] for value in step.values)

    def ranked(self, assignments: Iterable[Assignment]) -> list[Assignment]:
        distinct = {tuple(each.values()): each for each in assignments}
        return sorted(distinct.values(), key=self.cycles)

    def uniform_grids(self) -> Iterator[Assignment]:
        for columns in _column_masks(self.lanes):
            rows = (self.lanes - 1) & ~columns
            start = {}
            for number, (value, choices) in enumerate(
                zip(self.examples, self.choices, strict=True)
            ):
                axes = [axis for axis, extent in enumerate(value.shape) if extent > 1][-2:]
                masks = dict(zip(axes, (rows, columns), strict=False))
                layout = _on_axes(value.shape, masks, {})
                start[number] = layout if layout in choices else choices[0]
            yield start

    def improved(self, start: Assignment) -> Assignment:
        layouts = dict(start)
        for _ in range(_MOST_SWEEPS):
            before = dict(layouts)
            for number, choices in enumerate(self.choices):
                costs = {}
                for layout in dict.fromkeys((before[number], *choices)):
                    layouts[number] = layout
                    costs[layout] = self.cycles(layouts, self.steps_of[number])
                layouts[number] = min(costs, key=costs.__getitem__)
            if layouts == before:
                break
        return layouts

    def cycles(self, layouts: Assignment, steps: Collection[Compute] | None = None) -> float:
        total = 0.0
        for step in self.weights if steps is None else steps:
            chosen = tuple(layouts[number] for number in self.involved[step])
            if (step, chosen) not in self.known:
                named = {v.id: layout for v, layout in zip(step.values, chosen, strict=True)}
                self.known[step, chosen] = self._step_cycles(step, named)
            total += self.known[step, chosen]
        return total

    def _step_cycles(self, step: Compute, layouts: Mapping[str, Layout]) -> float:
        in_memory = {
            value.id
            for value in step.values
            if value.id in self.in_memory
            or needs_memory(value, layouts[value.id], value.id in self.body.pieced)
        }
        nest = plan_nest(step, layouts, in_memory, self.lanes)
        work, weight = register_work(step, nest, self.weights[step]), self.weights[step]
        moved = [value for value in (step.result,) if value.id in in_memory]
        walks = list(loads(step, nest))
        for value in {v.id: v for v, _ in walks if v.id not in in_memory}.values():
            moved.append(value)
            walks.append((value, whole_walk(value, layouts[value.id])))
        if step.result.id in in_memory or step.result.id in self.body.exported:
            walks.append((step.result, store(step, nest)))
        for value, walk in walks:
            dense = Tile.dense(value.shape, value.dtype, self.body.is_per_block(value))
            work = work.plus(_ideal_work(walk, dense, self.lanes))

        cycles = work.rough_cycles(self.device)
        held = slot_count(step.result.shape, layouts[step.result.id]) * words(step.result)
        cycles += max(held - _COMFORTABLE_WORDS, 0)
        cycles += max(held - _SPILLING_WORDS, 0) * _CYCLES_PER_SPILLED_WORD
        for value in moved:
            cycles += value.bytes * WARP_LANES / self.lanes * _CYCLES_PER_SHARED_BYTE
            cycles += _FORBIDDEN_CYCLES if value.id in self.in_registers else 0
        return cycles * weight.runs
