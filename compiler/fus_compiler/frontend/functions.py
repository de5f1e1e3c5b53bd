"""Calls of functions written in the language. Each is specialised once for its arguments' types.

Known arguments are baked into the body, and known results stay known to the caller. What is left
of a call is one `Apply` node. A function that works on the whole batch is written out instead.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count

from fus_compiler.frontend import syntax
from fus_compiler.frontend.builder import Block, NeedsInlining, loops_behind
from fus_compiler.frontend.expressions import Scope
from fus_compiler.frontend.graph import Body, Origins, Tensor, Var
from fus_compiler.frontend.operations import Apply
from fus_compiler.frontend.origins import derived, tensors_in, with_origins
from fus_compiler.frontend.parameters import as_function, bind
from fus_compiler.frontend.simplify import simplify
from fus_compiler.frontend.source import Fault, Place
from fus_compiler.frontend.state import RESULT, Flag, Path, State
from fus_compiler.frontend.statements import run_block
from fus_compiler.frontend.values import Function, Value, leaves, outline, with_leaves

_MOST_NOTES = 8
_STEPS_PER_BODY = 32


@dataclass(frozen=True)
class _Specialisation:
    parameters: list[Var]
    """One for each run-time tensor among the arguments; `body` keeps those that it uses."""
    body: Body
    result: Value
    """In terms of the body's own values. Its origins are positions among the arguments' tensors."""


def define(scope: Scope, definition: syntax.Def) -> Function:
    return as_function(definition, _Definition(scope, definition).call)


def shadow_globals(scope: Scope, block: syntax.Block, state: State) -> None:
    """Copies in each outer value that `block` assigns, so that loops and branches carry it."""
    for name in syntax.assigned_names(block):
        if name not in state.values and isinstance(value := scope.find(name), Tensor):
            state.assign(name, value)


class _Definition:
    def __init__(self, scope: Scope, definition: syntax.Def) -> None:
        self._scope = scope
        self._definition = definition
        self._name = definition.name.text
        self._specialisations: dict[Hashable, _Specialisation | None] = {}
        """None for one that is written out at each call."""
        self._is_running = False

    def call(self, given: dict[str, Value]) -> Value:
        b = self._scope.b
        if self._is_running:
            hint = "fus has no recursion, so that every program ends; use a loop"
            raise Fault(f"`{self._name}` calls itself", hint=hint)
        self._is_running = True
        try:
            state = bind(self._scope, self._definition, given)
            values = tuple(state.values.values())
            key = (
                outline(values),
                *((x.weak, x.is_known and x.key, x.dtype) for x in leaves(values)),
            )
            if key not in self._specialisations:
                try:
                    self._specialisations[key] = self._specialise(state.copy())
                except NeedsInlining:
                    self._specialisations[key] = None
            if (specialisation := self._specialisations[key]) is None:
                return self._run(state)
        except Fault as fault:
            self._blame(fault, b.at)
            raise
        finally:
            self._is_running = False
        result = self._apply(specialisation, leaves(values))
        meanings: dict[object, Origins] = dict(enumerate(x.origins for x in tensors_in(values)))
        return with_origins(
            result, lambda x: frozenset().union(*(meanings.get(n, {n}) for n in x.origins))
        )

    def _run(self, state: State) -> Value:
        shadow_globals(self._scope, self._definition.body, state)
        end = run_block(self._scope, self._definition.body, state)
        if Path.ONWARD in end.paths:
            message = f"`{self._name}` can reach its end without a `return`"
            raise Fault(message, self._definition.name.at, cured_by=end.flag(Flag.RUNNING).loops)
        return end.values[RESULT]

    def _blame(self, fault: Fault, call: Place) -> None:
        if fault.at and fault.at.source.is_library:
            fault.at = call
        elif fault.at and len(fault.notes) < _MOST_NOTES:
            fault.notes.append(f"in `{self._name}`, called from {call}")

    def _specialise(self, state: State) -> _Specialisation:
        self._scope.b.spend(_STEPS_PER_BODY)
        parameters: list[Var] = []

        def stand_in(name: str, x: Tensor) -> Tensor:
            if x.is_known:
                return x
            parameters.append(Var(x.dtype, x.shape, name, loops=x.loops))
            return derived(parameters[-1].whole(x.weak), x)

        positions = count()
        state.values = {
            name: with_origins(value, lambda _: frozenset({next(positions)}))
            for name, value in state.values.items()
        }
        state.values = {
            name: with_leaves(value, (stand_in(name, x) for x in leaves(value)))
            for name, value in state.values.items()
        }
        with self._scope.b.inside(Block(None)) as block:
            result = self._run(state)
        own = block.defined() | set(parameters)
        computed = (
            x for x in leaves(result) if x.base_var in own and x.whole_var not in parameters
        )
        body = simplify(block.body((), {x.key: x for x in computed}.values()))
        used = tuple(var for var in parameters if var in body.captures)
        return _Specialisation(parameters, Body(used, body.nodes, body.results), result)

    def _apply(self, specialisation: _Specialisation, tensors: list[Tensor]) -> Value:
        body = specialisation.body
        run_time = (x for x in tensors if not x.is_known)
        arguments = dict(zip(specialisation.parameters, run_time, strict=True))
        outside = {var.whole().key: x for var, x in arguments.items()}
        if body.results:
            args = [arguments[var] for var in body.parameters]
            results = [
                Var(x.dtype, x.shape, loops=loops_behind([x, *args], x.weak)) for x in body.results
            ]
            emitted = self._scope.b.emit(Apply(self._name, body), args, results)
            outside |= {x.key: var.whole() for x, var in zip(body.results, emitted, strict=True)}
        result = specialisation.result
        return with_leaves(
            result, (derived(outside.get(x.key, x).with_weak(x.weak), x) for x in leaves(result))
        )
