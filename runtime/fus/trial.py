"""Checks and times programs on a device. `fus_driver.cpp` does the same without Python.

A trial holds one batch for one DAG, on which any number of its plans can be tried. The batch
repeats its distinct elements: the reference judges those, and each repeat must have the same bits.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median

import numpy as np

from fus.arrays import Arrays, batch_size, for_ports
from fus.buffers import Buffer
from fus.building import Built
from fus.devices import ALIGNMENT_BYTES, Device, HostDevice
from fus.machine import install_hint, require_gpu
from fus.native import STATUS_BYTES, KernelInfo, Verdict
from fus.running import draw
from fus_compiler.emit.checker import default_sizes
from fus_compiler.library.primitives import Array
from fus_compiler.mapping.device import round_up
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Target
from fus_ir.types import BATCH_SIZE

# NaN; and a value that no bool has, and few integers.
FLOAT_POISON, OTHER_POISON = 0xFF, 0x95
BATCHES, BATCH_MS, MOST_CALLS_PER_BATCH = 7, 10.0, 200


@dataclass(frozen=True)
class CheckReport:
    n: int
    relative_errors: dict[str, float]
    """By output, in the 2-norm, against the reference in 64 bits."""
    problems: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def relative_error(self) -> float:
        return max(self.relative_errors.values(), default=0.0)


@dataclass(frozen=True)
class BenchReport:
    device: str
    n: int
    traffic_bytes: int
    """The size of the arguments and the outputs."""
    ms: float
    copy_ms: float
    """The time of a device copy with the same traffic."""
    kernels: tuple[KernelInfo, ...]

    @property
    def gb_per_s(self) -> float:
        return self.traffic_bytes / self.ms / 1e6

    @property
    def share_of_copy(self) -> float:
        return self.copy_ms / self.ms


def check(
    built: Built,
    n: int | None = None,
    arrays: Arrays | None = None,
    seed: int = 0,
    misaligned: bool = False,
) -> CheckReport:
    """Compares the program with the reference. The parameters are those of `open_trial`."""
    n = _chosen_size(built, n, arrays, default_sizes(built.dag).check_n)
    with open_trial(built, n, arrays, seed, misaligned) as trial:
        return trial.check(built)


def bench(built: Built, n: int | None = None, arrays: Arrays | None = None) -> BenchReport:
    """Times the program and a copy. Except on emu, N defaults to 1 GiB of traffic."""
    sizes = default_sizes(built.dag)
    n = _chosen_size(built, n, arrays, sizes.check_n if built.target == "emu" else sizes.bench_n)
    if n == 0:
        raise Error(Diagnostic("a benchmark needs at least one element"))
    with open_trial(built, n, arrays) as trial:
        return trial.bench(built)


def _chosen_size(built: Built, n: int | None, arrays: Arrays | None, default: int) -> int:
    given = None if arrays is None else batch_size(built.ports, arrays)
    return next(size for size in (n, given, default) if size is not None)


@contextmanager
def open_trial(
    built: Built, n: int, arrays: Arrays | None = None, seed: int = 0, misaligned: bool = False
) -> Iterator["Trial"]:
    """A batch of n elements: `arrays`, cut short or repeated, or else data drawn from `seed`.

    If `misaligned`, each array starts one scalar past an aligned address.
    """
    distinct = min(n, default_sizes(built.dag).distinct)
    if arrays is None:
        arrays = draw(built, distinct, seed)
    elif (given := batch_size(built.ports, arrays)) is not None:
        if given == 0 < n:
            raise Error(Diagnostic(f"the inputs are empty, so they cannot fill {n} elements"))
        distinct = min(n, given)
    try:
        with _open_device(built.target) as device:
            yield Trial(built, device, n, distinct, arrays, misaligned)
    except MemoryError:
        raise Error(Diagnostic(f"there is not enough memory for {n} elements")) from None


def _open_device(target: Target) -> AbstractContextManager[Device]:
    if target != "cuda":
        return nullcontext(HostDevice(target))
    require_gpu()
    try:
        from fus.pycuda_device import open_cuda_device
    except ImportError as error:
        message = f"checking and timing on a GPU need PyCUDA: {error}"
        raise Error(Diagnostic(message, hint=install_hint("cuda"))) from None
    return open_cuda_device()


class Trial:
    """Each method takes a build of the DAG and target that the trial was opened for."""

    def __init__(
        self, built: Built, device: Device, n: int, distinct: int, arrays: Arrays, misaligned: bool
    ) -> None:
        self.n = n
        self.traffic_bytes = sum(port.bytes({BATCH_SIZE: n}) for port in built.ports)
        self._first = built
        self._ports = built.ports
        self._device = device
        self._distinct = distinct
        self._host = for_ports(self._ports, arrays, distinct)
        self._buffers = [
            Buffer(device, port.bytes({BATCH_SIZE: n}), number, port.value.dtype.bytes * misaligned)
            for number, port in enumerate(self._ports)
        ]
        self._status = Buffer(device, STATUS_BYTES, len(self._ports))
        self._workspace = Buffer(device, 0, len(self._ports) + 1)
        self._workspace_capacity_bytes = 0
        self._verdicts: dict[tuple[bytes, ...], Sequence[Verdict]] = {}
        for port, buffer, array in zip(self._ports, self._buffers, self._host, strict=True):
            if not port.is_output:
                buffer.fill_with_repeats(array)

    # ---- Checking

    def check(self, built: Built) -> CheckReport:
        """On emu, runs the threads in both orders. An element that fails raises its fault."""
        self._run_on_poison(built)
        report = self._judge()
        if built.target != "emu" or not report.passed:
            return report
        built.library.reverse_emulated_threads(True)
        try:
            self._run_on_poison(built)
        finally:
            built.library.reverse_emulated_threads(False)
        problems = (f"with threads in reverse order, {each}" for each in self._judge().problems)
        return CheckReport(self.n, report.relative_errors, tuple(problems))

    def _run_on_poison(self, built: Built) -> None:
        for port, buffer in zip(self._ports, self._buffers, strict=True):
            if port.is_output:
                buffer.fill(FLOAT_POISON if port.value.dtype.is_float else OTHER_POISON)
        workspace_bytes = built.library.workspace_bytes(self.n)
        if workspace_bytes > self._workspace_capacity_bytes:
            self._workspace = Buffer(self._device, workspace_bytes, len(self._ports) + 1)
            self._workspace_capacity_bytes = workspace_bytes
        self._workspace.fill(FLOAT_POISON, workspace_bytes)
        self._launcher(built, self._status.address)()
        built.library.raise_fault(self._status.download(STATUS_BYTES).tobytes())

    def _launcher(self, built: Built, status: int) -> Callable[[], None]:
        pointers = [buffer.address for buffer in self._buffers]
        workspace, stream = self._workspace.address, self._device.stream
        return partial(built.library.launch, self.n, pointers, workspace, status, stream)

    @cached_property
    def _expected(self) -> tuple[list[Array], int | None]:
        """The arguments with the reference's outputs, and the first element that it fails on."""
        wide = [
            np.empty(array.shape, np.float64 if array.dtype.kind == "f" else array.dtype)
            if port.is_output
            else array
            for port, array in zip(self._ports, self._host, strict=True)
        ]
        return wide, self._first.reference.compute(self._distinct, wide)

    def _judge(self) -> CheckReport:
        expected, failed = self._expected
        if failed is not None:
            missed = f"no kernel reported the index out of range in element {failed}"
            return CheckReport(self.n, {}, (missed,))

        named = [*zip((port.name for port in self._ports), self._buffers, strict=True)]
        named += [("the workspace", self._workspace), ("the status", self._status)]
        problems = [f"a kernel wrote outside {name}" for name, b in named if not b.guards_intact()]

        outputs = [number for number, port in enumerate(self._ports) if port.is_output]
        got = list(self._host)
        for number in outputs:
            got[number] = self._buffers[number].download(
                self._ports[number].bytes({BATCH_SIZE: self._distinct})
            )
        # Many plans give the same bits, and comparing may run the reference again.
        bits = tuple(hashlib.sha256(got[number].tobytes()).digest() for number in outputs)
        if bits not in self._verdicts:
            self._verdicts[bits] = self._first.reference.compare(self._distinct, got, expected)
        verdicts = self._verdicts[bits]

        errors = {}
        for number, verdict in zip(outputs, verdicts, strict=True):
            port = self._ports[number]
            errors[port.name] = verdict.relative_error
            if verdict.problem:
                problems.append(verdict.problem)
            elif (offset := self._buffers[number].first_break(got[number])) is not None:
                element = offset // port.value.bytes
                pair = f"elements {element % self._distinct} and {element}"
                problems.append(f"{port.name} differs between {pair}, which have the same inputs")
        return CheckReport(self.n, errors, tuple(problems))

    # ---- Timing

    def bench(self, built: Built) -> BenchReport:
        ms, kernels = self.time_ms(built), built.library.kernels()
        return BenchReport(self._device.name, self.n, self.traffic_bytes, ms, self.copy_ms, kernels)

    def time_ms(self, built: Built) -> float:
        """The median over batches of launches that run back to back."""
        self._run_on_poison(built)
        status = self._status.address if built.library.can_fail else 0
        return self._median_ms(self._launcher(built, status))

    @cached_property
    def copy_ms(self) -> float:
        # Whole lines, so that an odd size cannot slow the copy and flatter the program.
        half_bytes = round_up(max(1, self.traffic_bytes // 2), ALIGNMENT_BYTES)
        to, source = (Buffer(self._device, half_bytes, number).address for number in range(2))
        return self._median_ms(lambda: self._device.copy(to, source, half_bytes))

    def _median_ms(self, enqueue: Callable[[], None]) -> float:
        def batch_ms(count: int) -> float:
            def enqueue_all() -> None:
                for _ in range(count):
                    enqueue()

            enqueue()  # Keeps the device busy while the first timed call is on its way.
            return self._device.elapsed_ms(enqueue_all) / count

        count = max(1, int(BATCH_MS / max(batch_ms(1), BATCH_MS / MOST_CALLS_PER_BATCH)))
        return median(batch_ms(count) for _ in range(BATCHES))
