"""Draws memory over time: shared tiles and registers in a kernel, and buffers between kernels."""

from collections import Counter
from itertools import accumulate, groupby

from fus.explain.drawing import CHARACTER_WIDTH, Figure, Scale, colour
from fus.explain.wording import size
from fus_compiler.mapping.cost import Mapping
from fus_compiler.mapping.steps import computes
from fus_compiler.schedule import Schedule
from fus_ir.dag import Value
from fus_ir.diagnostics import Position
from fus_ir.types import type_name

_WIDTH, _LEFT, _RIGHT = 640, 70, 632
_HEADING = 22
_TILE_HEIGHT, _MOST_TILES_HEIGHT, _REGISTERS_HEIGHT = 34, 210, 64
_BUFFER_HEIGHT = 26
_MOST_BUFFERS = 24


def chip_figure(kernel: Mapping, number: int) -> Figure:
    """Time runs from a block's first load to its last store, a step of the kernel at a time."""
    figure = Figure(f"Shared memory and registers of kernel {number} over time", _WIDTH, 0)
    time = _time_axis(kernel)
    if kernel.allocation.shared_bytes:
        _add_tiles(figure, kernel, time)
    _add_registers(figure, kernel, time, colour(number))
    _add_source_lines(figure, kernel, time)
    return figure


def _step_origins(kernel: Mapping) -> dict[int, Position]:
    """By the time of each step, where the call stands that it comes from."""
    body, times = kernel.body, kernel.placement.timeline.times
    return {times[inner]: body.origins[step] for step in body.steps for inner in computes([step])}


def _time_axis(kernel: Mapping) -> list[float]:
    """Where each time begins. A call of many steps is squeezed, or it would hide the others."""
    origins = _step_origins(kernel)
    steps = Counter(origins.values())
    widths = [
        steps[origin] ** -0.7 if (origin := origins.get(now - now % 2)) else 0.5
        for now in range(len(kernel.placement.register_profile))
    ]
    return list(map(Scale(0, sum(widths), _LEFT, _RIGHT), accumulate(widths, initial=0)))


def _add_panel(figure: Figure, heading: str, height: float, most: float, top_label: str) -> Scale:
    """Grows the figure by a frame, and gives the scale of its height."""
    figure.label("heading", _LEFT, figure.height + _HEADING / 2, heading)
    top = figure.height + _HEADING
    figure.add("rect", "frame", x=_LEFT, y=top, width=_RIGHT - _LEFT, height=height)
    figure.label("tick end", _LEFT - 6, top + 4, top_label)
    figure.label("tick end", _LEFT - 6, top + height - 4, "0")
    figure.height = top + height + 8
    return Scale(0, most, top + height, top)


def _add_tiles(figure: Figure, kernel: Mapping, time: list[float]) -> None:
    body, names = kernel.body, kernel.storage.within("shared")
    total_bytes = kernel.allocation.shared_bytes
    height = min(_TILE_HEIGHT * (len(names) + 1), _MOST_TILES_HEIGHT)
    offset = _add_panel(figure, "Shared memory, by offset", height, total_bytes, size(total_bytes))
    for name in names:
        life, extent = kernel.placement.timeline.memory_life(name), kernel.allocation.extent(name)
        role = "read" if name in body.imported else "written" if name in body.exported else "own"
        style = "uniform" if body.is_per_block(body.values[name]) else role
        tip = f"{_declared(body.values[name])}: {size(len(extent))} at offset {extent.start:,}"
        during = time[life.start], time[life.end + 1]
        figure.box(f"tile {style}", during, (offset(extent.start), offset(extent.stop)), name, tip)


def _add_registers(figure: Figure, kernel: Mapping, time: list[float], style: str) -> None:
    profile, cap = kernel.placement.register_profile, kernel.register_cap
    most = round(max(cap, *profile))
    heading = f"Registers per thread, estimated; the cap is {cap}"
    count = _add_panel(figure, heading, _REGISTERS_HEIGHT, most, str(most))
    corners = [(time[now + step], count(n)) for now, n in enumerate(profile) for step in (0, 1)]
    figure.line(f"area {style}", (_LEFT, count(0)), *corners, (_RIGHT, count(0)))
    figure.line("limit", (_LEFT, count(cap)), (_RIGHT, count(cap)))


def _add_source_lines(figure: Figure, kernel: Mapping, time: list[float]) -> None:
    origins, y = _step_origins(kernel), figure.height
    figure.label("tick end", _LEFT - 6, y + 2, "line")
    free_from = 0.0
    for line, times in groupby(origins, key=lambda now: origins[now].line):
        if (x := time[next(times)]) >= free_from:
            figure.line("rule", (x, y - 8), (x, y + 7))
            figure.label("tick", x + 3, y + 2, str(line))
            free_from = x + 6 + CHARACTER_WIDTH * len(str(line))
    figure.height += 12


def buffers_figure(schedule: Schedule) -> Figure | None:
    """None if nothing passes between kernels."""
    numbers = sorted(set(schedule.buffers.values()))
    if not numbers:
        return None
    rows = {number: row for row, number in enumerate(numbers[:_MOST_BUFFERS])}
    description = "Values in global buffers, from the kernel that writes each to its last reader."
    if len(numbers) > len(rows):
        description += f" Only the first {len(rows)} of {len(numbers):,} buffers are drawn."
    figure = Figure(description, _WIDTH, len(rows) * _BUFFER_HEIGHT + _HEADING)
    values, count = schedule.flow.values, len(schedule.kernels)
    time, bottom = Scale(0, count, _LEFT, _RIGHT), len(rows) * _BUFFER_HEIGHT
    figure.label("tick end", _LEFT - 6, bottom + 11, "kernel")
    for kernel in range(0, count, 1 + count // 20):
        figure.line("rule", (time(kernel), 0), (time(kernel), bottom + 16))
        figure.label("tick", time(kernel) + 4, bottom + 11, str(kernel))
    for number, row in rows.items():
        figure.label("tick end", _LEFT - 6, (row + 0.5) * _BUFFER_HEIGHT, f"buffer {number}")
    for name, life in schedule.flow.lives.items():
        if (top := rows.get(schedule.buffers[name])) is not None:
            value, during = values[name], (time(life.start + 0.05), time(life.stop - 0.05))
            per = " per row" if value.rows else " per element" * (not value.uniform)
            tip = f"{_declared(value)}: {size(value.bytes)}{per}"
            span = top * _BUFFER_HEIGHT + 2, (top + 1) * _BUFFER_HEIGHT - 2
            figure.box(colour(life.start), during, span, name, tip)
    return figure


def _declared(value: Value) -> str:
    return f"{type_name(value.dtype, value.shape)} {value.id}"
