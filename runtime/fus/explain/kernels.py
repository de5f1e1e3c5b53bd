"""Takes one mapped kernel, and gives its source lines and its figures in words."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from fus.explain.passes import seconds_of
from fus.explain.wording import clipped, counted, duration, printable, size
from fus_compiler.batch.reads import BATCH, extent_of
from fus_compiler.mapping.cost import Mapping, table_bytes, traffic_bytes
from fus_compiler.mapping.steps import Body
from fus_compiler.simd.mapping import SimdMapping
from fus_ir.dag import Dag


@dataclass(frozen=True)
class Line:
    place: str
    """Its number; and its file, if the program has several."""
    text: str
    calls: str


def source_lines(body: Body, dag: Dag, with_files: bool) -> list[Line]:
    labels: dict[tuple[str, int], Counter[str]] = {}
    for call in body.calls:
        labels.setdefault((call.at.file, call.at.line), Counter())[call.label] += 1
    return [
        Line(
            place=printable(f"{file}:{line}" if with_files else str(line)),
            text=clipped(printable(dag.lines[file][line].strip()), 200),
            calls=", ".join(label + f" x{n}" * (n > 1) for label, n in counts.items()),
        )
        for (file, line), counts in sorted(labels.items())
    ]


def flops(body: Body) -> int:
    """For each element, less the work on uniforms, which a kernel may repeat but need not."""
    return sum(call.flops for call in body.calls if extent_of(call))


def occupancy(kernel: Mapping) -> float:
    return kernel.resident_blocks * kernel.block.threads / kernel.device.threads_per_sm


def occupancy_limit(kernel: Mapping) -> str:
    """What would, by itself, allow no more resident blocks."""

    def binds(shared_bytes: int, registers: int) -> bool:
        blocks = kernel.device.resident_blocks(kernel.block.threads, shared_bytes, registers)
        return blocks == kernel.resident_blocks

    if binds(0, 1):
        is_blocks = kernel.resident_blocks == kernel.device.blocks_per_sm
        return f"the device's most {'blocks' if is_blocks else 'threads'}"
    limits = {
        "registers": binds(0, kernel.registers),
        "shared memory": binds(kernel.allocation.shared_bytes, 1),
    }
    return " and ".join(name for name, is_binding in limits.items() if is_binding)


def facts(kernel: Mapping | SimdMapping, batch: int, repeated: Collection[str]) -> dict[str, str]:
    """`repeated` are the values that several kernels compute."""
    body = kernel.body
    read_bytes = sum(value.bytes for value in body.imports if not value.uniform)
    read_bytes += table_bytes(body, "lookup")
    written_bytes = traffic_bytes(body) - read_bytes
    work = f"{read_bytes:,} B read, {written_bytes:,} B written, {flops(body):,} flops"
    rows = {} if body.once else {"per element" if body.extent == BATCH else "per row": work}
    if again := sum(call.results[0].id in repeated for call in body.calls):
        rows["repeats"] = f"{counted(again, 'call')} that another kernel has too, to save traffic"
    if body.totals:
        rows["also"] = "takes the totals that a later scan or filter starts from"
    return rows | (_gpu_facts(kernel, batch) if isinstance(kernel, Mapping) else _cpu_facts(kernel))


def _gpu_facts(kernel: Mapping, batch: int) -> dict[str, str]:
    (threads, elements), wanted = kernel.block, kernel.placement.registers
    time = duration(seconds_of(kernel, batch))
    memory = f"{size(kernel.allocation.shared_bytes)} per block"
    if scratch_bytes := kernel.allocation.scratch_bytes:
        memory += f", and {size(scratch_bytes)} that did not fit, in global memory"
    cap = f", capped at {kernel.register_cap}" + ", so some may spill" * (
        wanted > kernel.register_cap
    )
    on_chip = {
        "registers": f"about {wanted} per thread (an estimate)"
        + cap * (not kernel.device.is_opencl),
        "shared memory": memory,
    }
    if kernel.body.once:
        block = f"one block of {threads} threads, run once"
        return {"mapping": block, **on_chip, "predicted": f"{time}, with its launch"}
    return {
        "mapping": f"{counted(kernel.placement.lanes, 'lane')} per element, "
        f"{counted(elements, 'element')} on {threads} threads per block",
        **on_chip,
        "occupancy": f"{occupancy(kernel):.0%}, {counted(kernel.resident_blocks, 'block')} per "
        f"multiprocessor, limited by {occupancy_limit(kernel)}",
        "predicted": f"{time}, bound by {kernel.bounds.tightest}",
    }


def _cpu_facts(kernel: SimdMapping) -> dict[str, str]:
    held = {"batch": "one scalar of several elements", "element": "several scalars of one element"}
    scratch_bytes = max(arrangement.scratch_bytes for arrangement in kernel.arrangements)
    return {
        "mapping": "run once" if kernel.body.once else f"a vector holds {held[kernel.simd]}",
        "scratch": f"at most {size(scratch_bytes)} per thread",
    }
