"""Takes a DAG, tries the planner's shortlist on the device, and gives the fastest correct plan.

A plan that fails its check never wins, and the untuned plan stays unless it is beaten beyond
noise. Builds and timings take turns, since busy compilers would starve the launches.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from statistics import median

from rich.console import Console
from rich.progress import Progress

from fus.arrays import Arrays
from fus.building import Built, build, build_files
from fus.machine import require_gpu
from fus.trial import Trial, open_trial, timed_n
from fus_compiler.emit.checker import default_counts
from fus_compiler.emit.files import generate
from fus_compiler.emit.interface import Sizes
from fus_compiler.planner.plan import Strategy
from fus_compiler.planner.shortlist import Candidate, shortlist
from fus_ir.dag import Dag, Take
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Arch, Plan, Target

USUAL_BUDGET_S = 60.0
MOST_CANDIDATES = 32
_MOST_PER_WAVE = 8
"""A wave is tried only once it is whole, so a larger one could outlast a short budget."""
_FINALISTS = 4
_FINAL_ROUNDS = 3
_LEAST_GAIN = 0.01
_EMULATED_N = 257
_SHOWN_ATTEMPTS = 5


@dataclass(frozen=True)
class Attempt:
    """One plan, with its times or with the reason why it has none."""

    plan: Plan
    summary: str
    times_ms: tuple[float, ...] = ()
    problem: str | None = None

    @property
    def ms(self) -> float:
        return median(self.times_ms) if self.times_ms else float("inf")


@dataclass(frozen=True)
class Tuning:
    n: int
    attempts: tuple[Attempt, ...]
    """In the order tried, so the untuned plan is the first."""
    winner: Attempt

    @property
    def plan(self) -> Plan:
        return self.winner.plan


def tune(
    dag: Dag,
    strategy: Strategy = "auto",
    target: Target = "cuda",
    arch: Arch = "sm_90",
    budget_s: float = USUAL_BUDGET_S,
    n: int | None = None,
    arrays: Arrays | None = None,
    most_candidates: int = MOST_CANDIDATES,
    on_attempt: Callable[[Attempt], None] = lambda attempt: None,
    sizes: Sizes | None = None,
    reproducible: bool = False,
) -> Tuning:
    """Times `n` elements of `arrays`, as `bench` does. Nothing starts after `budget_s`."""
    if target == "cuda":
        require_gpu()
    deadline = time.monotonic() + budget_s

    def in_time(_: object) -> bool:
        return time.monotonic() < deadline

    candidates = islice(shortlist(dag, strategy, target, arch, reproducible), most_candidates)
    untuned = next(candidates)
    # Alone, so that a missing tool or unusable data is an error and not a failed candidate.
    first = build(dag, untuned.plan)
    n = timed_n(first, n or None, arrays, sizes, _EMULATED_N)
    with (
        open_trial(first, _checked_n(dag, n, arrays), arrays, sizes=sizes) as checking,
        open_trial(first, n, arrays, sizes=sizes) as timing,
    ):
        contest = _Contest(checking, timing)
        on_attempt(contest.enter(untuned, first))
        waves = _built_in_waves(first, takewhile(in_time, candidates))
        for candidate, building in takewhile(in_time, waves):
            try:
                attempt = contest.enter(candidate, building.result())
            except Error as error:
                attempt = contest.disqualify(candidate, str(error))
            on_attempt(attempt)
        contest.hold_final()
    return Tuning(n, tuple(contest.attempts), choose(contest.attempts))


def _checked_n(dag: Dag, n: int, arrays: Arrays | None) -> int:
    """Given elements may name any other of them, and then cannot be cut short."""
    if arrays is not None and any(isinstance(call, Take) for call in dag.main.calls):
        return n
    return min(n, default_counts(dag).check_n)


def _built_in_waves(
    first: Built, candidates: Iterator[Candidate]
) -> Iterator[tuple[Candidate, Future[Built]]]:
    """Yields only while no compiler runs.

    Generating holds the GIL, so threads would only delay each other: it stays in this one, and
    overlaps with the compilers that have started.
    """
    cores = min(len(os.sched_getaffinity(0)), _MOST_PER_WAVE)
    while True:
        wave = []
        with ThreadPoolExecutor(cores) as compilers:
            for candidate in islice(candidates, cores):
                job = first.dag, first.symbol, generate(first.dag, candidate.plan), first.target
                wave.append((candidate, compilers.submit(build_files, *job)))
        if not wave:
            return
        yield from wave


class _Contest:
    """Checks on a small batch, which is quick to compare, and times on the full one."""

    def __init__(self, checking: Trial, timing: Trial) -> None:
        self._checking, self._timing = checking, timing
        self.attempts: list[Attempt] = []
        self._passed: dict[int, Built] = {}

    def enter(self, candidate: Candidate, built: Built) -> Attempt:
        if problems := self._checking.check(built).problems:
            return self.disqualify(candidate, "\n".join(problems))
        attempt = Attempt(candidate.plan, candidate.summary, (self._timing.time_ms(built),))
        self._passed[len(self.attempts)] = built
        self.attempts.append(attempt)
        return attempt

    def disqualify(self, candidate: Candidate, problem: str) -> Attempt:
        self.attempts.append(Attempt(candidate.plan, candidate.summary, problem=problem))
        return self.attempts[-1]

    def hold_final(self) -> None:
        """The fastest few and the untuned plan take turns, so that a drifting clock hits all."""
        fastest = sorted(self._passed, key=lambda number: self.attempts[number].ms)[:_FINALISTS]
        times: dict[int, list[float]] = {n: [] for n in self._passed if n == 0 or n in fastest}
        for _ in range(_FINAL_ROUNDS):
            for number, its_times in times.items():
                its_times.append(self._timing.time_ms(self._passed[number]))
        for number, its_times in times.items():
            self.attempts[number] = replace(self.attempts[number], times_ms=tuple(its_times))


def choose(attempts: Sequence[Attempt]) -> Attempt:
    """The fastest finalist whose every time beats every time of the untuned plan, the first."""
    untuned = attempts[0]
    to_beat_ms = (1 - _LEAST_GAIN) * min(untuned.times_ms, default=float("inf"))
    finalists = [attempt for attempt in attempts if len(attempt.times_ms) > 1]
    if not finalists:
        message = f"no plan passed its check; for the untuned one:\n{untuned.problem}"
        raise Error(Diagnostic(message, hint="`fus check` shows the errors of each output"))
    better = [attempt for attempt in finalists if max(attempt.times_ms) < to_beat_ms]
    return min(better, key=lambda attempt: attempt.ms, default=untuned)


# ---- For commands


def tune_aloud(
    dag: Dag,
    strategy: Strategy,
    target: Target,
    arch: Arch,
    budget_s: float | None,
    n: int | None = None,
    arrays: Arrays | None = None,
    sizes: Sizes | None = None,
    reproducible: bool = False,
) -> Plan:
    """Tunes with a progress bar if standard error is a terminal, and reports there."""
    budget_s = USUAL_BUDGET_S if budget_s is None else budget_s
    console, start = Console(stderr=True), time.monotonic()
    columns = Progress.get_default_columns()[:-1]
    # A thread that redraws the bar would disturb the timings.
    with Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task, times_ms = bar.add_task("tuning", total=1), []

        def advance(attempt: Attempt) -> None:
            times_ms.append(attempt.ms)
            spent = (time.monotonic() - start) / budget_s if budget_s else 1
            done = min(max(len(times_ms) / MOST_CANDIDATES, spent), 1)
            text = f"tuning: {len(times_ms)} tried, best {min(times_ms):.4f} ms"
            bar.update(task, completed=done, description=text, refresh=True)

        request = dag, strategy, target, arch, budget_s, n, arrays
        tuning = tune(*request, on_attempt=advance, sizes=sizes, reproducible=reproducible)
    print("\n".join(report_lines(tuning)), file=sys.stderr)
    return tuning.plan


def report_lines(tuning: Tuning) -> Iterable[str]:
    untuned, winner, count = tuning.attempts[0], tuning.winner, len(tuning.attempts)
    if winner is untuned:
        outcome = "the untuned plan stays"
    elif untuned.problem:
        outcome = "the untuned plan failed its check"
    else:
        outcome = f"the winner is {untuned.ms / winner.ms:.2f} times as fast as the untuned plan"
    yield f"tried {count} plan{'s' * (count > 1)} at N = {tuning.n}: {outcome}"
    timed = sorted((a for a in tuning.attempts if a.times_ms), key=lambda attempt: attempt.ms)
    for rank, attempt in enumerate(timed):
        marks = " (untuned)" * (attempt is untuned) + " (chosen)" * (attempt is winner)
        if marks or rank < _SHOWN_ATTEMPTS:
            yield f"  {attempt.ms:.4f} ms  {attempt.summary}{marks}"
    for attempt in tuning.attempts:
        if attempt.problem:
            yield f"warning: a plan failed, which is a bug in fus ({attempt.summary}):"
            yield from (f"  {line}" for line in attempt.problem.splitlines())
