"""Writes the calls that stand in for one of the program's."""

from collections.abc import Callable, Sequence
from itertools import count
from math import isfinite
from typing import Any, NamedTuple

from fus_ir import dag as ir
from fus_ir.signatures import SIGNATURES
from fus_ir.types import BATCH_SIZE, DType, Extent, Shape, View

Number = bool | int | float


class Term(NamedTuple):
    """An operand that knows its type."""

    operand: ir.Operand
    dtype: DType
    shape: Shape = ()

    @classmethod
    def of(cls, value: ir.Value) -> "Term":
        return cls(ir.Use(value=value.id), value.dtype, value.shape)

    @classmethod
    def number(cls, number: Number, dtype: DType, shape: Shape = ()) -> "Term":
        spelt = number if isfinite(number) else str(number)
        data: Any = (spelt, 0) if dtype.is_complex else (spelt,)
        return cls(ir.Constant(dtype=dtype, data=data), dtype).broadcast(shape)

    @property
    def view(self) -> View:
        return self.operand.view or View.dense(self.shape)

    def seen(self, shape: Shape, strides: tuple[int, ...]) -> "Term":
        view = View(shape=shape, strides=strides, offset=self.view.offset)
        return Term(self.operand.model_copy(update={"view": view}), self.dtype, shape)

    def broadcast(self, shape: Shape) -> "Term":
        """Over new last axes."""
        more = (0,) * (len(shape) - len(self.shape))
        return self.seen(shape, self.view.strides + more) if more else self


def term_of(operand: ir.Operand, values: dict[str, ir.Value]) -> Term:
    if isinstance(operand, ir.Constant):
        return Term(operand, operand.dtype, operand.view.shape if operand.view else ())
    value = values[operand.value]
    return Term(operand, value.dtype, (operand.view or value).shape)


def value_over(name: str, dtype: DType, shape: Shape, extent: Extent) -> ir.Value:
    rows = () if extent == (BATCH_SIZE,) else extent
    return ir.Value(id=name, dtype=dtype, shape=shape, uniform=not extent, rows=rows)


class Draft:
    """Hands each call to `emit`. All that it names starts with `prefix`."""

    def __init__(
        self,
        origin: ir.BaseCall,
        prefix: str,
        emit: Callable[[ir.BaseCall], None],
        extent: Extent = (BATCH_SIZE,),
    ) -> None:
        self.origin, self.prefix, self.emit, self.extent = origin, prefix, emit, extent
        self._numbers = count()

    def name(self, hint: str) -> str:
        return f"{self.prefix}/{next(self._numbers)}/%{hint}"

    def value(self, hint: str, dtype: DType, shape: Shape = ()) -> ir.Value:
        return value_over(self.name(hint), dtype, shape, self.extent)

    def call(
        self,
        cls: type[ir.BaseCall],
        args: Sequence[Term],
        results: Sequence[ir.Value],
        /,
        **fields: Any,
    ) -> list[Term]:
        self.emit(
            cls.model_construct(
                id=self.name("call"),
                label=self.origin.label,
                args=tuple(arg.operand for arg in args),
                results=tuple(results),
                at=self.origin.at,
                **fields,
            )
        )
        return list(map(Term.of, results))

    def into(self, result: ir.Value, op: ir.ElementwiseOp, *args: Term) -> Term:
        spread = [arg.broadcast(result.shape) for arg in args]
        return self.call(ir.Elementwise, spread, [result], kind="elementwise", op=op)[0]

    def op(self, op: ir.ElementwiseOp, *args: Term | Number, hint: str = "t") -> Term:
        """A plain number takes the type of the last term."""
        known = [arg for arg in args if isinstance(arg, Term)]
        dtype, shape = known[-1].dtype, max((term.shape for term in known), key=len)
        terms = (arg if isinstance(arg, Term) else Term.number(arg, dtype) for arg in args)
        tests = SIGNATURES[op].rule in ("compare", "classify")
        return self.into(self.value(hint, DType.BOOL if tests else dtype, shape), op, *terms)

    def cast(self, term: Term, dtype: DType) -> Term:
        if term.dtype is dtype:
            return term
        return self.into(self.value("cast", dtype, term.shape), "cast", term)

    def index(self) -> Term:
        return self.call(ir.ElementIndex, [], [self.value("index", DType.I64)], kind="index")[0]

    def size(self, extent: Extent) -> Term:
        total = Term.number(1, DType.I64)
        for length in extent:
            factor = self._size(length) if isinstance(length, str) else length
            total = self.op("multiply", total, factor, hint="size")
        return total

    def _size(self, name: str) -> Term:
        return self.call(ir.Size, [], [self.value("size", DType.I64)], kind="size", name=name)[0]

    def look_up(self, rows: Term, shape: Shape, *indices: Term, checked: bool = False) -> Term:
        """`rows` is a table's row, seen with the axes of `shape` first."""
        spread = [index.broadcast(shape) for index in indices]
        result = self.value("entry", rows.dtype, shape)
        return self.call(ir.Lookup, [rows, *spread], [result], kind="lookup", checked=checked)[0]
