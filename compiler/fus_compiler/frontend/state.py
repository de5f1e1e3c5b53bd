"""What is known between two statements: the names' values, and how control may have got there.

The graph has no jumps. After a `break` under a run-time condition, elaboration goes on with a
state that is on two paths at once, and with flags that tell an element which of them it is on.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from fus_compiler.frontend.graph import Origins, Tensor, known
from fus_compiler.frontend.origins import decided_by
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import Value


class Path(Enum):
    ONWARD = auto()
    CONTINUE = auto()
    BREAK = auto()
    RETURN = auto()


class Flag(Enum):
    """A run-time bool. Its value here is the paths on which it is true."""

    RUNNING = (Path.ONWARD,)
    LOOPING = (Path.ONWARD, Path.CONTINUE)
    UNRETURNED = (Path.ONWARD, Path.CONTINUE, Path.BREAK)


RESULT = "return"
"""The name under which a function's result waits. It is a keyword, so no program uses it."""

Doubts = Mapping[str, Fault]
"""Names that cannot be read, each with the fault to raise if it is."""


@dataclass
class State:
    values: dict[str, Value] = field(default_factory=dict)
    declared: frozenset[str] = frozenset()
    """The names that keep their type."""
    paths: dict[Path, Doubts] = field(default_factory=lambda: {Path.ONWARD: {}})
    flags: dict[Flag, Tensor] = field(default_factory=dict)
    """Only a flag that `paths` does not settle is up to date here."""

    def copy(self) -> "State":
        return State(dict(self.values), self.declared, dict(self.paths), dict(self.flags))

    @property
    def doubts(self) -> Doubts:
        return self.paths[Path.ONWARD]

    def assign(self, name: str, value: Value) -> None:
        self.values[name] = value
        if name in self.doubts:
            self.paths[Path.ONWARD] = {n: fault for n, fault in self.doubts.items() if n != name}

    def decide_by(self, origins: Origins, names: Iterable[str]) -> None:
        """Notes that something with these origins decided whether, or how often, names were set."""
        for name in self.values.keys() & {*names, RESULT}:
            self.values[name] = decided_by(self.values[name], origins)

    def doubt(self, name: str, fault: Fault) -> None:
        self.paths[Path.ONWARD] = {**self.doubts, name: fault}

    def holds(self, name: str) -> bool:
        """Whether `name` has a value that some element may yet read."""
        for path, doubts in self.paths.items():
            if name not in doubts and (name == RESULT or path is not Path.RETURN):
                return name in self.values
        return False

    def flag(self, flag: Flag) -> Tensor:
        answers = {path in flag.value for path in self.paths}
        return known(answers.pop()) if len(answers) == 1 else self.flags[flag]

    def leaving(self, path: Path) -> "State":
        return replace(self, paths={path: self.doubts})

    def only(self, *paths: Path) -> "State":
        """The state of the elements that are on one of `paths`."""
        state = self.copy()
        state.paths = {path: doubts for path, doubts in self.paths.items() if path in paths}
        if Path.RETURN not in state.paths:
            state.values.pop(RESULT, None)
        return state

    def resumed(self, flag: Flag) -> "State":
        """Sends onward each element whose `flag` is true: where a trip, or a whole loop, ends."""
        paths = {path: doubts for path, doubts in self.paths.items() if path not in flag.value}
        if rejoining := [doubts for path, doubts in self.paths.items() if path in flag.value]:
            paths[Path.ONWARD] = {n: fault for doubts in rejoining for n, fault in doubts.items()}
        flags = {f: self.flag(f if len(f.value) > len(flag.value) else flag) for f in Flag}
        return replace(self, paths=paths, flags=flags)
