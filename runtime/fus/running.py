"""Runs a built program on arrays in host memory, and makes up such arrays. Needs no PyCUDA."""

from fus.arrays import Arrays, empty, extents_of, for_ports, slot_of
from fus.building import Built
from fus.machine import require_gpu
from fus.slots import Extents, refusal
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
    kept = built.library.run(extents.n, buffers, extents.sizes.values())
    return {
        port.name: array if port.kept is None else array[: kept[port.kept]]
        for port, array in zip(built.ports, buffers, strict=True)
        if port.is_output
    }


def draw(built: Built, n: int, seed: int = 0) -> dict[str, Array]:
    """Arguments as the program's `draw` statements ask, the same as `make check` uses."""
    extents = Extents((n,))
    arrays = {p.name: empty(slot_of(p), extents) for p in built.ports if not p.is_output}
    built.reference.draw(n, seed, list(arrays.values()))
    return arrays
