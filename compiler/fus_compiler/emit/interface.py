"""A program as its callers see it: its arrays in order, and their names in C.

All of this follows from the DAG, so every plan of a program has the same interface.
"""

from dataclasses import dataclass

from fus_compiler.emit.spelling import C_TYPES
from fus_compiler.names import Names
from fus_ir.dag import Dag, Use, Value
from fus_ir.types import Shape


@dataclass(frozen=True)
class Port:
    """An argument or an output."""

    name: str
    c_name: str
    value: Value
    is_output: bool

    def shape(self, n: int) -> Shape:
        return self.value.shape if self.value.uniform else (n, *self.value.shape)

    def bytes(self, n: int) -> int:
        return self.value.bytes * (1 if self.value.uniform else n)

    @property
    def c_type(self) -> str:
        return pointer_type(self.value, written=self.is_output)

    @property
    def description(self) -> str:
        """`f32[N, 3, 3]`."""
        axes = [*([] if self.value.uniform else ["N"]), *map(str, self.value.shape)]
        return self.value.dtype + (f"[{', '.join(axes)}]" if axes else "")


def ports(dag: Dag) -> tuple[Port, ...]:
    """The arguments as declared, then the outputs."""
    names = Names()
    values = dag.main.values()
    results = [values[use.value] for use in dag.main.results if isinstance(use, Use)]
    arguments = (Port(v.id, names.fresh("in_", v.id), v, False) for v in dag.main.parameters)
    outputs = (
        Port(name, names.fresh("out_", name), value, True)
        for name, value in zip(dag.outputs, results, strict=True)
    )
    return (*arguments, *outputs)


def pointer_type(value: Value, written: bool) -> str:
    return ("" if written else "const ") + C_TYPES[value.dtype] + "*"


def c_string(text: str) -> str:
    """A literal in plain ASCII. `?` is escaped too, since it could start a trigraph."""
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return '"' + "".join(characters) + '"'
