"""How much of each step really runs: how often, and for what share of its entries."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fus_compiler.library.primitives import Array, seen_through
from fus_compiler.mapping.steps import Access, Body, Choose, Compute, Repeat, Step
from fus_ir.dag import Elementwise
from fus_ir.types import View

_UNKNOWN_TRIPS = 16
_GROUPS_PER_SPAN = 64
_SHARE_OF_TRIPS_BEFORE_EXIT = 1 / 6
_MOST_RUNS = 1e30
"""Keeps the costs of deeply nested loops finite."""
_LARGEST_TRACKED_SIZE = 1 << 14


class Weight(NamedTuple):
    runs: float
    density: float
    """The share of the result that anything reads. Masks leave most of a factorisation unread."""


def step_weights(body: Body) -> dict[Compute, Weight]:
    densities = {step: float(needed.mean()) for step, needed in needed_entries(body).items()}
    seldom = body.sweep.before | body.sweep.after if body.sweep else ()
    return {
        inner: Weight(runs, densities.get(inner, 1.0))
        for step in body.steps
        for inner, runs in _runs([step], 1 / _GROUPS_PER_SPAN if step in seldom else 1.0)
    }


def constant_mask(step: Compute) -> Access | None:
    is_where = isinstance(step.call, Elementwise) and step.call.op == "where"
    return step.args[0] if is_where and step.args[0].data is not None else None


def _runs(steps: Sequence[Step], runs: float) -> Iterator[tuple[Compute, float]]:
    for step in steps:
        match step:
            case Compute():
                yield step, runs
            case Choose():
                # The elements of a warp seldom agree, so it takes both ways.
                yield from _runs(step.then + step.otherwise, runs)
            case Repeat():
                trips: float = _UNKNOWN_TRIPS
                if step.count.data is not None:
                    trips = max(step.count.first_constant, 0)
                if step.go_on.data is None:
                    trips = min(max(trips * _SHARE_OF_TRIPS_BEFORE_EXIT, 1), 1000)
                yield from _runs(step.body, min(runs * trips, _MOST_RUNS))


def needed_entries(body: Body) -> dict[Compute, Array]:
    """Which entries of a step's result anything reads. A step that is left out needs all."""
    untracked = body.imported | body.exported | body.mutable | body.pieced
    tracked = {
        name: np.zeros(value.size, bool)
        for name, value in body.values.items()
        if 1 < value.size <= _LARGEST_TRACKED_SIZE and name not in untracked
    }
    found = {}
    for step in reversed(body.computes):
        needs: list[Array | None] = [None] * len(step.args)
        if step.result.id in tracked and not step.region and step.kind != "put":
            needed = found[step] = tracked[step.result.id].reshape(step.shape)
            if (mask := constant_mask(step)) and mask.data is not None:
                chosen = _seen(mask.data, mask)
                needs = [None, needed & chosen, needed & ~chosen]
            elif step.kind == "elementwise":
                needs = [needed] * len(step.args)
        for arg, need in zip(step.args, needs, strict=True):
            if arg.value.id in tracked:
                _seen(tracked[arg.value.id], arg)[... if need is None else need] = True
    return found


def _seen(flat: Array, access: Access) -> Array:
    return seen_through(
        flat, View(shape=access.shape, strides=access.strides, offset=access.offset)
    )
