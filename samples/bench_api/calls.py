"""Times calls as a user makes them, by the host's clock, each beside what it is held to."""

import os
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from statistics import median
from typing import Any

import cupy
import torch

import fus
from bench.styles import Array, Broadcast
from bench.workload import relative_error
from bench.workloads import SUITE

TRAFFIC_BYTES = 1 << 30
SMALL_N = 1000
SMALL_BATCH_WORKLOADS = ("norm_chain", "kalman6")
HOST_WORKLOADS = ("norm_chain", "kalman6")
BURSTS = 5

Call = Callable[[], Any]


def device_name() -> str:
    return str(torch.cuda.get_device_name())


@cache
def program(name: str) -> fus.Program:
    return fus.compile(SUITE[name].source, params=SUITE[name].params, target="cuda")


def seconds(call: Call, burst: int) -> float:
    """The median over bursts of calls that run back to back."""
    times = []
    for _ in range(1 + BURSTS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(burst):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / burst)
    return median(times[1:])


def tensors(name: str, drawn: dict[str, Array], repeats: int = 1) -> list[Any]:
    made = {key: torch.from_numpy(array).cuda() for key, array in drawn.items()}
    return [
        torch.cat([t] * repeats) if key in SUITE[name].input_names else t for key, t in made.items()
    ]


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def throughput_rows() -> Iterator[list[str]]:
    for name, workload in SUITE.items():
        count, repeats = workload.batch(TRAFFIC_BYTES)
        drawn = workload.draw(count)
        arguments = tensors(name, drawn, repeats)
        half_bytes = count * repeats * workload.bytes_per_element // 2
        to, source = (torch.empty(half_bytes, dtype=torch.uint8, device="cuda") for _ in range(2))
        copy_s = seconds(partial(to.copy_, source), 40)
        row, errors, expected = [name, f"{1e3 * copy_s:.3f}"], [], workload.expected(drawn)
        for arrays in (arguments, [cupy.asarray(tensor) for tensor in arguments]):
            call = partial(program(name), *arrays)
            last = (torch.as_tensor(result[-count:]).cpu().numpy() for result in as_tuple(call()))
            errors.append(relative_error(last, expected))
            call_s = seconds(call, 40)
            row += [f"{1e3 * call_s:.3f}", f"{copy_s / call_s:.0%}"]
        yield [*row, f"{max(errors):.0e}"]


def compile_rivals() -> dict[str, Call]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Its workers take longer to start.
    rivals: dict[str, Call] = {}
    for name in SMALL_BATCH_WORKLOADS:
        formula = torch.compile(SUITE[name].formula, dynamic=False)
        rivals[name] = partial(formula, Broadcast(torch), *tensors(name, SUITE[name].draw(SMALL_N)))
        rivals[name]()
    return rivals


def overhead_rows(rivals: dict[str, Call]) -> Iterator[list[str]]:
    for name, rival in rivals.items():
        drawn = SUITE[name].draw(SMALL_N)
        on_gpu, input_count = tensors(name, drawn), len(SUITE[name].input_names)
        calls = (
            rival,
            partial(program(name), **dict(zip(drawn, on_gpu, strict=True))),
            partial(program(name), *on_gpu[:input_count], *list(drawn.values())[input_count:]),
            partial(program(name), *on_gpu, out=program(name)(*on_gpu)),
            partial(program(name), *map(cupy.asarray, on_gpu)),
        )
        rival_us, ours_us, *others = (1e6 * seconds(call, 500) for call in calls)
        ratio = f"{ours_us / rival_us:.0%}"
        yield [name, f"{rival_us:.1f}", f"{ours_us:.1f}", ratio, *(f"{us:.1f}" for us in others)]


def host_rows() -> Iterator[list[str]]:
    for name in HOST_WORKLOADS:
        count, repeats = SUITE[name].batch(TRAFFIC_BYTES)
        on_gpu = tensors(name, SUITE[name].draw(count), repeats)
        results = as_tuple(program(name)(*on_gpu))
        pageable, pageable_out = ([t.cpu().numpy() for t in group] for group in (on_gpu, results))
        pinned, pinned_out = (
            [torch.empty_like(t, device="cpu", pin_memory=True).copy_(t) for t in group]
            for group in (on_gpu, results)
        )
        copies = [[*zip(on_gpu, pinned, strict=True)], [*zip(pinned_out, results, strict=True)]]
        link_s = seconds(partial(_copy_at_once, {torch.cuda.Stream(): c for c in copies}), 1)
        for arrays, call in {
            "pinned": partial(program(name), *pinned),
            "pageable, in out=": partial(program(name), *pageable, out=pageable_out),
            "pageable, new outputs": partial(program(name), *pageable),
        }.items():
            call_s = seconds(call, 1)
            times = (f"{1e3 * each:.1f}" for each in (link_s, call_s))
            yield [name, arrays, *times, f"{link_s / call_s:.0%}"]


def _copy_at_once(copies_by_stream: dict[Any, list[tuple[Any, Any]]]) -> None:
    for stream, copies in copies_by_stream.items():
        with torch.cuda.stream(stream):
            for to, source in copies:
                to.copy_(source, non_blocking=True)
