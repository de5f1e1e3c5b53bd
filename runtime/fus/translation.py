"""What the compiler makes of a program, as plain data, fetched through the cache.

The compiler is imported only if the cache has nothing for the request.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fus.cache import cached
from fus.machine import gpu_capability
from fus.slots import Slot
from fus_ir.plan import Target

if TYPE_CHECKING:
    from fus_compiler.planner.plan import Strategy

OWN_PACKAGES = ("fus", "fus_compiler", "fus_ir")


@dataclass(frozen=True)
class Request:
    """All that decides a translation, besides the files that it `use`s, the GPU and fus itself."""

    text: str
    path: Path
    overrides: dict[str, str]
    target: Target | None
    strategy: "Strategy"
    plan: str | None
    """JSON."""


@dataclass(frozen=True)
class Translation:
    """It needs no file of the user's, so it can be built on another machine."""

    name: str
    symbol: str
    target: Target
    arguments: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    in_place: frozenset[tuple[int, int]]
    """The numbers of an argument, and of an output that may be written over it."""
    lines: dict[str, dict[int, str]]
    dag: str
    plan: str
    files: dict[str, str]
    kernel_file: str
    uses: dict[str, str | None]
    """The digest of each used file, by its path from the program's folder."""


def translation_for(request: Request) -> Translation:
    def produce() -> bytes:
        from fus.translating import translate

        return json.dumps(asdict(translate(request)), default=sorted).encode()

    def is_current(content: bytes) -> bool:
        uses = json.loads(content)["uses"]
        return all(file_digest(request.path.parent / path) == uses[path] for path in uses)

    gpu = gpu_capability() if request.target in (None, "cuda") else None
    recipe = [asdict(request) | {"path": request.path.name}, gpu, _own_code()]
    return _from_json(json.loads(cached(recipe, ".json", produce, is_current).content))


def file_digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None


def _from_json(data: dict[str, Any]) -> Translation:
    for group in ("arguments", "outputs"):
        data[group] = tuple(
            Slot(**s | {"shape": tuple(s["shape"]), "rows": tuple(s["rows"])}) for s in data[group]
        )
    data["in_place"] = frozenset(map(tuple, data["in_place"]))
    data["lines"] = {
        file: {int(number): text for number, text in lines.items()}
        for file, lines in data["lines"].items()
    }
    return Translation(**data)


@cache
def _own_code() -> list[str | None]:
    """A version number would miss the edits to a checkout."""
    digests = []
    for package in OWN_PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        for folder, subfolders, files in os.walk(Path(spec.origin).parent):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            digests += [file_digest(Path(folder, name)) for name in sorted(files)]
    return digests
