"""Lets an array be updated where it lies.

In the DAG `states[t] = x` makes a new array, so a loop would copy the whole of it on each trip.
Values that only hand their contents on to one another become one value, and the copies vanish.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

from fus_compiler.mapping.layout import MOST_SLOTS
from fus_compiler.mapping.steps import Access, Choose, Compute, Repeat, Step, blocks, computes
from fus_ir.dag import Elementwise, Value

Conflicts = defaultdict[str, set[str]]

_MOST_SELECTED_ENTRIES, _MOST_SELECTED_ROWS = 8, 4
"""Up to either, an update by a select for each entry is cheaper than a way through memory."""


def update_in_place(
    steps: Sequence[Step], named: Collection[str], read_only: Collection[str], kept: Collection[str]
) -> list[Step | None]:
    """Each step with merged values renamed, or None where it has become a copy onto itself.

    Two `named` values are never merged, since a plan may place each of them; nor is a small one,
    which it may keep in registers. `kept` are needed after the last step.
    """
    copies = [step for step in computes(steps) if _is_copy(step)]
    pieced = _worth_updating(steps)
    if not any(step.result.id in pieced for step in copies):
        return list(steps)
    conflicts: Conflicts = defaultdict(set)
    _live_before(steps, set(kept), conflicts)

    groups = {value.id: [value] for step in copies for value in step.values}
    # The way back reaches the copies that come before the first update.
    for step in (*copies, *reversed(copies)):
        first, second = (groups[value.id] for value in step.values)
        ids = {value.id for value in first + second}
        if (
            first is not second
            and not ids.isdisjoint(pieced)
            and ids.isdisjoint(read_only)
            and sum(name in named for name in ids) <= (step.result.size > MOST_SLOTS)
            and all(ids.isdisjoint(conflicts[name]) for name in ids)
        ):
            merged = sorted(first + second, key=lambda value: value.id not in named)
            groups |= dict.fromkeys(ids, merged)
    names = {name: group[0] for name, group in groups.items() if len(group) > 1}
    return [_renamed(step, names) for step in steps]


def _worth_updating(steps: Sequence[Step]) -> set[str]:
    """Large values that are made of pieces, and smaller ones that a loop writes at an index."""
    loops = (step for block in blocks(steps) for step in block if isinstance(step, Repeat))
    indexed = (
        step
        for step in computes(list(loops))
        if step.result.size > _MOST_SELECTED_ENTRIES
        and prod(step.inner_shape) > _MOST_SELECTED_ROWS
        and any(index.data is None for index in step.args[1:])
    )
    large = (step for step in computes(steps) if step.result.size > MOST_SLOTS)
    return {step.result.id for step in (*large, *indexed) if step.region}


def _is_copy(step: Compute) -> bool:
    if not (step.region or (isinstance(step.call, Elementwise) and step.call.op == "copy")):
        return False
    source, target = step.args[0], step.region or Access.of(step.result)
    is_whole = source.is_whole and target.is_whole and source.shape == target.shape
    return is_whole and source.data is None


def _live_before(steps: Sequence[Step], live: set[str], conflicts: Conflicts | None) -> set[str]:
    """If given `conflicts`, also notes the values that are needed while another is written."""
    for step in reversed(steps):
        match step:
            case Compute():
                written, reads = step.result.id, {value.id for value in step.values[1:]}
                if conflicts is not None:
                    needed = live - reads if _is_copy(step) else live | reads
                    conflicts[written] |= needed - {written}
                is_partial = step.region and not (step.region.is_whole and not step.inner_shape)
                live = (live if is_partial else live - {written}) | reads
            case Choose():
                then = _live_before(step.then, live, conflicts)
                live = then | _live_before(step.otherwise, live, conflicts)
            case Repeat():
                live = live | _live_before(step.body, live, None)
                if conflicts is not None:
                    _live_before(step.body, live, conflicts)
    return live


def _renamed(step: Step, names: dict[str, Value]) -> Step | None:
    def each(steps: Sequence[Step]) -> tuple[Step, ...]:
        return tuple(filter(None, (_renamed(inner, names) for inner in steps)))

    def access(old: Access) -> Access:
        return replace(old, value=names.get(old.value.id, old.value))

    match step:
        case Choose():
            return replace(step, then=each(step.then), otherwise=each(step.otherwise))
        case Repeat():
            return replace(step, body=each(step.body))
    result, args = names.get(step.result.id, step.result), tuple(map(access, step.args))
    if _is_copy(step) and args[0].value.id == result.id:
        return None
    region = step.region and access(step.region)
    in_place = bool(region) and step.result.id in names
    return replace(step, result=result, args=args, region=region, in_place=in_place)
