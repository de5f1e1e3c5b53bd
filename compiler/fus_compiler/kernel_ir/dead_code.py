"""Drops what no store, report or control flow needs, even variables that feed themselves."""

from collections import defaultdict

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import blocks, every_statement, map_blocks, operands, reads

Needed = set[k.Expression | k.Variable | k.Memory]


def drop_dead_code(statements: k.Statements) -> k.Statements:
    pruned = _pruned(statements, needed_by(statements))
    # A branch or a loop that has gone no longer needs its condition or its count.
    return pruned if _block_count(pruned) == _block_count(statements) else drop_dead_code(pruned)


def _block_count(statements: k.Statements) -> int:
    return sum(len(blocks(statement)) for statement in every_statement(statements))


def needed_by(statements: k.Statements) -> Needed:
    needed: Needed = set()
    pending: list[k.Expression] = []
    assigned: defaultdict[k.Variable, list[k.Expression]] = defaultdict(list)
    for statement in every_statement(statements):
        if isinstance(statement, k.Assign):
            assigned[statement.variable].append(statement.value)
        elif not isinstance(statement, k.Let):
            pending += reads(statement)
        if isinstance(statement, k.Store):
            needed.add(statement.address.memory)
        elif isinstance(statement, k.Invoke):
            needed.update(statement.variables)
    while pending:
        if (expression := pending.pop()) not in needed:
            needed.add(expression)
            pending += operands(expression)
            if isinstance(expression, k.Load):
                needed.add(expression.address.memory)
            elif isinstance(expression, k.Read):
                needed.add(expression.variable)
                pending += assigned.pop(expression.variable, ())
    return needed


def _pruned(statements: k.Statements, needed: Needed) -> k.Statements:
    kept: list[k.Statement] = []
    for statement in statements:
        match statement:
            case k.Let(subject) | k.Assign(subject) | k.Point(subject) if subject not in needed:
                continue
            case k.If() | k.For() | k.EachElement() | k.Sweep():
                statement = map_blocks(statement, lambda block: _pruned(block, needed))
                if not any(blocks(statement)):
                    continue
            case k.Comment():
                _drop_empty_comments(kept, statement.nested)
        kept.append(statement)
    _drop_empty_comments(kept, only_nested=False)
    return tuple(kept)


def _drop_empty_comments(kept: list[k.Statement], only_nested: bool) -> None:
    while kept and isinstance(kept[-1], k.Comment) and (kept[-1].nested or not only_nested):
        kept.pop()
