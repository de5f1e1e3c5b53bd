"""One call of a program on the arrays of one `Memory`.

Dense arrays are never copied, and the results are as if all arguments were read first.
"""

from collections.abc import Sequence
from typing import Any

from fus.destinations import destinations
from fus.executable import Executable
from fus.fitting import STATUS_ROOM_BYTES, Fit, fit_for
from fus.memory import Memory
from fus.native import STATUS_BYTES
from fus.slicing import run_in_slices
from fus.slots import ArgumentError, Slot, refusal
from fus.streaming import elements_at_once, stream_through_gpu
from fus.uniforms import kind_of, place


def call(
    executable: Executable,
    memory: Memory,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    """`n` is N, for a program that has no input to tell it."""
    if executable.filters and memory.is_capturing():
        raise filter_refusal(executable, "a CUDA graph")
    arrays, layouts = list(values), memory.layouts(values)
    if None in layouts:
        for number, slot in executable.non_uniforms:
            if layouts[number] is None:
                if slot.is_batched:
                    raise mixed_inputs(slot, memory.description, values[number])
                arrays[number] = place(values[number], slot, memory)
                layouts = memory.layouts(arrays)
    fit = fit_for(executable, memory, layouts, n)
    for number in fit.from_host:
        arrays[number] = place(arrays[number], executable.arguments[number], memory)
    for number in fit.strided:
        arrays[number] = memory.dense_copy(arrays[number])
    if out is None:
        results = [new() for new in fit.new_outputs]
    else:
        results = destinations(executable, memory, fit, arrays, out)

    arrays += results
    kept = (_stream if fit.is_streamed else _launch)(executable, memory, fit, arrays)

    if out is not None:
        for number, given in enumerate(out):
            if given is not None and given is not results[number]:
                given[...] = results[number]
                results[number] = given
    for number, count in executable.filters:
        results[number] = results[number][: kept[count]]
    memory.keep_for_graph(arrays)
    return results


def _launch(executable: Executable, memory: Memory, fit: Fit, arrays: list[Any]) -> Sequence[int]:
    """Gives the filters' counts, and adds its scratch to `arrays`."""
    library, addresses = executable.library, memory.addresses(arrays)
    if executable.has_own_memory:
        return library.run(fit.n, addresses, fit.sizes)
    if fit.new_scratch is None:
        library.launch(fit.n, addresses, 0, 0, memory.stream(), fit.sizes)
        return ()
    arrays.append(scratch := fit.new_scratch())
    [start] = memory.addresses([scratch])
    status = start if library.can_fail else 0
    library.launch(fit.n, addresses, start + STATUS_ROOM_BYTES, status, memory.stream(), fit.sizes)
    if not status or memory.is_capturing():
        return ()
    return library.raise_fault(memory.download(scratch[:STATUS_BYTES]))


def _stream(executable: Executable, memory: Memory, fit: Fit, arrays: list[Any]) -> Sequence[int]:
    """Takes host arrays through the GPU, and gives the filters' counts."""
    step = elements_at_once(executable, fit.extents)
    if step >= fit.n:
        return stream_through_gpu(executable, fit.extents, memory.addresses(arrays))

    extents, split = fit.extents.with_n(fit.n), len(executable.arguments)
    pairs = zip(executable.slots, arrays, strict=True)
    flat = [(slot.name, array.reshape(slot.shape_for(extents))) for slot, array in pairs]

    def call_on_slice(
        program: Executable, values: Sequence[Any], out: Sequence[Any], n: int | None
    ) -> list[Any]:
        return call(program, memory, values, out, n)

    arguments, outputs = dict(flat[:split]), dict(flat[split:])
    kept = run_in_slices(executable, arguments, outputs, extents.batch, step, call_on_slice)
    return list(kept.values())


def mixed_inputs(slot: Slot, kind: str, value: object) -> ArgumentError:
    hint = "a call's inputs are arrays of one kind, on one device"
    return refusal(f"{slot.name} must be {kind}, not {kind_of(value)}", hint)


def filter_refusal(executable: Executable, place: str) -> ArgumentError:
    name = executable.outputs[executable.filters[0][0]].name
    message = f"{name} is filtered, and in {place} no shape may depend on data"
    return refusal(message, "call the program outside it, or output the condition instead")
