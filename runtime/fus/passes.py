"""Gives the whole batch's results from a batch in chunks, for a program that looks across it.

This decides what runs, and on which values. The caller does the running, at once or as Dask tasks,
so nothing here looks into a value.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import Any

from fus.executable import Executable
from fus.translation import translation_of
from fus_compiler.chunking.passes import Pass, Passes, split_into_passes
from fus_compiler.chunking.positions import FIRST, TOTAL
from fus_compiler.planner.plan import make_plan
from fus_ir.dag import Dag
from fus_ir.plan import Plan

Values = Mapping[str, Any]
Run = Callable[[Executable, Values, int | None], Values]
"""Calls a program, and gives its results by name. The values hold its arguments, but for the inputs
of the chunk whose number is given. All of the original program's outputs come up in some call."""
State = Sequence[Any]
"""A value for each of a pass's partials."""


@dataclass(frozen=True)
class BuiltPasses:
    passes: Passes
    programs: Mapping[str, Executable]
    """By their DAG's name."""

    def run(self, shared: Values, counts: Sequence[int], run: Run) -> None:
        """`shared` are the uniforms and tables, and `counts` the chunks' sizes, none of them 0."""
        *firsts, total = accumulate(counts, initial=0)
        known = {**shared, FIRST: 0, TOTAL: total}
        own: list[dict[str, Any]] = [{FIRST: first} for first in firsts]
        for each in self.passes.passes:
            self._run_pass(each, known, own, run)
        if self.passes.finish:
            run(self.programs[self.passes.finish.name], known, None)

    def _run_pass(
        self, each: Pass, known: dict[str, Any], own: list[dict[str, Any]], run: Run
    ) -> None:
        """Adds the pass's totals to `known`, and each chunk's carries to its `own`."""
        merge = partial(self._merge, each, known, run)
        done: _Stretch | None = None
        for chunk, values in enumerate(own):
            results = run(self.programs[each.over_chunk.name], known | values, chunk)
            state = [results[p.of_chunk] for p in each.partials]
            for number, p in enumerate(each.partials):
                if p.is_carry:
                    values[p.known] = (done.from_start if done else state)[number]
            done = _Stretch(done, 1, state, merge).joined()
        assert done
        for number, p in enumerate(each.partials):
            if not p.is_carry:
                known[p.known] = done.from_start[number]

    def _merge(self, each: Pass, known: Values, run: Run, earlier: State, later: State) -> State:
        if each.merge is None:
            return ()
        values = dict(known)
        for p, first, second in zip(each.partials, earlier, later, strict=True):
            values |= {p.earlier: first, p.later: second}
        results = run(self.programs[each.merge.name], values, None)
        return [results[p.merged] for p in each.partials]


@dataclass(frozen=True)
class _Stretch:
    """Neighbouring chunks, merged. Only stretches of one length join, as a binary counter's digits
    do, so the rounding error, and the number of states that are kept, grow with log(chunks).
    """

    before: "_Stretch | None"
    length: int
    state: State
    merge: Callable[[State, State], State]

    def joined(self) -> "_Stretch":
        if self.before is None or self.before.length != self.length:
            return self
        state = self.merge(self.before.state, self.state)
        return _Stretch(self.before.before, 2 * self.length, state, self.merge).joined()

    @cached_property
    def from_start(self) -> State:
        return self.merge(self.before.from_start, self.state) if self.before else self.state


@cache
def built_passes(executable: Executable) -> BuiltPasses:
    """A plan names the calls of one DAG, so the passes get plans of their own."""
    passes = split_into_passes(Dag.model_validate_json(executable.translation.dag))
    like = Plan.model_validate_json(executable.translation.plan)

    def build(dag: Dag) -> tuple[str, Executable]:
        plan = make_plan(dag, "auto", like.target, like.arch, like.reproducible)
        return dag.name, Executable(translation_of(dag, plan).of_one_chunk())

    dags = [dag for each in passes.passes for dag in (each.over_chunk, each.merge)]
    with ThreadPoolExecutor() as pool:
        return BuiltPasses(passes, dict(pool.map(build, filter(None, [*dags, passes.finish]))))
