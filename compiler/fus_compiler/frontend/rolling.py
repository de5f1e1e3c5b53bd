"""Makes one `Loop` node of a `for` statement, in a time that does not depend on its length.

The body is elaborated with parameters in place of the names that it assigns, and again until each
name starts a trip with the type in which it ends one. Only names that change are carried.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from fus_compiler.frontend import syntax
from fus_compiler.frontend.arithmetic import (
    apply,
    as_signed,
    convert,
    harden,
    narrowed,
    promote,
)
from fus_compiler.frontend.arrays import zeros_like
from fus_compiler.frontend.bounds import bounds_of
from fus_compiler.frontend.builder import Block, Builder, Gate, loops_behind
from fus_compiler.frontend.graph import Origins, Tensor, Var, known, vars_of
from fus_compiler.frontend.operations import Loop
from fus_compiler.frontend.origins import derived, origins_of, substituted, with_origins
from fus_compiler.frontend.promotion import Kind, common_type
from fus_compiler.frontend.source import Fault, Loops
from fus_compiler.frontend.state import RESULT, Flag, Path, State
from fus_compiler.frontend.values import Value, describe, leaves, outline, with_leaves
from fus_ir.types import DType

RunTrip = Callable[[Tensor, State], State]
"""Takes the counter and the state before a trip, and gives the state after it."""


@dataclass(frozen=True)
class Range:
    start: Tensor
    stop: Tensor
    step: int
    is_rolled: bool = False
    """Even if it is short."""

    @property
    def counters(self) -> range | None:
        if not (self.start.is_known and self.stop.is_known):
            return None
        return range(int(self.start.array), int(self.stop.array), self.step)

    def count(self, b: Builder) -> Tensor:
        if self.counters is not None:
            return known(len(self.counters))
        if self.start.is_all(0) and self.step == 1:
            return apply(b, "maximum", self.stop, known(0))
        # The distance between two 32-bit values may not fit in one.
        wide = DType.U64 if DType.U64 in (self.start.dtype, self.stop.dtype) else DType.I64
        start, stop = (convert(b, x, wide, x.weak) for x in (self.start, self.stop))
        low, high = (start, stop) if self.step > 0 else (stop, start)
        if wide.is_unsigned:
            high = apply(b, "maximum", high, low)
        distance = apply(b, "subtract", high, low)
        rounded_up = apply(b, "add", distance, known(abs(self.step) - 1))
        count = apply(b, "floor_divide", rounded_up, known(abs(self.step)))
        return apply(b, "maximum", count, known(0))

    def counter(self, b: Builder, trip: Tensor) -> Tensor:
        start, _ = promote(b, [self.start, self.stop], Kind.INTEGER)
        trip = convert(b, trip, start.dtype, start.weak)
        if self.step < 0 and start.dtype.is_unsigned:
            return apply(b, "subtract", start, apply(b, "multiply", trip, known(-self.step)))
        return apply(b, "add", apply(b, "multiply", trip, known(self.step)), start)


@dataclass(frozen=True)
class _Trip:
    """The body, elaborated once for all trips."""

    block: Block
    number: Var
    parameters: dict[str, Value]
    end: State


@dataclass(frozen=True)
class _Carried:
    start: Tensor
    parameter: Tensor
    last: Tensor


def roll(b: Builder, statement: syntax.For, over: Range, run_trip: RunTrip, state: State) -> State:
    """The state after the loop. `state` is left as it is."""
    return _Roller(b, statement, over, run_trip, state).roll()


class _Roller:
    def __init__(
        self, b: Builder, statement: syntax.For, over: Range, run_trip: RunTrip, state: State
    ) -> None:
        self._b, self._statement, self._over, self._run_trip = b, statement, over, run_trip
        self._count = as_signed(b, over.count(b))
        self._names = syntax.assigned_names((statement,))
        self._entry = state.copy()
        readable = (n for n in self._names if n in state.values and n not in state.doubts)
        self._starts = {name: state.values[name] for name in readable}
        self._misfits: dict[str, Fault] = {}

    def roll(self) -> State:
        trip = self._trace()
        while self._settle_types(trip) or self._drop_unchanged(trip):
            trip = self._trace()
        after = trip.end.copy()
        for name, fault in self._misfits.items():
            # A trip may leave it as it was, so it is not dead; peeling may settle its type.
            if self._count.is_known and any(d.get(name) is fault for d in after.paths.values()):
                raise fault
        if bounds_of(self._count)[0] == 0:
            self._allow_for_no_trips(after)

        carried = dict(self._carried_names(trip))
        flag = _Carried(known(True), Var(DType.BOOL, ()).whole(), trip.end.flag(Flag.UNRETURNED))
        everything = [flag, *(c for group in carried.values() for c in group)]
        finals = (
            derived(final, c.start, c.last)
            for final, c in zip(self._emit(trip, everything), everything, strict=True)
        )
        after.flags = {Flag.UNRETURNED: next(finals)}
        after.values |= {name: with_leaves(trip.end.values[name], finals) for name in carried}
        self._trace_origins(trip, everything, after)
        return after.resumed(Flag.UNRETURNED)

    def _trace_origins(self, trip: _Trip, carried: list[_Carried], after: State) -> None:
        """A carried value comes from its start and from any trip, and an exit decides how many."""
        meanings: dict[object, Origins] = {
            c.parameter.base: origins_of(c.start, c.last) for c in carried
        }
        exits = trip.end.flag(Flag.LOOPING).origins

        def traced(x: Tensor) -> Origins:
            return substituted(x.origins | exits, meanings)

        for name in after.values.keys() & {*self._names, RESULT}:
            after.values[name] = with_origins(after.values[name], traced)
        after.flags = {flag: with_origins(x, traced) for flag, x in after.flags.items()}

    def _with_this_loop(self, loops: Loops | None) -> Loops | None:
        return None if loops is None else loops | {self._statement.at}

    def _parameter(self, name: str, start: Tensor) -> Tensor:
        loops = self._with_this_loop(start.loops)
        var = Var(start.dtype, start.shape, None if name == RESULT else name, loops=loops)
        return replace(var.whole(start.weak), origins=frozenset({var}))

    def _trace(self) -> _Trip:
        b, count = self._b, self._count
        loops = self._with_this_loop(loops_behind([count, self._over.start]))
        number = Var(count.dtype, (), bounds=(0, max(bounds_of(count)[1] - 1, 0)), loops=loops)
        parameters = {
            name: with_leaves(start, (self._parameter(name, x) for x in leaves(start)))
            for name, start in self._starts.items()
        }
        state = self._entry.copy()
        state.values |= parameters
        hint = "every element must reach it equally often; give the loop constant bounds"
        with b.inside(b.new_block(Gate("in a loop with run-time bounds", hint, loops))) as block:
            counter = self._over.counter(b, number.whole())
            if var := (narrowed(counter) or counter).whole_var:
                var.name = self._statement.counter.text
            return _Trip(block, number, parameters, self._run_trip(counter, state))

    def _settle_types(self, trip: _Trip) -> bool:
        """Promotes each start to fit what a trip leaves, and tells whether any changed.

        A name that cannot fit is only a mistake if a trip reads it before setting it.
        """
        doubts = trip.end.resumed(Flag.UNRETURNED).paths.get(Path.ONWARD)
        if doubts is None:  # The first trip always returns.
            return False
        has_changed = False
        for name, start in list(self._starts.items()):
            last, doubt = trip.end.values.get(name), doubts.get(name)
            types = None if doubt else self._meeting_types(name, last)
            if types is None:
                change = f"from {describe(start)} to {describe(last)}"
                hint = "declare it before the loop, with the type that it keeps"
                message = f"`{name}` changes {change} between trips of the loop"
                self._misfits[name] = Fault(message, hint=hint)
                self._entry.doubt(name, doubt or self._misfits[name])
                del self._starts[name], self._entry.values[name]
                has_changed = True
            elif types != [(x.dtype, x.weak) for x in leaves(start)]:
                originals = zip(leaves(self._entry.values[name]), types, strict=True)
                promoted = (convert(self._b, x, *type) for x, type in originals)
                self._starts[name] = with_leaves(start, promoted)
                has_changed = True
        return has_changed

    def _meeting_types(self, name: str, last: Value) -> list[tuple[DType, bool]] | None:
        if outline(self._starts[name]) != outline(last):
            return None
        types = []
        values = map(leaves, (self._entry.values[name], self._starts[name], last))
        for original, start, end in zip(*values, strict=True):
            dtype, weak = common_type(self._b, [start, end])
            # With constant bounds no paths join here, so only a constant may change its type.
            if self._count.is_known and any(
                not x.weak and x.dtype != dtype for x in (original, end)
            ):
                return None
            types.append((dtype, weak))
        return types

    def _drop_unchanged(self, trip: _Trip) -> bool:
        def keys(value: Value) -> list[object]:
            return [x.key for x in leaves(value)]

        ends, count = trip.end.values, len(self._starts)
        self._starts = {
            name: start
            for name, start in self._starts.items()
            if trip.end.holds(name) and keys(ends[name]) != keys(trip.parameters[name])
        }
        return len(self._starts) < count

    def _allow_for_no_trips(self, after: State) -> None:
        entry = self._entry
        if Path.ONWARD not in after.paths and Path.BREAK not in after.paths:
            result = {RESULT: after.values[RESULT]}
            after.values, after.declared = entry.values | result, entry.declared
        after.paths[Path.ONWARD] = {**entry.doubts, **after.paths.get(Path.ONWARD, {})}
        for name in self._names:
            if name not in entry.values and name not in entry.doubts:
                line = self._statement.at.line
                message = f"`{name}` is not set if the loop on line {line} has no trips"
                hint = "set it before the loop"
                after.doubt(name, Fault(message, hint=hint, cured_by=self._count.loops))

    def _carried_names(self, trip: _Trip) -> Iterator[tuple[str, list[_Carried]]]:
        parameters = tuple(leaves(tuple(trip.parameters.values())))
        inner = {trip.number, *vars_of(parameters), *trip.block.defined()}
        for name in (*self._names, RESULT):
            lasts = leaves(trip.end.values[name]) if trip.end.holds(name) else []
            if name in self._starts:
                firsts, stand_ins = leaves(self._starts[name]), leaves(trip.parameters[name])
            elif any(x.base_var in inner for x in lasts):
                # It is first set in the loop, so no trip reads the zeros.
                firsts = [zeros_like(self._b, x) for x in lasts]
                stand_ins = [self._parameter(name, x) for x in firsts]
            else:
                continue
            yield name, list(map(_Carried, firsts, stand_ins, lasts))

    def _emit(self, trip: _Trip, carried: list[_Carried]) -> Iterator[Tensor]:
        b, count, go_on = self._b, self._count, trip.end.flag(Flag.LOOPING)
        starts = [c.start for c in carried]
        with b.inside(trip.block):
            lasts = [convert(b, c.last, c.start.dtype) for c in carried]
        parameters = vars_of(tuple(c.parameter for c in carried))
        body = trip.block.body([trip.number, *parameters], [go_on, *lasts])

        # A constant stays one only if no data decides how often it is updated.
        is_weak = count.weak and go_on.weak
        sources = [count, go_on, *starts, *lasts]
        results = []
        for x in starts:
            loops = self._with_this_loop(loops_behind(sources, is_weak and x.weak))
            results.append(Var(x.dtype, x.shape, loops=loops))
        for var, start in zip(b.emit(Loop(body), [count, *starts], results), starts, strict=True):
            yield var.whole(start.weak) if is_weak else harden(b, var.whole(start.weak))
