"""Appends statements, folding constants and reusing equal expressions as it goes.

Folding never changes a result's bits, NaN payloads aside.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.library.primitives import PRIMITIVES, evaluate
from fus_compiler.names import Names
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

_RIGHT_IDENTITIES: dict[ElementwiseOp, int] = {"multiply": 1, "divide": 1, "ldexp": 0}
_INTEGER_RIGHT_IDENTITIES: dict[ElementwiseOp, int] = {
    "add": 0,
    "subtract": 0,
    "left_shift": 0,
    "right_shift": 0,
    "bitwise_or": 0,
}
_SIDES_OF_ZERO: dict[ElementwiseOp, tuple[int, bool]] = {
    "less": (1, False),
    "greater": (0, False),
    "less_equal": (0, True),
    "greater_equal": (1, True),
}
"""Which argument, by being 0, settles a comparison of unsigned integers, and how."""
_COMMUTATIVE = frozenset({"add", "multiply", "bitwise_and", "bitwise_or", "equal", "not_equal"})


@dataclass(frozen=True, eq=False)
class ComplexLiteral(k.Literal):
    """Its `value` is the real part."""

    imag: float


def literal(value: k.Number | complex, dtype: DType) -> k.Literal:
    """That of a storage type holds its bits."""
    kind = float if dtype.real.is_float else bool if dtype is DType.BOOL else int
    parts = (kind(value.real), float(value.imag)) if dtype.is_complex else (kind(value.real),)
    return _literal(parts, repr(parts), dtype)


@cache
def _literal(parts: tuple[k.Number, ...], _spelling: str, dtype: DType) -> k.Literal:
    """The spelling keeps 0.0 and -0.0 apart."""
    return (ComplexLiteral if dtype.is_complex else k.Literal)(dtype, *parts)


def _number(of: k.Literal) -> k.Number | complex:
    return complex(of.value, of.imag) if isinstance(of, ComplexLiteral) else of.value


ZERO, TRUE, FALSE = literal(0, DType.I32), literal(True, DType.BOOL), literal(False, DType.BOOL)


def is_literal(expression: k.Expression, value: k.Number | None) -> bool:
    return isinstance(expression, k.Literal) and _number(expression) == value


@cache
def _folded(op: ElementwiseOp, args: tuple[k.Literal, ...], dtype: DType) -> k.Literal:
    arrays = [np.array(_number(arg), arg.dtype.numpy_name) for arg in args]
    return literal(evaluate(op, arrays, dtype).item(), dtype)


def _simplified(
    op: ElementwiseOp, args: Sequence[k.Expression], dtype: DType
) -> k.Expression | None:
    first, last = args[0], args[-1]
    if op == "copy" or (op == "cast" and first.dtype is dtype):
        return first
    if op == "where":
        if isinstance(first, k.Literal):
            return args[1] if first.value else last
        return last if args[1] is last else None
    if (
        first.dtype.is_unsigned
        and (side := _SIDES_OF_ZERO.get(op))
        and is_literal(args[side[0]], 0)
    ):
        return literal(side[1], DType.BOOL)
    if not isinstance(last, k.Literal) or dtype.is_storage or first.dtype.is_storage:
        return None
    if len(literals := tuple(arg for arg in args if isinstance(arg, k.Literal))) == len(args):
        return _folded(op, literals, dtype)
    if dtype is DType.BOOL and op in ("bitwise_and", "bitwise_or"):
        return first if last.value == (op == "bitwise_and") else last
    if is_literal(last, _RIGHT_IDENTITIES.get(op)):
        return first
    if dtype.is_integer and last.value == _INTEGER_RIGHT_IDENTITIES.get(op):
        return first
    if dtype.is_integer and op == "multiply" and last.value == 0:
        return last
    match first:
        case k.Operation(op="maximum", args=(_, k.Literal(value=least))) if op == "equal":
            return FALSE if last.value < least else None
    return None


class Builder:
    def __init__(self) -> None:
        self.identifiers = Names()
        self.names: dict[k.Expression, tuple[str, bool]] = {}
        self.hint = "t"
        """What the expressions now being made go into."""
        self._statements: list[k.Statement] = []
        self._known: dict[Hashable, k.Expression] = {}
        self._loads: dict[Hashable, k.Expression] = {}
        self._ranks: Counter[k.Expression] = Counter()

    def add(self, statement: k.Statement) -> None:
        if isinstance(statement, k.Store):
            self.forget_loads()
        self._statements.append(statement)

    def extend(self, statements: Iterable[k.Statement]) -> None:
        for statement in statements:
            self.add(statement)

    def let(self, expression: k.Expression) -> k.Expression:
        self._statements.append(k.Let(expression))
        self.names[expression] = self.hint, False
        self._ranks[expression] = len(self.names)
        return expression

    def _once(
        self, known: dict[Hashable, k.Expression], key: Hashable, make: Callable[[], k.Expression]
    ) -> k.Expression:
        if key not in known:
            known[key] = self.let(make())
        return known[key]

    def name(self, expression: k.Expression, name: str, own: bool) -> None:
        """The first of the program's own names sticks."""
        if expression in self.names and not self.names[expression][1]:
            self.names[expression] = name, own

    def op(
        self,
        op: ElementwiseOp,
        *args: k.Expression,
        dtype: DType | None = None,
        exact: bool = False,
    ) -> k.Expression:
        if dtype is None:
            tests = PRIMITIVES[op].rule in ("compare", "classify")
            dtype = DType.BOOL if tests else args[-1].dtype
        key = args
        if op in _COMMUTATIVE:
            if isinstance(args[0], k.Literal):
                key = args = args[::-1]
            elif self._ranks[args[0]] < self._ranks[args[1]]:
                key = args[::-1]
        return _simplified(op, args, dtype) or self._once(
            self._known, (op, key, dtype, exact), lambda: k.Operation(dtype, op, args, exact)
        )

    def index(
        self, op: ElementwiseOp, first: k.Expression, second: k.Expression | int
    ) -> k.Expression:
        second = literal(second, first.dtype) if isinstance(second, int) else second
        return self.op(op, first, second, exact=True)

    def load(
        self, memory: k.Memory, index: k.Expression, offset: int, width: int = 1
    ) -> k.Expression:
        """The scalar at `index + offset`, read as part of a vector; `width` divides `index`."""
        position = offset % width
        address = k.Address(memory, index, offset - position)
        key = (memory, index, address.offset, width)
        vector = self._once(self._loads, key, lambda: k.Load(memory.dtype, address, width))
        if width == 1:
            return vector
        assert isinstance(vector, k.Load)
        return self._once(
            self._known, (vector, position), lambda: k.Part(memory.dtype, vector, position)
        )

    def forget_loads(self) -> None:
        self._loads = {}

    def shuffle(self, value: k.Expression, lane: k.Expression, divergent: bool) -> k.Expression:
        if isinstance(value, k.Literal) or lane is k.LANE:
            return value
        return self._once(
            self._known, (value, lane), lambda: k.Shuffle(value.dtype, value, lane, divergent)
        )

    def neighbour(self, value: k.Expression, place: k.Expression, backwards: bool) -> k.Expression:
        if isinstance(value, k.Literal):
            return value
        key = value, place, backwards
        return self._once(self._known, key, lambda: k.Neighbour(value.dtype, *key))

    def declare(self, hint: str, value: k.Expression) -> k.Variable:
        variable = k.Variable(self.identifiers.fresh("v_", hint), value.dtype)
        self.add(k.Assign(variable, value, declares=True))
        return variable

    def read(self, variable: k.Variable) -> k.Expression:
        expression = self.let(k.Read(variable.dtype, variable))
        self.names[expression] = variable.name.partition("_")[2], False
        return expression

    @contextmanager
    def block(self) -> Iterator[list[k.Statement]]:
        """Collects statements. What they compute is forgotten afterwards."""
        outer, known = self._statements, len(self._known)
        self._statements = []
        self.forget_loads()
        yield self._statements
        self._statements = outer
        self.forget_loads()
        while len(self._known) > known:
            self._known.popitem()

    @contextmanager
    def when(self, condition: k.Expression) -> Iterator[None]:
        if condition is TRUE:
            yield
            return
        with self.block() as then:
            yield
        if condition is not FALSE:
            self.add(k.If(condition, tuple(then)))

    @contextmanager
    def loop(self, hint: str, count: k.Expression, divergent: bool = False) -> Iterator[k.Symbol]:
        counter = k.Symbol(count.dtype, self.identifiers.fresh("i_", hint))
        with self.block() as body:
            yield counter
        self.add(k.For(counter, count, tuple(body), divergent))
