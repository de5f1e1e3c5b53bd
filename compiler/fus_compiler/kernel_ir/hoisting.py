"""Loads a loop's few uniforms before it, which nvcc does not dare where the loop also stores."""

from collections.abc import Collection
from dataclasses import replace

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import map_blocks

_MOST_HELD_SCALARS = 48


def hoist_uniforms(statements: k.Statements, uniforms: Collection[k.Memory]) -> k.Statements:
    hoisted: list[k.Statement] = []
    for statement in statements:
        statement = map_blocks(statement, lambda block: hoist_uniforms(block, uniforms))
        if isinstance(statement, k.For):
            loads = [s for s in statement.body if _scalars_loaded(s, uniforms) is not None]
            if sum(_scalars_loaded(s, uniforms) or 0 for s in loads) <= _MOST_HELD_SCALARS:
                hoisted += loads
                rest = tuple(s for s in statement.body if _scalars_loaded(s, uniforms) is None)
                statement = replace(statement, body=rest)
        hoisted.append(statement)
    return tuple(hoisted)


def _scalars_loaded(statement: k.Statement, uniforms: Collection[k.Memory]) -> int | None:
    """None unless the statement loads a fixed entry of a uniform, or names a part of one."""
    match statement:
        case k.Let(k.Load() as load) | k.Let(k.Part(vector=load)) if (
            load.address.memory in uniforms and isinstance(load.address.index, k.Literal)
        ):
            return load.width if statement.expression is load else 0
    return None
