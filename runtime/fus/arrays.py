"""A program's arguments as NumPy arrays: reads them, converts them, and refuses wrong ones."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fus_compiler.emit.interface import Port
from fus_compiler.library.primitives import Array
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import replacing

Arrays = Mapping[str, Array]

KINDS_THAT_CONVERT_TO = {"b": "b", "i": "iu", "f": "iuf"}


def read_npz(path: Path) -> dict[str, Array]:
    hint = "write it with numpy.savez(path, name=array, ...)"
    try:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            return {name.removesuffix(".npy"): _read_member(archive, name) for name in members}
    except OSError as error:
        raise Error(Diagnostic(f"cannot read this file: {error.strerror}", str(path))) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Error(Diagnostic("this is not a whole .npz file", str(path), hint=hint)) from None


def _read_member(archive: zipfile.ZipFile, name: str) -> Array:
    try:
        with archive.open(name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    except ValueError as error:
        reason = "it holds pickled objects, which can run code" if "pickle" in str(error) else error
        message = f"cannot read {name.removesuffix('.npy')}: {reason}"
        raise Error(Diagnostic(message, archive.filename)) from None


def write_npz(path: Path, arrays: Arrays) -> None:
    """`numpy.savez` would add a suffix to the path, and cannot save an array called `file`."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)


def converted(
    ports: Sequence[Port], given: Mapping[str, ArrayLike]
) -> tuple[dict[str, Array], list[str]]:
    """Converts within a kind, and integers to floats. Also returns a note on each conversion."""
    arrays = {name: np.asarray(array) for name, array in given.items()}
    notes = []
    for port in ports:
        if port.is_output or port.name not in arrays:
            continue
        array, dtype = arrays[port.name], np.dtype(port.value.dtype.numpy_name)
        if array.dtype.name == dtype.name:
            continue
        if array.dtype.kind in KINDS_THAT_CONVERT_TO[dtype.kind]:
            with np.errstate(over="ignore"):
                result = arrays[port.name] = array.astype(dtype)
            lost = result != array if dtype.kind == "i" else np.isinf(result) & np.isfinite(array)
            if lost.any():
                message = (
                    f"{port.name} holds {array[lost][0]}, which does not fit {port.value.dtype}"
                )
                raise Error(Diagnostic(message))
            notes.append(f"converted {port.name} from {array.dtype.name} to {dtype.name}")
    return arrays, notes


def batch_size(ports: Sequence[Port], arrays: Arrays) -> int | None:
    """Checks each argument's type and shape, and returns N; None if the program has no input."""
    arguments = [port for port in ports if not port.is_output]
    unused = sorted(set(arrays) - {port.name for port in arguments})
    if faults := [fault for port in arguments for fault in _faults(port, arrays, unused)]:
        raise Error(*faults)
    sizes = {port.name: len(arrays[port.name]) for port in arguments if not port.value.uniform}
    if len(set(sizes.values())) > 1:
        each = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise Error(Diagnostic(f"the inputs differ in their number of elements: {each}"))
    return next(iter(sizes.values()), None)


def _faults(port: Port, arrays: Arrays, unused: list[str]) -> Iterator[Diagnostic]:
    if port.name not in arrays:
        nearest = get_close_matches(port.name, unused, n=1) or unused
        hint = f"the program does not use {', '.join(nearest)}" if nearest else None
        yield Diagnostic(f"there is no array {port.name}, of type {port.description}", hint=hint)
        return
    array, value = arrays[port.name], port.value
    if array.dtype.name != value.dtype.numpy_name:
        yield Diagnostic(f"{port.name} must be {port.description}, but holds {array.dtype.name}")
    elif array.shape != port.shape(len(array) if array.ndim else 0):
        hint = None
        if value.uniform and array.shape[1:] == value.shape:
            hint = "a uniform is given once for the whole batch, with no N axis"
        elif array.shape == value.shape:
            hint = "an input has a leading axis, with an entry for each element"
        message = f"{port.name} must be {port.description}, but has the shape {list(array.shape)}"
        yield Diagnostic(message, hint=hint)


def for_ports(ports: Sequence[Port], arguments: Arrays, n: int) -> list[Array]:
    """Dense, aligned, native arrays: the first n elements of each argument, and empty outputs."""

    def array_for(port: Port) -> Array:
        if port.is_output:
            return empty(port, n)
        array = arguments[port.name] if port.value.uniform else arguments[port.name][:n]
        return np.require(array, np.dtype(port.value.dtype.numpy_name), ["C", "A"])

    return [array_for(port) for port in ports]


def empty(port: Port, n: int) -> Array:
    try:
        return np.empty(port.shape(n), port.value.dtype.numpy_name)
    except (MemoryError, ValueError):
        message = f"{port.name} needs {port.bytes(n):,} bytes, which is more than there is"
        raise Error(Diagnostic(message)) from None
