"""Follows what each value is written in terms of, which folding must not change.

`x ** 0` folds to a constant, yet an output that is written so has the batch axis. So each
expression's result takes its operands' origins, whatever became of their values.

In the main program an origin is an input. The body of a function or of a rolled loop is elaborated
once for many uses, so there it is a placeholder, which each use replaces.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar, cast

from fus_compiler.frontend.graph import Origins, Tensor

V = TypeVar("V")

THE_ELEMENT: Origins = frozenset({"the element"})
"""Of what differs between elements even with no input: `batch.index()`, a scan."""


def tensors_in(value: object) -> Iterator[Tensor]:
    """Also the empty ones, and the bounds of slices."""
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), Tensor):
            yield value
        elif isinstance(value, tuple | list):
            pending += reversed(value)
        elif isinstance(value, slice):
            pending += value.step, value.stop, value.start


def origins_of(*values: object) -> Origins:
    return frozenset().union(*(x.origins for x in tensors_in(values)))


def with_origins(value: V, origins_for: Callable[[Tensor], Origins]) -> V:
    if isinstance(value, tuple):
        return cast(V, tuple(with_origins(item, origins_for) for item in value))
    if isinstance(value, Tensor) and (origins := origins_for(value)) != value.origins:
        return cast(V, Tensor(value.base, value.layout, value.weak, origins))
    return value


def derived(result: V, *operands: object) -> V:
    """`result`, with the origins of `operands` in place of its own."""
    origins = origins_of(*operands)
    return with_origins(result, lambda _: origins)


def decided_by(value: V, origins: Origins) -> V:
    """`value`, chosen or repeated as something with these origins said."""
    return with_origins(value, lambda x: x.origins | origins) if origins else value


def substituted(origins: Iterable[object], meanings: Mapping[object, Origins]) -> Origins:
    """Replaces placeholders, also those in the meanings: a loop's values feed each other."""
    seen, pending = set(origins), list(origins)
    while pending:
        fresh = meanings.get(pending.pop(), frozenset()) - seen
        seen |= fresh
        pending += fresh
    return frozenset(origin for origin in seen if origin not in meanings)
