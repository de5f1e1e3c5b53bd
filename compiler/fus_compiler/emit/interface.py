"""A program as its callers see it: its arrays in order, and their names in C.

All of this follows from the DAG, so every plan of a program has the same interface.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.names import Names
from fus_ir.dag import BatchFilter, Dag, Use, Value
from fus_ir.types import BATCH_SIZE, Extent, Shape

Sizes = Mapping[str, int]
"""N, as `BATCH_SIZE`, and the tables' sizes."""


@dataclass(frozen=True)
class Port:
    """An argument or an output."""

    name: str
    c_name: str
    value: Value
    is_output: bool
    kept: int | None = None
    """For a filter's output, which of the status record's counts says how much of it is filled."""

    def shape(self, sizes: Sizes) -> Shape:
        leading = (sizes[n] if isinstance(n, str) else n for n in self.value.extent)
        return (*leading, *self.value.shape)

    def bytes(self, sizes: Sizes) -> int:
        return prod(self.shape(sizes)) * self.value.dtype.bytes

    @property
    def c_type(self) -> str:
        return pointer_type(self.value, written=self.is_output)

    @property
    def description(self) -> str:
        """`f32[N, 3, 3]`."""
        axes = ["N" if n == BATCH_SIZE else str(n) for n in (*self.value.extent, *self.value.shape)]
        return self.value.dtype + (f"[{', '.join(axes)}]" if axes else "")


def ports(dag: Dag) -> tuple[Port, ...]:
    """The arguments as declared, then the outputs."""
    names = Names()
    values = dag.main.values()
    results = [values[use.value] for use in dag.main.results if isinstance(use, Use)]
    filters = (call for call in dag.main.calls if isinstance(call, BatchFilter))
    filtered = {call.results[0].id for call in filters}
    counts = {v.id: n for n, v in enumerate(v for v in results if v.id in filtered)}
    arguments = (Port(v.id, names.fresh("in_", v.id), v, False) for v in dag.main.parameters)
    outputs = (
        Port(name, names.fresh("out_", name), value, True, counts.get(value.id))
        for name, value in zip(dag.outputs, results, strict=True)
    )
    return (*arguments, *outputs)


def size_names(dag: Dag) -> dict[str, str]:
    """The C name of N and of each table size, in the order in which the C functions take them."""
    names = Names()
    return {BATCH_SIZE: "n"} | {size: names.fresh("size_", size) for size in dag.sizes}


def c_product(extent: Extent, names: Mapping[str, str], factor: int = 1) -> str:
    """`n * 36`. `names` are the sizes' in C."""
    constant = factor * prod(length for length in extent if isinstance(length, int))
    factors = [names[length] for length in extent if isinstance(length, str)]
    return " * ".join(factors if factors and constant == 1 else [*factors, str(constant)])


def pointer_type(value: Value, written: bool) -> str:
    return ("" if written else "const ") + C_TYPES[value.dtype] + "*"


def c_string(text: str) -> str:
    """A literal in plain ASCII. `?` is escaped too, since it could start a trigraph."""
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return '"' + "".join(characters) + '"'
