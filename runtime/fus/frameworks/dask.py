"""Calls on Dask arrays: each chunk of the batch is one task, which runs when it is asked for.

A program that looks across its batch has a task for each chunk in each of its passes. Types and
shapes are checked at once. A fault names the element's number in the whole batch.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from fus import calling
from fus.conversion import numpy_dtype
from fus.executable import Executable
from fus.frameworks import caller_for, leader_among
from fus.native import ElementError
from fus.slots import Extents, Slot, extents_of_arrays, refusal
from fus.uniforms import host_array
from fus_ir.types import Shape

DESCRIPTION = "a Dask array"


def call(
    executable: Executable,
    leader: Any,
    values: Sequence[Any],
    out: Sequence[Any] | None,
    n: int | None,
) -> list[Any]:
    if out is not None:
        raise refusal("Dask's arrays cannot be written, so a call on them takes no out")
    slots = executable.arguments
    arrays = [_whole_elements(value, slot) for value, slot in zip(values, slots, strict=True)]
    extents = extents_of_arrays(slots, arrays, n)
    if executable.leader is None or executable.translation.is_batch_wide:
        return _in_order(executable, leader, arrays, extents)
    return _blockwise(executable, leader, arrays, extents)


def _whole_elements(value: Any, slot: Slot) -> Any:
    """The array, in chunks that cut no element and no table."""
    if not isinstance(value, da.Array):
        if slot.is_batched:
            raise calling.mixed_inputs(slot, DESCRIPTION, value)
        array = host_array(value, slot, DESCRIPTION).copy()
        return da.from_array(array, -1) if slot.rows else array  # So that tasks share one copy.
    if np.isnan(value.shape).any():
        raise refusal(f"the size of {slot.name} is unknown", "call its compute_chunk_sizes() first")
    rank = len(slot.leading_axes(value.dtype.name, value.shape))
    return value.rechunk(dict.fromkeys(range(rank if slot.is_batched else 0, value.ndim), -1))


def _shared(executable: Executable) -> Any:
    """The program as one node of the graph, so that a worker loads it once."""
    return dask.delayed(executable, name=f"fus-program-{executable.key}", traverse=False)


def _run(executable: Executable, values: Sequence[Any], n: int | None = None) -> Sequence[Any]:
    leader = leader_among(values) if executable.leader is None else values[executable.leader]
    return caller_for(leader)(executable, leader, values, None, n)


def _array(task: Any, shape: Sequence[float], slot: Slot, leader: Any) -> Any:
    return da.from_delayed(task, shape, meta=_meta(leader, len(shape), slot))


def _meta(leader: Any, rank: int, slot: Slot) -> Any:
    return meta_from_array(leader, rank, numpy_dtype(slot.dtype))


# ---- Elements that stand alone


def _blockwise(
    executable: Executable, leader: Any, arrays: Sequence[Any], extents: Extents
) -> list[Any]:
    # Axes are labelled for `blockwise`: the batch's are shared, and an element's are its own.
    axes = [f"batch {axis}" for axis in range(len(extents.batch))]
    operands: list[Any] = []
    for label, size, sizes in zip(axes, extents.batch, leader.chunks, strict=False):
        operands += [da.arange(size, chunks=(sizes,)), [label]]
    for slot, array in zip(executable.arguments, arrays, strict=True):
        operands += [array, _labels(slot, axes) if isinstance(array, da.Array) else None]
    chunks = da.blockwise(
        _run_block,
        axes,
        *operands,
        program=_shared(executable),
        batch=extents.batch,
        concatenate=True,
        token=executable.translation.name,
        meta=np.empty((0,) * len(axes), object),
    )

    def output(number: int, slot: Slot) -> Any:
        if not slot.is_batched:  # Every chunk computes the same.
            first = chunks.to_delayed(optimize_graph=False).flat[0]
            return _array(first[number], slot.shape_for(extents), slot, leader)
        labels = _labels(slot, axes)
        own = dict(zip(labels[len(axes) :], slot.shape, strict=True))
        meta = _meta(leader, len(labels), slot)
        return da.blockwise(getitem, labels, chunks, axes, number, None, new_axes=own, meta=meta)

    return [output(number, slot) for number, slot in enumerate(executable.outputs)]


def _labels(slot: Slot, batch_axes: list[str]) -> list[str]:
    own = [f"{axis} of {slot.name}" for axis in range(len(slot.rows) + len(slot.shape))]
    return batch_axes + own if slot.is_batched else own


def _run_block(*operands: Any, program: Executable, batch: Shape) -> Sequence[Any]:
    """Takes the chunk's positions along each batch axis, and then the arguments."""
    positions, values = operands[: len(batch)], operands[len(batch) :]
    try:
        return _run(program, values)
    except ElementError as error:
        shape = [len(along) for along in positions]
        if error.element >= prod(shape):  # The fault is in a uniform or a table's row.
            raise
        in_chunk = np.unravel_index(error.element, shape)
        in_batch = [along[index] for along, index in zip(positions, in_chunk, strict=True)]
        raise error.renumbered(int(np.ravel_multi_index(in_batch, batch))) from None


# ---- Elements in the batch's order


def _in_order(
    executable: Executable, leader: Any, arrays: Sequence[Any], extents: Extents
) -> list[Any]:
    """Only the first batch axis stays cut, so that each chunk is a stretch of the batch."""
    has_chunks = executable.leader is not None and extents.n > 0
    lengths = [n for n in leader.chunks[0] if n] if has_chunks else [*extents.batch, 0][:1]
    counts = [length * prod(extents.batch[1:]) for length in lengths]
    firsts = list(accumulate(counts, initial=0))
    shared, inputs = {}, {}
    for slot, array in zip(executable.arguments, arrays, strict=True):
        if slot.is_batched:
            cut = array.rechunk((tuple(lengths), *array.shape[1:]))
            inputs[slot.name] = cut.to_delayed(optimize_graph=False).ravel()
        else:
            is_lazy = isinstance(array, da.Array)
            shared[slot.name] = array.to_delayed(optimize_graph=False).item() if is_lazy else array
    parts: dict[str, list[Any]] = {slot.name: [] for slot in executable.outputs}

    def run(program: Executable, values: Mapping[str, Any], chunk: int | None) -> dict[str, Any]:
        at = chunk or 0
        given = [inputs[s.name][at] if s.is_batched else values[s.name] for s in program.arguments]
        n = counts[at] if program.takes_n else None
        task = dask.delayed(_run_stretch, pure=True)(_shared(program), firsts[at], n, *given)
        results = {slot.name: task[number] for number, slot in enumerate(program.outputs)}
        for name in results.keys() & parts.keys():
            parts[name].append(results[name])
        return results

    if len(counts) == 1:
        run(executable, shared, 0)
    elif obstacle := executable.translation.obstacle:
        hint = "if the batch fits in memory, make it one chunk with rechunk(-1)"
        raise refusal(f"{obstacle}, and this one is in {len(counts)} chunks", hint)
    else:
        from fus.passes import built_passes  # Late, as it imports the compiler.

        built_passes(executable).run(shared, counts, run)
    return [_joined(parts[s.name], lengths, s, extents, leader) for s in executable.outputs]


def _run_stretch(program: Executable, first: int, n: int | None, *values: Any) -> Sequence[Any]:
    try:
        return _run(program, values, n)
    except ElementError as error:
        raise error.renumbered(first + error.element) from None


def _joined(
    tasks: Sequence[Any], lengths: Sequence[int], slot: Slot, extents: Extents, leader: Any
) -> Any:
    shape = slot.shape_for(extents)
    if not slot.is_batched:
        return _array(tasks[0], shape, slot, leader)
    return da.concatenate(
        [
            _array(task, (length if slot.kept is None else np.nan, *shape[1:]), slot, leader)
            for task, length in zip(tasks, lengths, strict=True)
        ]
    )
