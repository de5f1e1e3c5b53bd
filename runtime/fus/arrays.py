"""A program's arguments as NumPy arrays by name: converts them, and refuses wrong ones."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

import numpy as np
from numpy.typing import ArrayLike

from fus.conversion import Array, converts, numpy_dtype, rounded
from fus.slots import Extents, Slot, extents_of_arrays, refusal
from fus_compiler.emit.interface import Port

Arrays = Mapping[str, Array]


def slot_of(port: Port) -> Slot:
    value = port.value
    dtype = value.dtype.numpy_name
    return Slot(
        port.name, dtype, value.shape, value.uniform, port.description, value.rows, port.kept
    )


def converted(
    ports: Sequence[Port], given: Mapping[str, ArrayLike]
) -> tuple[dict[str, Array], list[str]]:
    """Converts within a kind, and integers to floats. Also returns a note on each conversion."""
    arrays = {name: np.asarray(array) for name, array in given.items()}
    notes = []
    for slot in (slot_of(port) for port in ports if not port.is_output and port.name in arrays):
        if note := conversion_note(slot, arrays[slot.name]):
            arrays[slot.name] = rounded(arrays[slot.name], slot)
            notes.append(note)
    return arrays, notes


def conversion_note(slot: Slot, array: Array) -> str | None:
    """None if the array has the slot's type, or cannot be given it."""
    if array.dtype.name == slot.dtype or not converts(array, slot):
        return None
    return f"converted {slot.name} from {array.dtype.name} to {slot.dtype}"


def extents_of(ports: Sequence[Port], arrays: Arrays, n: int | None = None) -> Extents:
    """Checks each argument's type and shape, and that there is at most one batch axis."""
    slots = [slot_of(port) for port in ports if not port.is_output]
    extents = extents_of_arrays(slots, in_order(slots, arrays), n)
    if len(batch := extents.batch) > 1:
        raise refusal(f"the inputs have the batch axes {list(batch)}, and this takes only one")
    return extents


def batch_size(ports: Sequence[Port], arrays: Arrays) -> int | None:
    """N; None if the program has no input."""
    return next(iter(extents_of(ports, arrays).batch), None)


def in_order(slots: Sequence[Slot], arrays: Arrays) -> list[Array]:
    unused = sorted(set(arrays) - {slot.name for slot in slots})
    for slot in slots:
        if slot.name not in arrays:
            nearest = get_close_matches(slot.name, unused, n=1) or unused
            hint = f"the program does not use {', '.join(nearest)}" if nearest else None
            raise refusal(f"there is no array {slot.name}, of type {slot.description}", hint)
    return [arrays[slot.name] for slot in slots]


def for_ports(ports: Sequence[Port], arguments: Arrays, n: int) -> list[Array]:
    """Dense, aligned, native arrays: the arguments, with inputs cut to n, and empty outputs."""
    extents = extents_of(ports, arguments).with_n(n)

    def array_for(port: Port) -> Array:
        slot = slot_of(port)
        if port.is_output:
            return empty(slot, extents)
        array = arguments[slot.name][:n] if slot.is_batched else arguments[slot.name]
        return np.require(array, numpy_dtype(slot.dtype), ["C", "A"])

    return [array_for(port) for port in ports]


def empty(slot: Slot, extents: Extents) -> Array:
    try:
        return np.empty(slot.shape_for(extents), numpy_dtype(slot.dtype))
    except (MemoryError, ValueError):
        size_bytes = slot.bytes_for(extents)
        raise refusal(
            f"{slot.name} needs {size_bytes:,} bytes, which is more than there is"
        ) from None
