"""The `fus` command's data: `.npz` archives, and `name=file.npy`, which is memory-mapped.

Pickles are never loaded, and an output file appears whole or not at all.
"""

import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fus.arrays import Arrays, conversion_note, converted, empty, in_order, slot_of
from fus.conversion import Array
from fus.slots import Extents, Slot, common_extents, names, refusal
from fus_compiler.emit.interface import Port
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import blaming, replacing
from fus_ir.types import Shape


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
    batch: Shape
    notes: list[str]


# ---- Reading


def read_arguments(ports: Sequence[Port], files: Sequence[DataFile]) -> Data:
    """Checks each argument's type and shape. A later file overrides an earlier one."""
    slots = [slot_of(port) for port in ports if not port.is_output]
    _require_known(slots, files, "argument")
    arrays: dict[str, Array] = {}
    batches: dict[Slot, Shape] = {}
    notes: list[str] = []
    for file in files:
        found = {file.name: _map_npy(file.path)} if file.name else _read_npz(file.path)
        with blaming(file.path):
            for slot in (slot for slot in slots if slot.name in found):
                array = found[slot.name]
                note = conversion_note(slot, array)
                batches[slot] = slot.leading_axes(
                    slot.dtype if note else array.dtype.name, array.shape
                )
                notes += filter(None, [note])
            arrays |= found if file.name else converted(ports, found)[0]
    with blaming(files[0].path) if len(files) == 1 else nullcontext():
        in_order(slots, arrays)
        return Data(arrays, common_extents(batches).batch, notes)


def _require_known(slots: Sequence[Slot], files: Sequence[DataFile], role: str) -> None:
    for file in files:
        if file.name and file.name not in (slot.name for slot in slots):
            raise refusal(f"the program has no {role} {file.name}", f"it has {names(slots)}")


def _map_npy(path: Path) -> Array:
    try:
        return np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise Error(Diagnostic(f"cannot read this file: {error.strerror}", str(path))) from None
    except (ValueError, EOFError) as error:
        message = f"this is not a whole .npy file of numbers: {error}"
        raise Error(Diagnostic(message, str(path), hint="write it with numpy.save")) from None


def _read_npz(path: Path) -> dict[str, Array]:
    hint = "write it with numpy.savez(path, name=array, ...), or give name=file.npy"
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


# ---- Writing


@contextmanager
def saving_outputs(
    slots: Sequence[Slot], batch: Shape, files: Sequence[DataFile]
) -> Iterator[dict[str, Array]]:
    """Yields an array to fill for each output that a file takes, or with no files for each one."""
    _require_known(slots, files, "output")
    mapped = {file.name: file.path for file in files if file.name}
    if len({file.name for file in files} | {file.path.resolve() for file in files}) < 2 * len(
        files
    ):
        raise refusal("--out names an output, an archive or a path twice")
    with ExitStack() as drafts:
        archives = [drafts.enter_context(replacing(file.path)) for file in files if not file.name]
        arrays = {}
        for slot in slots:
            if slot.name in mapped:
                draft = drafts.enter_context(replacing(mapped[slot.name]))
                arrays[slot.name] = _new_npy(draft, slot, batch)
            elif archives or not files:
                arrays[slot.name] = empty(slot, Extents(batch))
        yield arrays
        for archive in archives:
            _write_npz(archive, arrays)


def _new_npy(path: Path, slot: Slot, batch: Shape) -> Array:
    array = np.lib.format.open_memmap(path, "w+", slot.dtype, slot.shape_for(Extents(batch)))
    # A full disk is an error now, but would kill the process at a write to the mapping.
    with path.open("r+b") as file:
        os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return array


def _write_npz(path: Path, arrays: Arrays) -> None:
    """`numpy.savez` would add a suffix to the path, and cannot save an array called `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
