"""Runs a built program on arrays in host memory, and makes up such arrays. Needs no PyCUDA."""

from fus.arrays import Arrays, batch_size, empty, for_ports, slot_of
from fus.building import Built
from fus.machine import require_gpu
from fus_compiler.library.primitives import Array
from fus_ir.diagnostics import Diagnostic, Error


def run(built: Built, arrays: Arrays, n: int | None = None) -> dict[str, Array]:
    """The outputs by name. Arguments have their declared types; `n` serves if none is an input."""
    given = batch_size(built.ports, arrays)
    if given is not None and n not in (None, given):
        raise Error(Diagnostic(f"N is given as {n}, but the inputs have {given} elements"))
    n = n if given is None else given
    if n is None and not all(port.value.uniform for port in built.ports):
        raise Error(Diagnostic("the program has no input to tell N", hint="give it with -n"))
    if built.target == "cuda":
        require_gpu()
    buffers = for_ports(built.ports, arrays, n or 0)
    built.library.run(n or 0, buffers)
    return {port.name: a for port, a in zip(built.ports, buffers, strict=True) if port.is_output}


def draw(built: Built, n: int, seed: int = 0) -> dict[str, Array]:
    """Arguments as the program's `draw` statements ask, the same as `make check` uses."""
    arrays = {port.name: empty(slot_of(port), (n,)) for port in built.ports if not port.is_output}
    built.reference.draw(n, seed, list(arrays.values()))
    return arrays
