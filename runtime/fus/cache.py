"""A store of built files, named by all that went into them, bounded, and private to the user.

Any number of threads and processes may use it at once, and each file is built by only one.
"""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import replacing

DIGEST_BYTES = hashlib.sha256().digest_size
KEY_DIGITS = 32
DEFAULT_MOST_MIB = 1024
IN_USE_SECONDS = 60
"""A file that was handed out this recently may be about to be loaded, and is never removed."""


class Entry(NamedTuple):
    path: Path
    content: bytes


def cached(
    recipe: object,
    suffix: str,
    produce: Callable[[], bytes],
    is_current: Callable[[bytes], bool] = lambda _: True,
) -> Entry:
    """The file for `recipe`, which is any JSON data. `is_current` judges what a recipe cannot know.

    Each file ends with its own digest, which linkers and loaders ignore. So one rename publishes
    it, and a damaged one is built again instead of crashing whoever maps it.
    """
    path = _folder() / (digest(recipe) + suffix)
    if entry := _fetch(path, is_current):
        return entry
    with _locked(path.with_suffix(".lock")):
        if entry := _fetch(path, is_current):
            return entry
        content = produce()
        with replacing(path) as draft:
            draft.write_bytes(content + hashlib.sha256(content).digest())
    _trim(path.parent)
    return Entry(path, content)


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:KEY_DIGITS]


def _fetch(path: Path, is_current: Callable[[bytes], bool]) -> Entry | None:
    try:
        os.utime(path)
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    content = stored[:-DIGEST_BYTES]
    is_whole = hashlib.sha256(content).digest() == stored[-DIGEST_BYTES:]
    return Entry(path, content) if is_whole and is_current(content) else None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock only saves work, so it does no harm that its file goes while others wait."""
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not, if a child was forked meanwhile.


def _trim(folder: Path) -> None:
    """Removes the entries that were used longest ago, and nothing that is not an entry."""
    entries = []
    for path in folder.glob("[0-9a-f]" * KEY_DIGITS + ".*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    room_bytes = _most_bytes()
    for used_at, size_bytes, path in sorted(entries, reverse=True):
        room_bytes -= size_bytes
        if room_bytes < 0 and used_at < time.time() - IN_USE_SECONDS:
            path.unlink(missing_ok=True)


def _most_bytes() -> int:
    setting = os.environ.get("FUS_CACHE_MIB") or str(DEFAULT_MOST_MIB)
    if not setting.isdecimal():
        raise Error(Diagnostic(f"FUS_CACHE_MIB must be a whole number, not {setting!r}"))
    return int(setting) << 20


def _folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.environ.get("FUS_CACHE") or Path(caches, "fus")).expanduser().absolute()
    hint = "set FUS_CACHE to a folder that only you can write"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        message = f"cannot make the build cache: {error.strerror}"
        raise Error(Diagnostic(message, str(folder), hint=hint)) from None
    # Whoever can write here can run code as this user.
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022 or not os.access(folder, os.W_OK):
        message = "the build cache must be writable by you and by no one else"
        raise Error(Diagnostic(message, str(folder), hint=hint))
    return folder
