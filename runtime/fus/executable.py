"""A translation that is built and loaded: what each framework needs in order to call a program."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from fus.cache import digest
from fus.gpu import load_gpu
from fus.machine import require_gpu
from fus.native import Library
from fus.toolchain import build_program
from fus.translation import Translation

LOADED: dict[str, "Executable"] = {}
"""By key, for traced graphs, which can hold only plain data. No library is ever unloaded."""


class Executable:
    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        self.arguments, self.outputs = translation.arguments, translation.outputs
        self.slots = (*self.arguments, *self.outputs)
        self.on_gpu = translation.target == "cuda"
        path = _build(translation)
        self.size_count = len({n for s in self.arguments for n in s.rows if isinstance(n, str)})
        self.library = Library(
            path, translation.symbol, self.size_count, len(self.slots), translation.lines
        )

        inputs = [number for number, slot in enumerate(self.arguments) if not slot.uniform]
        self.leader = next(iter(inputs), 0 if self.arguments else None)
        """The number of the argument whose kind and device the results take."""
        self.key = digest([path.name, translation.dag])
        LOADED[self.key] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Executable, (self.translation,)


def _build(translation: Translation) -> Path:
    build = partial(build_program, translation.files, translation.target, optimize=True)
    if translation.target != "cuda":
        return build()
    require_gpu()
    # Side by side, so that a first call waits for nvcc once.
    with ThreadPoolExecutor(1) as pool:
        support, path = pool.submit(load_gpu), build()
    support.result()
    return path
