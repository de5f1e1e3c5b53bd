"""One call of a program on the arrays of one `Memory`.

Dense arrays are never copied, and the results are as if all arguments were read first. What
follows from types and shapes alone is worked out once, since small batches are called often.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any

from fus.executable import Executable
from fus.memory import Layout, Memory, dtype_name
from fus.native import STATUS_BYTES
from fus.slots import ArgumentError, Slot, common_extents, refusal
from fus.streaming import stream_through_gpu
from fus.uniforms import kind_of, place_uniform
from fus_ir.types import Shape

STATUS_ROOM_BYTES = 256
"""The status stands before the workspace, which so keeps the allocation's alignment."""


@dataclass(frozen=True)
class Fit:
    """How arguments of given types and shapes fit a program."""

    n: int
    from_host: tuple[int, ...]
    """The numbers of the uniforms that are yet to be converted and placed."""
    strided: tuple[int, ...]
    """The numbers of the arguments that need a dense copy."""
    shapes: tuple[Shape, ...]
    """Of the outputs."""
    new_outputs: tuple[Callable[[], Any], ...]
    new_scratch: Callable[[], Any] | None
    sizes_bytes: tuple[int, ...]
    """Of the arguments, and then the outputs."""
    is_streamed: bool


def call(
    executable: Executable, memory: Memory, values: Sequence[Any], out: Sequence[Any] | None
) -> list[Any]:
    fit = _fit_values(executable, memory, values)
    arrays = list(values)
    for number in fit.from_host:
        arrays[number] = place_uniform(values[number], executable.arguments[number], memory)
    for number in fit.strided:
        arrays[number] = memory.dense_copy(values[number])
    if out is None:
        results = [new() for new in fit.new_outputs]
    else:
        results = _destinations(executable, memory, fit, arrays, out)

    arrays += results
    if fit.is_streamed:
        stream_through_gpu(executable, fit.n, memory.addresses(arrays))
    else:
        _launch(executable, memory, fit, arrays)

    if out is not None:
        for number, given in enumerate(out):
            if given is not None and given is not results[number]:
                given[...] = results[number]
                results[number] = given
    memory.keep_for_graph(arrays)
    return results


def _launch(executable: Executable, memory: Memory, fit: Fit, arrays: list[Any]) -> None:
    """Adds its scratch to `arrays`."""
    library, addresses = executable.library, memory.addresses(arrays)
    if fit.new_scratch is None:
        library.launch(fit.n, addresses, 0, 0, memory.stream())
        return
    arrays.append(scratch := fit.new_scratch())
    [start] = memory.addresses([scratch])
    status = start if library.can_fail else 0
    library.launch(fit.n, addresses, start + STATUS_ROOM_BYTES, status, memory.stream())
    if status and not memory.is_capturing():
        library.raise_fault(memory.download(scratch[:STATUS_BYTES]))


# ---- Arguments


def _fit_values(executable: Executable, memory: Memory, values: Sequence[Any]) -> Fit:
    layouts = memory.layouts(values)
    if None in layouts:
        for slot, layout, value in zip(executable.arguments, layouts, values, strict=True):
            if layout is None and not slot.uniform:
                raise mixed_inputs(slot, memory.description, value)
    return _fit(executable, memory, layouts)


@lru_cache(maxsize=1024)
def _fit(executable: Executable, memory: Memory, layouts: tuple[Layout | None, ...]) -> Fit:
    require_reachable(executable, memory.on_gpu)
    batches, from_host, strided = {}, [], []
    for number, (slot, layout) in enumerate(zip(executable.arguments, layouts, strict=True)):
        may_convert = slot.uniform and not memory.on_gpu
        if layout is None or (may_convert and dtype_name(layout[0]) != slot.dtype):
            from_host.append(number)
            continue
        dtype, shape, is_dense = layout
        batches[slot] = slot.leading_axes(dtype_name(dtype), shape)
        if not is_dense:
            strided.append(number)

    batch = common_extents(batches)
    n, new_scratch = batch.n, None
    if (workspace_bytes := executable.library.workspace_bytes(n)) or executable.library.can_fail:
        new_scratch = memory.allocator((STATUS_ROOM_BYTES + workspace_bytes,), "uint8")
    return Fit(
        n=n,
        from_host=tuple(from_host),
        strided=tuple(strided),
        shapes=tuple(slot.shape_for(batch) for slot in executable.outputs),
        new_outputs=tuple(
            memory.allocator(s.shape_for(batch), s.dtype) for s in executable.outputs
        ),
        new_scratch=new_scratch,
        sizes_bytes=tuple(slot.bytes_for(batch) for slot in executable.slots),
        is_streamed=executable.on_gpu and not memory.on_gpu,
    )


def mixed_inputs(slot: Slot, kind: str, value: object) -> ArgumentError:
    hint = "a call's inputs are arrays of one kind, on one device"
    return refusal(f"{slot.name} must be {kind}, not {kind_of(value)}", hint)


def require_reachable(executable: Executable, on_gpu: bool) -> None:
    if on_gpu and not executable.on_gpu:
        message = f"the arrays are on a GPU, but the target is {executable.translation.target}"
        raise refusal(message, 'compile with target="cuda", or move the arrays to the host')


# ---- Outputs


def _destinations(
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
    if fit.is_streamed:  # A chunk is on the GPU before its results come back.
        return not (executable.arguments[argument].uniform or executable.outputs[output].uniform)
    return (argument, output) in executable.translation.in_place
