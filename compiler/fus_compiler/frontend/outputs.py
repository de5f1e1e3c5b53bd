"""Takes the main program's nodes and outputs, and gives its final body and its uniforms.

Each output becomes the whole result of a call, and of no other output. It is uniform if it is not
written in terms of an input, whatever folding removed and whatever shares a call with it.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress

from fus_compiler.frontend.graph import Apply, Body, Elementwise, Node, Tensor, Var
from fus_compiler.frontend.simplify import drop_dead_values, simplify, with_inner_bodies
from fus_compiler.frontend.source import Place


def finish_main(
    body: Body, uniform_arguments: Collection[Var], places: Mapping[str, Place]
) -> tuple[Body, set[Var]]:
    """`places` has the name and the place of each of the body's results."""
    body = simplify(body)
    uniforms = _uniforms(body, uniform_arguments)
    for number, (x, at) in enumerate(zip(body.results, places.values(), strict=True)):
        if x.base_var and x.base_var not in uniforms and not x.origins:
            body = _computed_apart(body, number, at, uniform_arguments)

    uniforms = _uniforms(body, uniform_arguments)
    nodes, results = list(body.nodes), list[Var]()
    for x, (name, at) in zip(body.results, places.items(), strict=True):
        var, is_same_for_all = x.whole_var, x.is_known or x.base_var in uniforms
        if not var or not var.node or var in results or (is_same_for_all and x.origins):
            var = Var(x.dtype, x.shape)
            nodes.append(Node(Elementwise("copy"), (x,), (var,), "output", at))
            if is_same_for_all and not x.origins:
                uniforms.add(var)
        var.name = name
        results.append(var)
    return Body(body.parameters, tuple(nodes), tuple(var.whole() for var in results)), uniforms


def _uniforms(body: Body, uniform_arguments: Collection[Var]) -> set[Var]:
    uniforms = set(uniform_arguments)
    for node in body.nodes:
        if uniforms.issuperset(node.reads):
            uniforms.update(node.results)
    return uniforms


def _computed_apart(body: Body, number: int, at: Place, uniform_arguments: Collection[Var]) -> Body:
    """Gives one result a call of its own, since a call that reads an input is per element."""
    x = body.results[number]
    alone = _only(_Splitter().split(body), x)
    if not all(var in uniform_arguments for var in alone.captures):
        return body
    var = Var(x.dtype, x.shape)
    var.node = Node(Apply("uniform", alone), (), (var,), "output", at)
    results = (*body.results[:number], var.whole(), *body.results[number + 1 :])
    return drop_dead_values(Body(body.parameters, (*body.nodes, var.node), results))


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
