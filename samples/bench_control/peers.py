"""The peers' rows. Each library is imported only in the process that times it."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from bench.formulas import Outputs
from bench.peers import SLOW_CPU_MS, SLOW_GPU_MS, Call, Peer, PeerTrial, peer_for
from bench.styles import Array, Broadcast, Library, Unrolled
from bench_control.iterations import ITERATIONS, Progress
from bench_control.job import Job

Prepare = Callable[[Job, list[Array]], Call]


class PeerRun(PeerTrial):
    def __init__(self, prepare: Prepare, job: Job) -> None:
        self.job, self.arrays = job, job.problem.draw(job.distinct)
        self.peer = _peer(job)
        self.slow_ms = SLOW_GPU_MS if job.target == "cuda" else SLOW_CPU_MS
        repeats = job.n // job.distinct
        args = [
            self.peer.upload(
                a,
                (repeats, *[1] * (a.ndim - 1)) if name in job.problem.workload.input_names else (),
            )
            for name, a in self.arrays.items()
        ]
        self.call = prepare(job, args)
        self.peer.wait(self.call())

    def check(self) -> None:
        last = (self.peer.download(output[-self.job.distinct :]) for output in self.outputs)
        self.job.problem.check(self.arrays, last)


def _peer(job: Job) -> Peer:
    if job.spelling == "numba cuda":
        peer: Peer = import_module("bench_control.numba_loops").NumbaCuda(on_gpu=True)
        return peer
    return peer_for(job.spelling.split()[0], job.target == "cuda")


def jax_while_loop(job: Job, args: list[Array]) -> Call:
    import jax

    iteration = ITERATIONS[job.name]

    def element(*inputs: Array) -> Outputs:
        given, start = iteration.start(*inputs)

        def step(progress: Progress) -> Progress:
            state, is_last = iteration.step(given, progress[0])
            steps = progress[1] + 1
            return state, steps, ~is_last & (steps < iteration.most_steps)

        end = jax.lax.while_loop(lambda progress: progress[2], step, (start, 0, True))
        return iteration.outputs(jax.numpy, end)

    return partial(jax.jit(jax.vmap(element)), *args)


def jax_masked(job: Job, args: list[Array]) -> Call:
    import jax

    iteration, xp = ITERATIONS[job.name], jax.numpy

    def batch(*inputs: Array) -> Outputs:
        given, start = iteration.begin(xp, inputs)
        trips = iteration.most_steps // iteration.fused_steps
        end = jax.lax.fori_loop(0, trips, lambda _, now: iteration.masked(xp, given, now), start)
        return iteration.outputs(xp, end)

    return partial(jax.jit(batch), *args)


def jax_scan(style: type[Library], job: Job, args: list[Array]) -> Call:
    import jax

    return partial(jax.jit(partial(job.problem.workload.formula, style(jax.numpy))), *args)


def torch_masked(is_compiled: bool, job: Job, args: list[Array]) -> Call:
    import torch

    iteration = ITERATIONS[job.name]
    masked = torch.compile(iteration.masked, dynamic=False) if is_compiled else iteration.masked
    return partial(iteration.run, torch, masked, *args)


def numba_parallel(job: Job, args: list[Array]) -> Call:
    from bench_control.numba_loops import on_cpu

    return on_cpu(job.name, args)


def numba_cuda(job: Job, args: list[Array]) -> Call:
    from bench_control.numba_loops import on_gpu

    return on_gpu(job.name, args)


SPELLINGS: dict[str, Prepare] = {
    "jax vmap of while_loop": jax_while_loop,
    "jax masked loop": jax_masked,
    "jax scan, broadcast": partial(jax_scan, Broadcast),
    "jax scan, unrolled": partial(jax_scan, Unrolled),
    "torch masked loop, eager": partial(torch_masked, False),
    "torch masked loop, compiled": partial(torch_masked, True),
    "numba parallel": numba_parallel,
    "numba cuda": numba_cuda,
}
