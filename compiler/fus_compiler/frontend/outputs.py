"""Takes the main program's nodes and outputs, and gives its final body and its uniforms.

Each output becomes the whole result of a call, and of no other output. It is uniform if it is not
written in terms of an input, whatever folding removed and whatever shares a call with it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from fus_compiler.frontend.graph import Body, Node, Tensor, Var
from fus_compiler.frontend.operations import BatchFilter, Elementwise, Take
from fus_compiler.frontend.simplify import simplify
from fus_compiler.frontend.source import LimitFault, Place
from fus_compiler.frontend.uniforms import separate_uniforms
from fus_ir.dag import MOST_FILTERS


def finish_main(
    body: Body, uniform_arguments: Collection[Var], places: Mapping[str, Place]
) -> tuple[Body, set[Var]]:
    """`places` has the name and the place of each of the body's results."""
    body, uniforms = separate_uniforms(simplify(body), uniform_arguments, [*places.values()])
    nodes = [part for node in body.nodes for part in _with_own_source(node, uniforms)]
    filters = {node.results[0]: node for node in nodes if node.operation == BatchFilter()}
    results: list[Var] = []
    for x, (name, at) in zip(body.results, places.items(), strict=True):
        var, is_same_for_all = x.whole_var, x.is_known or x.base_var in uniforms
        if not var or not var.node or var in results or (is_same_for_all and x.origins):
            node = _copy(x, "output", at)
            if var in filters:  # Nothing can read its result, so it is done again.
                node = filters[node.results[0]] = replace(filters[var], results=node.results)
            nodes.append(node)
            [var] = node.results
            if is_same_for_all and not x.origins:
                uniforms.add(var)
        var.name = name
        results.append(var)
    if len(filters) > MOST_FILTERS:
        message = f"the program outputs {len(filters)} filters; the limit is {MOST_FILTERS}"
        hint = "stack values of one type, and filter them together"
        raise LimitFault(message, [*filters.values()][MOST_FILTERS].at, hint)
    return Body(body.parameters, tuple(nodes), tuple(var.whole() for var in results)), uniforms


def _copy(x: Tensor, label: str, at: Place) -> Node:
    var = Var(x.dtype, x.shape, rows=x.base_var.rows if x.base_var else ())
    return Node(Elementwise("copy"), (x,), (var,), label, at)


def _with_own_source(node: Node, uniforms: Collection[Var]) -> Iterator[Node]:
    """A take reads another element's value, so each element must have one."""
    if isinstance(node.operation, Take):
        source, index = node.args
        if source.is_known or source.base_var in uniforms:
            yield (copy := _copy(source, node.label, node.at))
            node = replace(node, args=(copy.results[0].whole(), index))
    yield node
