"""What each node reads and holds, for the passes and the printer."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fus_compiler.kernel_ir import nodes as k


def operands(expression: k.Expression) -> tuple[k.Expression, ...]:
    match expression:
        case k.Operation():
            return expression.args
        case k.Load():
            return (expression.address.index,)
        case k.Part():
            return (expression.vector,)
        case k.Shuffle():
            return (expression.value, expression.lane)
        case k.Neighbour():
            return (expression.value, expression.place)
        case _:
            return ()


def reads(statement: k.Statement) -> tuple[k.Expression, ...]:
    match statement:
        case k.Let():
            return operands(statement.expression)
        case k.Assign():
            return (statement.value,)
        case k.Store():
            return (statement.address.index, *statement.values)
        case k.Deposit():
            return (statement.index, *statement.values, statement.wanted)
        case k.If():
            return (statement.condition,)
        case k.For():
            return (statement.count,)
        case k.Invoke():
            return tuple(scalar for arg in statement.args for scalar in arg.scalars)
        case k.MoveWindow():
            return (statement.start, statement.scalars)
        case _:
            return ()


def blocks(statement: k.Statement) -> tuple[k.Statements, ...]:
    match statement:
        case k.If():
            return (statement.then, statement.otherwise)
        case k.For() | k.EachElement() | k.Sweep():
            return (statement.body,)
        case _:
            return ()


def map_blocks(
    statement: k.Statement, change: Callable[[k.Statements], k.Statements]
) -> k.Statement:
    match statement:
        case k.If():
            then, otherwise = change(statement.then), change(statement.otherwise)
            return replace(statement, then=then, otherwise=otherwise)
        case k.For() | k.EachElement() | k.Sweep():
            return replace(statement, body=change(statement.body))
        case _:
            return statement


def every_statement(statements: k.Statements) -> Iterator[k.Statement]:
    for statement in statements:
        yield statement
        for block in blocks(statement):
            yield from every_statement(block)
