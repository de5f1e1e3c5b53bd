"""Checks all that `dag.py` promises and a JSON Schema cannot say.

A DAG that passes can be planned and lowered with no further check: every name is defined, every
view stays inside its value, and every call has the types that its kind demands.
"""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from fus_ir import limits
from fus_ir.call_rules import check_indices, check_primitive
from fus_ir.dag import (
    Apply,
    BatchCall,
    BatchReduce,
    BatchScan,
    Branch,
    Call,
    Combining,
    Constant,
    Dag,
    Extern,
    Graph,
    Lookup,
    Loop,
    Number,
    Operand,
    Size,
    Use,
    Value,
)
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.expectations import Steps, Type, check_view, expect, expect_count, refuse
from fus_ir.extent_rules import check_extents, reads_index
from fus_ir.size_rules import check_sizes
from fus_ir.types import BATCH_SIZE, DType

MAIN: Steps = ("main",)
DRAW_ARITY = {"normal": 0, "spd": 0, "between": 2, "near": 2}
_LARGEST_FLOATS = {DType.F32: 3.4028235e38, DType.F64: sys.float_info.max}
_ID = re.compile(r"%[0-9]+|[^\s/=%]+")
"""The compiler keeps `/`, `=`, `%` and spaces for the ids that it makes, which must be new."""


class GraphType(NamedTuple):
    parameters: list[Type]
    results: list[Type]


class Context(NamedTuple):
    """What a graph can name."""

    functions: dict[str, GraphType]
    headers: Mapping[str, str]
    sizes: Collection[str]


def verify_dag(dag: Dag) -> None:
    """Raises `Error` with the JSON path and the reason of the first fault."""
    check_sizes(dag)
    _check_names(dag)
    verify_graphs(dag)
    if dag.hash != (actual := content_hash(dag)):
        hint = f"write the file again with fus-parse, or set its hash to {actual}"
        raise Error(Diagnostic("this is not the hash of the file's content", "hash", hint=hint))


def verify_graphs(dag: Dag) -> None:
    """The rules that also hold for a DAG that the compiler derives, which no caller names."""
    # A function becomes callable only after its own check, which rules out recursion.
    context = Context({}, dag.headers, frozenset(dag.sizes))
    with_index: set[str] = set()
    for name, function in dag.functions.items():
        context.functions[name] = _check_graph(function, ("functions", name), context)
        if any(reads_index(call, with_index) for call in function.calls):
            with_index.add(name)
    _check_graph(dag.main, MAIN, context)
    check_extents(dag.main, MAIN, with_index)
    _check_outputs(dag)
    _check_draws(dag)


def is_c_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def content_hash(dag: Dag) -> str:
    """Defaults are left out, so a field that a later version adds changes no stored hash."""
    content = dag.model_dump(mode="json", exclude_defaults=True, exclude={"hash"})
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _check_names(dag: Dag) -> None:
    """Callers spell these in their code, so they are held to what a program could call them."""
    names: dict[Steps, str] = {("outputs", n): name for n, name in enumerate(dag.outputs)}
    for number, value in enumerate(dag.main.parameters):
        at = (*MAIN, "parameters", number)
        names[*at, "id"] = value.id
        names |= {(*at, "rows", n): size for n, size in enumerate(value.rows) if type(size) is str}
    for where, name in names.items():
        if not name.isidentifier():
            refuse(where, f"{name!r} is not a name that a program could use")
    for size in dag.sizes:
        length = dag.params.get(size, "0")
        if not re.fullmatch("0|[1-9][0-9]{0,18}", length) or int(length) > limits.TABLE_LENGTH:
            reason = f"a table's size is a whole number from 0 to {limits.TABLE_LENGTH}"
            refuse(("params", size), reason)


def _check_id(id: str, where: Steps) -> None:
    if not _ID.fullmatch(id):
        refuse(where, "an id is `%` and a number, or else text with no space, `/`, `=` or `%`")


def _check_outputs(dag: Dag) -> None:
    expect_count(("outputs",), dag.outputs, 1, or_more=True)
    expect_count(("outputs",), dag.outputs, len(dag.main.results))
    unclaimed = {value.id for call in dag.main.calls for value in call.results}
    firsts: dict[str, int] = {}
    for index, (name, result) in enumerate(zip(dag.outputs, dag.main.results, strict=True)):
        if firsts.setdefault(name, index) != index:
            refuse(("outputs", index), f"'{name}' is output twice")
        if not isinstance(result, Use) or result.view or result.value not in unclaimed:
            reason = "an output must be the whole result of a call, and no other output"
            refuse((*MAIN, "results", index), reason)
        unclaimed.remove(result.value)


def _check_draws(dag: Dag) -> None:
    shapes = {parameter.id: parameter.shape for parameter in dag.main.parameters}
    for name, draw in dag.draws.items():
        if name not in shapes:
            refuse(("draws", name), f"'{name}' is no input, uniform or table")
        shape, where = shapes[name], ("draws", name, "arguments")
        if draw.kind == "spd" and (len(shape) < 2 or shape[-1] != shape[-2]):
            refuse(("draws", name), f"spd needs square matrices, not the shape {list(shape)}")
        wanted = [Type(DType.F64, shape)] * DRAW_ARITY[draw.kind]
        expect(where, _operand_types(draw.arguments, where, {}), wanted)
        if draw.sizes:
            expect_count(("draws", name, "sizes"), draw.sizes, len(wanted))
        for index, size in enumerate(draw.sizes):
            if size is not None:
                _check_size(size, ("draws", name, "sizes", index), (BATCH_SIZE, *dag.sizes))


def _check_size(name: str, where: Steps, sizes: Collection[str]) -> None:
    if name not in sizes:
        refuse(where, f"'{name}' is not the size of a table that the program declares")


def _check_graph(graph: Graph, where: Steps, context: Context) -> GraphType:
    values: dict[str, Value] = {}

    def define(new_values: Sequence[Value], at: Steps) -> list[Type]:
        for index, value in enumerate(new_values):
            if value.id in values:
                refuse((*at, index, "id"), f"the value '{value.id}' is defined twice")
            _check_value(value, (*at, index), context, is_in_main=where == MAIN)
            values[value.id] = value
        return [Type(value.dtype, value.shape, value.rows) for value in new_values]

    parameters = define(graph.parameters, (*where, "parameters"))
    call_ids: set[str] = set()
    for index, call in enumerate(graph.calls):
        at = (*where, "calls", index)
        if call.id in call_ids:
            refuse((*at, "id"), f"two calls have the id '{call.id}'")
        _check_id(call.id, (*at, "id"))
        call_ids.add(call.id)
        if where != MAIN and (isinstance(call, BatchCall) or any(x.rows for x in call.results)):
            refuse(at, "only the main graph makes tables, and has calls across the batch")
        args = _operand_types(call.args, (*at, "args"), values)
        results = [Type(x.dtype, x.shape) for x in define(call.results, (*at, "results"))]
        _check_call(call, at, _as_taken(call, at, args, context), results, context)
    results = _operand_types(graph.results, (*where, "results"), values)
    if where != MAIN and any(result.rows for result in results):
        refuse((*where, "results"), "only the main graph gives tables")
    return GraphType(parameters, results)


def _check_value(value: Value, where: Steps, context: Context, is_in_main: bool) -> None:
    _check_id(value.id, (*where, "id"))
    if value.uniform and not is_in_main:
        refuse((*where, "uniform"), "only the main graph marks values as uniform")
    if value.uniform and value.rows:
        refuse((*where, "uniform"), "a table is not marked as uniform")
    for index, length in enumerate(value.rows):
        if isinstance(length, str):
            _check_size(length, (*where, "rows", index), context.sizes)


def _as_taken(call: Call, where: Steps, args: list[Type], context: Context) -> list[Type]:
    """The arguments' types, with one row in place of each table that is not taken whole."""
    whole = _whole_tables(call, context)
    rows = call.results[0].rows if call.results and not isinstance(call, BatchCall) else ()
    for index, (arg, operand) in enumerate(zip(args, call.args, strict=True)):
        if index not in whole and arg.rows not in ((), rows):
            reason = "so it must be looked up, or the call's results must have the same rows"
            refuse((*where, "args", index), f"this is {arg}, {reason}")
        if index in whole and operand.view and not isinstance(call, Lookup):
            refuse((*where, "args", index, "view"), "a table is passed to a graph with no view")
    return [arg if n in whole else Type(arg.dtype, arg.shape) for n, arg in enumerate(args)]


def _whole_tables(call: Call, context: Context) -> set[int]:
    """The numbers of the arguments that must be tables."""
    parameters: Sequence[Type | Value] = ()
    first = 0
    match call:
        case Lookup():
            return {0}
        case Apply(function=name) | Combining(function=name) if name in context.functions:
            parameters = context.functions[name].parameters
            first = -len(call.results) if isinstance(call, Combining) else 0
        case Branch():
            parameters, first = call.then.parameters, 1
        case Loop():
            parameters = call.body.parameters
    return {number for number, parameter in enumerate(parameters, first) if parameter.rows}


def _operand_types(
    operands: Sequence[Operand], where: Steps, values: Mapping[str, Value]
) -> list[Type]:
    return [_operand_type(operand, (*where, i), values) for i, operand in enumerate(operands)]


def _operand_type(operand: Operand, where: Steps, values: Mapping[str, Value]) -> Type:
    whole: Type
    if isinstance(operand, Constant):
        whole = _constant_type(operand, (*where, "data"))
    elif value := values.get(operand.value):
        whole = Type(value.dtype, value.shape, value.rows)
    else:
        refuse((*where, "value"), f"'{operand.value}' is not defined before this use")
    if operand.view is None:
        return whole
    check_view(operand.view, (*where, "view"), prod(whole.shape))
    return Type(whole.dtype, operand.view.shape, whole.rows)


def _constant_type(constant: Constant, where: Steps) -> Type:
    if constant.dtype.is_storage:
        refuse(where, f"no constant has the storage type {constant.dtype}")
    holds = _test_for(constant.dtype.real)
    for index, number in enumerate(constant.data):
        if not holds(number):
            refuse((*where, index), f"{json.dumps(number)} is not of type {constant.dtype}")
    parts = 2 if constant.dtype.is_complex else 1
    scalars = len(constant.data) // parts if constant.view else 1
    expect_count(where, constant.data, scalars * parts)
    return Type(constant.dtype, (scalars,) if constant.view else ())


@cache
def _test_for(dtype: DType) -> Callable[[Number], bool]:
    if dtype is DType.BOOL:
        return lambda number: isinstance(number, bool)
    if dtype.is_float:
        most = _LARGEST_FLOATS[dtype]
        return lambda number: (
            isinstance(number, str) or (type(number) is not bool and abs(number) <= most)
        )
    count = 1 << 8 * dtype.bytes
    least = 0 if dtype.is_unsigned else -count // 2
    return lambda number: type(number) is int and least <= number < least + count


def _check_call(
    call: Call, where: Steps, args: list[Type], results: list[Type], context: Context
) -> None:
    expect_count((*where, "results"), results, 1, or_more=True)
    match call:
        case BatchReduce() | BatchScan() if (call.op is None) == (call.function is None):
            refuse(where, "this call needs either an op or a function")
        case Apply():
            function = _function(call.function, where, context)
            expect((*where, "args"), args, function.parameters)
            expect((*where, "results"), results, function.results)
        case Combining(function=str(name)):
            expect((*where, "args"), args[: len(results)], results)
            if _function(name, where, context) != (results + args, results):
                reason = "must take the earlier values, then all arguments, and give the results"
                refuse((*where, "function"), f"'{name}' {reason}")
        case Extern():
            if not is_c_identifier(call.function):
                refuse((*where, "function"), f"{call.function!r} is not a C identifier")
            if call.header not in context.headers:
                refuse((*where, "header"), f"'{call.header}' is not among the headers")
        case Branch():
            expect((*where, "args"), args[:1], [Type(DType.BOOL)])
            wanted = GraphType(args[1:], results)
            _expect_graph(call.then, (*where, "then"), wanted, context)
            _expect_graph(call.otherwise, (*where, "otherwise"), wanted, context)
        case Loop():
            expect_count((*where, "args"), args, 1 + len(results), or_more=True)
            check_indices(args[:1], (*where, "args"), first=0, shape=())
            expect((*where, "results"), results, args[1 : 1 + len(results)])
            wanted = GraphType(args, [Type(DType.BOOL), *results])
            _expect_graph(call.body, (*where, "body"), wanted, context)
        case _:
            expect_count((*where, "results"), results, 1)
            check_primitive(call, where, args, results[0])
            if isinstance(call, Size) and call.name != BATCH_SIZE:
                _check_size(call.name, (*where, "name"), context.sizes)


def _function(name: str, where: Steps, context: Context) -> GraphType:
    if name not in context.functions:
        reason = f"'{name}' is not among the functions defined before this call"
        refuse((*where, "function"), reason)
    return context.functions[name]


def _expect_graph(graph: Graph, where: Steps, wanted: GraphType, context: Context) -> None:
    found = _check_graph(graph, where, context)
    expect((*where, "parameters"), found.parameters, wanted.parameters)
    expect((*where, "results"), found.results, wanted.results)
