"""Finds the main graph's uniforms: the values that are the same for every element.

The text decides. What is written in terms of no input is made uniform wherever that can be seen,
even if it shares a call with a value that is not.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress

from fus_compiler.frontend.graph import Body, Node, Tensor, Var, vars_of
from fus_compiler.frontend.operations import Apply, BatchOperation, BatchReduce, Take
from fus_compiler.frontend.simplify import drop_dead_values, with_inner_bodies
from fus_compiler.frontend.source import Fault, Place


def separate_uniforms(
    body: Body, uniform_arguments: Collection[Var], output_places: Sequence[Place]
) -> tuple[Body, set[Var]]:
    separator = _Separator(uniform_arguments)
    for node in body.nodes:
        separator.add(node)
    results = tuple(
        x if x.origins else separator.apart(x, at) or x
        for x, at in zip(body.results, output_places, strict=True)
    )
    return drop_dead_values(Body(body.parameters, (*separator.nodes,), results)), separator.uniforms


class _Separator:
    def __init__(self, uniform_arguments: Collection[Var]) -> None:
        self.nodes: list[Node] = []
        self.uniforms = set(uniform_arguments)
        self._splittable: list[Node] = []
        self._splitter = _Splitter()

    def add(self, node: Node) -> None:
        operation, is_table = node.operation, bool(node.results[0].rows)
        if operation == Take(is_uniform=True):
            node = replace(node, args=(node.args[0], self._required(node.args[1], node.at)))
        elif is_table and not isinstance(operation, BatchOperation):
            node = replace(node, args=tuple(self._required(x, node.at) for x in node.args))
        self.nodes.append(node)
        if isinstance(operation, BatchOperation):
            is_take_of_one = isinstance(operation, Take) and self._are_shared(
                vars_of(node.args[1:])
            )
            if is_take_of_one or isinstance(operation, BatchReduce):
                self.uniforms.update(node.results)
        elif not is_table and not node.reads_index and self._are_shared(node.reads):
            self.uniforms.update(node.results)
        elif not is_table:
            self._splittable.append(node)

    def apart(self, x: Tensor, at: Place) -> Tensor | None:
        """`x` from a call of its own, if it needs one; None if it does depend on the element."""
        if self._are_shared(vars_of([x])):
            return x
        alone = _only(self._splitter.split(Body((), tuple(self._splittable), ())), x)
        if alone.reads_index or not self._are_shared(alone.captures):
            return None
        var = Var(x.dtype, x.shape)
        var.node = Node(Apply("uniform", alone), (), (var,), "output", at)
        self.add(var.node)
        return var.whole()

    def _required(self, x: Tensor, at: Place) -> Tensor:
        if uniform := self.apart(x, at):
            return uniform
        hint = "compute the uniform value in a loop or a branch of its own"
        raise Fault("this needs a uniform, but its value comes with an element's", at, hint)

    def _are_shared(self, values: Iterable[Var]) -> bool:
        return all(var in self.uniforms or var.rows for var in values)


def _only(body: Body, result: Tensor) -> Body:
    """What one result needs. The parameters that it uses become captures."""
    return drop_dead_values(Body((), body.nodes, (result,)))


class _Splitter:
    """Makes a call for each result of each function, which takes only what that result needs."""

    def __init__(self) -> None:
        self._parts: dict[Body, list[Body]] = {}

    def split(self, body: Body) -> Body:
        return replace(body, nodes=tuple(part for node in body.nodes for part in self._calls(node)))

    def _calls(self, node: Node) -> list[Node]:
        if not isinstance(node.operation, Apply):
            return [with_inner_bodies(node, self.split)]
        name, function = node.operation.name, node.operation.body
        if function not in self._parts:
            inner = self.split(function)
            parts = (_only(inner, result) for result in function.results)
            self._parts[function] = [
                replace(part, parameters=tuple(p for p in inner.parameters if p in part.captures))
                for part in parts
            ]
        calls = []
        for var, part in zip(node.results, self._parts[function], strict=True):
            args = tuple(compress(node.args, (p in part.parameters for p in function.parameters)))
            calls.append(replace(node, operation=Apply(name, part), args=args, results=(var,)))
        return calls
