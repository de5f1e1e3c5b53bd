"""The `fus` command's data: `.npz` archives, and `name=file.npy`, which is memory-mapped.

Pickles are never loaded, and an output file appears whole or not at all. These formats have no
name for bf16, so it is written as f32, which is exact.
"""

import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fus.arrays import Arrays, conversion_note, converted, empty, in_order, slot_of
from fus.conversion import Array, numpy_dtype
from fus.slots import Extents, Slot, common_extents, names, refusal
from fus_compiler.emit.interface import Port
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import blaming, replacing
from fus_ir.types import DType, Shape

RAW_BF16 = np.dtype("V2")
"""Two bytes of no type, as `numpy.save` writes the bf16 of ml_dtypes."""


class DataFile(NamedTuple):
    path: Path
    name: str | None
    """That of an `.npy` file's one array; None for an archive."""

    @classmethod
    def parse(cls, text: str) -> "DataFile":
        name, _, path = text.partition("=")
        is_named = name.isidentifier() and path.endswith(".npy")
        return cls(Path(path), name) if is_named else cls(Path(text), None)


class Data(NamedTuple):
    arrays: dict[str, Array]
    """Those that are memory-mapped may be yet to convert."""
    extents: Extents
    notes: list[str]


# ---- Reading


def read_arguments(ports: Sequence[Port], files: Sequence[DataFile]) -> Data:
    """Checks each argument's type and shape. A later file overrides an earlier one."""
    slots = [slot_of(port) for port in ports if not port.is_output]
    _require_known(slots, files, "argument")
    arrays: dict[str, Array] = {}
    leading: dict[Slot, Shape] = {}
    notes: list[str] = []
    for file in files:
        found = {file.name: _map_npy(file.path)} if file.name else _read_npz(file.path, slots)
        with blaming(file.path):
            for slot in (slot for slot in slots if slot.name in found):
                array = found[slot.name] = _as_meant(found[slot.name], slot)
                note = conversion_note(slot, array)
                leading[slot] = slot.leading_axes(
                    slot.dtype if note else array.dtype.name, array.shape
                )
                notes += filter(None, [note])
            arrays |= found if file.name else converted(ports, found)[0]
    with blaming(files[0].path) if len(files) == 1 else nullcontext():
        in_order(slots, arrays)
        return Data(arrays, common_extents({slot: leading[slot] for slot in slots}), notes)


def _as_meant(array: Array, slot: Slot) -> Array:
    is_raw = slot.scalar is DType.BF16 and array.dtype == RAW_BF16
    return array.view(numpy_dtype(slot.dtype)) if is_raw else array


def _require_known(slots: Sequence[Slot], files: Sequence[DataFile], role: str) -> None:
    for file in files:
        if file.name and file.name not in (slot.name for slot in slots):
            raise refusal(f"the program has no {role} {file.name}", f"it has {names(slots)}")


def _map_npy(path: Path) -> Array:
    with _reading(path, "this is not a whole .npy file of numbers", "write it with numpy.save"):
        return np.lib.format.open_memmap(path, "r")


def _read_npz(path: Path, slots: Sequence[Slot]) -> dict[str, Array]:
    """An array that the program does not name is not read, and gets an empty stand-in."""
    hint = "write it with numpy.savez(path, name=array, ...), or give name=file.npy"
    with _reading(path, "this is not a whole .npz file", hint), zipfile.ZipFile(path) as archive:
        members = (name for name in archive.namelist() if name.endswith(".npy"))
        arrays = {name.removesuffix(".npy"): np.empty(0) for name in members}
        for name in (slot.name for slot in slots if slot.name in arrays):
            with _reading(path, f"cannot read {name}"), archive.open(f"{name}.npy") as member:
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
        return arrays


@contextmanager
def _reading(path: Path, problem: str, hint: str | None = None) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # Damage surfaces as the errors of a dozen decoders.
        if isinstance(error, OSError) and error.filename:
            problem, hint = "cannot read this file", None
        raise Error(Diagnostic(f"{problem}: {_reason(error)}", str(path), hint=hint)) from None


def _reason(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error)
    if "allow_pickle" in text or "Python objects" in text:
        return "it holds pickled objects, which can run code"
    if "greater than file size" in text or isinstance(error, EOFError):
        return "it ends before its data does"
    if "not a zip file" in text:
        return "it is no zip archive, or its end is cut off"
    return text


# ---- Writing


@contextmanager
def saving_outputs(
    slots: Sequence[Slot], extents: Extents, files: Sequence[DataFile]
) -> Iterator[dict[str, Array]]:
    """Yields an array to fill for each output that a file takes, or with no files for each one.

    The caller may replace an array by its first rows.
    """
    _require_known(slots, files, "output")
    mapped = {file.name: file.path for file in files if file.name}
    distinct = {file.name for file in files} | {file.path.resolve() for file in files}
    if len(distinct) < 2 * len(files):
        raise refusal("--out names an output, an archive or a path twice")
    with ExitStack() as stack:
        archives = [stack.enter_context(replacing(file.path)) for file in files if not file.name]
        drafts = {name: stack.enter_context(replacing(path)) for name, path in mapped.items()}
        arrays = {}
        for slot in slots:
            if slot.name in drafts:
                dtype, shape = numpy_dtype(slot.dtype), slot.shape_for(extents)
                arrays[slot.name] = _new_npy(drafts[slot.name], dtype, shape)
            elif archives or not files:
                arrays[slot.name] = empty(slot, extents)
        yield arrays
        for archive in archives:
            _write_npz(archive, arrays)
        for slot in slots:
            if slot.name in drafts and (slot.kept is not None or slot.scalar is DType.BF16):
                _rewrite_npy(drafts[slot.name], arrays[slot.name])


def as_saved(array: Array) -> Array:
    return array.astype(_saved_dtype(array), copy=False)


def _saved_dtype(array: Array) -> np.dtype[Any]:
    return np.dtype(np.float32) if array.dtype.name == "bfloat16" else array.dtype


def _new_npy(path: Path, dtype: np.dtype[Any], shape: Shape) -> Array:
    array = np.lib.format.open_memmap(path, "w+", dtype, shape)
    # A full disk is an error now, but would kill the process at a write to the mapping.
    with path.open("r+b") as file:
        os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return array


def _rewrite_npy(path: Path, array: Array) -> None:
    """`array` is mapped from `path`, and stays so once that has lost its name."""
    path.unlink()
    _new_npy(path, _saved_dtype(array), array.shape)[...] = array


def _write_npz(path: Path, arrays: Arrays) -> None:
    """`numpy.savez` would add a suffix to the path, and cannot save an array called `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, as_saved(array))
