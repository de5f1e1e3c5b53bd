"""The syntax tree. It says how a program is written, and nothing about whether it makes sense.

Types and the targets of assignments are expressions here, and are checked during elaboration.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fus_compiler.frontend.source import Place


@dataclass(frozen=True)
class Expression:
    at: Place
    """Where a caret should point: at an operator, an opening bracket, or else the start."""


@dataclass(frozen=True)
class Name(Expression):
    text: str


@dataclass(frozen=True)
class Atom(Expression):
    """A literal: a number, a string, `True`, `False`, `None` or `...`."""

    value: object


@dataclass(frozen=True)
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass(frozen=True)
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Logical(Expression):
    operator: Literal["and", "or"]
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Conditional(Expression):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Argument:
    keyword: Name | None
    value: Expression


@dataclass(frozen=True)
class Call(Expression):
    callee: Expression
    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class Attribute(Expression):
    owner: Expression
    name: str


@dataclass(frozen=True)
class Slice(Expression):
    bounds: tuple[Expression | None, ...]


@dataclass(frozen=True)
class Subscript(Expression):
    owner: Expression
    indices: tuple[Expression, ...]


@dataclass(frozen=True)
class List(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Tuple(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Statement:
    at: Place


Block = tuple[Statement, ...]


@dataclass(frozen=True)
class Binding:
    """`name` or `name = value`, with a type if it is a function's typed parameter."""

    name: Name
    value: Expression | None = None
    type: Expression | None = None


@dataclass(frozen=True)
class Declare(Statement):
    type: Expression
    bindings: tuple[Binding, ...]


@dataclass(frozen=True)
class Assign(Statement):
    targets: tuple[Expression, ...]
    """More than one in `a = b = 0`."""
    value: Expression


@dataclass(frozen=True)
class Discard(Statement):
    """An expression alone, which is always a mistake."""

    value: Expression


@dataclass(frozen=True)
class If(Statement):
    condition: Expression
    then: Block
    otherwise: Block


@dataclass(frozen=True)
class For(Statement):
    counter: Name
    over: Expression
    body: Block


@dataclass(frozen=True)
class Break(Statement):
    pass


@dataclass(frozen=True)
class Continue(Statement):
    pass


@dataclass(frozen=True)
class Return(Statement):
    value: Expression


@dataclass(frozen=True)
class TopLevel(Statement):
    """A statement that may not stand in a block."""

    keyword: str


@dataclass(frozen=True)
class Params(TopLevel):
    bindings: tuple[Binding, ...]


@dataclass(frozen=True)
class Arguments(TopLevel):
    """`input`, `uniform` or `table`."""

    type: Expression
    names: tuple[Name, ...]


@dataclass(frozen=True)
class Draw(TopLevel):
    names: tuple[Name, ...]
    kind: Expression


@dataclass(frozen=True)
class Output(TopLevel):
    names: tuple[Name, ...]


@dataclass(frozen=True)
class Use(TopLevel):
    path: str


@dataclass(frozen=True)
class Def(TopLevel):
    name: Name
    parameters: tuple[Binding, ...]
    body: Block


@dataclass(frozen=True)
class Extern(TopLevel):
    name: Name
    parameters: tuple[Binding, ...]
    result: Expression
    path: str
    path_at: Place


def statements_in(block: Block) -> Iterator[Statement]:
    """Each statement, those inside branches and loops too, in the order of the text."""
    pending = list(reversed(block))
    while pending:
        yield (statement := pending.pop())
        match statement:
            case If(then=then, otherwise=otherwise):
                pending += reversed(then + otherwise)
            case For(body=body):
                pending += reversed(body)


def assigned_names(block: Block) -> list[str]:
    """The names that `block` may set, in the order of the text."""
    names: list[str] = []
    for statement in statements_in(block):
        match statement:
            case Assign(targets=targets):
                names += (name for target in targets for name in _target_names(target))
            case Declare(bindings=bindings):
                names += (binding.name.text for binding in bindings)
            case For(counter=counter):
                names.append(counter.text)
    return list(dict.fromkeys(names))


def _target_names(target: Expression) -> Iterator[str]:
    pending = [target]
    while pending:
        match pending.pop():
            case Name(text=text):
                yield text
            case Subscript(owner=owner):
                pending.append(owner)
            case Tuple(items=items) | List(items=items):
                pending += reversed(items)


def always_leaves(block: Block) -> bool:
    """Whether every path through `block` ends in `break`, `continue` or `return`."""
    match block:
        case (*_, Break() | Continue() | Return()):
            return True
        case (*_, If(then=then, otherwise=otherwise)):
            return always_leaves(then) and always_leaves(otherwise)
    return False
