"""What the compiler makes of a program, as plain data, fetched through the cache.

The compiler is imported only if the cache has nothing for the request.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fus.cache import cached
from fus.machine import gpu_capability
from fus.slots import Slot
from fus_ir.dag import Dag
from fus_ir.plan import Plan, Target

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
    arch: str | None
    reproducible: bool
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
    needs_n: bool
    needs_elements: bool
    is_batch_wide: bool
    obstacle: str | None
    """Why it cannot run in chunks. See `fus_compiler.chunking.reach` for these four."""
    lines: dict[str, dict[int, str]]
    dag: str
    plan: str
    files: dict[str, str]
    kernel_file: str
    uses: dict[str, str | None]
    """The digest of each used file, by its path from the program's folder."""

    def of_one_chunk(self) -> "Translation":
        """A pass over a chunk, which is never cut into passes again."""
        if not self.is_batch_wide:
            return self
        return replace(self, obstacle="this is for one chunk of the batch")


def translation_for(request: Request) -> Translation:
    def translate() -> Translation:
        from fus.translating import translate_request

        return translate_request(request)

    def is_current(content: bytes) -> bool:
        uses = json.loads(content)["uses"]
        return all(file_digest(request.path.parent / path) == uses[path] for path in uses)

    gpu = gpu_capability() if request.target in (None, "cuda") else None
    device_file = request.arch and file_digest(Path(request.arch))
    recipe = [asdict(request) | {"path": request.path.name}, gpu, device_file]
    return _cached(recipe, translate, is_current)


def translation_of(dag: Dag, plan: Plan) -> Translation:
    """For a caller that has run the first two stages itself."""
    from fus.translating import translate

    return _cached([dag.hash, plan.model_dump_json()], lambda: translate(dag, plan, uses={}))


def _cached(
    recipe: object,
    translate: Callable[[], Translation],
    is_current: Callable[[bytes], bool] = lambda _: True,
) -> Translation:
    def produce() -> bytes:
        return json.dumps(asdict(translate()), default=sorted).encode()

    entry = cached([recipe, _own_code()], ".json", produce, is_current)
    return _from_json(json.loads(entry.content))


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
