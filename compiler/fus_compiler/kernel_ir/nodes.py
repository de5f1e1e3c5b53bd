"""The kernel IR: scalar expressions, and structured statements that compute them in order.

Expressions are compared by identity; the builder makes equal ones the same object. Each one
that takes work is computed once, by its `Let`.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar
from typing import Literal as OneOf

from fus_ir.dag import ElementwiseOp, Extern
from fus_ir.types import DType, Shape

Number = bool | int | float
Scalar = TypeVar("Scalar")


@dataclass(frozen=True, eq=False)
class Memory:
    """Scalars that the kernel reaches through one pointer."""

    name: str
    dtype: DType
    scalar_aligned: bool = False
    """The pointer is the caller's, so a wide access must first test its alignment."""


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    dtype: DType


@dataclass(frozen=True, eq=False)
class Literal:
    dtype: DType
    value: Number


@dataclass(frozen=True, eq=False)
class Symbol:
    """A name that the kernel's frame or a loop defines."""

    dtype: DType
    name: str


@dataclass(frozen=True, eq=False)
class Operation:
    dtype: DType
    op: ElementwiseOp
    args: tuple["Expression", ...]
    exact: bool = False
    """Index arithmetic, which never overflows; or a float's, which rounds alike in any kernel."""


@dataclass(frozen=True, eq=False)
class Address:
    memory: Memory
    index: "Expression"
    offset: int


@dataclass(frozen=True, eq=False)
class Load:
    """One scalar, or an aligned vector that `Part`s take apart."""

    dtype: DType
    address: Address
    width: int = 1


@dataclass(frozen=True, eq=False)
class Part:
    dtype: DType
    vector: Load
    position: int


@dataclass(frozen=True, eq=False)
class Shuffle:
    """What `value` is in another lane of this element."""

    dtype: DType
    value: "Expression"
    lane: "Expression"
    divergent: bool


@dataclass(frozen=True, eq=False)
class Neighbour:
    """What `value` is in this lane of another element of the group. No element may be absent.

    A group is the elements that a block works on at one time: a warp's, or a vector's.
    """

    dtype: DType
    value: "Expression"
    place: "Expression"
    """The same for the whole group."""
    backwards: bool
    """`place` counts back from this element. With none that far, the result is rubbish."""


@dataclass(frozen=True, eq=False)
class Read:
    dtype: DType
    variable: Variable


Expression = Literal | Symbol | Operation | Load | Part | Shuffle | Neighbour | Read


class Scope(IntEnum):
    ELEMENT = 1
    BLOCK = 2


@dataclass(frozen=True)
class Let:
    expression: Expression


@dataclass(frozen=True)
class Assign:
    variable: Variable
    value: Expression
    declares: bool = False


@dataclass(frozen=True)
class Store:
    address: Address
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class If:
    condition: Expression
    then: "Statements"
    otherwise: "Statements" = ()
    divergent: bool = False
    """Whole elements may disagree, and the arms may hold barriers."""
    is_shortcut: bool = False
    """`then` only does sooner what `otherwise` does."""


@dataclass(frozen=True)
class For:
    counter: Symbol
    count: Expression
    body: "Statements"
    divergent: bool = False
    unrolled: bool = False
    """Its few trips are worth a copy each."""


@dataclass(frozen=True)
class Break:
    pass


@dataclass(frozen=True)
class Report:
    """Records an index out of range."""

    site: int


@dataclass(frozen=True)
class Sink:
    """A table that elements scatter to, `width` neighbouring scalars at a time."""

    name: str
    arguments: tuple[str, ...]
    """The table, and perhaps a wider one for the bits that it would lose."""
    dtype: DType
    op: OneOf["add", "minimum", "maximum"]
    width: int
    offset_bytes: int
    """Of the shared memory in which a GPU merges them."""
    copied: int = 0
    """The table's real scalars, if they are so few that each lane of a GPU has a copy."""


@dataclass(frozen=True)
class Deposit:
    """If `wanted`, combines `values` into the table from its scalar `index` on, an i64.

    Every lane of the group reaches it. The table's type may be wider than the sink's.
    """

    sink: Sink
    index: Expression
    values: tuple[Expression, ...]
    wanted: Expression


@dataclass(frozen=True)
class Passed(Generic[Scalar]):
    """An argument or a result of an extern function, in row-major order."""

    dtype: DType
    shape: Shape
    scalars: tuple[Scalar, ...]


@dataclass(frozen=True)
class Invoke:
    call: Extern
    args: tuple[Passed[Expression], ...]
    results: tuple[Passed[Variable], ...]

    @property
    def variables(self) -> list[Variable]:
        return [variable for result in self.results for variable in result.scalars]


@dataclass(frozen=True)
class Touch:
    """Announces loads or stores of a value's memory; `place_barriers` replaces it."""

    value: str
    writes: bool


@dataclass(frozen=True)
class Barrier:
    scope: Scope
    divergent: bool = False


@dataclass(frozen=True)
class Comment:
    text: str
    nested: bool = False
    """It shows a line inside the call that the comment before it shows."""


@dataclass(frozen=True)
class Tile:
    """A block's part of a value, in shared memory or its scratch. Lengths are in scalars."""

    name: str
    dtype: DType
    rows: int
    columns: int
    row_pitch: int
    element_stride: int
    offset_bytes: int
    in_scratch: bool


@dataclass(frozen=True)
class Transfer:
    """The block's threads together move its elements between an argument and a tile."""

    direction: OneOf["in", "out"]
    tile: Tile
    argument: str
    width: int


@dataclass(frozen=True)
class MoveWindow:
    """A `Transfer` of `scalars` of each element's `size`, from scalar `start` on."""

    transfer: Transfer
    size: int
    start: Expression
    scalars: Expression


@dataclass(frozen=True)
class Prefetch:
    argument: str
    element_scalars: int


@dataclass(frozen=True)
class WaitForCopies:
    pass


@dataclass(frozen=True)
class Point:
    """Points `memory` at this thread's element: in a tile, or in an argument of this stride."""

    memory: Memory
    into: Tile | tuple[str, int]


@dataclass(frozen=True)
class EachElement:
    """Runs once for each element of this thread, which it names in `ELEMENT` and `ACTIVE`."""

    body: "Statements"
    rounds: int


@dataclass(frozen=True)
class Sweep:
    """Runs for each block of elements in this span, in order. Variables outlive a block.

    A kernel that has one gives each block of threads a span of the batch. The statements around it
    run once for the span, in every lane of a group.
    """

    body: "Statements"


Statement = (
    Let
    | Assign
    | Store
    | If
    | For
    | Break
    | Report
    | Deposit
    | Invoke
    | Touch
    | Barrier
    | Comment
    | Transfer
    | MoveWindow
    | Prefetch
    | WaitForCopies
    | Point
    | EachElement
    | Sweep
)
Statements = tuple[Statement, ...]

LANE = Symbol(DType.I32, "lane")
ACTIVE = Symbol(DType.BOOL, "active")
"""False past the batch's end. Such an element computes on rubbish, and has no effect."""
ELEMENT_NUMBER = Symbol(DType.I64, "element_number")
SPAN_NUMBER = Symbol(DType.I64, "span_number")
PLACE = Symbol(DType.I32, "place")
"""This element's number in its group."""
GROUP_DOUBLINGS = Symbol(DType.I32, "GROUP_DOUBLINGS")
"""The group has two to this power places."""
LAST_PLACE = Symbol(DType.I32, "last_place")
"""That of the group's last active element; negative if it has none."""


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: DType
    written: bool


@dataclass(frozen=True)
class Table:
    memory: Memory
    entries: tuple[Number, ...]


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: tuple[Parameter, ...]
    threads: int
    elements: int
    lanes: int
    register_cap: int
    scratch_bytes: int
    can_fail: bool
    tiles: tuple[Tile, ...]
    tables: tuple[Table, ...]
    body: Statements
    names: dict[Expression, tuple[str, bool]]
    """What to call an expression, and whether that is one of the program's own names."""
    sizes: tuple[str, ...] = ()
    """The names of the i64 symbols that the host passes by value."""
    sinks: tuple[Sink, ...] = ()
    sweeps: bool = False
