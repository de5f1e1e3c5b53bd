"""Takes one mapped kernel, and gives its source lines and its figures in words."""

from collections import Counter
from dataclasses import dataclass

from fus.explain.wording import clipped, counted, printable, size
from fus_compiler.mapping.cost import Mapping, traffic_bytes
from fus_compiler.mapping.steps import Body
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
    return sum(call.flops for call in body.calls if not call.results[0].uniform)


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


def facts(kernel: Mapping) -> dict[str, str]:
    body, (threads, elements), wanted = kernel.body, kernel.block, kernel.placement.registers
    read_bytes = sum(value.bytes for value in body.imports if not value.uniform)
    written_bytes = traffic_bytes(body) - read_bytes
    memory = f"{size(kernel.allocation.shared_bytes)} per block"
    if scratch_bytes := kernel.allocation.scratch_bytes:
        memory += f", and {size(scratch_bytes)} that did not fit, in global memory"
    per_element = {
        "per element": f"{read_bytes:,} B read, {written_bytes:,} B written, {flops(body):,} flops",
        "mapping": f"{counted(kernel.placement.lanes, 'lane')} per element, "
        f"{counted(elements, 'element')} on {threads} threads per block",
    }
    on_chip = {
        "registers": f"about {wanted} per thread (an estimate), capped at {kernel.register_cap}"
        + ", so some may spill" * (wanted > kernel.register_cap),
        "shared memory": memory,
    }
    if body.once:
        return {"mapping": f"one block of {threads} threads, run once"} | on_chip
    resident = (
        f"{occupancy(kernel):.0%}, {counted(kernel.resident_blocks, 'block')} per multiprocessor, "
        f"limited by {occupancy_limit(kernel)}"
    )
    return per_element | on_chip | {"occupancy": resident}


def tightest_bound(kernel: Mapping) -> str:
    return "its launch and its one block" if kernel.body.once else kernel.bounds.tightest
