"""`fus.compile`, and the callable that it returns."""

import inspect
import operator
from collections import namedtuple
from collections.abc import Mapping
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fus.executable import Executable
from fus.frameworks import caller_for, leader_among
from fus.slots import Slot, names, refusal
from fus.translation import Request, translation_for
from fus_ir.dag import Dag
from fus_ir.files import read_plan, read_text
from fus_ir.plan import Plan, Target
from fus_ir.types import DType

if TYPE_CHECKING:
    from fus_compiler.planner.plan import Strategy


def compile(
    path: str | PathLike[str] | None = None,
    *,
    source: str | None = None,
    params: Mapping[str, object] | None = None,
    target: Target | None = None,
    strategy: "Strategy" = "auto",
    plan: Plan | str | PathLike[str] | None = None,
    arch: str | PathLike[str] | None = None,
    reproducible: bool = False,
) -> "Program":
    """Compiles the file `path`, or the text `source`, or fetches it from the build cache.

    `params` overrides the program's with numbers, arrays, types or the text of an expression.
    `target` is by default "cuda" where there is a GPU, and else "cpu". A `plan`, or the path of
    one, is obeyed as it is. `arch` names a device to plan for, or the file that describes one.
    If `reproducible`, float scatters give the same bits on every run.
    """
    if (path is None) == (source is None):
        raise refusal("fus.compile takes either a path or source=")
    if plan is not None and (strategy != "auto" or arch is not None):
        raise refusal("a given plan is obeyed as it is, so it takes no strategy and no arch")
    file = Path("program.fus" if path is None else path)
    if plan is not None and not isinstance(plan, Plan):
        plan = read_plan(Path(plan))
    if plan is not None and reproducible and not plan.reproducible:
        raise refusal("a given plan is obeyed as it is, and this one is not reproducible")
    request = Request(
        text=read_text(file) if source is None else source,
        path=file,
        overrides={name: _spelt(value) for name, value in (params or {}).items()},
        target=target,
        strategy=strategy,
        arch=None if arch is None else str(arch),
        reproducible=reproducible,
        plan=plan.model_dump_json() if plan else None,
    )
    return Program(Executable(translation_for(request)))


def _spelt(value: object) -> str:
    """A param's value as a program would write it."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelt, value))}]"
    if isinstance(value, type | np.dtype):
        name = np.dtype(value).name
        return next((dtype.value for dtype in DType if dtype.numpy_name == name), name)
    return _spelt(value.tolist()) if hasattr(value, "tolist") else str(value)


class Program:
    """A compiled program. Any thread may call it, and it can be pickled.

    It takes its arguments by name or in declared order, and gives a named tuple of arrays of the
    inputs' kind, or its one output bare. `out=` takes arrays to write those into. A program with
    no input takes N as `n=`.
    """

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self.name: str = executable.translation.name
        self.target: Target = executable.translation.target
        self.arguments: tuple[Slot, ...] = executable.arguments
        self.outputs: tuple[Slot, ...] = executable.outputs
        self._names = tuple(slot.python_name for slot in self.arguments)
        self.out_keyword, self.n_keyword = map(self._unused, ("out", "n"))
        """Each gains an underscore if an argument has that name."""
        self._results = _results_type(tuple(slot.python_name for slot in self.outputs))

    def _unused(self, keyword: str) -> str:
        return self._unused(keyword + "_") if keyword in self._names else keyword

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        executable = self._executable
        out = named.pop(self.out_keyword, None)
        if out is not None:
            out = self._destinations(out)
        n = self._count(named.pop(self.n_keyword, None)) if executable.takes_n else None
        if named or len(positional) != len(self._names):
            positional = self._bound(positional, named)
        if executable.leader is None:
            leader = leader_among((*positional, *(out or ())))
        else:
            leader = positional[executable.leader]
        results = caller_for(leader)(executable, leader, positional, out, n)
        return results[0] if len(results) == 1 else self._results(*results)

    def _bound(self, positional: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(positional) :]
        values = (*positional, *[named[name] for name in rest if name in named])
        if len(values) == len(self._names) == len(positional) + len(named):
            return values
        hint = f"{self.name} takes {names(self.arguments) or 'nothing'}"
        for name in named:
            if name in self._names and name not in rest:
                raise refusal(f"{name} is given twice", hint)
            if name not in self._names:
                raise refusal(f"there is no argument {name}", hint)
        if missing := [name for name in rest if name not in named]:
            raise refusal(f"the call lacks {', '.join(missing)}", hint)
        raise refusal(f"{len(positional)} arguments are too many", hint)

    def _count(self, n: Any) -> int:
        if n is None:
            raise refusal("the program has no input to tell N", f"give it as {self.n_keyword}=")
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or not 0 <= n < 2**63:
            raise refusal(f"{self.n_keyword} must be a number of elements, not {n!r}")
        return operator.index(n)

    def _destinations(self, out: Any) -> tuple[Any, ...]:
        arrays = tuple(out) if isinstance(out, tuple | list) else (out,)
        if len(arrays) != len(self.outputs):
            raise refusal(f"out needs an array, or None, for each of {names(self.outputs)}")
        return arrays

    @cached_property
    def dag(self) -> Dag:
        return Dag.model_validate_json(self._executable.translation.dag)

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate_json(self._executable.translation.plan)

    @property
    def source(self) -> str:
        """The generated kernels."""
        translation = self._executable.translation
        return translation.files[translation.kernel_file]

    @property
    def __signature__(self) -> inspect.Signature:
        parameter = inspect.Parameter
        arguments = (
            parameter(s.python_name, parameter.POSITIONAL_OR_KEYWORD, annotation=s.description)
            for s in self.arguments
        )
        out = parameter(self.out_keyword, parameter.KEYWORD_ONLY, default=None)
        n = parameter(self.n_keyword, parameter.KEYWORD_ONLY, annotation=int)
        keywords = [n, out] if self._executable.takes_n else [out]
        return inspect.Signature([*arguments, *keywords], return_annotation=_typed(self.outputs))

    def __repr__(self) -> str:
        call = f"{self.name}({_typed(self.arguments)}) -> ({_typed(self.outputs)})"
        return f"<fus.Program {call} on {self.target}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._executable,)


def _typed(slots: tuple[Slot, ...]) -> str:
    return ", ".join(f"{slot.python_name}: {slot.description}" for slot in slots)


@cache
def _results_type(fields: tuple[str, ...]) -> Any:
    def reduce(self: tuple[Any, ...]) -> tuple[Any, ...]:
        return _results, (fields, tuple(self))

    results: Any = namedtuple("Results", fields, rename=True)  # type: ignore[misc]
    results.__reduce__ = reduce  # type: ignore[method-assign, assignment]
    return results


def _results(fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    """What pickle calls, since it cannot find by name a class that was made at run time."""
    return _results_type(fields)(*values)
