"""Decides where the kernels write each output when a call has `out=`.

The results must be as if all arguments were read first, so a destination that would break that
gets a temporary.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from fus.executable import Executable
from fus.fitting import Fit
from fus.memory import Layout, Memory, dtype_name
from fus.slots import Slot, refusal
from fus.uniforms import kind_of
from fus_ir.types import Shape


def destinations(
    executable: Executable, memory: Memory, fit: Fit, arguments: list[Any], out: Sequence[Any]
) -> list[Any]:
    """For each output, the caller's array if the kernels may write it, and else a new one."""
    results = []
    for number, (given, layout) in enumerate(zip(out, memory.layouts(out), strict=True)):
        if given is not None:
            slot, shape = executable.outputs[number], fit.shapes[number]
            _require_destination(slot, given, layout, shape, memory)
        results.append(given if layout and layout[2] else fit.new_outputs[number]())

    starts = memory.addresses(arguments + results)
    spans = [range(at, at + size) for at, size in zip(starts, fit.sizes_bytes, strict=True)]
    read, written = spans[: len(arguments)], spans[len(arguments) :]
    for first, second in combinations(range(len(written)), 2):
        if _overlap(written[first], written[second]):
            pair = f"{executable.outputs[first].name} and {executable.outputs[second].name}"
            raise refusal(f"the arrays in out for {pair} overlap")
    for output, span in enumerate(written):
        for argument, other in enumerate(read):
            if _overlap(span, other) and not (
                span == other and _works_in_place(executable, fit, argument, output)
            ):
                results[output] = fit.new_outputs[output]()
                break
    return results


def _require_destination(
    slot: Slot, given: Any, layout: Layout | None, shape: Shape, memory: Memory
) -> None:
    name = f"out for {slot.name}"
    if layout is None:
        raise refusal(f"{name} must be {memory.description}, not {kind_of(given)}")
    if (dtype := dtype_name(layout[0])) != slot.dtype or layout[1] != shape:
        raise refusal(f"{name} must be {slot.dtype}{list(shape)}, not {dtype}{list(layout[1])}")
    if not memory.is_writable(given):
        raise refusal(f"{name} is read-only or broadcast")


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop and bool(first and second)


def _works_in_place(executable: Executable, fit: Fit, argument: int, output: int) -> bool:
    if fit.is_streamed:  # An element is on the GPU before its results come back.
        read, written = executable.arguments[argument], executable.outputs[output]
        return read.is_batched and written.is_batched and written.kept is None
    return (argument, output) in executable.translation.in_place
