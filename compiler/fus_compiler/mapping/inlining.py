"""Puts a graph's calls in the place of the call that holds it, with names that stay unique."""

from collections.abc import Iterator, Mapping, Sequence

from fus_compiler.batch.reads import nested_calls, own_reads
from fus_compiler.mapping.views import compose
from fus_ir.dag import Apply, Call, Dag, ElementIndex, Elementwise, Graph, Operand, Use, Value
from fus_ir.diagnostics import Position
from fus_ir.types import View


def copy_call(source: Operand, result: Value, at: Position) -> Elementwise:
    return Elementwise(
        kind="elementwise",
        op="copy",
        id=f"{result.id}=",
        label="copy",
        args=(source,),
        results=(result,),
        at=at,
    )


def instantiate(
    graph: Graph, args: Sequence[Operand], results: Sequence[Value], prefix: str, at: Position
) -> list[Call]:
    """Calls that compute `results` from `args` as the graph does."""
    bound: dict[str, Operand] = {p.id: arg for p, arg in zip(graph.parameters, args, strict=True)}
    parameters = {parameter.id: parameter for parameter in graph.parameters}
    calls: list[Call] = []

    def renamed(value: Value) -> Value:
        return Value(id=prefix + value.id, dtype=value.dtype, shape=value.shape)

    def outside(operand: Operand) -> Operand:
        if not isinstance(operand, Use):
            return operand
        source = bound[operand.value]
        if operand.view is None:
            return source
        view: View | None = compose(source.view, operand.view) if source.view else operand.view
        if view is None:
            dense = renamed(parameters[operand.value])
            calls.append(copy_call(source, dense, at))
            bound[operand.value] = Use(value=dense.id)
            return outside(operand)
        return source.model_copy(update={"view": view})

    # A whole value that the graph computes and returns is computed straight into the result.
    returned = list(zip(graph.results, results, strict=True))
    destinations: Mapping[str, Value] = {
        operand.value: result
        for operand, result in returned
        if isinstance(operand, Use) and operand.view is None and operand.value not in parameters
    }
    for call in graph.calls:
        made = tuple(destinations.get(value.id) or renamed(value) for value in call.results)
        changes = {"id": prefix + call.id, "args": tuple(map(outside, call.args)), "results": made}
        calls.append(call.model_copy(update=changes))
        bound |= {old.id: Use(value=new.id) for old, new in zip(call.results, made, strict=True)}
    for operand, result in returned:
        if (source := outside(operand)) != Use(value=result.id):
            calls.append(copy_call(source, result, at))
    return calls


def body_of(call: Apply, dag: Dag) -> list[Call]:
    return instantiate(
        dag.functions[call.function], call.args, call.results, f"{call.id}/", call.at
    )


class Opener:
    """Replaces function calls of the main graph by their bodies, one after another."""

    def __init__(self, dag: Dag) -> None:
        self._dag = dag
        self._uniforms = {value.id for value in dag.main.values().values() if value.uniform}
        self.bodies: dict[str, list[Call]] = {}
        """Of the calls that have been opened, in that order."""
        self.closed = {call.id: call for call in dag.main.calls if isinstance(call, Apply)}

    def open(self, name: str) -> list[Call]:
        call = self.closed.pop(name)
        per_element = {value.id for value in call.results if not value.uniform}
        body = self.bodies[name] = []
        rows = call.results[0].rows if call.results else ()
        for inner in body_of(call, self._dag):
            ids = [value.id for value in inner.results]
            is_uniform = not per_element or (
                per_element.isdisjoint(ids) and self._is_uniform(inner)
            )
            if is_uniform or rows:
                self._uniforms.update(ids if is_uniform else ())
                extent = {"uniform": True} if is_uniform else {"rows": rows}
                results = tuple(v.model_copy(update=extent) for v in inner.results)
                inner = inner.model_copy(update={"results": results})
            if isinstance(inner, Apply):
                self.closed[inner.id] = inner
            body.append(inner)
        return body

    def _is_uniform(self, call: Call) -> bool:
        return self._uniforms.issuperset(own_reads(call, self._dag)) and not any(
            isinstance(inner, ElementIndex) for inner in nested_calls(call, self._dag)
        )

    def graph(self) -> Graph:
        main = self._dag.main
        return main.model_copy(update={"calls": tuple(self._spliced(main.calls))})

    def _spliced(self, calls: Sequence[Call]) -> Iterator[Call]:
        for call in calls:
            yield from self._spliced(self.bodies[call.id]) if call.id in self.bodies else [call]
