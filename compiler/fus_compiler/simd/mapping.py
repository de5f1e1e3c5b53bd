"""Decides how a kernel uses a CPU's vectors, and where its values lie meanwhile.

Across the `batch`, each scalar of the one-lane body is a vector of elements, of any length.
Within the `element`, the lanes of a vector share each value's last axis, so that kernel is laid
out once for each size of vector, and the C++ compiler's instruction set picks among them.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from fus_compiler.batch.spans import level_of
from fus_compiler.kernel_ir.complex_parts import part_count
from fus_compiler.legality.faults import Path, enforce, fault
from fus_compiler.legality.kernel import check_kernel
from fus_compiler.mapping.cost import traffic_bytes
from fus_compiler.mapping.device import round_up
from fus_compiler.mapping.layout import WHOLE, Layout, Spread, replicated
from fus_compiler.mapping.memory import Allocation, Block, Mapped, Space, Storage, allocate
from fus_compiler.mapping.placement import Placement, place
from fus_compiler.mapping.steps import Body, Compute, Repeat, blocks, computes
from fus_compiler.mapping.streams import Stream, find_streams, window_rows
from fus_compiler.mapping.tiles import Tile
from fus_compiler.mapping.weights import constant_mask, step_weights
from fus_compiler.simd.fusing import fused_by_rows
from fus_compiler.simd.packing import lane_axis, packed
from fus_compiler.simd.tiling import register_tiled
from fus_ir.diagnostics import Diagnostic
from fus_ir.plan import KernelPlan, Simd
from fus_ir.types import DType, Shape

WIDEST_VECTOR_BYTES = 64
ACCUMULATORS = {WIDEST_VECTOR_BYTES: 16, 32: 12, 16: 12}
"""By the size of a vector: how many sums fit in the registers beside their operands."""

_MOST_UNROLLED_PRODUCTS = 256
_MOST_UNROLLED_VECTORS = 32
_MOST_UNROLLED_IN_LOOP = 80
_MOST_SPILLED_VECTORS = 2048
"""Bounds the stack: values beyond this go to the scratch, which is on the heap."""
_MOST_WHOLE_SERIES_BYTES = 8 << 10
"""A longer one passes through a window, which is prefetched less evenly."""
_MOST_BATCH_BYTES = {0.99: 48 << 10, 0.5: 160 << 10, 0.0: 64 << 20}
"""By the share of the lanes that one element would keep busy, the scratch up to which the batch
is still better: a first-level cache, part of a second-level one, and what a thread can spare."""
_LEAST_SPAN_NANOSECONDS = 4000
_MOST_CARRIED_SCALARS, _MOST_CARRIED_TOTALS = 128, 32
_MOST_GROUPS = 128
_LEAST_SHARE_OF_LOOKUPS = 0.1
_BYTES_PER_NANOSECOND = 20
_TERMS_PER_NANOSECOND = 20


@dataclass(frozen=True, eq=False)
class Arrangement(Mapped):
    """A kernel's values laid out for vectors of one size, or across the batch for any size.

    Its allocation is of one element.
    """

    word_bytes: int
    """A vector has as many lanes as it holds scalars of this size."""
    vector_bytes: int | None

    @property
    def most_elements(self) -> int:
        """In the block that a thread works on at a time."""
        return 1 if self.vector_bytes else WIDEST_VECTOR_BYTES // self.word_bytes

    @property
    def scratch_bytes(self) -> int:
        """For one thread, at most."""
        return self.allocation.bytes_in("shared") * self.most_elements


@dataclass(frozen=True, eq=False)
class SimdMapping:
    """Every decision about one kernel."""

    body: Body
    simd: Simd

    @cached_property
    def arrangements(self) -> tuple[Arrangement, ...]:
        if self.simd == "batch":
            return (_across_batch(self.body),)
        return tuple(_within_element(self.body, size) for size in ACCUMULATORS)

    @property
    def nanoseconds(self) -> float:
        """Roughly one core's time for an element. It only decides how many threads to start."""
        terms = max(sum(_work(self.body).values()), 1)
        return traffic_bytes(self.body) / _BYTES_PER_NANOSECOND + terms / _TERMS_PER_NANOSECOND

    @property
    def group(self) -> int:
        """How many elements a vector holds, at most."""
        return self.arrangements[0].most_elements

    @property
    def shortest_span(self) -> int:
        """Long enough for the work at its ends not to show."""
        worthwhile = min(int(_LEAST_SPAN_NANOSECONDS / self.nanoseconds), _MOST_GROUPS * self.group)
        return max(1 << worthwhile.bit_length() >> 1, self.group)

    @property
    def plan(self) -> KernelPlan:
        calls = tuple(call.id for call in self.body.calls)
        return KernelPlan(calls=calls, totals=self.body.totals, simd=self.simd)


def simd_mapping(body: Body, stated: KernelPlan, path: Path = ()) -> SimdMapping:
    """Across the batch while a vector of elements fits in the cache, as that wastes no lane."""
    enforce(_check_no_gpu_fields(stated, path))
    enforce(check_kernel(stated, body, path))
    if stated.simd:
        return SimdMapping(body, stated.simd)
    if _chases_rows(body) or _carries_much(body):
        return SimdMapping(body, "element")
    across = SimdMapping(body, "batch")
    (arrangement,) = across.arrangements
    busy = _share_of_busy_lanes(body, lanes=arrangement.most_elements)
    most_bytes = min(size for share, size in _MOST_BATCH_BYTES.items() if busy >= share)
    return across if arrangement.scratch_bytes <= most_bytes else SimdMapping(body, "element")


def _chases_rows(body: Body) -> bool:
    """Whether it mostly looks up scalars in loops of each element's own length, as a sparse product
    does. A vector would gather lane by lane, and wait for its longest loop."""
    loops = (
        s for block in blocks(body.steps) for s in block if isinstance(s, Repeat) and s.diverges
    )
    work, inside = _work(body), {step for loop in loops for step in computes(loop.body)}
    looked_up = sum(work[step] for step in inside if step.kind == "lookup" and not step.shape)
    return looked_up > sum(work.values()) * _LEAST_SHARE_OF_LOOKUPS


def _carries_much(body: Body) -> bool:
    """Across the batch, each scalar of a total is a vector, whose lanes are combined by code of
    its own. Passes over totals have too few elements to gain by that."""
    carried = body.sweep.carried if body.sweep else ()
    scalars = sum(value.size for value in body.values.values() if value.id in carried)
    if level_of(body.extent):
        return scalars > _MOST_CARRIED_TOTALS
    lanes = WIDEST_VECTOR_BYTES // _word_bytes(body)
    return scalars > _MOST_CARRIED_SCALARS and _share_of_busy_lanes(body, lanes) >= 0.5


def _check_no_gpu_fields(stated: KernelPlan, path: Path) -> Iterator[Diagnostic]:
    for field in stated.model_dump(exclude_defaults=True, exclude={"calls", "totals", "simd"}):
        hint = "a kernel for the cpu states only its `calls` and `simd`"
        yield fault((*path, field), f"the target cpu has no {field}", hint)


def _terms(step: Compute) -> int:
    """In real numbers, of which a complex product takes four."""
    parts = part_count(step.working_dtype) ** (2 if step.kind == "contract" else 1)
    return parts * prod(step.shape) * (prod(step.inner_shape) if step.reduces else 1)


def _work(body: Body) -> dict[Compute, float]:
    weights = step_weights(body).items()
    return {step: weight.runs * weight.density * _terms(step) for step, weight in weights}


def _word_bytes(body: Body) -> int:
    """The size of the scalars that most of the work is on."""
    shares: Counter[int] = Counter()
    for step, terms in _work(body).items():
        if body.indexed and step.working_dtype is DType.I64:
            continue  # Indices are mostly narrowed to 32 bits.
        shares[max(step.working_dtype.real.bytes, 4)] += round(terms)
    return 8 if shares[8] > shares[4] else 4


def _share_of_busy_lanes(body: Body, lanes: int) -> float:
    """If they share the last axes. What a constant mask hides folds away only with one lane."""

    def share(step: Compute) -> float:
        shape = step.shape + (step.inner_shape if step.reduces else ())
        axis = lane_axis(step.shape)
        extent = max(shape, default=1) if axis is None else shape[axis]
        return extent / round_up(extent, lanes) / (2 if constant_mask(step) else 1)

    work = {step: terms for step, terms in _work(body).items() if terms}
    return sum(work.values()) / max(sum(terms / share(step) for step, terms in work.items()), 1)


def _across_batch(body: Body) -> Arrangement:
    # Outside a loop, masks fold away much of a step that is written out.
    body, by_rows = fused_by_rows(body, 1, _MOST_UNROLLED_IN_LOOP, only_in_loops=True)
    layouts = {name: replicated(value.shape) for name, value in body.values.items()}
    long = [
        s for s in body.computes if s.kind == "contract" and _terms(s) > _MOST_UNROLLED_PRODUCTS
    ]
    series = find_streams(body).items()
    streams = {name: s for name, s in series if body.values[name].bytes > _MOST_WHOLE_SERIES_BYTES}
    placement = _placed(body, 1, layouts, long, min(ACCUMULATORS.values()), by_rows)
    uniforms = frozenset(value.id for value in body.imports if value.uniform)
    return Arrangement(_allocated(placement, uniforms, streams), _word_bytes(body), None)


def _within_element(body: Body, vector_bytes: int) -> Arrangement:
    word_bytes = _word_bytes(body)
    lanes = vector_bytes // word_bytes
    body, by_rows = fused_by_rows(packed(body), lanes, _MOST_UNROLLED_VECTORS)
    layouts = {name: _along_last_axis(value.shape, lanes) for name, value in body.values.items()}
    long = [step for step in body.computes if _terms(step) > _MOST_UNROLLED_VECTORS * lanes]
    placement = _placed(body, lanes, layouts, long, ACCUMULATORS[vector_bytes], by_rows)
    allocation = _allocated(placement, body.imported | body.exported, streams={})
    return Arrangement(allocation, word_bytes, vector_bytes)


def _along_last_axis(shape: Shape, lanes: int) -> Layout:
    spread_axis = lane_axis(shape)
    return tuple(Spread(lanes - 1) if axis == spread_axis else WHOLE for axis in range(len(shape)))


def _placed(
    body: Body,
    lanes: int,
    layouts: dict[str, Layout],
    long: list[Compute],
    accumulators: int,
    stored: frozenset[str],
) -> Placement:
    """The `long` steps become loops over register tiles, from memory to memory."""
    weights = step_weights(body)
    in_memory = body.imported | stored | {v.id for step in long for v in step.values if v.size > 1}
    placement = place(body, weights, lanes, layouts, in_memory)
    while crowding := placement.crowding(_MOST_SPILLED_VECTORS, spare=()):
        in_memory |= set(crowding)
        placement = place(body, weights, lanes, layouts, in_memory)
    sums = {step: accumulators // part_count(step.result.dtype) for step in long}
    tiled = {step: register_tiled(step, placement.nests[step], sums[step]) for step in long}
    return replace(placement, nests={**placement.nests, **tiled})


def _allocated(
    placement: Placement, direct: frozenset[str], streams: dict[str, Stream]
) -> Allocation:
    """A thread's scratch stands for a block's shared memory. `direct` values stay in place."""
    body = placement.body
    stored = [body.values[name] for name in placement.stored]
    spaces: dict[str, Space] = {v.id: "direct" if v.id in direct else "shared" for v in stored}
    tiles = {v.id: Tile.dense(v.shape, v.dtype, body.is_per_block(v)) for v in stored}
    for name in streams:
        window = (window_rows(name, streams, body, lanes=1), *tiles[name].shape[1:])
        tiles[name] = Tile.dense(window, body.values[name].dtype)
    return allocate(
        Storage(placement, spaces, tiles, streams), Block(placement.lanes, elements=1), {}
    )
