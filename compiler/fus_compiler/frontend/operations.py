"""What a node can do. Each operation becomes the DAG's call of the same name; see `fus_ir.dag`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from fus_compiler.frontend.layout import Box, Layout
from fus_compiler.frontend.source import Place, Source
from fus_ir.dag import ElementwiseOp, ReduceOp

if TYPE_CHECKING:
    from fus_compiler.frontend.graph import Body

ScatterOp = Literal["sum", "min", "max"]


@dataclass(frozen=True)
class Elementwise:
    op: ElementwiseOp


@dataclass(frozen=True)
class Contract:
    pass


@dataclass(frozen=True)
class Reduce:
    op: ReduceOp


@dataclass(frozen=True)
class Assemble:
    boxes: tuple[Box, ...]


@dataclass(frozen=True)
class Gather:
    checked: bool


@dataclass(frozen=True)
class Scatter:
    region: Layout
    checked: bool


@dataclass(frozen=True)
class Apply:
    name: str
    body: "Body"


@dataclass(frozen=True)
class Extern:
    name: str
    header: Source
    declared_at: Place


@dataclass(frozen=True)
class Branch:
    """Its only argument is the condition, and its arms have no parameters."""

    then: "Body"
    otherwise: "Body"


@dataclass(frozen=True)
class Loop:
    """Its arguments are the count and the carried values' starts."""

    body: "Body"


@dataclass(frozen=True)
class Size:
    name: str


@dataclass(frozen=True)
class ElementIndex:
    pass


@dataclass(frozen=True)
class Lookup:
    checked: bool


@dataclass(frozen=True)
class Take:
    is_uniform: bool
    """The program's text makes the index from no input."""


@dataclass(frozen=True)
class BatchReduce:
    by: ReduceOp | Apply


@dataclass(frozen=True)
class BatchScan:
    by: ReduceOp | Apply


@dataclass(frozen=True)
class BatchSort:
    op: Literal["sort", "argsort"]


@dataclass(frozen=True)
class BatchFilter:
    pass


@dataclass(frozen=True)
class BatchScatter:
    op: ScatterOp


BatchOperation = Take | BatchReduce | BatchScan | BatchSort | BatchFilter | BatchScatter
# fmt: off
Operation = (
    Elementwise | Contract | Reduce | Assemble | Gather | Scatter | Apply | Extern | Branch | Loop
    | Size | ElementIndex | Lookup | BatchOperation
)
# fmt: on
