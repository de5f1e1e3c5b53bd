"""Gives an expression its value, making the nodes that compute it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from fus_compiler.frontend import indexing, syntax
from fus_compiler.frontend.arithmetic import apply, promote, truth
from fus_compiler.frontend.arrays import permute, stack
from fus_compiler.frontend.branches import choose
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.elementwise import conversion
from fus_compiler.frontend.complex_numbers import part
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.lookups import read_table
from fus_compiler.frontend.operators import binary, entrywise, paid_for
from fus_compiler.frontend.origins import decided_by, derived, origins_of
from fus_compiler.frontend.promotion import Kind
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.state import State
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.unknown_names import (
    METHODS,
    unknown_attribute,
    unknown_member,
    unknown_name,
)
from fus_compiler.frontend.values import (
    Function,
    Namespace,
    Type,
    Value,
    as_length,
    as_shape,
    as_tensor,
    describe,
)
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType, Extent


@dataclass(frozen=True)
class Scope:
    """What code can name besides its own variables."""

    b: Builder
    library: Mapping[str, Value]
    globals: Mapping[str, Value]
    """The program's `param`s, uniforms, tables and functions."""
    hidden: frozenset[str] = frozenset()
    """The program's other top-level names, when this is a function's scope."""

    def find(self, name: str, default: Value = None) -> Value:
        return self.globals[name] if name in self.globals else self.library.get(name, default)


@dataclass(frozen=True)
class Evaluator:
    scope: Scope
    state: State

    @property
    def b(self) -> Builder:
        return self.scope.b

    def value(self, expression: syntax.Expression) -> Value:
        with self.b.doing(_label(expression), expression.at):
            match expression:
                case syntax.Name(text=name):
                    return self._look_up(name)
                case syntax.Atom(value=literal):
                    return _literal(literal)
                case syntax.Unary():
                    return self._unary(expression)
                case syntax.Binary():
                    return self._chain(expression)
                case syntax.Logical():
                    return self._logical(expression)
                case syntax.Conditional(condition=condition, then=then, otherwise=otherwise):
                    sides = lambda: self.value(then), lambda: self.value(otherwise)
                    return choose(self.b, self.condition(condition), *sides)
                case syntax.Call():
                    return self._call(expression)
                case syntax.Attribute(owner=owner, name=name):
                    return self._attribute(self.value(owner), name)
                case syntax.Subscript(owner=owner, indices=indices):
                    return self._subscript(self.value(owner), self.values(indices))
                case syntax.Slice(bounds=bounds):
                    return slice(*(bound and self.value(bound) for bound in bounds))
                case syntax.List(items=items):
                    rows = [self.tensor(item) for item in items]
                    return derived(stack(self.b, rows), rows)
                case syntax.Tuple(items=items):
                    return paid_for(self.b, self.values(items))
        raise AssertionError(expression)

    def values(self, expressions: tuple[syntax.Expression, ...]) -> tuple[Value, ...]:
        return tuple(self.value(expression) for expression in expressions)

    def tensor(self, expression: syntax.Expression) -> Tensor:
        value = self.value(expression)
        with self.b.doing("stack", expression.at):
            return as_tensor(self.b, value)

    def condition(self, expression: syntax.Expression) -> Tensor:
        x = self.tensor(expression)
        with self.b.doing("!=", expression.at):
            return self._truth(x)

    def type(self, expression: syntax.Expression) -> Type:
        if not isinstance(value := self.value(expression), Type):
            hint = "a type is such as `f32` or `i32[3, 3]`; is a `;` or an operator missing?"
            raise Fault(f"expected a type, not {describe(value)}", expression.at, hint)
        return value

    def table_type(self, expression: syntax.Expression) -> tuple[DType, Extent]:
        """Its sizes may be those that tables have at run time."""
        if not isinstance(expression, syntax.Subscript) or self.type(expression.owner).shape:
            type = self.type(expression)
            return type.dtype, type.shape
        extent: list[int | str] = []
        for index in expression.indices:
            value = self.value(index)
            with self.b.doing("table", index.at):
                extent += map(as_length, value if isinstance(value, tuple) else (value,))
        return self.type(expression.owner).dtype, tuple(extent)

    def _truth(self, x: Tensor) -> Tensor:
        if x.shape:
            hint = "use `any(c)` or `all(c)`; entry by entry, use `where`, `&`, `|` and `~`"
            raise Fault(f"a condition must be a scalar, not {x}", hint=hint)
        return derived(truth(self.b, x), x)

    def _look_up(self, name: str) -> Value:
        if doubt := self.state.doubts.get(name):
            raise Fault(doubt.message, hint=doubt.hint, cured_by=doubt.cured_by)
        scope = self.scope
        for names in (self.state.values, scope.globals):
            if name in names:
                return names[name]
        if name in scope.library:
            return scope.library[name]
        visible = [*self.state.values, *scope.globals, *scope.library]
        raise unknown_name(name, visible, is_hidden=name in scope.hidden)

    def _unary(self, expression: syntax.Unary) -> Value:
        if expression.operator == "not":
            x = self.condition(expression.operand)
            return derived(apply(self.b, "invert", x), x)
        if expression.operator == "+":
            return entrywise(
                self.b,
                lambda x: promote(self.b, [x], Kind.INTEGER)[0],
                self.value(expression.operand),
            )
        op: ElementwiseOp = "negative" if expression.operator == "-" else "invert"
        return entrywise(self.b, partial(apply, self.b, op), self.value(expression.operand))

    def _chain(self, expression: syntax.Expression) -> Value:
        """A long sum leans to the left, so it is walked without recursion."""
        links = []
        while isinstance(expression, syntax.Binary):
            links.append(expression)
            expression = expression.left
        left = self.value(expression)
        for link in reversed(links):
            right = self.value(link.right)
            with self.b.doing(link.operator, link.at):
                left = binary(self.b, link.operator, left, right)
        return left

    def _logical(self, expression: syntax.Logical) -> Value:
        left = self.tensor(expression.left)
        condition = self._truth(left)
        is_and = expression.operator == "and"
        # Where a bool on the left decides, its value is known.
        decided = known(not is_and, left.weak) if left is condition else left
        sides = lambda: self.value(expression.right), lambda: decided
        return choose(self.b, condition, *(sides if is_and else sides[::-1]))

    def _call(self, call: syntax.Call) -> Value:
        positional: list[Value] = []
        match call.callee:
            case syntax.Attribute(owner=owner, name=name) if name in METHODS:
                if isinstance(x := self.value(owner), Namespace):
                    callee = self._attribute(x, name)
                else:
                    callee, positional = self.scope.library[name], [x]
            case _:
                callee = self.value(call.callee)
        if isinstance(callee, Type):
            callee = conversion(self.b, callee)
        if not isinstance(callee, Function):
            raise Fault(f"{describe(callee)} cannot be called", hint=self._call_hint(call))

        named: dict[str, Value] = {}
        takes_sequence = callee in (self.scope.library["stack"], self.scope.library["concatenate"])
        for argument in call.arguments:
            given, keyword = argument.value, argument.keyword
            if takes_sequence and isinstance(given, syntax.List):
                given = syntax.Tuple(given.at, given.items)
            value = self.value(given)
            if keyword is None and named:
                raise Fault("an argument without a name cannot follow a named one", given.at)
            if keyword is None:
                positional.append(value)
            elif keyword.text in named:
                raise Fault(f"`{callee.name}` is given `{keyword.text}` twice", keyword.at)
            else:
                named[keyword.text] = value
        result = callee.call(positional, named)
        # A function of the program's is followed result by result.
        if callee is self.scope.globals.get(callee.name) or callee.sets_origins:
            return result
        return derived(result, positional, *named.values())

    def _call_hint(self, call: syntax.Call) -> str:
        name = _label(call)
        if isinstance(call.callee, syntax.Name) and name in self.scope.library:
            return f"the program's own `{name}` hides the library's; rename it"
        return "an index takes square brackets, and a product takes `*`"

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Namespace):
            if name not in owner.functions:
                raise unknown_member(owner, name)
            return owner.functions[name]
        if name in ("real", "imag"):
            return entrywise(self.b, partial(part, self.b, name=name), owner)
        if isinstance(owner, Table) and name == "shape":
            return owner.lengths(self.b)
        x = owner if isinstance(owner, Table) and name != "T" else as_tensor(self.b, owner)
        match name, x:
            case "T", Tensor():
                return derived(permute(x, range(x.ndim)[::-1]), x)
            case "shape", _:
                return tuple(map(known, x.shape))
            case "ndim", _ if self.b.at.source.is_library:
                return known(x.ndim)
        raise unknown_attribute(x, name)

    def _subscript(self, owner: Value, indices: tuple[Value, ...]) -> Value:
        if isinstance(owner, Type) and not owner.shape:
            return Type(owner.dtype, as_shape(indices[0] if len(indices) == 1 else indices))
        if isinstance(owner, Type):
            hint = f"write `{owner.dtype}[3, 3]`"
            raise Fault("a type's sizes stand in one pair of brackets", hint=hint)
        if isinstance(owner, Table):
            return derived(read_table(self.b, owner, indices), indices)
        if isinstance(owner, tuple) and len(indices) == 1:
            places = indexing.read(self.b, known(range(len(owner))), indices)
            if places.is_known and not places.shape:
                return decided_by(owner[int(places.array)], origins_of(indices))
            if isinstance(indices[0], slice):
                items = tuple(owner[place] for place in places.array.tolist())
                return decided_by(items, origins_of(indices))
        return derived(indexing.read(self.b, as_tensor(self.b, owner), indices), owner, indices)


def _literal(literal: object) -> Value:
    if literal is None or literal is ... or isinstance(literal, str):
        return literal
    return known(literal)


def _label(expression: syntax.Expression) -> str:
    match expression:
        case syntax.Unary() | syntax.Binary() | syntax.Logical():
            return expression.operator
        case syntax.Call(callee=syntax.Name(text=name) | syntax.Attribute(name=name)):
            return name
        case syntax.Conditional():
            return "if"
        case syntax.List():
            return "stack"
    return "index"
