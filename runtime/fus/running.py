"""Runs a built program on arrays in host memory, and makes up such arrays. Needs no PyCUDA."""

from collections.abc import Mapping

from fus.arrays import Arrays, extents_of, for_ports
from fus.building import Built
from fus.machine import require_gpu
from fus.slots import refusal
from fus_compiler.chunking.reach import needs_n
from fus_compiler.library.primitives import Array


def run(built: Built, arrays: Arrays, n: int | None = None) -> dict[str, Array]:
    """The outputs by name. Arguments have their declared types; `n` serves if none is an input."""
    extents = extents_of(built.ports, arrays, n)
    if not extents.batch and needs_n(built.dag):
        raise refusal("the program has no input to tell N", "give it with -n")
    if built.target == "cuda":
        require_gpu()
    buffers = for_ports(built.ports, arrays, extents.n)
    pointers = [array.ctypes.data for array in buffers]
    kept = built.library.run(extents.n, pointers, extents.sizes.values())
    return {
        port.name: array if port.kept is None else array[: kept[port.kept]]
        for port, array in zip(built.ports, buffers, strict=True)
        if port.is_output
    }


def draw(
    built: Built, n: int, seed: int = 0, sizes: Mapping[str, int] | None = None
) -> dict[str, Array]:
    """Arguments as the program's `draw` statements ask, the same as `make check` uses.

    A table has about n rows, unless `sizes` or the program's params name its size.
    """
    return built.reference.draw(built.reference.choose_sizes(n, sizes), seed)
