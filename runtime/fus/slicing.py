"""Runs a program on host arrays one slice of their first batch axis at a time."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

from fus.executable import Executable
from fus.native import ElementError
from fus.slots import Slot
from fus_ir.types import Shape

Call = Callable[[Executable, Sequence[Any], Sequence[Any], int | None], Sequence[Any]]
"""Takes a program, its arguments, `out`, and N if it has no input to tell that."""


def run_in_slices(
    executable: Executable,
    arguments: Mapping[str, Any],
    outputs: Mapping[str, Any],
    batch: Shape,
    step: int,
    call: Call,
    advance: Callable[[float], None] = lambda share: None,
) -> dict[str, int]:
    """Fills those outputs that are given, and returns each filtered one's count.

    A slice has `step` entries. `advance` is told each share of the work that is done.
    """
    rows, row_elements = (batch or (0,))[0], prod(batch[1:])
    if executable.translation.obstacle or not rows * row_elements:
        step = max(1, rows)
    starts = range(0, max(1, rows), step)
    counts = [min(step, rows - start) * row_elements for start in starts]
    kept = {slot.name: 0 for slot in executable.outputs if slot.kept is not None}
    pass_count = 1

    def run(program: Executable, values: Mapping[str, Any], number: int | None) -> dict[str, Any]:
        start = starts[number or 0]

        def sliced(slot: Slot, array: Any) -> Any:
            return array[start : start + step] if slot.is_batched else array

        given = [sliced(slot, values[slot.name]) for slot in program.arguments]
        out = [
            sliced(slot, outputs[slot.name]) if slot.name in outputs and slot.kept is None else None
            for slot in program.outputs
        ]
        try:
            results = call(program, given, out, counts[number or 0] if program.takes_n else None)
        except ElementError as error:
            raise error.renumbered(start * row_elements + error.element) from None
        named = {slot.name: result for slot, result in zip(program.outputs, results, strict=True)}
        for name in named.keys() & kept.keys() & outputs.keys():
            outputs[name][kept[name] : kept[name] + len(named[name])] = named[name]
            kept[name] += len(named[name])
        advance(0 if number is None else 1 / (pass_count * len(starts)))
        return named

    if executable.translation.is_batch_wide and len(starts) > 1:
        from fus.passes import built_passes  # Late, as it imports the compiler.

        built = built_passes(executable)
        pass_count = len(built.passes.passes)
        built.run(arguments, counts, run)
    else:
        for number in range(len(starts)):
            run(executable, arguments, number)
    return kept
