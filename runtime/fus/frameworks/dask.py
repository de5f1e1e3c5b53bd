"""Calls on Dask arrays: each chunk of the batch is one task, which runs when it is asked for.

Types and shapes are checked at once. A fault names the element's number in the whole batch.
"""

from collections.abc import Sequence
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from fus import calling
from fus.executable import Executable
from fus.frameworks import caller_for
from fus.native import ElementError
from fus.slots import Slot, extents_of_arrays, refusal
from fus.uniforms import host_uniform
from fus_ir.types import Shape

DESCRIPTION = "a Dask array"


def call(
    executable: Executable, leader: Any, values: Sequence[Any], out: Sequence[Any] | None
) -> list[Any]:
    if out is not None:
        raise refusal("Dask's arrays cannot be written, so a call on them takes no out")
    slots = executable.arguments
    arrays = [_whole_elements(value, slot) for value, slot in zip(values, slots, strict=True)]
    batch = extents_of_arrays(slots, arrays).batch

    # Axes are labelled for `blockwise`: the batch's are shared, and an element's are its own.
    axes = [f"batch {axis}" for axis in range(len(batch))]
    operands: list[Any] = []
    for label, size, sizes in zip(axes, batch, leader.chunks, strict=False):
        operands += [da.arange(size, chunks=(sizes,)), [label]]
    for slot, array in zip(slots, arrays, strict=True):
        operands += [array, _labels(slot, axes) if isinstance(array, da.Array) else None]
    program = dask.delayed(executable, name=f"fus-program-{executable.key}", traverse=False)
    chunks = da.blockwise(
        _run_chunk,
        axes,
        *operands,
        program=program,
        batch=batch,
        concatenate=True,
        token=executable.translation.name,
        meta=np.empty((0,) * len(batch), object),
    )
    return [_output(chunks, axes, n, slot, leader) for n, slot in enumerate(executable.outputs)]


def _whole_elements(value: Any, slot: Slot) -> Any:
    """The array, in chunks that cut no element."""
    if not isinstance(value, da.Array):
        if not slot.uniform:
            raise calling.mixed_inputs(slot, DESCRIPTION, value)
        return host_uniform(value, slot, DESCRIPTION).copy()
    if np.isnan(value.shape).any():
        raise refusal(f"the size of {slot.name} is unknown", "call its compute_chunk_sizes() first")
    batch_rank = len(slot.leading_axes(value.dtype.name, value.shape))
    return value.rechunk(dict.fromkeys(range(batch_rank, value.ndim), -1))


def _labels(slot: Slot, batch_axes: list[str]) -> list[str]:
    own = [f"{axis} of {slot.name}" for axis in range(len(slot.shape))]
    return own if slot.uniform else batch_axes + own


def _run_chunk(*operands: Any, program: Executable, batch: Shape) -> Sequence[Any]:
    """Takes the chunk's positions along each batch axis, and then the arguments."""
    positions, values = operands[: len(batch)], operands[len(batch) :]
    leader = values[program.leader or 0]
    try:
        return caller_for(leader)(program, leader, values, None)
    except ElementError as error:
        if not batch:
            raise
        in_chunk = np.unravel_index(error.element, [len(along) for along in positions])
        in_batch = [along[index] for along, index in zip(positions, in_chunk, strict=True)]
        raise error.renumbered(int(np.ravel_multi_index(in_batch, batch))) from None


def _output(chunks: Any, axes: list[str], number: int, slot: Slot, leader: Any) -> Any:
    labels = _labels(slot, axes)
    meta = meta_from_array(leader, len(labels), slot.dtype)
    if slot.uniform:  # Every chunk computes the same.
        first = chunks.to_delayed(optimize_graph=False).flat[0]
        return da.from_delayed(first[number], slot.shape, meta=meta)
    own_axes = dict(zip(labels[len(axes) :], slot.shape, strict=True))
    return da.blockwise(getitem, labels, chunks, axes, number, None, new_axes=own_axes, meta=meta)
