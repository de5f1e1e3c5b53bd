"""Rewrites a kernel in real types, so that no later pass, printer or header meets a complex one.

Each complex expression and variable becomes two. A complex memory becomes one of twice as many
scalars, in which each real part is followed by its imaginary part.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import cache
from typing import TypeVar, cast

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder, ComplexLiteral, literal
from fus_compiler.kernel_ir.complex_arithmetic import ComplexArithmetic, Parts
from fus_compiler.kernel_ir.dead_code import drop_dead_code
from fus_compiler.kernel_ir.walk import every_statement, map_blocks, reads
from fus_ir.types import DType, Shape

_AnyPlace = k.Memory | k.Parameter | k.Sink | k.Table | k.Tile | k.Transfer
Place = TypeVar("Place", bound=_AnyPlace)
Node = TypeVar("Node", k.Statement, k.Expression)


def part_count(dtype: DType) -> int:
    return 2 if dtype.is_complex else 1


def shape_in_parts(dtype: DType, shape: Shape) -> Shape:
    return (*shape, 2) if dtype.is_complex else shape


def in_parts(place: Place) -> Place:
    """The same bytes as real scalars; `place` itself unless it is complex."""
    return cast(Place, _in_parts(place))


def _in_parts(place: _AnyPlace) -> _AnyPlace:
    match place:
        case k.Memory() if place.dtype.is_complex:
            return _real_memory(place)
        case k.Parameter():
            return replace(place, dtype=place.dtype.real)
        case k.Sink() if place.dtype.is_complex:
            return replace(place, dtype=place.dtype.real, width=2 * place.width)
        case k.Table() if place.memory.dtype.is_complex:
            parts = (part for entry in place.entries for part in (entry.real, entry.imag))
            return k.Table(in_parts(place.memory), tuple(parts))
        case k.Tile() if place.dtype.is_complex:
            return replace(
                place,
                dtype=place.dtype.real,
                columns=2 * place.columns,
                row_pitch=2 * place.row_pitch,
                element_stride=2 * place.element_stride,
            )
        case k.Transfer() if place.tile.dtype.is_complex:
            return replace(place, tile=in_parts(place.tile), width=2 * place.width)
    return place


@cache
def _real_memory(memory: k.Memory) -> k.Memory:
    """Memories are told apart by identity, so each has one such twin."""
    return replace(memory, dtype=memory.dtype.real)


def holds_complex(statements: k.Statements) -> bool:
    def typed(statement: k.Statement) -> Iterator[k.Expression | k.Memory]:
        yield from reads(statement)
        match statement:
            case k.Let(subject) | k.Point(subject):
                yield subject

    return any(each.dtype.is_complex for s in every_statement(statements) for each in typed(s))


def split_complex(
    statements: k.Statements,
    b: Builder,
    parameters: Iterable[k.Parameter],
    loads_vectors: Callable[[k.Address], bool],
) -> k.Statements:
    """`loads_vectors`: whether one load should fetch all the parts at an address. Leaves dead code.

    What the kernel declares beside its statements must go through `in_parts`.
    """
    if not holds_complex(statements):
        return statements
    statements = drop_dead_code(statements)
    uses = Counter(operand for s in every_statement(statements) for operand in reads(s))
    part_counts = {parameter.name: part_count(parameter.dtype) for parameter in parameters}
    return _Splitting(b, uses, part_counts, loads_vectors).block(statements)


class _Splitting:
    """Builds each statement anew, so that constants fold and equal parts are shared."""

    def __init__(
        self,
        b: Builder,
        uses: Counter[k.Expression],
        part_counts: dict[str, int],
        loads_vectors: Callable[[k.Address], bool],
    ) -> None:
        self.b, self.part_counts, self.loads_vectors = b, part_counts, loads_vectors
        self.arithmetic = ComplexArithmetic(b, uses)
        self.made: dict[k.Expression, Parts] = {}
        self.variables: dict[k.Variable, tuple[k.Variable, ...]] = {}

    def block(self, statements: k.Statements) -> k.Statements:
        with self.b.block() as rebuilt, self.arithmetic.block():
            for statement in statements:
                if isinstance(statement, k.Let):
                    self._define(statement.expression)
                else:
                    for new in self._statement(statement):
                        self.b.add(new)
        return tuple(rebuilt)

    def _define(self, expression: k.Expression) -> None:
        b = self.b
        b.hint, is_own = b.names[expression]
        parts = self.made[expression] = self._expression(expression)
        for part, suffix in zip(parts, _suffixes(expression.dtype), strict=False):
            if is_own or b.names.get(part) == (b.hint, False):
                b.name(part, b.hint + suffix, is_own)

    def _expression(self, expression: k.Expression) -> Parts:
        b = self.b
        match expression:
            case k.Operation(args=args):
                return self.arithmetic.apply(expression, [self._parts(arg) for arg in args])
            case k.Load(dtype, address, width):
                whole = self.loads_vectors(address) or not dtype.is_complex
                count, at = width * part_count(dtype), self._address(address)
                b.forget_loads()  # Lowering has already chosen which loads to repeat.
                return tuple(
                    b.load(at.memory, at.index, at.offset + n, count if whole else 1)
                    for n in range(count)
                )
            case k.Part(dtype, vector, position):
                return self.made[vector][position * part_count(dtype) :][: part_count(dtype)]
            case k.Read(_, variable):
                return tuple(map(b.read, self._variables(variable)))
            case k.Shuffle(_, value, lane, divergent):
                return tuple(b.shuffle(p, self._real(lane), divergent) for p in self._parts(value))
            case k.Neighbour(_, value, place, back):
                return tuple(b.neighbour(p, self._real(place), back) for p in self._parts(value))
        assert not expression.dtype.is_complex, expression
        return (b.let(self._with_new_operands(expression)),)

    def _statement(self, statement: k.Statement) -> Iterator[k.Statement]:
        match statement:
            case k.Assign(variable, value, declares):
                for pair in zip(self._variables(variable), self._parts(value), strict=True):
                    yield k.Assign(*pair, declares)
            case k.Store(address, values):
                yield k.Store(self._address(address), self._all_parts(values))
            case k.Deposit(sink, index, values, wanted):
                start, parts = self._scaled(index, sink.dtype), self._all_parts(values)
                yield k.Deposit(in_parts(sink), start, parts, self._real(wanted))
            case k.Invoke(call, args, results):
                inputs = (_passed(arg, self._parts) for arg in args)
                outputs = (_passed(result, self._variables) for result in results)
                yield k.Invoke(call, tuple(inputs), tuple(outputs))
            case k.Transfer():
                yield in_parts(statement)
            case k.MoveWindow(transfer, size, start, scalars):
                dtype = transfer.tile.dtype
                window = self._scaled(start, dtype), self._scaled(scalars, dtype)
                yield k.MoveWindow(in_parts(transfer), size * part_count(dtype), *window)
            case k.Prefetch(argument, scalars):
                yield k.Prefetch(argument, scalars * self.part_counts[argument])
            case k.Point(memory, k.Tile() as tile):
                yield k.Point(in_parts(memory), in_parts(tile))
            case k.Point(memory, (argument, stride)):
                yield k.Point(in_parts(memory), (argument, stride * part_count(memory.dtype)))
            case _:
                yield map_blocks(self._with_new_operands(statement), self.block)

    def _with_new_operands(self, node: Node) -> Node:
        """For any node whose operands are real, and are fields of its own."""
        held = {field.name: getattr(node, field.name) for field in fields(node)}
        new = {name: self._real(e) for name, e in held.items() if isinstance(e, k.Expression)}
        return replace(node, **new)  # type: ignore[arg-type]

    def _parts(self, expression: k.Expression) -> Parts:
        if isinstance(expression, ComplexLiteral):
            dtype = expression.dtype.real
            return literal(expression.value, dtype), literal(expression.imag, dtype)
        return self.made.get(expression, (expression,))

    def _all_parts(self, expressions: Iterable[k.Expression]) -> Parts:
        return tuple(part for expression in expressions for part in self._parts(expression))

    def _real(self, expression: k.Expression) -> k.Expression:
        (only,) = self._parts(expression)
        return only

    def _variables(self, variable: k.Variable) -> tuple[k.Variable, ...]:
        if variable.dtype.is_complex and variable not in self.variables:
            names = (variable.name + suffix for suffix in _suffixes(variable.dtype))
            self.variables[variable] = tuple(
                k.Variable(self.b.identifiers.fresh("", name), variable.dtype.real)
                for name in names
            )
        return self.variables.get(variable, (variable,))

    def _scaled(self, count: k.Expression, dtype: DType) -> k.Expression:
        return self.b.index("multiply", self._real(count), part_count(dtype))

    def _address(self, address: k.Address) -> k.Address:
        dtype = address.memory.dtype
        index, offset = self._scaled(address.index, dtype), address.offset * part_count(dtype)
        return k.Address(in_parts(address.memory), index, offset)


def _suffixes(dtype: DType) -> tuple[str, ...]:
    return ("_re", "_im") if dtype.is_complex else ("",)


def _passed(
    passed: k.Passed[k.Scalar], parts: Callable[[k.Scalar], Iterable[k.Scalar]]
) -> k.Passed[k.Scalar]:
    scalars = tuple(part for scalar in passed.scalars for part in parts(scalar))
    return k.Passed(passed.dtype.real, shape_in_parts(passed.dtype, passed.shape), scalars)
