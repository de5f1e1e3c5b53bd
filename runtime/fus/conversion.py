"""Gives host values the type of a slot, and refuses those that would not survive it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fus.slots import Slot, refusal

Array = NDArray[Any]

KINDS_THAT_CONVERT_TO = {"b": "b", "i": "iu", "u": "iu", "f": "iuf", "c": "iufc"}


def converts(array: Array, slot: Slot) -> bool:
    """Within a kind, and from integers to floats."""
    return array.dtype.kind in KINDS_THAT_CONVERT_TO[np.dtype(slot.dtype).kind]


def rounded(array: Array, slot: Slot) -> Array:
    """Floats may lose digits; a value outside the type's range is refused."""
    if array.dtype == slot.dtype:
        return array
    with np.errstate(over="ignore"):
        result = array.astype(slot.dtype)
    lost = result != array if result.dtype.kind in "iu" else np.isinf(result) > np.isinf(array)
    if np.count_nonzero(lost):
        raise refusal(f"{slot.name} holds {array[lost][0]}, which does not fit {slot.scalar}")
    return result


def uniform_from_numbers(value: object, slot: Slot) -> Array:
    """Python's numbers have no width, so they round to the slot's, as constants in a program do."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise refusal(f"{slot.name} must be {slot.description}: {error}") from None
    return _fitted(rounded(array, slot) if converts(array, slot) else array, slot)


def uniform_from_array(array: Array, slot: Slot) -> Array:
    """An array has a width, so one of another type serves only if no value changes."""
    if array.dtype != slot.dtype and converts(array, slot):
        result = rounded(array, slot)
        if not np.array_equal(result.astype(array.dtype), array, equal_nan=True):
            message = f"{slot.name} must be {slot.description}, but holds {array.dtype.name}"
            raise refusal(message, f"its values would be rounded; convert it to {slot.dtype}")
        array = result
    return _fitted(array, slot)


def _fitted(array: Array, slot: Slot) -> Array:
    if array.dtype != slot.dtype or array.shape != slot.shape:
        slot.batch_of(array.dtype.name, array.shape)
    return array
