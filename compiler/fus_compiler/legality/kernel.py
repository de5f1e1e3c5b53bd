"""The rules for one kernel's mapping: its block, and the places and spreads of its values."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from fus_compiler.legality.faults import Path, fault, nearest
from fus_compiler.mapping.cost import Mapping
from fus_compiler.mapping.device import MOST_THREADS_PER_BLOCK, REGISTER_CAPS, WARP_LANES, Device
from fus_compiler.mapping.layout import MOST_SLOTS
from fus_compiler.mapping.memory import Block
from fus_compiler.mapping.steps import Body
from fus_compiler.mapping.streams import find_streams
from fus_compiler.mapping.tiles import VECTOR_BYTES
from fus_ir.dag import Value
from fus_ir.diagnostics import Diagnostic
from fus_ir.plan import KernelPlan, ValuePlan

MOST_ROUNDS = 64


def check_kernel(stated: KernelPlan, body: Body, path: Path) -> Iterator[Diagnostic]:
    """The rules that hold however the rest of the kernel is filled in."""
    for value in body.exports:
        if value.uniform and not body.once:
            message = (
                f"this kernel runs for each element, so it cannot hand on the uniform {value.id!r}"
            )
            hint = "compute it in a kernel of uniform calls only, or in the kernel that reads it"
            yield fault((*path, "calls"), message, hint)
    yield from _check_block(stated, path)
    if stated.register_cap is not None and stated.register_cap not in REGISTER_CAPS:
        message = f"the cap must be from {REGISTER_CAPS[0]} to {REGISTER_CAPS[-1]}"
        yield fault((*path, "register_cap"), message)
    for name, plan in stated.values.items():
        here = (*path, "values", name)
        if name not in body.named:
            message = f"no call of this kernel reads or makes {name!r}"
            yield fault(here, message, nearest(name, body.named))
        else:
            yield from _check_place(plan, body.named[name], body, here)
            yield from _check_spread(plan, body.named[name], body, stated.lanes, here)


def _check_block(stated: KernelPlan, path: Path) -> Iterator[Diagnostic]:
    lanes, threads = stated.lanes, stated.threads_per_block
    if lanes and (lanes.bit_count() != 1 or lanes > MOST_THREADS_PER_BLOCK):
        yield fault(
            (*path, "lanes"), f"lanes must be a power of two up to {MOST_THREADS_PER_BLOCK}"
        )
    if threads and (threads % WARP_LANES or threads > MOST_THREADS_PER_BLOCK):
        message = f"threads must be a multiple of {WARP_LANES} up to {MOST_THREADS_PER_BLOCK}"
        yield fault((*path, "threads_per_block"), message)


def is_legal_block(
    lanes: int, block: Block, device: Device, streams: bool = False, sweeps: bool = False
) -> bool:
    threads, elements = block
    if sweeps and (threads != max(lanes, WARP_LANES) or elements.bit_count() != 1):
        return False
    rounds, left_over = divmod(lanes * elements, threads)
    whole_warps = threads % WARP_LANES == 0 and threads <= device.most_threads
    own_barrier = lanes <= WARP_LANES or elements == 1
    most_rounds = MOST_ROUNDS if lanes == 1 and not streams else 1
    return whole_warps and own_barrier and not left_over and 1 <= rounds <= most_rounds


def no_legal_block(body: Body, device: Device, path: Path) -> Diagnostic:
    rule = (
        f"lanes * elements_per_block must equal threads_per_block, a multiple of {WARP_LANES} "
        f"up to {device.most_threads}; with one lane and no streamed value it may be up to "
        f"{MOST_ROUNDS} times as much, and an element of more than {WARP_LANES} lanes has a "
        "block to itself"
    )
    if body.sweep:
        rule += "; a block that works across the batch is one warp or one element, and has a "
        rule += "power of two of elements"
    return fault(path, "no block has the stated lanes, elements and threads", rule)


def _check_place(plan: ValuePlan, value: Value, body: Body, path: Path) -> Iterator[Diagnostic]:
    if plan.place == "registers" and value.id in body.imported | body.exported:
        message = f"{value.id!r} enters or leaves the kernel, so it cannot stay in registers"
        yield fault((*path, "place"), message, "'shared' stages it, and 'global' does not")
    if plan.place == "streamed" and value.id not in find_streams(body):
        hint = "one outermost loop with a fixed count must walk its rows, and nothing else touch it"
        yield fault((*path, "place"), f"{value.id!r} cannot be streamed", hint)
    for field in ("offset", "row_pitch", "element_stride"):
        if getattr(plan, field) is not None and plan.place not in (None, "shared"):
            yield fault((*path, field), f"only a value in shared memory has {field}")
    if plan.offset is not None and plan.offset % VECTOR_BYTES:
        yield fault((*path, "offset"), f"the offset must be a multiple of {VECTOR_BYTES}")

    columns = value.shape[-1] if value.shape else 1
    pitch = plan.row_pitch or columns
    if pitch < columns:
        yield fault((*path, "row_pitch"), f"a row of {value.id!r} has {columns} scalars")
    if plan.element_stride and body.is_per_block(value):
        yield fault((*path, "element_stride"), f"a block has one copy of the uniform {value.id!r}")
    elif plan.element_stride and plan.element_stride < (needed := value.size // columns * pitch):
        yield fault((*path, "element_stride"), f"an element of {value.id!r} takes {needed} scalars")


def _check_spread(
    plan: ValuePlan, value: Value, body: Body, lanes: int | None, path: Path
) -> Iterator[Diagnostic]:
    if plan.spread is not None and value.id in body.imported:
        yield fault((*path, "spread"), f"{value.id!r} is not computed in this kernel")
        return
    lane_bits = ((lanes or MOST_THREADS_PER_BLOCK) - 1).bit_length()
    axes: set[int] = set()
    taken: set[int] = set()
    for number, spread in enumerate(plan.spread or ()):
        here, bits = (*path, "spread", number), list(spread.lane_bits)
        if spread.axis >= len(value.shape):
            yield fault((*here, "axis"), f"{value.id!r} has {len(value.shape)} axes")
        elif spread.axis in axes:
            yield fault((*here, "axis"), f"axis {spread.axis} is spread twice")
        if not bits or bits != sorted(set(bits) - taken):
            yield fault((*here, "lane_bits"), "give one or more bits, ascending, each used once")
        elif bits[-1] >= lane_bits:
            yield fault((*here, "lane_bits"), f"{1 << lane_bits} lanes have no bit {bits[-1]}")
        axes.add(spread.axis)
        taken.update(bits)


def check_mapping(stated: KernelPlan, mapping: Mapping, path: Path) -> Iterator[Diagnostic]:
    """The rules that depend on how the kernel was filled in."""
    yield from _check_reach(stated, mapping, path)
    yield from _check_overlaps(
        [n for n, v in stated.values.items() if v.offset is not None], mapping, path
    )
    sweep = mapping.body.sweep
    if sweep and mapping.rounds > 1 and sweep.carried & mapping.placement.in_memory:
        yield fault(path, "totals too large for registers allow only one element for each thread")
    needed_bytes, device = mapping.allocation.shared_bytes, mapping.device
    if needed_bytes > (limit := device.shared_bytes_per_block):
        message = f"the kernel needs {needed_bytes} shared bytes; the limit is {limit}"
        yield fault(path, message, "put fewer elements in each block, or some values in 'global'")
    elif not device.resident_blocks(mapping.block.threads, needed_bytes, mapping.register_cap):
        message = (
            f"{mapping.block.threads} threads cannot have {mapping.register_cap} registers each"
        )
        yield fault((*path, "register_cap"), message)


def _check_reach(stated: KernelPlan, mapping: Mapping, path: Path) -> Iterator[Diagnostic]:
    placement = mapping.placement
    for name, plan in stated.values.items():
        here = (*path, "values", name)
        if plan.place == "registers" and name in placement.in_memory:
            hint = (
                f"a lane holds at most {MOST_SLOTS} entries of a value, and memory is needed to "
                "build it from pieces across lanes or to read it along another axis"
            )
            yield fault((*here, "place"), f"with these spreads {name!r} must be in memory", hint)
        tile = mapping.storage.tiles.get(name)
        if (
            tile
            and tile.row_pitch != tile.columns
            and any(w.indices is None for w in placement.walks[name])
        ):
            yield fault(
                (*here, "row_pitch"), f"{name!r} is read across its rows, so they must be dense"
            )


def _check_overlaps(names: Sequence[str], mapping: Mapping, path: Path) -> Iterator[Diagnostic]:
    allocation = mapping.allocation
    for first, second in combinations(names, 2):
        if allocation.clash(first, second):
            taken = allocation.extent(first)
            live = mapping.storage.rivals(first, mapping.block)[second] == "live"
            reason = "both are live" if live else "elements may be out of step"
            message = f"{second!r} overlaps {first!r} (bytes {taken.start} to {taken.stop})"
            yield fault((*path, "values", second, "offset"), f"{message} while {reason}")
