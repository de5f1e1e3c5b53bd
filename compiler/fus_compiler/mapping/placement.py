"""Which values of a kernel need memory, and when each is alive."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

from fus_compiler.mapping.layout import Layout, slot_count, used_mask
from fus_compiler.mapping.routes import Nest, Route, needs_memory, plan_nest, writes_memory
from fus_compiler.mapping.steps import Body, Choose, Compute, Repeat, Step, blocks, computes
from fus_compiler.mapping.tiles import Walk
from fus_compiler.mapping.weights import Weight
from fus_compiler.mapping.work import (
    Work,
    live_share,
    loads,
    register_work,
    store,
    whole_walk,
    words,
)
from fus_ir.dag import Elementwise, Value

_MOST_ABSORBING_TERMS = 64
"""Each term is rounded at the addend's scale, which would show in a longer sum."""
_BASE_REGISTERS = 20
_MOST_OPERAND_REGISTERS = 40


class Life(NamedTuple):
    """From its first write to its last read. Step i reads at time 2 i + 2 and writes just after."""

    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Placement:
    body: Body
    weights: Mapping[Compute, Weight]
    lanes: int
    layouts: Mapping[str, Layout]
    in_memory: frozenset[str]
    """Values that are read from memory. The other exports pass through it on their way out."""
    nests: Mapping[Compute, Nest]

    @cached_property
    def stored(self) -> tuple[str, ...]:
        needed = self.in_memory | self.body.exported
        return tuple(name for name in self.body.values if name in needed)

    @cached_property
    def leaving(self) -> dict[Step, list[str]]:
        """The exports that go from registers to memory after each outermost step."""
        last_writer = {c.result.id: step for step in self.body.steps for c in computes([step])}
        leaving: dict[Step, list[str]] = {}
        for value in self.body.exports:
            if value.id not in self.in_memory:
                leaving.setdefault(last_writer[value.id], []).append(value.id)
        return leaving

    @cached_property
    def additions(self) -> dict[Compute, Compute]:
        """The products whose sums start from what the next step would add to them."""
        reads = Counter(value.id for step in self.body.computes for value in step.values[1:])
        return {
            product: following
            for block in blocks(self.body.steps)
            for product, following in pairwise(block)
            if isinstance(product, Compute) and isinstance(following, Compute)
            if reads[product.result.id] == 1 and self._can_absorb(product, following)
        }

    @cached_property
    def absorbed(self) -> dict[Compute, Compute]:
        return {addition: product for product, addition in self.additions.items()}

    def _can_absorb(self, product: Compute, following: Compute) -> bool:
        name, nest = product.result.id, self.nests[product]
        return (
            product.kind == "contract"
            and prod(product.inner_shape) <= _MOST_ABSORBING_TERMS
            and _is_op(following, "add", "subtract")
            and not following.rounds_apart
            and any(arg.value.id == name and arg.is_whole for arg in following.args)
            and product.result.dtype.real.is_float
            and not (self.lanes > 1 and any(map(self._may_be_unstaged, following.values)))
            and name not in self.in_memory
            and name not in self.body.exported
            and self.layouts[name] == self.layouts[following.result.id]
            and not used_mask(nest.layout[nest.rank :])
        )

    def _may_be_unstaged(self, value: Value) -> bool:
        """A sum that started from such a value would first wait for global memory."""
        return value.id in self.body.imported and not value.uniform

    @cached_property
    def timeline(self) -> "Timeline":
        timeline = Timeline(self)
        uniforms = (value.id for value in self.body.imports if value.uniform)
        carried = self.body.sweep.carried.union(uniforms) if self.body.sweep else ()
        timeline.touch([*self.body.imported, *carried], time=0)
        timeline.advance(self.body.steps)
        timeline.touch(carried, timeline.now + 1)
        return timeline

    @cached_property
    def memory_lives(self) -> dict[str, Life]:
        return {name: self.timeline.memory_life(name) for name in self.stored}

    @cached_property
    def most_live(self) -> int:
        """How many stored values are live at once."""
        lives = self.memory_lives.values()
        changes = [*((life.start, 1) for life in lives), *((life.end + 1, -1) for life in lives)]
        return max(accumulate(change for _, change in sorted(changes)), default=0)

    @cached_property
    def contemporaries(self) -> dict[str, tuple[Sequence[str], Sequence[str]]]:
        """For each stored value, those live beside it, and those in the same divergent flow."""
        lives = self.memory_lives
        live: dict[str, list[str]] = {name: [] for name in lives}
        begun: list[str] = []
        for name in sorted(lives, key=lives.__getitem__):
            begun = [other for other in begun if lives[other].end >= lives[name].start]
            for other in begun:
                live[name].append(other)
                live[other].append(name)
            begun.append(name)
        divergent: dict[str, list[str]] = {name: [] for name in lives}
        for region in self.timeline.regions:
            members = [name for name in region if name in lives]
            for name in members:
                divergent[name] += members
        return {name: (live[name], divergent[name]) for name in lives}

    @cached_property
    def walks(self) -> dict[str, dict[Walk, float]]:
        """For each stored value, the ways in which it is read and written, and how often."""
        walks: dict[str, dict[Walk, float]] = {name: {} for name in self.stored}
        for name, walk, runs in self._visits():
            walks[name][walk] = walks[name].get(walk, 0) + runs
        return walks

    def _visits(self) -> Iterator[tuple[str, Walk, float]]:
        for step, nest in self.nests.items():
            runs = self.weights[step].runs * live_share(nest, self.weights[step]) ** 0.5
            yield from ((value.id, walk, runs) for value, walk in loads(step, nest))
            if step.result.id in self.in_memory:
                yield step.result.id, store(step, nest), self.weights[step].runs
        for names in self.leaving.values():
            for name in names:
                yield name, whole_walk(self.body.values[name], self.layouts[name]), 1

    @cached_property
    def register_work(self) -> Work:
        work = Work()
        for step, nest in self.nests.items():
            if step not in self.absorbed:
                weight = self.weights[step]
                work = work.plus(register_work(step, nest, weight), weight.runs)
        return work

    @cached_property
    def held_words(self) -> dict[str, float]:
        """The registers that each value takes in a lane, at least while it is computed."""
        held: dict[str, float] = {}
        for step, nest in self.nests.items():
            if not nest.is_tiled and not (step.region and step.result.id in self.in_memory):
                slots = slot_count(step.result.shape, self.layouts[step.result.id])
                held[step.result.id] = (
                    slots * words(step.result) * live_share(nest, self.weights[step])
                )
        return held

    @cached_property
    def fused_products(self) -> frozenset[str]:
        """Outer products that only the next step reads, and adds: in FMAs they never exist."""
        uses = Counter(value.id for step in self.body.computes for value in step.values)
        return frozenset(
            product.result.id
            for product, following in pairwise(self.body.computes)
            if _is_op(product, "multiply") and _is_op(following, "add", "subtract")
            if all(arg.value.size < product.result.size for arg in product.args)
            if uses[product.result.id] == 2 and product.result.id not in self.body.exported
            if any(arg.value == product.result and arg.is_whole for arg in following.args)
        )

    @cached_property
    def register_profile(self) -> list[float]:
        """An estimate of the registers in use at each time."""
        changes = [0.0] * (self.timeline.now + 3)
        for name, count in self.held_words.items():
            if name not in self.in_memory and name not in self.fused_products:
                life = self.timeline.register_lives[name]
                changes[life.start] += count
                changes[life.end + 1] -= count
        profile = [_BASE_REGISTERS + count for count in accumulate(changes)]
        for step, time in self.timeline.times.items():
            operands = sum(
                walk.factors * words(value) for value, walk in loads(step, self.nests[step])
            )
            profile[time] += min(operands, _MOST_OPERAND_REGISTERS)
            if step.reduces:
                profile[time] += self.held_words.get(step.result.id, 0)
        return profile

    @property
    def registers(self) -> int:
        return round(max(self.register_profile))

    def crowding(self, limit: int, spare: Collection[str]) -> list[str]:
        """The longest-lived values that must leave the registers to bring their peak to `limit`."""
        excess: float = self.registers - limit
        peak = self.register_profile.index(max(self.register_profile))
        lives = self.timeline.register_lives
        held = [
            name
            for name in self.held_words
            if lives[name].start < peak - 1 and peak <= lives[name].end
            if name not in self.in_memory and name not in spare and name not in self.body.steering
        ]
        chosen = []
        for name in sorted(
            held, key=lambda n: -self.held_words[n] * (lives[n].end - lives[n].start)
        ):
            if excess > 0:
                chosen.append(name)
                excess -= self.held_words[name]
        return chosen


def _is_op(step: Compute, *ops: str) -> bool:
    return isinstance(step.call, Elementwise) and step.call.op in ops


def place(
    body: Body,
    weights: Mapping[Compute, Weight],
    lanes: int,
    layouts: Mapping[str, Layout],
    chosen: Collection[str],
) -> Placement:
    """Puts in memory what is `chosen`, and whatever else some step cannot reach in registers."""
    in_memory = {
        name
        for name, value in body.values.items()
        if name in chosen or needs_memory(value, layouts[name], name in body.pieced)
    }
    nests: dict[Compute, Nest] = {}
    moved = set(body.values)
    while moved:
        stale = [step for step in body.computes if any(v.id in moved for v in step.values)]
        moved = set()
        for step in stale:
            nest = nests[step] = plan_nest(step, layouts, in_memory, lanes)
            routed = zip(step.args, nest.routes, strict=True)
            moved |= {arg.value.id for arg, route in routed if route is Route.MEMORY}
            moved |= {step.result.id} if writes_memory(step, nest) else set()
        moved -= in_memory
        in_memory |= moved
    return Placement(body, weights, lanes, layouts, frozenset(in_memory), nests)


@dataclass
class Timeline:
    placement: Placement
    now: int = 0
    times: dict[Compute, int] = field(default_factory=dict)
    register_lives: dict[str, Life] = field(default_factory=dict)
    departures: dict[str, int] = field(default_factory=dict)
    regions: list[set[str]] = field(default_factory=list)
    """The values that each stretch of divergent control flow touches."""

    def memory_life(self, name: str) -> Life:
        start, end = self.register_lives[name]
        if name in self.placement.body.exported:
            return Life(self.departures.get(name, start), self.now + 2)
        return Life(start, end)

    def touch(self, names: Collection[str], time: int) -> None:
        for name in names:
            start, end = self.register_lives.get(name, (time, time))
            self.register_lives[name] = Life(start, max(end, time))

    def advance(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Compute):
                self._compute(step)
            else:
                self._control(step)
            leaving = self.placement.leaving.get(step, ())
            self.touch(leaving, self.now + 1)
            self.departures |= dict.fromkeys(leaving, self.now + 1)

    def _compute(self, step: Compute) -> None:
        self.now = self.times[step] = self.now + 2
        self.touch([value.id for value in step.values[1:]], self.now)
        # An unrolled step loads everything before it stores, so it may overwrite its operands.
        self.touch([step.result.id], self.now + (not self.placement.nests[step].is_tiled))

    def _control(self, step: Choose | Repeat) -> None:
        began = self.now + 1
        if isinstance(step, Repeat):  # What one trip writes in place must outlast the next.
            writes = (inner for inner in step.body if isinstance(inner, Compute) and inner.in_place)
            self.touch([write.result.id for write in writes], began)
        self.advance(step.body if isinstance(step, Repeat) else step.then + step.otherwise)
        touched = {value.id for inner in computes([step]) for value in inner.values}
        if isinstance(step, Repeat):
            earlier = [name for name in touched if self.register_lives[name].start <= began]
            self.touch(earlier, self.now + 1)
        if isinstance(step, Choose) or step.diverges:
            self.regions.append(touched)
        self.now += 2
