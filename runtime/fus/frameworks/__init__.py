"""One module for each array library. None is imported until a call brings one of its arrays."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from fus.executable import Executable

Caller = Callable[[Executable, Any, Sequence[Any], Sequence[Any] | None, int | None], Sequence[Any]]
"""Takes a program, the argument that leads, all arguments, `out`, and N if no input tells it."""

ARRAY_TYPES = (("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array"), ("dask.array", "Array"))

_callers: dict[type, Caller] = {}


def caller_for(leader: object) -> Caller:
    return _callers.get(type(leader)) or _find_caller(leader)


def leader_among(values: Sequence[Any]) -> Any:
    """For a call with no input: the first array of a framework, or else None, which means NumPy."""
    for value in values:
        if _framework_of(value) != "numpy":
            return value
    return None


def _framework_of(value: object) -> str:
    for module, name in ARRAY_TYPES:
        if module in sys.modules and isinstance(value, getattr(sys.modules[module], name)):
            return module.partition(".")[0]
    return "numpy"


def _find_caller(leader: object) -> Caller:
    framework = _framework_of(leader)
    if framework == "torch":
        from fus.frameworks.torch import call  # torch.compile follows only an import statement.
    else:
        call = import_module(f"{__name__}.{framework}").call
    _callers[type(leader)] = call
    return call
