"""`.dag.json`: what a program computes for one element, as calls and the values between them.

Values are immutable, and each is defined once in its graph, before it is used. Nothing is
implicit: broadcasting is a view with stride 0, and conversion is a `cast` call.
"""

from collections.abc import Iterator
from math import prod
from typing import Annotated, Literal

from pydantic import Field

from fus_ir import limits
from fus_ir.diagnostics import Position
from fus_ir.types import BATCH_SIZE, DType, Extent, Model, Shape, View

Number = bool | int | float | Literal["inf", "-inf", "nan"]
"""JSON has no spelling for a non-finite number, so those are strings."""

# fmt: off
ElementwiseOp = Literal[
    "copy", "cast", "where",
    "negative", "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power",
    "invert", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift",
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal",
    "abs", "sign", "minimum", "maximum", "floor", "ceil", "round", "copysign",
    "sqrt", "cbrt", "hypot", "exp", "expm1", "exp2", "log", "log1p", "log2", "log10", "erf",
    "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh",
    "isnan", "isinf", "isfinite", "exponent", "ldexp",
    "real", "imag", "conj", "complex",
]
# fmt: on
ReduceOp = Literal["sum", "prod", "min", "max", "argmin", "argmax", "any", "all"]


class Value(Model):
    id: str
    """Unique in its graph: the program's name (`P`, then `P.1`, `P.2`), or `%7` if it has none."""
    dtype: DType
    shape: Shape = ()
    uniform: bool = False
    """The same for every element, so stored once. Set in the main graph only."""
    rows: Extent = ()
    """The leading axes of a table, each of whose rows has `shape`. A table is never `uniform`."""

    @property
    def extent(self) -> Extent:
        """The axes that come before `shape` in the whole array."""
        return () if self.uniform else self.rows or (BATCH_SIZE,)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.bytes


class Use(Model):
    """An edge: a value, whole or through a view."""

    value: str
    view: View | None = None


class Constant(Model):
    """Numbers known at compile time: `data` seen through `view`, or one scalar.

    A complex scalar is two numbers of `data`, its real and its imaginary part.
    """

    dtype: DType
    data: tuple[Number, ...]
    view: View | None = None


Operand = Use | Constant


class BaseCall(Model):
    id: str
    """Unique among the calls of its graph. Plans name calls by it."""
    label: str
    """What the program called, for people: `matmul`, `+`, `cholesky`."""
    args: tuple[Operand, ...]
    results: tuple[Value, ...]
    at: Position
    flops: int = Field(default=0, ge=0, le=limits.FLOPS)
    """Arithmetic operations for one element; an estimate where a run-time exit decides."""

    @property
    def reads(self) -> Iterator[str]:
        return (arg.value for arg in self.args if isinstance(arg, Use))

    @property
    def graphs(self) -> tuple["Graph", ...]:
        return ()


class Elementwise(BaseCall):
    """`result[p] = op(args[0][p], args[1][p], ...)`. Every argument has the result's shape."""

    kind: Literal["elementwise"]
    op: ElementwiseOp


class Contract(BaseCall):
    """`result[p] = sum over q of args[0][p, q] * args[1][p, q]`.

    Both arguments have the result's type, and its shape followed by the summed axes (if any).
    A term with a constant zero factor may be skipped.
    """

    kind: Literal["contract"]


class Reduce(BaseCall):
    """`result[p] = op over q of args[0][p, q]`.

    `argmin` and `argmax` count `q` in row-major order, and give the first NaN or else the first
    extreme. The other operations have their argument's type; `min` and `max` pass NaN on.
    """

    kind: Literal["reduce"]
    op: ReduceOp


class Assemble(BaseCall):
    """Writes each `args[i]` to the part `regions[i]` of the result, in order.

    Together the regions cover the result. This is stacking, concatenation and, with the old
    value as the first piece, assignment to a slice.
    """

    kind: Literal["assemble"]
    regions: tuple[View, ...]


class Indexed(BaseCall):
    """A call with run-time indices. A negative index counts from the end."""

    checked: bool = True
    """An index out of range fails the run. False where the compiler knows it to be in [0, size)."""


class Gather(Indexed):
    """`result[p] = args[0][p, args[1][p], args[2][p], ...]`."""

    kind: Literal["gather"]


class Scatter(Indexed):
    """The result is `args[0]`, but `region[p, args[2][p], args[3][p], ...] = args[1][p]`.

    `region` is a view of the result. Where indices repeat, the last `p` wins.
    """

    kind: Literal["scatter"]
    region: View


class Size(BaseCall):
    """The i64 scalar that is a table's size of this name, or N."""

    kind: Literal["size"]
    name: str = BATCH_SIZE


class ElementIndex(BaseCall):
    """The i64 scalar that is this element's number."""

    kind: Literal["index"]


class Lookup(Indexed):
    """A gather from the table `args[0]`, whose view is of one row.

    The first indices choose the row, one for each of the table's `rows`; the others are a
    gather's. A negative index is out of range.
    """

    kind: Literal["lookup"]


class BatchCall(BaseCall):
    """A call across the batch. It stands in the main graph only, and any argument that is the same
    for every element counts once for each."""


class Take(BatchCall):
    """`result[p]` is `args[0][p]` of element `args[1][p]`. A negative index counts from the end."""

    kind: Literal["take"]


class Combining(BatchCall):
    """Combines the elements' first `len(results)` arguments by `op`, or else by `function`.

    `Dag.functions[function]` is associative. It takes the earlier values, the later values and
    the remaining arguments, which are uniforms and tables, and gives the combined values.
    """

    function: str | None = None


class BatchReduce(Combining):
    """The results are uniforms. `op` acts on each entry, as in `reduce`.

    With no elements `min`, `max`, `argmin` and `argmax` fail the run, and `function` gives zeros.
    """

    kind: Literal["batch_reduce"]
    op: Literal["sum", "min", "max", "argmin", "argmax", "any", "all"] | None = None


class BatchScan(Combining):
    """Each element's results combine its own values and those of all before it."""

    kind: Literal["batch_scan"]
    op: Literal["sum"] | None = None


class BatchSort(BatchCall):
    """Sorts the elements' scalar `args[0]`: stable, ascending, NaN last.

    Element `i` gets the `i`th key; with `argsort`, the i64 number of the element that has it.
    """

    kind: Literal["batch_sort"]
    op: Literal["sort", "argsort"]


class BatchFilter(BatchCall):
    """`args[1]` of the elements whose scalar `args[0]` is true, in order. It can only be output."""

    kind: Literal["batch_filter"]


class BatchScatter(BatchCall):
    """A table that starts at `op`'s identity, and whose row `args[1][p]` takes in `args[0][p]`.

    The table has one axis of rows. An index that is negative, or past them, fails the run.
    """

    kind: Literal["batch_scatter"]
    op: Literal["sum", "min", "max"]


class Apply(BaseCall):
    """Calls `Dag.functions[function]`, with an argument for each of its parameters."""

    kind: Literal["apply"]
    function: str


class Extern(BaseCall):
    """Calls the C++ function `function`, which `Dag.headers[header]` defines.

    It takes each argument, a scalar by value and an array by const reference, and then a reference
    to each result. It has no other effect, but may rely on the conditions that it stands under.
    """

    kind: Literal["extern"]
    function: str
    header: str
    declared_at: Position
    """Where a signature that the header does not have is reported."""


class Branch(BaseCall):
    """Runs `then` if the scalar `args[0]` is true, else `otherwise`. Both take `args[1:]`."""

    kind: Literal["branch"]
    then: "Graph"
    otherwise: "Graph"

    @property
    def graphs(self) -> tuple["Graph", ...]:
        return (self.then, self.otherwise)


class Loop(BaseCall):
    """Runs `body` at most `args[0]` times.

    The next `len(results)` arguments start the carried values; the rest do not change.
    The body takes (trip, *carried, *rest), where trip counts from 0 in `args[0]`'s type,
    and gives (go_on, *carried). The loop ends after a trip whose `go_on` is false.
    """

    kind: Literal["loop"]
    body: "Graph"

    @property
    def graphs(self) -> tuple["Graph", ...]:
        return (self.body,)


# fmt: off
Call = Annotated[
    Elementwise | Contract | Reduce | Assemble | Gather | Scatter | Apply | Extern | Branch | Loop
    | Size | ElementIndex | Lookup
    | Take | BatchReduce | BatchScan | BatchSort | BatchFilter | BatchScatter,
    Field(discriminator="kind"),
]
# fmt: on

MOST_FILTERS = 15
"""The status record has room for this many counts."""


class Graph(Model):
    """Calls in an order in which they can run. A graph sees nothing but its parameters."""

    parameters: tuple[Value, ...]
    calls: tuple[Call, ...]
    results: tuple[Operand, ...]

    def values(self) -> dict[str, Value]:
        results = (value for call in self.calls for value in call.results)
        return {value.id: value for value in (*self.parameters, *results)}

    def result_ids(self) -> set[str]:
        return {result.value for result in self.results if isinstance(result, Use)}


class Draw(Model):
    """How checks and benchmarks make up an argument's data."""

    kind: Literal["normal", "spd", "between", "near"]
    arguments: tuple[Constant, ...] = ()
    """`low, high` or `value, spread`: f64, each with the drawn argument's shape."""
    sizes: tuple[str | None, ...] = ()
    """If given, for each of the arguments the size that is added to it: `between(0, V)`."""


class Dag(Model):
    format: Literal["fus.dag"]
    version: Literal[1]
    hash: str
    """Identifies the rest of this file. A plan repeats it."""
    name: str
    """The program's file name, without `.fus`."""
    params: dict[str, str] = {}
    """The value that each `param` had, for people."""
    draws: dict[str, Draw] = {}
    """By argument. An argument with no entry is drawn as `normal`."""
    outputs: tuple[str, ...]
    """The names of `main.results`."""
    main: Graph
    """Its parameters are the inputs, uniforms and tables, as declared, and their ids are their
    names. Its results are distinct, whole results of calls."""
    functions: dict[str, Graph] = {}
    """Each specialised function, once, after those that it calls."""
    headers: dict[str, str] = {}
    """The text of each header that is called, by its path from the main file's folder."""
    lines: dict[str, dict[int, str]] = {}
    """The text of each source line that a call stands on, by file."""

    @property
    def sizes(self) -> tuple[str, ...]:
        """The names of the tables' run-time sizes, as declared."""
        lengths = (length for value in self.main.parameters for length in value.rows)
        return tuple(dict.fromkeys(length for length in lengths if isinstance(length, str)))
