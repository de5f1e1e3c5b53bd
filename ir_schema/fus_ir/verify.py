"""Checks all that `dag.py` promises and a JSON Schema cannot say.

A DAG that passes can be planned and lowered with no further check: every name is defined, every
view stays inside its value, and every call has the types that its kind demands.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple, NoReturn

from fus_ir.dag import (
    Apply,
    Assemble,
    Branch,
    Call,
    Constant,
    Contract,
    Dag,
    Elementwise,
    Extern,
    Gather,
    Graph,
    Loop,
    Number,
    Operand,
    Reduce,
    Scatter,
    Use,
    Value,
)
from fus_ir.diagnostics import Diagnostic, Error, json_path
from fus_ir.signatures import SIGNATURES, fits_signature
from fus_ir.types import DType, Shape, View, type_name

Steps = tuple[str | int, ...]
"""A JSON path."""

MAIN: Steps = ("main",)
_INDEX_TYPES = (DType.I32, DType.I64)
DRAW_ARITY = {"normal": 0, "spd": 0, "between": 2, "near": 2}


class Type(NamedTuple):
    dtype: DType
    shape: Shape = ()

    def __str__(self) -> str:
        return type_name(self.dtype, self.shape)


class GraphType(NamedTuple):
    parameters: list[Type]
    results: list[Type]


class Callees(NamedTuple):
    functions: dict[str, GraphType]
    headers: Mapping[str, str]


def verify_dag(dag: Dag) -> None:
    """Raises `Error` with the JSON path and the reason of the first fault."""
    # A function becomes callable only after its own check, which rules out recursion.
    callees = Callees({}, dag.headers)
    for name, function in dag.functions.items():
        callees.functions[name] = _check_graph(function, ("functions", name), callees)
    _check_graph(dag.main, MAIN, callees)
    _check_outputs(dag)
    _check_draws(dag)
    if dag.hash != (actual := content_hash(dag)):
        hint = f"write the file again with fus-parse, or set its hash to {actual}"
        raise Error(Diagnostic("this is not the hash of the file's content", "hash", hint=hint))


def is_c_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def content_hash(dag: Dag) -> str:
    """Defaults are left out, so a field that a later version adds changes no stored hash."""
    content = dag.model_dump(mode="json", exclude_defaults=True, exclude={"hash"})
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _refuse(where: Steps, reason: str) -> NoReturn:
    raise Error(Diagnostic(reason, json_path(*where)))


def _expect(where: Steps, found: Sequence[Type], wanted: Sequence[Type]) -> None:
    """Compares the list at `where` with the types that it must have."""
    _expect_count(where, found, len(wanted))
    for index, (is_, must_be) in enumerate(zip(found, wanted, strict=True)):
        if is_ != must_be:
            _refuse((*where, index), f"this is {is_}, but must be {must_be}")


def _expect_count(where: Steps, found: Sequence[object], count: int, or_more: bool = False) -> None:
    if len(found) < count or (len(found) > count and not or_more):
        wanted = f"at least {count}" if or_more else count
        _refuse(where, f"the length of this list is {len(found)}, but must be {wanted}")


def _check_outputs(dag: Dag) -> None:
    _expect_count(("outputs",), dag.outputs, len(dag.main.results))
    unclaimed = {value.id for call in dag.main.calls for value in call.results}
    for index, (name, result) in enumerate(zip(dag.outputs, dag.main.results, strict=True)):
        if name in dag.outputs[:index]:
            _refuse(("outputs", index), f"'{name}' is output twice")
        if not isinstance(result, Use) or result.view or result.value not in unclaimed:
            reason = "an output must be the whole result of a call, and no other output"
            _refuse((*MAIN, "results", index), reason)
        unclaimed.remove(result.value)


def _check_draws(dag: Dag) -> None:
    shapes = {parameter.id: parameter.shape for parameter in dag.main.parameters}
    for name, draw in dag.draws.items():
        if name not in shapes:
            _refuse(("draws", name), f"'{name}' is no input or uniform")
        shape, where = shapes[name], ("draws", name, "arguments")
        if draw.kind == "spd" and (len(shape) < 2 or shape[-1] != shape[-2]):
            _refuse(("draws", name), f"spd needs square matrices, not the shape {list(shape)}")
        wanted = [Type(DType.F64, shape)] * DRAW_ARITY[draw.kind]
        _expect(where, _operand_types(draw.arguments, where, {}), wanted)


def _check_graph(graph: Graph, where: Steps, callees: Callees) -> GraphType:
    values: dict[str, Value] = {}

    def define(new_values: Sequence[Value], at: Steps) -> list[Type]:
        for index, value in enumerate(new_values):
            if value.id in values:
                _refuse((*at, index, "id"), f"the value '{value.id}' is defined twice")
            if value.uniform and where != MAIN:
                _refuse((*at, index, "uniform"), "only the main graph marks values as uniform")
            values[value.id] = value
        return [Type(value.dtype, value.shape) for value in new_values]

    parameters = define(graph.parameters, (*where, "parameters"))
    call_ids: set[str] = set()
    for index, call in enumerate(graph.calls):
        at = (*where, "calls", index)
        if call.id in call_ids:
            _refuse((*at, "id"), f"two calls have the id '{call.id}'")
        call_ids.add(call.id)
        args = _operand_types(call.args, (*at, "args"), values)
        _check_call(call, at, args, define(call.results, (*at, "results")), callees)
        if where == MAIN:
            _check_uniformity(call, at, values)
    return GraphType(parameters, _operand_types(graph.results, (*where, "results"), values))


def _check_uniformity(call: Call, where: Steps, values: Mapping[str, Value]) -> None:
    varying = next((name for name in call.reads if not values[name].uniform), None)
    for index, result in enumerate(call.results):
        at = (*where, "results", index, "uniform")
        if result.uniform and varying is not None:
            _refuse(at, f"'{result.id}' cannot be uniform: '{varying}' differs between elements")
        if result.uniform != (first := call.results[0]).uniform:
            _refuse(at, f"'{result.id}' and '{first.id}' must both be uniform, or neither")


def _operand_types(
    operands: Sequence[Operand], where: Steps, values: Mapping[str, Value]
) -> list[Type]:
    return [_operand_type(operand, (*where, i), values) for i, operand in enumerate(operands)]


def _operand_type(operand: Operand, where: Steps, values: Mapping[str, Value]) -> Type:
    whole: Type
    if isinstance(operand, Constant):
        whole = _constant_type(operand, (*where, "data"))
    elif value := values.get(operand.value):
        whole = Type(value.dtype, value.shape)
    else:
        _refuse((*where, "value"), f"'{operand.value}' is not defined before this use")
    if operand.view is None:
        return whole
    _check_view(operand.view, (*where, "view"), prod(whole.shape))
    return Type(whole.dtype, operand.view.shape)


def _constant_type(constant: Constant, where: Steps) -> Type:
    if constant.dtype.is_storage:
        _refuse(where, f"no constant has the storage type {constant.dtype}")
    for index, number in enumerate(constant.data):
        if not _holds(constant.dtype.real, number):
            _refuse((*where, index), f"{json.dumps(number)} is not of type {constant.dtype}")
    parts = 2 if constant.dtype.is_complex else 1
    scalars = len(constant.data) // parts if constant.view else 1
    _expect_count(where, constant.data, scalars * parts)
    return Type(constant.dtype, (scalars,) if constant.view else ())


def _holds(dtype: DType, number: Number) -> bool:
    if isinstance(number, bool) or dtype is DType.BOOL:
        return isinstance(number, bool) and dtype is DType.BOOL
    count = 1 << 8 * dtype.bytes
    least = 0 if dtype.is_unsigned else -count // 2
    return dtype.is_float or (isinstance(number, int) and least <= number < least + count)


def _check_view(view: View, where: Steps, size: int) -> None:
    if 0 in view.shape:
        return
    lowest = highest = view.offset
    for length, stride in zip(view.shape, view.strides, strict=True):
        if stride < 0:
            lowest += (length - 1) * stride
        else:
            highest += (length - 1) * stride
    if lowest < 0 or highest >= size:
        _refuse(where, f"this view reaches scalars {lowest} to {highest}, but there are {size}")


def _check_call(
    call: Call, where: Steps, args: list[Type], results: list[Type], callees: Callees
) -> None:
    match call:
        case Apply():
            if call.function not in callees.functions:
                reason = f"'{call.function}' is not among the functions defined before this call"
                _refuse((*where, "function"), reason)
            _expect((*where, "args"), args, callees.functions[call.function].parameters)
            _expect((*where, "results"), results, callees.functions[call.function].results)
        case Extern():
            if not is_c_identifier(call.function):
                _refuse((*where, "function"), f"{call.function!r} is not a C identifier")
            if call.header not in callees.headers:
                _refuse((*where, "header"), f"'{call.header}' is not among the headers")
            _expect_count((*where, "results"), results, 1, or_more=True)
            if any(0 in type.shape for type in (*args, *results)):
                _refuse(where, "C++ has no empty arrays, so an extern call cannot pass one")
        case Branch():
            _expect((*where, "args"), args[:1], [Type(DType.BOOL)])
            wanted = GraphType(args[1:], results)
            _expect_graph(call.then, (*where, "then"), wanted, callees)
            _expect_graph(call.otherwise, (*where, "otherwise"), wanted, callees)
        case Loop():
            _expect_count((*where, "args"), args, 1 + len(results), or_more=True)
            _check_indices(args[:1], (*where, "args"), first=0, shape=())
            _expect((*where, "results"), results, args[1 : 1 + len(results)])
            wanted = GraphType(args, [Type(DType.BOOL), *results])
            _expect_graph(call.body, (*where, "body"), wanted, callees)
        case _:
            _expect_count((*where, "results"), results, 1)
            _check_primitive(call, where, args, results[0])


def _expect_graph(graph: Graph, where: Steps, wanted: GraphType, callees: Callees) -> None:
    found = _check_graph(graph, where, callees)
    _expect((*where, "parameters"), found.parameters, wanted.parameters)
    _expect((*where, "results"), found.results, wanted.results)


def _check_primitive(
    call: Elementwise | Contract | Reduce | Assemble | Gather | Scatter,
    where: Steps,
    args: list[Type],
    result: Type,
) -> None:
    at_args = (*where, "args")
    match call:
        case Elementwise():
            _expect_count(at_args, args, SIGNATURES[call.op].arity)
            _expect(at_args, args, [Type(arg.dtype, result.shape) for arg in args])
            dtypes = [arg.dtype for arg in args]
            if not fits_signature(call.op, dtypes, result.dtype):
                _refuse(where, f"{call.op} cannot take {', '.join(dtypes)} and give {result.dtype}")
        case Contract():
            _expect_count(at_args, args, 2)
            summed = args[0].shape[len(result.shape) :]
            _expect(at_args, args, [Type(result.dtype, result.shape + summed)] * 2)
            if not fits_signature("multiply", [result.dtype] * 2, result.dtype):
                _refuse(where, f"a contraction cannot be of type {result.dtype}")
        case Reduce():
            _check_reduce(call, where, args, result)
        case Assemble():
            _expect(at_args, args, [Type(result.dtype, region.shape) for region in call.regions])
            for index, region in enumerate(call.regions):
                _check_view(region, (*where, "regions", index), prod(result.shape))
            if (gap := _first_gap(call.regions, result.shape)) is not None:
                _refuse((*where, "regions"), f"no region covers scalar {gap} of the result")
        case Gather():
            _expect_count(at_args, args, 2, or_more=True)
            _expect(at_args, args[:1], [Type(result.dtype, args[0].shape)])
            _check_indexed(args[0].shape, (*at_args, 0), result.shape, len(args) - 1)
            _check_indices(args, at_args, first=1, shape=result.shape)
        case Scatter():
            _expect_count(at_args, args, 3, or_more=True)
            _expect(at_args, args[:2], [result, Type(result.dtype, args[1].shape)])
            _check_view(call.region, (*where, "region"), prod(result.shape))
            _check_indexed(call.region.shape, (*where, "region"), args[1].shape, len(args) - 2)
            _check_indices(args, at_args, first=2, shape=args[1].shape)


def _check_reduce(call: Reduce, where: Steps, args: list[Type], result: Type) -> None:
    _expect_count((*where, "args"), args, 1)
    dtype, reduced = args[0].dtype, args[0].shape[len(result.shape) :]
    _expect((*where, "args"), args, [Type(dtype, result.shape + reduced)])
    match call.op:
        case "argmin" | "argmax":
            fits = result.dtype in _INDEX_TYPES and fits_signature("less", [dtype] * 2, DType.BOOL)
        case "any" | "all":
            fits = result.dtype is dtype is DType.BOOL
        case "sum" | "prod":
            fits = fits_signature("add", [dtype] * 2, result.dtype)
        case "min" | "max":
            fits = fits_signature("minimum", [dtype] * 2, result.dtype)
    if not fits:
        _refuse(where, f"{call.op} cannot take {dtype} and give {result.dtype}")
    if 0 in reduced and call.op in ("min", "max", "argmin", "argmax"):
        _refuse((*where, "args", 0), f"{call.op} of no entries has no value")


def _check_indexed(found: Shape, where: Steps, leading: Shape, indices: int) -> None:
    if found[:-indices] != leading or len(found) < indices:
        reason = f"this shape is {list(found)}, but must be {list(leading)} and then {indices} more"
        _refuse(where, f"{reason}: an axis for each index")


def _check_indices(args: list[Type], where: Steps, first: int, shape: Shape) -> None:
    for index, arg in enumerate(args[first:], first):
        if arg.dtype not in _INDEX_TYPES or arg.shape != shape:
            wanted = f"{Type(DType.I32, shape)} or {Type(DType.I64, shape)}"
            _refuse((*where, index), f"this is {arg}, but must be {wanted}")


@lru_cache(maxsize=256)
def _first_gap(regions: tuple[View, ...], shape: Shape) -> int | None:
    """The first scalar that none of `regions`, which are in bounds, writes."""
    if View.dense(shape) in regions:
        return None
    written = bytearray(prod(shape))
    for region in regions:
        axes = zip(region.shape, region.strides, strict=True)
        for steps in product(*([i * stride for i in range(length)] for length, stride in axes)):
            written[region.offset + sum(steps)] = 1
    return written.index(0) if 0 in written else None
