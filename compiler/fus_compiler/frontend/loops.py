"""`for` loops. A loop means its unrolling; this chooses between writing that out and one `Loop`.

A short loop with no run-time exit is unrolled if the result is modest. Any other is rolled, unless
only unrolling can give it a meaning.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fus_compiler.frontend import syntax
from fus_compiler.frontend.branches import guard
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.rolling import Range, roll
from fus_compiler.frontend.source import Fault, LimitFault
from fus_compiler.frontend.state import Flag, Path, State
from fus_compiler.frontend.values import leaves
from fus_ir import limits

_SHORT_TRIPS = 64
_MODEST_WEIGHT = 4096
_MODEST_STEPS = 40_000


@dataclass(frozen=True)
class ForLoop:
    b: Builder
    statement: syntax.For
    run_body: Callable[[State], State]

    def run(self, state: State, over: Range) -> State:
        if (counters := over.counters) is None or over.is_rolled:
            return roll(self.b, self.statement, over, self._trip, state)
        return self._run_constant(counters, state).resumed(Flag.UNRETURNED)

    def _trip(self, counter: Tensor, state: State) -> State:
        self.b.spend()
        name = self.statement.counter.text
        state.assign(name, counter)
        state.declared -= {name}
        return self.run_body(state).resumed(Flag.LOOPING)

    def _run_constant(self, counters: range, state: State) -> State:
        if counters[1 << 62 :]:
            raise LimitFault("this loop has more than 2**62 trips")
        if reason := self.b.assumptions.unrolled.get(self.statement.at):
            return self._unroll_by_force(counters, state, reason)
        # Without this memory, each loop around a large nest would double the attempts.
        is_immodest = (self.statement.at, len(counters)) in self.b.immodest_loops
        is_short = len(counters) <= _SHORT_TRIPS and not is_immodest
        if is_short and (after := self._unroll_if_modest(counters, state)):
            return after
        try:
            return self._roll_after_peeling(counters, state.copy())
        except Fault as fault:
            if isinstance(fault, LimitFault) or self.statement.at not in (fault.cured_by or ()):
                raise
            self.b.assumptions.unrolled[self.statement.at] = fault
        return self._run_constant(counters, state)

    def _roll_after_peeling(self, counters: range, state: State) -> State:
        """Peels the first trip only if it differs: it sets a name, or gives one its shape."""
        try:
            return self._roll(counters, state)
        except Fault as fault:
            if isinstance(fault, LimitFault) or fault.cured_by:
                raise
        state = self._trip(known(counters[0]), state)
        try:
            return guard(self.b, state, partial(self._roll, counters[1:]))
        except Fault as fault:
            fault.cured_by = fault.cured_by or frozenset({self.statement.at})
            raise

    def _unroll_by_force(self, counters: range, state: State, reason: Fault) -> State:
        for counter in counters[: limits.UNROLLED_TRIPS]:
            state = guard(self.b, state, partial(self._trip, known(counter)))
            if Path.ONWARD not in state.paths:
                return state
        if len(counters) > limits.UNROLLED_TRIPS:
            note = (
                f"the loop at {self.statement.at} has {len(counters):,} trips, "
                f"and at most {limits.UNROLLED_TRIPS:,} can be unrolled"
            )
            raise LimitFault(reason.message, reason.at, reason.hint, [*reason.notes, note])
        return state

    def _unroll_if_modest(self, counters: range, state: State) -> State | None:
        """Gives up as soon as the trips so far show a run-time exit, or foretell too much code."""
        b, state, steps_before = self.b, state.copy(), self.b.steps
        with b.inside(b.new_block()) as block:
            for done, counter in enumerate(counters, start=1):
                state = self._trip(known(counter), state)
                if done == len(counters) or Path.ONWARD not in state.paths:
                    break
                used = max(block.weight / _MODEST_WEIGHT, (b.steps - steps_before) / _MODEST_STEPS)
                if used * len(counters) > done:
                    b.immodest_loops.add((self.statement.at, len(counters)))
                    return None
                if len(state.paths) > 1:
                    return None
        b.absorb(block)
        return state

    def _roll(self, counters: range, state: State) -> State:
        if not counters:
            return state
        over = Range(known(counters.start), known(counters.stop), counters.step)
        after = roll(self.b, self.statement, over, self._trip, state)
        # A loop that reads no data at all is better run now than by every element.
        values = (after.values.get(name) for name in syntax.assigned_names((self.statement,)))
        sources = {x.loops for value in values for x in leaves(value) if not x.is_known}
        if sources == {frozenset({self.statement.at})} and len(counters) <= limits.UNROLLED_TRIPS:
            return self._unroll_if_modest(counters, state) or after
        return after
