"""A store of built files, named by all that went into them and private to the user.

Any number of threads and processes may use it at once, and each file is built by only one.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import replacing

DIGEST_BYTES = hashlib.sha256().digest_size


def cached(recipe: object, suffix: str, produce: Callable[[], bytes]) -> Path:
    """The file for `recipe`, which is any JSON data. `produce` gives an ELF file's content.

    Each file ends with its own digest, which linkers and loaders ignore. So one rename publishes
    it, and a damaged one is built again instead of crashing whoever maps it.
    """
    key = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()
    path = _folder() / f"{key[:32]}{suffix}"
    if _is_whole(path):
        return path
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_whole(path):
            content = produce()
            with replacing(path) as draft:
                draft.write_bytes(content + hashlib.sha256(content).digest())
    return path


def _is_whole(path: Path) -> bool:
    stored = path.read_bytes() if path.exists() else b""
    return hashlib.sha256(stored[:-DIGEST_BYTES]).digest() == stored[-DIGEST_BYTES:]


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
