"""Run-time choices: elaborates both sides, and joins the values that they leave.

Where the paths join, shapes must agree and types promote. A choice between a few scalar
operations becomes `where`; any other becomes one `Branch` of the values that differ.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from fus_compiler.frontend.arithmetic import convert, where
from fus_compiler.frontend.builder import Block, Builder, Gate, loops_behind
from fus_compiler.frontend.graph import Tensor, Var, filled
from fus_compiler.frontend.operations import (
    Assemble,
    Branch,
    Contract,
    ElementIndex,
    Elementwise,
    Reduce,
    Size,
)
from fus_compiler.frontend.origins import decided_by, derived
from fus_compiler.frontend.promotion import common_type
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.state import RESULT, Doubts, Flag, Path, State
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.values import Value, describe, leaves, outline, with_leaves
from fus_compiler.library.primitives import PRIMITIVES
from fus_ir import limits

T = TypeVar("T")

_SPECULATED_INSTRUCTIONS = 16
"""Below this, running both sides costs less than a branch does."""
_NAMES_PER_STEP = 16

_Pair = tuple[Tensor | None, Tensor | None]
"""A tensor on each side. None where no element that takes that side will read it."""


@dataclass(frozen=True)
class _Arm(Generic[T]):
    block: Block
    outcome: T


def _elaborate(b: Builder, condition: Tensor, side: Callable[[], T]) -> _Arm[T]:
    hint = "every element must reach it; move it out, and choose values with `where`"
    with b.inside(b.new_block(Gate("under a run-time condition", hint, condition.loops))) as block:
        return _Arm(block, side())


def choose(
    b: Builder, condition: Tensor, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    """`then() if condition else otherwise()`, for a scalar bool."""
    if condition.is_known:
        return decided_by(then() if condition.array else otherwise(), condition.origins)
    x, y = _elaborate(b, condition, then), _elaborate(b, condition, otherwise)
    if outline(x.outcome) != outline(y.outcome):
        sides = f"{describe(x.outcome)} or {describe(y.outcome)}"
        message = f"this gives {sides}, depending on a run-time condition"
        hint = _table_hint(x.outcome, y.outcome) or "give both sides one shape"
        raise Fault(message, hint=hint, cured_by=condition.loops)
    pairs = list(zip(leaves(x.outcome), leaves(y.outcome), strict=True))
    return with_leaves(x.outcome, iter(_join(b, condition, (x.block, y.block), pairs)))


def fork(
    b: Builder, condition: Tensor, then: Callable[[], State], otherwise: Callable[[], State]
) -> State:
    """The state after an `if` statement whose condition is known at run time."""
    arms = _elaborate(b, condition, then), _elaborate(b, condition, otherwise)
    states = [arm.outcome for arm in arms]
    doubts = [dict[str, Fault](), dict[str, Fault]()]
    pairs: list[_Pair] = [(states[0].flag(flag), states[1].flag(flag)) for flag in Flag]
    values: dict[str, Value] = {}
    changed: list[str] = []
    b.spend(len(states[0].values) // _NAMES_PER_STEP)
    for name in states[0].values | states[1].values:
        holders = _holders(b, condition, name, states, doubts)
        if holders:
            values[name] = next(iter(holders.values()))
        if holders and not (len(holders) == 2 and holders[0] is holders[1]):
            changed.append(name)
            absent = [None] * len(leaves(values[name]))
            x, y = (leaves(holders[side]) if side in holders else absent for side in (0, 1))
            pairs += zip(x, y, strict=True)

    joined = iter(_join(b, condition, (arms[0].block, arms[1].block), pairs))
    flags = {flag: next(joined) for flag in Flag}
    values |= {name: with_leaves(values[name], joined) for name in changed}
    paths: dict[Path, Doubts] = {}
    for state, new_doubts in zip(states, doubts, strict=True):
        for path, old_doubts in state.paths.items():
            paths[path] = {**paths.get(path, {}), **new_doubts, **old_doubts}
    undeclared = (name for state in states for name in state.values.keys() - state.declared)
    declared = (states[0].declared | states[1].declared).difference(undeclared)
    return State(values, declared, paths, flags)


def _holders(
    b: Builder, condition: Tensor, name: str, states: list[State], doubts: list[dict[str, Fault]]
) -> dict[int, Value]:
    """The values of `name` that can be joined, by side. Adds a doubt to each other side."""
    holders = {}
    for side, state in enumerate(states):
        if name not in state.values and name != RESULT:
            hint = f"set it before the `{b.label}` on line {b.at.line}, or on every path through it"
            message = f"`{name}` is not set on every path to here"
            doubts[side][name] = Fault(message, hint=hint, cured_by=condition.loops)
        elif state.holds(name):
            holders[side] = state.values[name]
    if len(holders) < 2 or holders[0] is holders[1] or outline(holders[0]) == outline(holders[1]):
        return holders

    types = f"{describe(holders[0])} on one path and {describe(holders[1])} on another"
    if name == RESULT:
        hint = "results must agree in shape where a run-time condition chooses among them"
        raise Fault(f"this function returns {types}", hint=hint, cured_by=condition.loops)
    hint = f"give it one shape on every path through the `{b.label}` on line {b.at.line}"
    hint = _table_hint(*holders.values()) or hint
    goes_on = [Path.ONWARD in s.paths and name not in s.doubts for s in states]
    loser = 1 if goes_on[0] else 0
    doubts[loser][name] = Fault(f"`{name}` is {types}", hint=hint, cured_by=condition.loops)
    del holders[loser]
    return holders


def _table_hint(*sides: Value) -> str | None:
    if any(isinstance(side, Table) for side in sides):
        return "a run-time condition cannot choose a table; choose between its entries"
    return None


def guard(b: Builder, state: State, rest: Callable[[State], State]) -> State:
    """Runs `rest` for the elements that have not left."""
    if Path.ONWARD not in state.paths:
        return state
    if len(state.paths) == 1:
        return rest(state)
    running, gone = state.only(Path.ONWARD), state.only(Path.CONTINUE, Path.BREAK, Path.RETURN)
    return fork(b, state.flag(Flag.RUNNING), lambda: rest(running), lambda: gone)


def _join(
    b: Builder, condition: Tensor, blocks: tuple[Block, Block], pairs: Sequence[_Pair]
) -> list[Tensor]:
    inner = blocks[0].defined() | blocks[1].defined()
    choices: list[Tensor | tuple[Tensor, Tensor]] = []
    for pair in pairs:
        present = [x for x in pair if x]
        first = present[0]
        if first.base_var not in inner and all(_is_same(x, first) for x in present):
            choices.append(first)
            continue
        dtype, weak = common_type(b, present, weak=condition.weak or len(present) == 1)
        sides = []
        for block, x in zip(blocks, pair, strict=True):
            with b.inside(block):
                sides.append(convert(b, x or filled(first.shape, 0, dtype), dtype, weak))
        choices.append((sides[0], sides[1]))

    open_choices = {_key(c): c for c in choices if isinstance(c, tuple)}
    inner = blocks[0].defined() | blocks[1].defined()
    if _is_cheap(blocks, list(open_choices.values())):
        b.absorb(blocks[0])
        b.absorb(blocks[1])
        inner = set()
        open_choices = {}
    # A choice between two scalars from outside, such as a flag, needs no place in the branch.
    carried = {
        key: (x, y)
        for key, (x, y) in open_choices.items()
        if x.size > 1 or x.base_var in inner or y.base_var in inner
    }
    results = dict(zip(carried, _branch(b, condition, blocks, [*carried.values()]), strict=True))

    def settle(pair: _Pair, choice: Tensor | tuple[Tensor, Tensor]) -> Tensor:
        if isinstance(choice, Tensor):
            return choice
        if _key(choice) in results:
            return results[_key(choice)].whole(choice[0].weak)
        if None in pair:
            return choice[pair[0] is None]
        return where(b, condition, *choice).with_weak(choice[0].weak)

    def decides(x: Tensor | None, y: Tensor | None) -> bool:
        return x is not None and y is not None and x is not y

    return [
        derived(settle(pair, choice), pair, condition if decides(*pair) else None)
        for pair, choice in zip(pairs, choices, strict=True)
    ]


def _is_same(x: Tensor, y: Tensor) -> bool:
    return x is y or (x.key, x.weak) == (y.key, y.weak)


def _key(choice: tuple[Tensor, Tensor]) -> Hashable:
    return choice[0].key, choice[1].key


def _is_cheap(blocks: tuple[Block, Block], choices: list[tuple[Tensor, Tensor]]) -> bool:
    """Only operations that cannot fail or touch memory by an index may run unasked."""
    instructions = sum(x.size for x, _ in choices)
    for node in (*blocks[0].nodes, *blocks[1].nodes):
        match node.operation:
            case Elementwise(op):
                instructions += node.flops * PRIMITIVES[op].instructions
            case Contract() | Reduce() | Assemble() | Size() | ElementIndex():
                instructions += node.flops
            case _:
                return False
    # The tail of a long `elif` chain is flattened too, to keep the graph's nesting within limits.
    return instructions <= _SPECULATED_INSTRUCTIONS or blocks[0].depth > limits.NESTED_GRAPHS // 2


def _branch(
    b: Builder, condition: Tensor, blocks: tuple[Block, Block], choices: list[tuple[Tensor, Tensor]]
) -> tuple[Var, ...]:
    if not choices:
        return ()
    then, otherwise = (blocks[side].body((), (c[side] for c in choices)) for side in (0, 1))
    if condition.maker and condition.maker.operation == Elementwise("invert"):
        condition, then, otherwise = condition.maker.args[0], otherwise, then
    results = [Var(x.dtype, x.shape, loops=loops_behind([condition, x, y])) for x, y in choices]
    return b.emit(Branch(then, otherwise), [condition], results)
