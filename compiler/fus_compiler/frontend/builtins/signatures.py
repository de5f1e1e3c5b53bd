"""Makes a function of the language from a Python function, whose signature it takes over.

An argument for a parameter annotated `Tensor` is checked to be one. Any other is passed as it is.
"""

import inspect
from collections.abc import Callable
from functools import partial

from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor
from fus_compiler.frontend.values import Function, Parameter, Value, as_tensor

Builtins = dict[str, Callable[..., Value]]
"""By name. Each takes the builder first."""

_SURPLUS_HINTS = {
    "max": "the larger of two values is `maximum(a, b)`; along an axis, write `max(x, axis=0)`",
    "min": "the smaller of two values is `minimum(a, b)`; along an axis, write `min(x, axis=0)`",
    "zeros": "a shape is one tuple: `zeros((3, 3))`",
    "ones": "a shape is one tuple: `ones((3, 3))`",
    "stack": "write `stack([a, b], axis=0)`",
    "concatenate": "write `concatenate([a, b], axis=0)`",
}


def builtin(name: str, b: Builder, function: Callable[..., Value], *bound: object) -> Function:
    """`function` takes the builder, then `bound`, and then the program's arguments."""
    implementation = partial(function, b, *bound)
    declared = inspect.signature(implementation).parameters
    parameters = tuple(
        Parameter(
            p.name, p.default is p.empty, p.kind is p.KEYWORD_ONLY, p.kind is p.VAR_POSITIONAL
        )
        for p in declared.values()
    )

    def run(given: dict[str, Value]) -> Value:
        for key, value in given.items():
            if declared[key].annotation is Tensor:
                given[key] = as_tensor(b, value)
        if not any(parameter.takes_rest for parameter in parameters):
            return implementation(**given)
        *first, rest = (given[parameter.name] for parameter in parameters)
        assert isinstance(rest, tuple)
        return implementation(*first, *rest)

    return Function(name, parameters, run, _SURPLUS_HINTS.get(name))
