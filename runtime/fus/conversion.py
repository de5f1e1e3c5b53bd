"""Gives host values the type of a slot, and refuses those that would not survive it."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fus.slots import Slot, refusal

Array = NDArray[Any]

KINDS_THAT_CONVERT_TO = {"b": "b", "i": "iu", "u": "iu", "f": "iuf", "c": "iufc"}


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        scalar: type[np.generic] = import_module("ml_dtypes").bfloat16
    except ImportError:
        message = "NumPy can hold bf16 only with the package ml_dtypes"
        raise refusal(message, "pip install ml_dtypes") from None
    return np.dtype(scalar)


def converts(array: Array, slot: Slot) -> bool:
    """Within a kind, and up from integers to floats to complex numbers."""
    return _kind(array.dtype) in KINDS_THAT_CONVERT_TO[_kind(numpy_dtype(slot.dtype))]


def _kind(dtype: np.dtype[Any]) -> str:
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind


def rounded(array: Array, slot: Slot) -> Array:
    """Floats may lose digits; a value outside the type's range is refused."""
    if array.dtype == (dtype := numpy_dtype(slot.dtype)):
        return array
    with np.errstate(over="ignore"):
        result = array.astype(dtype)
    lost = result != array if result.dtype.kind in "iu" else np.isinf(result) > np.isinf(array)
    if np.count_nonzero(lost):
        raise refusal(f"{slot.name} holds {array[lost][0]}, which does not fit {slot.scalar}")
    return result


def from_numbers(value: object, slot: Slot) -> Array:
    """Python's numbers have no width, so they round to the slot's, as constants in a program do."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise refusal(f"{slot.name} must be {slot.description}: {error}") from None
    return _fitted(rounded(array, slot) if converts(array, slot) else array, slot)


def from_array(array: Array, slot: Slot) -> Array:
    """An array has a width, so one of another type serves only for a uniform, and only if no
    value changes.
    """
    if array.dtype != numpy_dtype(slot.dtype) and _may_convert(array, slot):
        result = rounded(array, slot)
        kept = result if _kind(array.dtype) == "c" else result.real
        if not np.array_equal(kept.astype(array.dtype), array, equal_nan=True):
            message = f"{slot.name} must be {slot.description}, but holds {array.dtype.name}"
            raise refusal(message, f"its values would be rounded; convert it to {slot.dtype}")
        array = result
    return _fitted(array, slot)


def _may_convert(array: Array, slot: Slot) -> bool:
    """A table may differ from its type in its byte order alone."""
    return converts(array, slot) if slot.uniform else array.dtype.name == slot.dtype


def _fitted(array: Array, slot: Slot) -> Array:
    if slot.rows or array.dtype != numpy_dtype(slot.dtype) or array.shape != slot.shape:
        slot.leading_axes(array.dtype.name, array.shape)
    return array
