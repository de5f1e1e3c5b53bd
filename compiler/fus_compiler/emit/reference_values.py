"""How the reference spells arrays, scalar operations and loops.

Every value is a dense array of its wide type. So every float is a double, which `fus_check.h`
rounds as its declared type, or not, as the run asks.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fus_compiler.emit.spelling import C_TYPES, literal, operation
from fus_compiler.library.primitives import PRIMITIVES
from fus_ir.dag import Dag, ElementwiseOp, Value
from fus_ir.types import BATCH_SIZE, DType, Extent, Shape, View

# fmt: off
CORRECTLY_ROUNDED = {
    "cast", "add", "subtract", "divide", "floor_divide", "remainder", "sqrt", "ldexp",
}
# fmt: on
EXACT_ON_FLOATS = {"floor", "ceil", "round", "copysign"}
ON_COMPLEX: dict[ElementwiseOp, str] = {
    "copy": "{}",
    "cast": "{}",
    "where": "{} ? {} : {}",
    "negative": "-{}",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "conj": "{}.conj()",
    "real": "{}.re",
    "imag": "{}.im",
}

# ---- Scalars


def wide(dtype: DType) -> DType:
    computed = dtype.reads_as
    return DType.C128 if computed.is_complex else DType.F64 if computed.is_float else computed


def wide_type(dtype: DType) -> str:
    return "Complex" if dtype.is_complex else C_TYPES[wide(dtype)]


def wide_literal(number: complex, dtype: DType) -> str:
    if dtype.is_complex:
        return _complex(literal(part, DType.F64) for part in (number.real, number.imag))
    return literal(number.real, wide(dtype))


def _complex(parts: Iterable[str]) -> str:
    return "Complex" + braced(parts)


def apply(op: ElementwiseOp, args: list[str], arg_dtype: DType, dtype: DType) -> str:
    """One scalar operation, with the rounding that a kernel may give it."""
    if op == "cast" and dtype.is_storage:
        return f"{args[0]} & 255" if dtype is DType.U8 else f"narrowed(Type::{dtype}, {args[0]})"
    if arg_dtype.is_complex:
        exact = ON_COMPLEX[op].format(*args)
    elif dtype.is_complex:
        exact = _complex(args if op == "complex" else [f"double({args[0]})", "0"])
    else:
        exact = operation(op, args, wide(arg_dtype), wide(dtype))
    if not dtype.real.is_float:
        return exact
    declared = C_TYPES[dtype]
    if op == "multiply":
        return f"product<{declared}>({', '.join(args)})"
    if op in CORRECTLY_ROUNDED:
        return f"rounded<{declared}>({exact})"
    if op == "power" or (PRIMITIVES[op].rule == "float" and op not in EXACT_ON_FLOATS):
        return f"approximate<{declared}>({exact})"
    return exact


def to_declared(entry: str, dtype: DType) -> list[str]:
    """The parts of a wide entry, as a hand-written function takes them."""
    if dtype.is_complex:
        return [f"{entry}.re", f"{entry}.im"]
    return [operation("cast", [entry], wide(dtype), dtype) if dtype.is_storage else entry]


def from_declared(parts: list[str], dtype: DType) -> str:
    """The wide entry that a hand-written function gave, a few units off if it is a float."""
    if dtype.is_storage:
        return operation("cast", parts, dtype, dtype.reads_as)
    entry = _complex(parts) if dtype.is_complex else parts[0]
    return f"approximate<{C_TYPES[dtype]}>({entry})" if dtype.real.is_float else entry


# ---- Arrays


@dataclass(frozen=True)
class CArray:
    """A C array seen through a view; or, if `is_literal`, one number at every index."""

    name: str
    dtype: DType
    view: View
    is_literal: bool = False
    rows: Extent = ()
    """Those of a table. The view is then of the row `row`, and each has `row_size` scalars."""
    row_size: int = 0
    row: str = "current_row()"

    @property
    def shape(self) -> Shape:
        return self.view.shape

    def through(self, view: View) -> "CArray":
        return replace(self, view=view)

    def as_table(self, value: Value) -> "CArray":
        return replace(self, rows=value.rows, row_size=value.size)

    def at_row(self, row: str) -> "CArray":
        return replace(self, row=row)

    def __getitem__(self, index: Sequence[str]) -> str:
        if self.is_literal:
            return self.name
        start = f"{self.row_size} * {self.row} + " if self.rows else ""
        return f"{self.name}[{start}{offset(self.view, index)}]"

    def parts(self, index: Sequence[str]) -> list[str]:
        """An entry of an array that is held in its declared type."""
        if not self.dtype.is_complex:
            return [self[index]]
        return [f"{self.name}[2 * ({offset(self.view, index)}) + {part}]" for part in range(2)]


def offset(view: View, index: Sequence[str]) -> str:
    terms = [str(view.offset)] if view.offset else []
    terms += [
        i if stride == 1 else f"{stride} * {i}"
        for i, stride in zip(index, view.strides, strict=True)
        if stride != 0 and i != "0"
    ]
    return " + ".join(terms) or "0"


def c_length(length: str | int, dag: Dag) -> str:
    """A `fus::check::Length`."""
    if isinstance(length, int):
        return str(length)
    return "N" if length == BATCH_SIZE else f"named({1 + dag.sizes.index(length)})"


def c_extent(extent: Extent, dag: Dag) -> str:
    return braced(c_length(length, dag) for length in extent)


# ---- Text


def braced(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


class Lines:
    """A function's body."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 1

    def add(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        """Braces stand only where they must, which is around several statements."""
        start = len(self.lines)
        self._depth += 1
        yield
        self._depth -= 1
        indent, body = "    " * self._depth, self.lines[start:]
        if len(body) == 1:
            self.lines[start:] = [indent + f"{head} {body[0].lstrip()}".lstrip()]
        else:
            self.lines[start:] = [indent + f"{head} {{".lstrip(), *body, indent + "}"]

    @contextmanager
    def loops(self, shape: Shape, letter: str) -> Iterator[tuple[str, ...]]:
        """Yields the index. An axis of length 1 needs no loop."""
        index = tuple("0" if size == 1 else f"{letter}{axis}" for axis, size in enumerate(shape))
        heads = (
            f"for (int {i} = 0; {i} < {size}; ++{i})"
            for i, size in zip(index, shape, strict=True)
            if i != "0"
        )
        with self.block(" ".join(heads)):
            yield index
