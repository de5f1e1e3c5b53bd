"""Turns simplified bodies into the DAG's graphs: names everything, and makes captures parameters.

Names depend only on the order of the nodes, so equal programs give equal files.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from fus_compiler.frontend import operations
from fus_compiler.frontend.graph import Body, Node, Tensor, Var
from fus_compiler.frontend.layout import Layout
from fus_compiler.frontend.source import LimitFault, Place
from fus_ir import dag, limits
from fus_ir.diagnostics import Position


def constant(x: Tensor) -> dag.Constant:
    array = x.compact_array
    parts = array.flatten().view(x.dtype.real.numpy_name)
    numbers = [n if math.isfinite(n) else str(n) for n in parts.tolist()]
    layout = Layout.dense(array.shape).broadcast(x.shape)
    return dag.Constant(dtype=x.dtype, data=tuple(numbers), view=layout.view() if x.shape else None)


def check_constants(scalars_so_far: int, at: Place | None) -> None:
    if scalars_so_far > (limit := limits.ALL_CONSTANT_SCALARS):
        message = f"the constants hold more than {limit:,} scalars, counted at each use"
        raise LimitFault(message, at, "pass a large array as a `uniform` or a `table`")


def _namer() -> Callable[[str | None], str]:
    """`P`, `P.1`, `P.2`, and `%0`, `%1` for what has no name."""
    uses = Counter[str | None]()

    def fresh(name: str | None) -> str:
        earlier = uses[name]
        uses[name] += 1
        return f"%{earlier}" if name is None else f"{name}.{earlier}" if earlier else name

    return fresh


class Exporter:
    def __init__(self, constant_scalars: int = 0) -> None:
        """`constant_scalars` are those that the DAG holds outside its graphs."""
        self.functions: dict[str, dag.Graph] = {}
        self.headers: dict[str, str] = {}
        self.lines: dict[str, dict[int, str]] = {}
        self._function_names: dict[Body, str] = {}
        self._fresh_function_name = _namer()
        self._constant_scalars = constant_scalars
        self._at: Place | None = None

    def graph(
        self,
        body: Body,
        captures: Sequence[Var] = (),
        uniforms: Collection[Var] = (),
        depth: int = 0,
    ) -> dag.Graph:
        """`uniforms` is given for the main graph alone."""
        values: dict[Var, dag.Value] = {}
        fresh_value_id, fresh_call_id = _namer(), _namer()

        def define(var: Var) -> dag.Value:
            id, uniform = fresh_value_id(var.name), var in uniforms
            values[var] = dag.Value(
                id=id, dtype=var.dtype, shape=var.shape, uniform=uniform, rows=var.rows
            )
            return values[var]

        def operand(x: Tensor) -> dag.Operand:
            if not isinstance(x.base, Var):
                self._constant_scalars += x.compact_array.size
                check_constants(self._constant_scalars, self._at)
                return constant(x)
            return dag.Use(value=values[x.base].id, view=None if x.whole_var else x.layout.view())

        parameters = [define(var) for var in (*body.parameters, *captures)]
        calls = []
        for node in body.nodes:
            self._at = node.at
            captured = list(dict.fromkeys(var for inner in node.bodies for var in inner.captures))
            common = {
                "id": fresh_call_id(_call_name(node)),
                "label": node.label,
                "args": tuple(map(operand, (*node.args, *(var.whole() for var in captured)))),
                "results": tuple(map(define, node.results)),
                "at": self._position(node.at),
                "flops": node.flops,
            }
            calls.append(self._call(node, captured, common, depth))
        results = tuple(map(operand, body.results))
        return dag.Graph(parameters=tuple(parameters), calls=tuple(calls), results=results)

    def _call(
        self, node: Node, captured: list[Var], common: dict[str, Any], depth: int
    ) -> dag.Call:
        def inner(body: Body) -> dag.Graph:
            if depth == limits.NESTED_GRAPHS:
                message = f"run-time branches and loops nest more than {depth} deep here"
                raise LimitFault(message, node.at, "move the inner ones into a function")
            return self.graph(body, captured, depth=depth + 1)

        match node.operation:
            case operations.Elementwise(op):
                return dag.Elementwise(kind="elementwise", op=op, **common)
            case operations.Contract():
                return dag.Contract(kind="contract", **common)
            case operations.Reduce(reduction):
                return dag.Reduce(kind="reduce", op=reduction, **common)
            case operations.Assemble(boxes):
                whole = Layout.dense(node.results[0].shape)
                regions = tuple(whole.selected(box).view() for box in boxes)
                return dag.Assemble(kind="assemble", regions=regions, **common)
            case operations.Gather(checked):
                return dag.Gather(kind="gather", checked=checked, **common)
            case operations.Scatter(region, checked):
                return dag.Scatter(kind="scatter", region=region.view(), checked=checked, **common)
            case operations.Apply(name, body):
                return dag.Apply(kind="apply", function=self._function(name, body), **common)
            case operations.Extern(name, header, declared_at):
                self.headers[header.stored_path] = header.text
                return dag.Extern(
                    kind="extern",
                    function=name,
                    header=header.stored_path,
                    declared_at=self._position(declared_at),
                    **common,
                )
            case operations.Branch(then, other):
                return dag.Branch(kind="branch", then=inner(then), otherwise=inner(other), **common)
            case operations.Loop(body):
                return dag.Loop(kind="loop", body=inner(body), **common)
            case operations.Size(name):
                return dag.Size(kind="size", name=name, **common)
            case operations.ElementIndex():
                return dag.ElementIndex(kind="index", **common)
            case operations.Lookup(checked):
                return dag.Lookup(kind="lookup", checked=checked, **common)
        return self._batch_call(node.operation, common)

    def _batch_call(self, operation: operations.BatchOperation, common: dict[str, Any]) -> dag.Call:
        match operation:
            case operations.Take():
                return dag.Take(kind="take", **common)
            case operations.BatchReduce(by):
                return dag.BatchReduce(kind="batch_reduce", **self._combining(by), **common)
            case operations.BatchScan(by):
                return dag.BatchScan(kind="batch_scan", **self._combining(by), **common)
            case operations.BatchSort(op):
                return dag.BatchSort(kind="batch_sort", op=op, **common)
            case operations.BatchFilter():
                return dag.BatchFilter(kind="batch_filter", **common)
            case operations.BatchScatter(reduction):
                return dag.BatchScatter(kind="batch_scatter", op=reduction, **common)

    def _combining(self, by: str | operations.Apply) -> dict[str, Any]:
        return {"op": by} if isinstance(by, str) else {"function": self._function(by.name, by.body)}

    def _function(self, name: str, body: Body) -> str:
        if body not in self._function_names:
            function = self.graph(body, body.captures)
            self._function_names[body] = self._fresh_function_name(name)
            self.functions[self._function_names[body]] = function
        return self._function_names[body]

    def _position(self, at: Place) -> Position:
        self.lines.setdefault(at.source.stored_path, {}).setdefault(at.line, at.line_text)
        return Position(file=at.source.stored_path, line=at.line, column=at.column)


def _call_name(node: Node) -> str:
    match node.operation:
        case (
            operations.Elementwise(name)
            | operations.Reduce(name)
            | operations.Apply(name)
            | operations.Extern(name)
        ):
            return name
    if isinstance(node.operation, operations.BatchOperation):
        return node.label.replace(".", "_")
    return type(node.operation).__name__.lower()
