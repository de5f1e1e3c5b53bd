"""Writes `check.cpp` from a DAG alone, and says how large its checks and benchmarks are."""

from dataclasses import dataclass

from fus_compiler.emit.externs import extern_source, with_own_lines
from fus_compiler.emit.interface import Port, c_string, ports
from fus_compiler.emit.reference import reference_functions, wide_type
from fus_compiler.emit.spelling import literal
from fus_compiler.emit.templating import render
from fus_compiler.library.primitives import constant_array
from fus_ir.dag import Dag, Draw
from fus_ir.types import DType

# A prime count leaves a partial block, whatever the size of a block.
DISTINCT_COUNTS = (67, 257, 1031, 4099)
CHECK_COUNTS = (257, 1031, 4099, 16411, 65537)
# In flops and bytes. Each keeps its part of a check to about a second on one core.
REFERENCE_BUDGET = 30_000_000
KERNEL_BUDGET = 300_000_000
BENCH_TRAFFIC_BYTES = 2**30


@dataclass(frozen=True)
class Sizes:
    """Numbers of elements."""

    distinct: int
    """How many are drawn. A larger batch repeats them."""
    check_n: int
    bench_n: int
    """On a GPU."""


def default_sizes(dag: Dag) -> Sizes:
    element_bytes = max(1, sum(port.bytes(1) - port.bytes(0) for port in ports(dag)))
    cost = element_bytes + sum(call.flops for call in dag.main.calls)

    def most(counts: tuple[int, ...], budget: int) -> int:
        return max((count for count in counts if count * cost <= budget), default=counts[0])

    return Sizes(
        distinct=most(DISTINCT_COUNTS, REFERENCE_BUDGET),
        check_n=most(CHECK_COUNTS, KERNEL_BUDGET),
        bench_n=max(1, BENCH_TRAFFIC_BYTES // element_bytes),
    )


def checker_source(dag: Dag, symbol: str, header: str) -> str:
    source = render(
        "check.cpp",
        name=c_string(dag.name),
        symbol=symbol,
        header=header,
        ports=ports(dag),
        arrays=[_array_fields(port, dag.draws) for port in ports(dag)],
        externs=extern_source(dag),
        functions=reference_functions(dag),
        sizes=default_sizes(dag),
        wide_type=wide_type,
    )
    return with_own_lines(source)


def _array_fields(port: Port, draws: dict[str, Draw]) -> list[str]:
    """The initialisers of a `fus::check::Array`."""
    value = port.value
    roles = ("output", "uniform_output") if port.is_output else ("input", "uniform")
    fields = [
        c_string(port.name),
        f"Role::{roles[value.uniform]}",
        f"Type::{'boolean' if value.dtype is DType.BOOL else value.dtype}",
        _braced(list(map(str, value.shape))),
    ]
    if not port.is_output and (draw := draws.get(port.name)):
        fields.append(f"Draw::{draw.kind}")
        for argument in draw.arguments:
            entries = constant_array(argument).ravel().tolist()
            fields.append(_braced([literal(entry, DType.F64) for entry in entries]))
    return fields


def _braced(items: list[str]) -> str:
    return "{" + ", ".join(items) + "}"
