"""Takes a DAG, and gives the complete plans that are worth timing: distinct, the untuned one first.

The cost model ranks near misses poorly, and ranks their near twins alike. So each next plan is
one that is predicted to be fast and that differs most from those before it.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import merge, nlargest
from itertools import chain, zip_longest
from typing import get_args

from fus_compiler.completion import NOTHING_STATED, mappings
from fus_compiler.mapping.cost import Mapping
from fus_compiler.planner.plan import Planner, Strategy, make_plan
from fus_ir.dag import Dag
from fus_ir.plan import Arch, Plan, Simd, Target

_MOST_PARTITIONS = 4
_MOST_VARIED_KERNELS = 8
_HOPELESS_RATIO = 2.2
"""The model is seldom wrong by more than this."""
_REPEAT_PENALTY = 0.03
"""How much slower a choice counts for each time that it was tried before."""
_LOWER_CAPS = (168, 128, 96, 80, 64, 48)
_LEAST_REGISTER_SHARE = 0.6
"""A cap below this share of the estimate spills more than any occupancy makes up for."""
_LOWER_CAP_EVERY = 3


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    summary: str
    """Its main choices, for people."""


def shortlist(
    dag: Dag, strategy: Strategy, target: Target, arch: Arch, reproducible: bool = False
) -> Iterator[Candidate]:
    """Lazy: the wider search starts only when the second plan is asked for."""
    if target == "cpu":
        return _for_cpu(make_plan(dag, strategy, target, arch, reproducible))
    return _for_gpu(Planner(dag, strategy, target, arch, reproducible))


def _for_cpu(untuned: Plan) -> Iterator[Candidate]:
    """The one choice is what a vector holds."""
    chosen = sorted({str(kernel.simd) for kernel in untuned.kernels})
    yield Candidate(untuned, f"simd {' and '.join(chosen)}")
    for simd in get_args(Simd):
        if chosen != [simd]:
            kernels = tuple(kernel.model_copy(update={"simd": simd}) for kernel in untuned.kernels)
            yield Candidate(untuned.model_copy(update={"kernels": kernels}), f"simd {simd}")


def _for_gpu(planner: Planner) -> Iterator[Candidate]:
    partitions = planner.on_gpu(_MOST_PARTITIONS)
    untuned, *rivals = (_variations(kernels, planner.batch) for kernels in partitions)
    first = next(untuned)
    seen: list[Plan] = []
    for _, kernels in chain([first], merge(untuned, *rivals, key=lambda scored: scored[0])):
        if (plan := planner.plan(kernels)) not in seen:
            seen.append(plan)
            yield Candidate(plan, _summary(kernels, planner.batch))


def _summary(kernels: Sequence[Mapping], batch: int) -> str:
    slowest = max(kernels, key=lambda kernel: kernel.seconds(batch))
    return f"{len(kernels)} kernels; the slowest has " * (len(kernels) > 1) + (
        f"lanes {slowest.placement.lanes}, elements {slowest.block.elements}, "
        f"threads {slowest.block.threads}, shared bytes {slowest.allocation.shared_bytes}, "
        f"register cap {slowest.register_cap}"
    )


def _variations(usual: list[Mapping], batch: int) -> Iterator[tuple[float, list[Mapping]]]:
    """One partition's mappings, each with a rising score by which partitions take turns.

    The slowest kernels vary together, best with best, since their product is too large to try.
    """
    score = sum(kernel.seconds(batch) for kernel in usual)
    yield score, usual
    slowest = nlargest(_MOST_VARIED_KERNELS, usual, key=lambda kernel: kernel.seconds(batch))
    for others in zip_longest(*map(_alternatives, slowest)):
        score *= 1 + _REPEAT_PENALTY
        changed = dict(zip(slowest, others, strict=True))
        yield score, [changed.get(kernel) or kernel for kernel in usual]


def _alternatives(usual: Mapping) -> Iterator[Mapping]:
    """Other ways to run a kernel. Every few turns, an earlier one returns with fewer registers."""
    squeezed = deque(_with_lower_caps(usual))
    for turn, mapping in enumerate(_most_different(usual), start=1):
        yield mapping
        squeezed += _with_lower_caps(mapping)[:1]
        if squeezed and turn % _LOWER_CAP_EVERY == 0:
            yield squeezed.popleft()
    yield from squeezed


def _most_different(usual: Mapping) -> Iterator[Mapping]:
    legal = mappings(usual.body, NOTHING_STATED, usual.device, thorough=True)
    left = {m: _choices(m) for m in legal if m.cycles < _HOPELESS_RATIO * usual.cycles}
    left = {mapping: choices for mapping, choices in left.items() if choices != _choices(usual)}
    tried = Counter(_choices(usual))

    def handicapped_cycles(mapping: Mapping) -> float:
        return mapping.cycles * (1 + _REPEAT_PENALTY * sum(tried[c] for c in left[mapping]))

    while left:
        yield (mapping := min(left, key=handicapped_cycles))
        tried.update(left.pop(mapping))


def _choices(mapping: Mapping) -> Sequence[Hashable]:
    lanes = mapping.placement.lanes
    layouts = tuple(sorted(mapping.placement.layouts.items()))
    spaces = tuple(sorted(mapping.storage.spaces.items()))
    return [
        ("lanes", lanes),
        ("layouts", lanes, layouts),
        ("spaces", lanes, layouts, spaces),
        ("block", lanes, mapping.block),
        ("threads", mapping.block.threads),
    ]


def _with_lower_caps(mapping: Mapping) -> list[Mapping]:
    """Caps that let more blocks be resident. The register estimate is too rough to judge them."""

    def blocks(cap: int) -> int:
        threads, shared_bytes = mapping.block.threads, mapping.allocation.shared_bytes
        return mapping.device.resident_blocks(threads, shared_bytes, cap)

    least = _LEAST_REGISTER_SHARE * mapping.placement.registers
    caps = [c for c in _LOWER_CAPS if c >= least and blocks(c) > blocks(mapping.register_cap)]
    return [replace(mapping, register_cap=cap) for cap in caps[:2]]
