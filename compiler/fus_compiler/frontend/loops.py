"""`for` loops. A loop means its unrolling; this chooses between writing that out and one `Loop`.

A short loop with no run-time exit is unrolled if the result is modest. Any other is rolled, in a
time that does not depend on its length, unless only unrolling can give it a meaning.
"""

from collections.abc import Callable
from dataclasses import dataclass

from fus_compiler.frontend import limits, syntax
from fus_compiler.frontend.arithmetic import (
    Kind,
    apply,
    common_type,
    convert,
    harden,
    narrowed,
    promote,
)
from fus_compiler.frontend.bounds import bounds_of
from fus_compiler.frontend.branches import guard
from fus_compiler.frontend.builder import Block, Builder, loops_behind
from fus_compiler.frontend.graph import Loop, Tensor, Var, filled, known
from fus_compiler.frontend.source import Fault, LimitFault
from fus_compiler.frontend.state import RESULT, Flag, Path, State
from fus_compiler.frontend.values import Value, describe, leaves, outline, with_leaves
from fus_ir.types import DType

_SHORT_TRIPS = 64
_MODEST_WEIGHT = 4096
_MODEST_STEPS = 40_000


@dataclass(frozen=True)
class _Trip:
    """The body, elaborated once for all trips."""

    block: Block
    number: Var
    parameters: dict[str, Value]
    end: State


@dataclass(frozen=True)
class ForLoop:
    b: Builder
    statement: syntax.For
    run_body: Callable[[State], State]

    def run(self, state: State, start: Tensor, stop: Tensor, step: int) -> State:
        if start.is_known and stop.is_known:
            counters = range(int(start.array), int(stop.array), step)
            state = self._run_constant(state, counters)
        else:
            state = self._roll(state, *promote(self.b, [start, stop], Kind.INTEGER), step=step)
        return state.resumed(Flag.UNRETURNED)

    def _run_constant(self, state: State, counters: range) -> State:
        if counters[1 << 62 :]:
            raise LimitFault("this loop has more than 2**62 trips")
        if reason := self.b.assumptions.unrolled.get(self.statement.at):
            return self._unroll_by_force(state, counters, reason)
        if len(counters) <= _SHORT_TRIPS and (after := self._unroll_if_modest(state, counters)):
            return after
        try:
            return self._roll_constant(state, counters)
        except Fault as fault:
            if isinstance(fault, LimitFault) or fault.cured_by:
                raise
        # The first trip may differ from the rest: it sets a name, or gives one its lasting shape.
        state = self._trip(state, known(counters[0]))
        try:
            return guard(self.b, state, lambda s: self._roll_constant(s, counters[1:]))
        except Fault as fault:
            fault.cured_by = fault.cured_by or frozenset({self.statement.at})
            raise

    def _trip(self, state: State, counter: Tensor) -> State:
        self.b.spend()
        name = self.statement.counter.text
        state.assign(name, counter)
        state.declared -= {name}
        return self.run_body(state).resumed(Flag.LOOPING)

    def _unroll_by_force(self, state: State, counters: range, reason: Fault) -> State:
        for counter in counters[: limits.UNROLLED_TRIPS]:
            state = guard(self.b, state, lambda s, i=counter: self._trip(s, known(i)))  # type: ignore[misc]
            if Path.ONWARD not in state.paths:
                return state
        if len(counters) > limits.UNROLLED_TRIPS:
            note = (
                f"the loop at {self.statement.at} has {len(counters):,} trips, "
                f"and at most {limits.UNROLLED_TRIPS:,} can be unrolled"
            )
            raise LimitFault(reason.message, reason.at, reason.hint, [*reason.notes, note])
        return state

    def _unroll_if_modest(self, state: State, counters: range) -> State | None:
        b, state, steps_before = self.b, state.copy(), self.b.steps
        with b.inside(b.new_block()) as block:
            for done, counter in enumerate(counters, start=1):
                state = self._trip(state, known(counter))
                if done == len(counters) or Path.ONWARD not in state.paths:
                    break
                used = max(block.weight / _MODEST_WEIGHT, (b.steps - steps_before) / _MODEST_STEPS)
                if len(state.paths) > 1 or used * len(counters) > done:
                    return None
        b.absorb(block)
        return state

    def _roll_constant(self, state: State, counters: range) -> State:
        if not counters:
            return state
        start, stop = known(counters.start), known(counters.stop)
        after = self._roll(state, start, stop, step=counters.step)
        # A loop that reads no data at all is better run now than by every element.
        values = (after.values.get(name) for name in self._names)
        results = [x for value in values for x in leaves(value) if not x.is_known]
        if results and all(x.loops == {self.statement.at} for x in results):
            if len(counters) <= limits.UNROLLED_TRIPS:
                return self._unroll_if_modest(state, counters) or after
        return after

    @property
    def _names(self) -> list[str]:
        return syntax.assigned_names((self.statement,))

    def _roll(self, state: State, start: Tensor, stop: Tensor, step: int) -> State:
        b = self.b
        count = self._count(start, stop, step)
        entry = state.copy()
        readable = (n for n in self._names if n in state.values and n not in state.doubts)
        starts = {name: state.values[name] for name in readable}
        while True:
            trip = self._trace(entry, starts, count, start, step)
            if not self._settle(entry, starts, trip, is_exact=count.is_known):
                break

        end = trip.end
        after = end.copy()
        if bounds_of(count)[0] == 0:
            after.paths[Path.ONWARD] = end.paths.get(Path.ONWARD, {})
            for name in self._names:
                if name not in starts and not self._is_unchanged(entry, end, name):
                    after.doubt(name, entry.doubts.get(name) or self._unset(name, count))
            after.values = entry.values | end.values

        # A name that is first set in the loop is carried too; no trip reads its start.
        parameters, inner = dict(trip.parameters), trip.block.defined() | {trip.number}
        inner |= {x.base for value in parameters.values() for x in leaves(value) if x.base_var}
        for name in (*self._names, RESULT):
            value = end.values.get(name)
            if name not in starts and any(x.base_var in inner for x in leaves(value)):
                zeros = (filled(x.shape, 0, x.dtype, x.weak) for x in leaves(value))
                starts[name] = with_leaves(value, zeros)
                parameters[name] = self._parameters_like(name, starts[name])

        firsts = [known(True), *(x for value in starts.values() for x in leaves(value))]
        carried = [
            Var(DType.BOOL, ()).whole(),
            *(x for v in parameters.values() for x in leaves(v)),
        ]
        lasts = [end.flag(Flag.UNRETURNED)]
        for name, parameter in parameters.items():
            lasts += leaves(end.values[name] if self._is_live(end, name) else parameter)
        with b.inside(trip.block):
            lasts = [convert(b, x, f.dtype, f.weak) for x, f in zip(lasts, firsts, strict=True)]
        go_on = end.flag(Flag.LOOPING)
        variables = [x.base for x in carried if isinstance(x.base, Var)]
        body = trip.block.body([trip.number, *variables], [go_on, *lasts])

        is_weak = count.weak and go_on.weak
        results = []
        for first in firsts:
            loops = loops_behind([count, go_on, *firsts, *lasts], is_weak and first.weak)
            loops = None if loops is None else loops | {self.statement.at}
            results.append(Var(first.dtype, first.shape, loops=loops))
        emitted = b.emit(Loop(body), [count, *firsts], results)
        finals = (var.whole(first.weak) for var, first in zip(emitted, firsts, strict=True))
        finals = (x if is_weak else harden(b, x) for x in finals)
        after.flags = {Flag.UNRETURNED: next(finals)}
        after.values |= {name: with_leaves(value, finals) for name, value in starts.items()}
        return after.resumed(Flag.UNRETURNED)

    def _count(self, start: Tensor, stop: Tensor, step: int) -> Tensor:
        b = self.b
        if start.is_known and stop.is_known:
            count = known(len(range(int(start.array), int(stop.array), step)))
        elif start.is_all(0) and step == 1:
            count = apply(b, "maximum", stop, known(0))
        else:
            low, high = (convert(b, x, DType.I64, x.weak) for x in (start, stop))
            distance = apply(b, "subtract", *((high, low) if step > 0 else (low, high)))
            distance = apply(
                b, "add", apply(b, "maximum", distance, known(0)), known(abs(step) - 1)
            )
            count = apply(b, "floor_divide", distance, known(abs(step)))
        return narrowed(count) or count

    def _trace(
        self, entry: State, starts: dict[str, Value], count: Tensor, start: Tensor, step: int
    ) -> _Trip:
        b = self.b
        loops = loops_behind([count, start])
        number = Var(count.dtype, (), bounds=(0, max(bounds_of(count)[1] - 1, 0)))
        number.loops = None if loops is None else loops | {self.statement.at}
        parameters = {name: self._parameters_like(name, value) for name, value in starts.items()}
        state = entry.copy()
        state.values |= parameters
        with b.inside(b.new_block()) as block:
            counter = convert(b, number.whole(), start.dtype, start.weak)
            counter = apply(b, "add", apply(b, "multiply", counter, known(step)), start)
            if var := (narrowed(counter) or counter).whole_var:
                var.name = self.statement.counter.text
            return _Trip(block, number, parameters, self._trip(state, counter))

    def _parameters_like(self, name: str, start: Value) -> Value:
        def parameter(x: Tensor) -> Tensor:
            loops = None if x.loops is None else x.loops | {self.statement.at}
            return Var(x.dtype, x.shape, None if name == RESULT else name, loops=loops).whole(
                x.weak
            )

        return with_leaves(start, map(parameter, leaves(start)))

    def _settle(self, entry: State, starts: dict[str, Value], trip: _Trip, is_exact: bool) -> bool:
        """Makes the starts fit what a trip leaves, and tells whether the trip must be traced again.

        `is_exact` forbids a promotion that unrolling would not make.
        """
        is_stale = False
        for name, start in list(starts.items()):
            if not self._is_live(trip.end, name):
                continue
            last = trip.end.values[name]
            doubt = next((d[name] for d in trip.end.paths.values() if name in d), None)
            promoted = None if doubt else self._promoted(entry.values[name], start, last, is_exact)
            if promoted is None:
                message = (
                    f"`{name}` changes from {describe(start)} to {describe(last)} in this loop"
                )
                hint = "declare it before the loop, with the type that it keeps"
                entry.doubt(name, doubt or Fault(message, hint=hint))
                del starts[name], entry.values[name]
                is_stale = True
            elif _types(promoted[0]) != _types(start):
                starts[name] = promoted[0]
                is_stale = True
        if is_stale:
            return True
        unchanged = [
            n for n in starts if _keys(trip.end.values.get(n)) == _keys(trip.parameters[n])
        ]
        for name in unchanged:
            del starts[name]
        return bool(unchanged)

    def _promoted(
        self, original: Value, start: Value, last: Value, is_exact: bool
    ) -> tuple[Value] | None:
        """`original` in the type in which `start` and `last` meet; None if they do not."""
        if outline(start) != outline(last):
            return None
        promoted = []
        for x, *ends in zip(leaves(original), leaves(start), leaves(last), strict=True):
            dtype, weak = common_type(self.b, ends)
            if is_exact and any(not y.weak and y.dtype is not dtype for y in (x, ends[1])):
                return None
            promoted.append(convert(self.b, x, dtype, weak))
        return (with_leaves(original, iter(promoted)),)

    @staticmethod
    def _is_live(end: State, name: str) -> bool:
        return name in end.values and (name == RESULT or end.paths.keys() != {Path.RETURN})

    @staticmethod
    def _is_unchanged(entry: State, end: State, name: str) -> bool:
        return name in entry.values and name not in entry.doubts

    def _unset(self, name: str, count: Tensor) -> Fault:
        message = f"`{name}` is not set if the loop on line {self.statement.at.line} has no trips"
        return Fault(message, hint="set it before the loop", cured_by=count.loops)


def _types(value: Value) -> list[tuple[DType, bool]]:
    return [(x.dtype, x.weak) for x in leaves(value)]


def _keys(value: Value) -> list[object]:
    return [x.key for x in leaves(value)]
