"""Runs statements: takes the state before a block, makes its nodes, and gives the state after.

A state that is passed in may be changed; callers that need the old one pass a copy.
"""

from functools import partial

from fus_compiler.frontend import indexing, syntax
from fus_compiler.frontend.arithmetic import as_signed, convert_to_store
from fus_compiler.frontend.branches import fork, guard
from fus_compiler.frontend.expressions import Evaluator, Scope
from fus_compiler.frontend.graph import Tensor, filled, known
from fus_compiler.frontend.layout import whole_box
from fus_compiler.frontend.lookups import read_table
from fus_compiler.frontend.loops import ForLoop
from fus_compiler.frontend.origins import derived, origins_of
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.rolling import Range
from fus_compiler.frontend.source import Fault, counted
from fus_compiler.frontend.state import RESULT, Path, State
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.values import Type, Value, as_integer, as_tensor, describe


def run_block(scope: Scope, block: syntax.Block, state: State) -> State:
    for index, statement in enumerate(block):
        with scope.b.doing(type(statement).__name__.lower(), statement.at):
            if isinstance(statement, syntax.If):
                condition = Evaluator(scope, state).condition(statement.condition)
                then, otherwise = statement.then, statement.otherwise
                if condition.is_known:
                    state = run_block(scope, then if condition.array else otherwise, state)
                    if condition.origins:
                        state.decide_by(condition.origins, syntax.assigned_names((statement,)))
                elif syntax.always_leaves(then):
                    # What follows belongs to the other arm alone, which saves a second branch.
                    return _fork(scope, condition, then, otherwise + block[index + 1 :], state)
                elif syntax.always_leaves(otherwise):
                    return _fork(scope, condition, then + block[index + 1 :], otherwise, state)
                else:
                    state = _fork(scope, condition, then, otherwise, state)
            else:
                state = _run(scope, statement, state)
            if state.paths.keys() != {Path.ONWARD}:
                rest = block[index + 1 :]
                return guard(scope.b, state, partial(run_block, scope, rest)) if rest else state
    return state


def _fork(
    scope: Scope, condition: Tensor, then: syntax.Block, otherwise: syntax.Block, state: State
) -> State:
    arms = (partial(run_block, scope, arm, state.copy()) for arm in (then, otherwise))
    return fork(scope.b, condition, *arms)


def _run(scope: Scope, statement: syntax.Statement, state: State) -> State:
    evaluator = Evaluator(scope, state)
    match statement:
        case syntax.Assign(targets=targets, value=expression):
            value = evaluator.value(expression)
            for target in targets:
                _assign(evaluator, target, value)
        case syntax.Declare(bindings=bindings):
            type = evaluator.type(statement.type)
            for binding in bindings:
                _declare(evaluator, type, binding)
        case syntax.For():
            loop = ForLoop(scope.b, statement, partial(run_block, scope, statement.body))
            over = _range(evaluator, statement.over)
            state = loop.run(state, over)
            if origins := origins_of(over.start, over.stop):
                state.decide_by(origins, syntax.assigned_names((statement,)))
        case syntax.Break():
            return state.leaving(Path.BREAK)
        case syntax.Continue():
            return state.leaving(Path.CONTINUE)
        case syntax.Return(value=expression):
            state.assign(RESULT, evaluator.value(expression))
            return state.leaving(Path.RETURN)
        case syntax.Discard(value=expression):
            evaluator.value(expression)
            hint = "nothing changes its arguments, so assign the result: `y = ...;`"
            raise Fault("this value is not used", hint=hint)
    return state


def bind(state: State, name: str, value: Value) -> None:
    state.assign(name, value)
    x = value.row if isinstance(value, Table) else value
    if isinstance(x, Tensor) and (var := x.whole_var):
        var.name = var.name or name


def _declare(evaluator: Evaluator, type: Type, binding: syntax.Binding) -> None:
    name = binding.name.text
    x = evaluator.tensor(binding.value) if binding.value else filled((), 0, type.dtype)
    with evaluator.b.doing("=", binding.name.at):
        bind(evaluator.state, name, _conform(evaluator, x, type, name))
    evaluator.state.declared |= {name}


def _conform(evaluator: Evaluator, x: Tensor, type: Type, name: str) -> Tensor:
    target = f"`{name}`, which is {type}"
    if x.shape not in ((), type.shape):
        hint = "a declared name keeps its type; use a new name"
        raise Fault(f"cannot store {x} in {target}", hint=hint)
    return derived(convert_to_store(evaluator.b, x, type.dtype, target).broadcast(type.shape), x)


def _assign(evaluator: Evaluator, target: syntax.Expression, value: Value) -> None:
    b, state = evaluator.b, evaluator.state
    with b.doing("=", b.at):
        match target:
            case syntax.Name(text=name):
                old = state.values.get(name)
                if name in state.declared and isinstance(old, Tensor):
                    type = Type(old.dtype, old.shape)
                    value = _conform(evaluator, as_tensor(b, value), type, name)
                bind(state, name, value)
            case syntax.Subscript(owner=owner, indices=indices):
                whole = evaluator.value(owner)
                if not isinstance(whole, Tensor):
                    is_table = isinstance(whole, Table)
                    hint = (
                        "a table is read-only; `batch.scatter_add` makes one" if is_table else None
                    )
                    raise Fault(f"cannot assign to a part of {describe(whole)}", target.at, hint)
                where = evaluator.values(indices)
                with b.doing("=", target.at):
                    updated = indexing.write(b, whole, where, as_tensor(b, value))
                _assign(evaluator, owner, derived(updated, whole, where, value))
            case syntax.Tuple(items=targets) | syntax.List(items=targets):
                for part, item in zip(
                    targets, _unpack(evaluator, value, len(targets)), strict=True
                ):
                    _assign(evaluator, part, item)
            case _:
                hint = "assign to a name, or to a part such as `a[i]`"
                raise Fault("cannot assign to this", target.at, hint)


def _unpack(evaluator: Evaluator, value: Value, count: int) -> tuple[Value, ...]:
    if isinstance(value, tuple) and len(value) == count:
        return value
    if isinstance(value, Table) and value.extent[0] == count:
        return tuple(read_table(evaluator.b, value, [known(i)]) for i in range(count))
    if isinstance(value, Tensor) and value.shape[:1] == (count,):
        rest = whole_box(value.shape[1:])
        rows = tuple(indexing.read_box(evaluator.b, value, (i, *rest)) for i in range(count))
        return derived(rows, value)
    raise Fault(f"cannot unpack {describe(value)} into {counted(count, 'target')}")


def _range(evaluator: Evaluator, over: syntax.Expression) -> Range:
    is_rolled = False
    match over:
        case syntax.Call(callee=syntax.Name(text="range"), arguments=arguments):
            # The library may know that unrolling a loop would gain nothing.
            if over.at.source.is_library and arguments[-1].keyword:
                wish = evaluator.value(arguments[-1].value)
                arguments, is_rolled = arguments[:-1], bool(as_integer(wish, "`rolled`"))
            if not 1 <= len(arguments) <= 3 or any(argument.keyword for argument in arguments):
                message = "`range` takes `stop`, `start, stop` or `start, stop, step`"
                raise Fault(message, over.at)
        case _:
            hint = "write `for i in range(len(a)) { ... a[i] ... }`"
            raise Fault("a loop runs over `range(...)`", over.at, hint)
    bounds = []
    for argument in arguments[:2]:
        bounds.append(bound := evaluator.tensor(argument.value))
        if bound.shape or kind_of(bound.dtype) > Kind.INTEGER:
            message = f"a loop's bound must be an integer, not {bound}"
            raise Fault(message, argument.value.at, "`//` divides integers, and `i32(x)` converts")
    if any(x.is_known and x.array < 0 for x in bounds):  # So `range(n - 1, -1, -1)` takes a u32.
        bounds = [as_signed(evaluator.b, x) if x.dtype.is_unsigned else x for x in bounds]
    step = 1
    for argument in arguments[2:]:
        with evaluator.b.doing("range", argument.value.at):
            if (step := as_integer(evaluator.value(argument.value), "a loop's step")) == 0:
                raise Fault("a loop's step cannot be 0")
    return Range(bounds[0] if len(bounds) == 2 else known(0), bounds[-1], step, is_rolled)
