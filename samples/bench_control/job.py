"""One row of the table: a problem at one size, spelled one way."""

from dataclasses import dataclass
from typing import Protocol

from bench_control.problems import PROBLEMS, Problem
from fus_ir.plan import Target


@dataclass(frozen=True)
class Job:
    name: str
    spelling: str
    """Its first word names the library."""
    target: Target
    wanted_n: int

    @property
    def problem(self) -> Problem:
        return PROBLEMS[self.name]

    @property
    def distinct(self) -> int:
        return min(self.wanted_n, self.problem.distinct)

    @property
    def n(self) -> int:
        return self.wanted_n // self.distinct * self.distinct


class Contender(Protocol):
    """Making one compiles it."""

    def milliseconds(self) -> float: ...

    def check(self) -> None:
        """Raises an exception if its results are wrong."""
