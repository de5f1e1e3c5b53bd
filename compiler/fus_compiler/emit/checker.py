"""Writes `check.cpp` from a DAG alone, and says how large its checks are."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fus_compiler.chunking.reach import is_batch_wide
from fus_compiler.emit.externs import extern_source, with_own_lines
from fus_compiler.emit.interface import Port, c_string, ports
from fus_compiler.emit.reference import Module
from fus_compiler.emit.reference_steps import Step, reference_steps
from fus_compiler.emit.reference_values import braced, c_extent, c_length
from fus_compiler.emit.spelling import literal
from fus_compiler.emit.templating import render
from fus_compiler.library.primitives import constant_array
from fus_ir.dag import (
    BatchCall,
    BatchReduce,
    BatchScan,
    BatchScatter,
    BatchSort,
    Combining,
    Dag,
    Draw,
    Value,
)
from fus_ir.types import BATCH_SIZE, DType

# A prime count leaves a partial block, whatever the size of a block.
DISTINCT_COUNTS = (67, 257, 1031, 4099)
CHECK_COUNTS = (257, 1031, 4099, 16411, 65537)
# In flops and bytes. Each keeps its part of a check to about a second on one core.
REFERENCE_BUDGET = 30_000_000
KERNEL_BUDGET = 300_000_000


@dataclass(frozen=True)
class Counts:
    """Numbers of elements."""

    distinct: int | None
    """How many are drawn, if a larger batch may repeat them."""
    check_n: int


def default_counts(dag: Dag) -> Counts:
    element_bytes = sum(port.value.bytes for port in ports(dag) if not port.value.uniform)
    cost = element_bytes + sum(call.flops for call in dag.main.calls)

    def most(counts: tuple[int, ...], budget: int) -> int:
        return max((count for count in counts if count * cost <= budget), default=counts[0])

    # Repeats would give other results across the batch, and keep a table's rows in the cache.
    if is_batch_wide(dag) or any(value.rows for value in dag.main.parameters):
        return Counts(None, most(CHECK_COUNTS, REFERENCE_BUDGET))
    return Counts(most(DISTINCT_COUNTS, REFERENCE_BUDGET), most(CHECK_COUNTS, KERNEL_BUDGET))


def drawing_hint(dag: Dag) -> str | None:
    """What to say when drawn data puts an index out of range."""
    integers = (value for value in dag.main.parameters if value.dtype.reads_as.is_integer)
    undrawn = [value.id for value in integers if value.id not in dag.draws]
    if not undrawn:
        return None
    example = f"draw {undrawn[0]} as between(0, {next(iter(dag.sizes), 'length')});"
    return (
        f"no `draw` statement names {' or '.join(undrawn)}, and a drawn integer may be anything; "
        f"an index needs one like `{example}`"
    )


def checker_source(dag: Dag, symbol: str, header: str) -> str:
    steps, module, its_ports = reference_steps(dag), Module(dag), ports(dag)
    arrays = {port.value.id: _port_fields(port, dag) for port in its_ports}
    for value in (value for step in steps for value in step.writes if value.id not in arrays):
        arrays[value.id] = _array_fields(value.id, "intermediate", value, dag)
    numbers = {id_: number for number, id_ in enumerate(arrays)}
    source = render(
        "check.cpp",
        name=c_string(dag.name),
        symbol=symbol,
        header=header,
        ports=its_ports,
        table_sizes=braced(braced(_size_fields(size, dag)) for size in dag.sizes),
        each_size=", ".join(f"sizes[{number}]" for number in range(1 + len(dag.sizes))),
        arrays=list(map(braced, arrays.values())),
        steps=[braced(_step_fields(step, numbers, module)) for step in steps],
        externs=extern_source(dag),
        functions=module.definitions,
        counts=default_counts(dag),
        hint=c_string(drawing_hint(dag) or ""),
    )
    return with_own_lines(source)


# ---- The initialisers of the structs in `fus_check.h`


def _size_fields(size: str, dag: Dag) -> list[str]:
    stated = dag.params.get(size, "")
    return [c_string(size), str(int(stated)) if re.fullmatch("[0-9]{1,18}", stated) else "-1"]


def _array_fields(name: str, role: str, value: Value, dag: Dag) -> list[str]:
    type_ = "boolean" if value.dtype is DType.BOOL else value.dtype
    extent = c_extent(value.extent, dag)
    return [c_string(name), f"Role::{role}", f"Type::{type_}", extent, braced(value.shape)]


def _port_fields(port: Port, dag: Dag) -> list[str]:
    fields = _array_fields(port.name, "output" if port.is_output else "argument", port.value, dag)
    if port.kept is not None:
        return [*fields, "{}", str(port.kept)]
    if not port.is_output and (draw := dag.draws.get(port.name)):
        return [*fields, braced([f"Draw::{draw.kind}", *_bounds(draw, port.value.dtype, dag)])]
    return fields


def _bounds(draw: Draw, dtype: DType, dag: Dag) -> Iterator[str]:
    """They hold for both parts of a complex number, but the value that it is `near` is real."""
    for number, argument in enumerate(draw.arguments):
        parts = constant_array(argument).ravel()
        if (parts == parts[0]).all():  # The drawing repeats what it is given.
            parts = parts[:1]
        if dtype.is_complex:
            imaginary = np.zeros_like(parts) if (draw.kind, number) == ("near", 0) else parts
            parts = np.stack([parts, imaginary], axis=-1).ravel()
        size = draw.sizes[number] if draw.sizes else None
        numbers = braced(literal(part, DType.F64) for part in parts.tolist())
        yield braced([numbers] if size is None else [numbers, c_length(size, dag)])


def _step_fields(step: Step, numbers: Mapping[str, int], module: Module) -> list[str]:
    kind, op, function = "map", None, None
    if isinstance(call := step.calls[0], BatchCall):
        kind = call.op if isinstance(call, BatchSort) else call.kind.removeprefix("batch_")
        op = call.op if isinstance(call, BatchReduce | BatchScan | BatchScatter) else None
        if isinstance(call, Combining) and call.function:
            function = module.function_names[call.function]
    else:
        rows = "element" if step.extent == (BATCH_SIZE,) else "row" if step.extent else "uniform"
        function = module.define(rows, step.graph)
    return [
        f"Kind::{kind}",
        f"Op::{op or 'none'}",
        c_extent(step.extent, module.dag),
        braced(numbers[value.id] for value in step.reads),
        braced(numbers[value.id] for value in step.writes),
        f"untyped<{function}>" if function else "nullptr",
    ]
