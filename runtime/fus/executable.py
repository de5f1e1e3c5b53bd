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
        self.has_own_memory = translation.target == "opencl"
        """Its launch takes no pointers, so arrays reach it only through the call on host memory."""
        path = _build(translation)
        self.size_count = len({n for s in self.arguments for n in s.rows if isinstance(n, str)})
        self.library = Library(
            path, translation.symbol, self.size_count, len(self.slots), translation.lines
        )

        numbered = list(enumerate(self.arguments))
        self.leader = next((number for number, slot in numbered if slot.is_batched), None)
        """The number of the first input, whose kind and device the results take."""
        self.takes_n = self.leader is None and translation.needs_n
        self.non_uniforms = tuple((number, slot) for number, slot in numbered if not slot.uniform)
        self.filters = tuple((n, s.kept) for n, s in enumerate(self.outputs) if s.kept is not None)
        """The number of each filtered output, and that of its count."""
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
