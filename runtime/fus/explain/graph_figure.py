"""Draws the DAG, coloured by kernel. In a large one, a box stands for whole source lines."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil

from fus.explain.drawing import CHARACTER_WIDTH, Figure, colour
from fus.explain.layers import Spot, lay_out
from fus.explain.wording import clipped, counted
from fus_compiler.schedule import Schedule
from fus_ir.dag import Call, Value
from fus_ir.types import type_name

_USUAL_BOXES = 64
_MOST_BOXES = 128
_MOST_CHARACTERS = 22
_BOX_HEIGHT, _ROW_HEIGHT, _MARGIN = 34, 56, 6


@dataclass(frozen=True)
class _Box:
    title: str
    detail: str
    style: str
    tip: str
    reads: Sequence[str] = ()
    kernel: int | None = None

    @property
    def texts(self) -> list[str]:
        return [clipped(text, _MOST_CHARACTERS) for text in (self.title, self.detail)]


def graph_figure(schedule: Schedule) -> Figure:
    values, outputs = dict(schedule.graph.values()), schedule.graph.result_ids()
    groups = list(_groups(schedule))
    boxes = {value.id: _argument_box(value) for value in schedule.graph.parameters}
    makers = {name: name for name in boxes}
    for number, calls in islice(groups, _MOST_BOXES):
        made = [value.id for call in calls for value in call.results]
        own = set(made)
        reads = [makers[name] for call in calls for name in call.reads if name not in own]
        key = f"{made[-1]} in {number}"  # Several kernels may have the same call.
        boxes[key] = _call_box(number, calls, reads, not outputs.isdisjoint(made))
        makers |= dict.fromkeys(made, key)
        values[key] = values[made[-1]]
    widths = {name: max(map(len, box.texts)) * CHARACTER_WIDTH + 16 for name, box in boxes.items()}
    layout = lay_out(widths, {name: box.reads for name, box in boxes.items()})

    description = "Calls, coloured by kernel."
    if len(groups) > _MOST_BOXES:
        description += f" Only the first {_MOST_BOXES} of {len(groups):,} boxes are drawn."
    height = (layout.rows - 1) * _ROW_HEIGHT + _BOX_HEIGHT
    figure = Figure(description, layout.width + 2 * _MARGIN, height + 2 * _MARGIN)
    kernels = {spot: boxes[name].kernel for name, spot in layout.nodes.items()}
    in_global = {n for box in boxes.values() for n in box.reads if boxes[n].kernel != box.kernel}
    for source, upper, lower in layout.links:
        maker = boxes[source].kernel
        stays_on_chip = kernels[lower] == maker if lower in kernels else source not in in_global
        style = "uniform" if values[source].uniform else "chip" if stays_on_chip else "global"
        figure.add("path", f"edge {style}", d=_curve(upper, lower))
    for name, spot in layout.nodes.items():
        box, x, top = boxes[name], spot.x + _MARGIN, _top(spot)
        sides = x - spot.width / 2, x + spot.width / 2
        figure.box(box.style, sides, (top, top + _BOX_HEIGHT), "", box.tip)
        figure.label("name strong", x, top + 11, box.texts[0])
        figure.label("name faint", x, top + 24, box.texts[1])
    return figure


def _groups(schedule: Schedule) -> Iterator[tuple[int, Sequence[Call]]]:
    """Each box's kernel and calls, after the boxes that it reads."""
    calls = schedule.graph.calls
    places = {call.id: place for place, call in enumerate(calls)}
    kernels = [sorted(k.body.calls, key=lambda call: places[call.id]) for k in schedule.kernels]
    is_small = len(calls) <= _USUAL_BOXES
    groups = [[[call] for call in kernel] if is_small else _by_line(kernel) for kernel in kernels]
    length = ceil(sum(map(len, groups)) / _USUAL_BOXES)
    for number, its_groups in enumerate(groups):
        for start in range(0, len(its_groups), length):
            yield number, [call for group in its_groups[start : start + length] for call in group]


def _by_line(calls: Sequence[Call]) -> list[list[Call]]:
    """Lines that feed each other, as those of an unrolled loop may, share a group."""
    lines: dict[tuple[str, int], int] = {}
    ranks = [lines.setdefault((call.at.file, call.at.line), len(lines)) for call in calls]
    makers: dict[str, int] = {}
    joins_previous: set[int] = set()
    for call, rank in zip(calls, ranks, strict=True):
        latest = max((makers.get(name, rank) for name in call.reads), default=rank)
        joins_previous.update(range(rank + 1, latest + 1))
        makers |= {value.id: rank for value in call.results}
    firsts = [rank for rank in lines.values() if rank not in joins_previous]
    groups: list[list[Call]] = [[] for _ in firsts]
    for call, rank in zip(calls, ranks, strict=True):
        groups[bisect(firsts, rank) - 1].append(call)
    return groups


def _argument_box(value: Value) -> _Box:
    role = "table" if value.rows else "uniform" if value.uniform else "input"
    type = _type_of(value)
    return _Box(value.id, type, f"argument {role}", f"{role} {type} {value.id}")


def _type_of(value: Value) -> str:
    axes = ", ".join(map(str, (*value.rows, *value.shape)))
    return f"{value.dtype}[{axes}]" if value.rows else type_name(value.dtype, value.shape)


def _call_box(kernel: int, calls: Sequence[Call], reads: Sequence[str], is_output: bool) -> _Box:
    last, value = calls[-1], calls[-1].results[0]
    name, work, detail = value.id.rpartition("/")[2], last.label, _type_of(value)
    if len(calls) > 1:
        first, *_, final = sorted(call.at.line for call in calls)
        work = counted(len(calls), "call")
        detail = f"line {first}" if first == final else f"lines {first}-{final}"
    title = work if name.startswith("%") else f"{name}: {work}"
    tip = f"kernel {kernel}, line {last.at.line}: " + clipped(
        ", ".join(call.id for call in calls), 200
    )
    return _Box(title, detail, colour(kernel) + " output" * is_output, tip, reads, kernel)


def _top(spot: Spot) -> float:
    return _MARGIN + spot.row * _ROW_HEIGHT


def _curve(upper: Spot, lower: Spot) -> str:
    """From the middle of a passing place, or else from the edge of a box."""
    start = _top(upper) + (_BOX_HEIGHT if upper.width else _BOX_HEIGHT / 2)
    end = _top(lower) + (0 if lower.width else _BOX_HEIGHT / 2)
    left, right, middle = upper.x + _MARGIN, lower.x + _MARGIN, (start + end) / 2
    return f"M{left:.1f},{start} C{left:.1f},{middle} {right:.1f},{middle} {right:.1f},{end}"
