"""Checks and times programs on a device. `fus_driver.cpp` does the same without Python.

A trial holds one batch for one DAG, on which any number of its plans can be tried. If the batch
repeats independent elements, the reference judges each once, and repeats must have the same bits.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import median

import numpy as np

from fus.arrays import Arrays, batch_size, extents_of, for_ports, slot_of
from fus.buffers import Buffer
from fus.building import Built
from fus.devices import ALIGNMENT_BYTES, Device, HostDevice
from fus.machine import install_hint, require_gpu
from fus.native import STATUS_BYTES, ElementError, EmptyBatchError, KernelInfo
from fus.opencl_device import open_opencl_device
from fus.reference import Results, Verdict
from fus.slots import Extents, Slot, refusal
from fus_compiler.emit.checker import default_counts, drawing_hint
from fus_compiler.emit.interface import Sizes
from fus_compiler.library.primitives import Array
from fus_compiler.mapping.device import round_up
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.plan import Target

# NaN; and a value that no bool has, and few integers.
FLOAT_POISON, OTHER_POISON = 0xFF, 0x95
BATCHES, BATCH_MS, MOST_CALLS_PER_BATCH = 7, 10.0, 200


@dataclass(frozen=True)
class CheckReport:
    n: int
    relative_errors: dict[str, float]
    """By output, in the 2-norm, against the reference in 64 bits."""
    problems: tuple[str, ...]
    sizes: dict[str, int]
    """The tables'."""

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
    sizes: dict[str, int]
    """The tables'."""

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
    sizes: Sizes | None = None,
) -> CheckReport:
    """Compares the program with the reference. The parameters are those of `open_trial`."""
    n = _stated_n(built, n, arrays)
    n = default_counts(built.dag).check_n if n is None else n
    with open_trial(built, n, arrays, seed, misaligned, sizes) as trial:
        return trial.check(built)


def bench(
    built: Built, n: int | None = None, arrays: Arrays | None = None, sizes: Sizes | None = None
) -> BenchReport:
    """Times the program and a copy. Except on emu, N defaults to 1 GiB of traffic."""
    n = timed_n(built, n, arrays, sizes, emulated_n=default_counts(built.dag).check_n)
    with open_trial(built, n, arrays, sizes=sizes) as trial:
        return trial.bench(built)


def timed_n(
    built: Built, n: int | None, arrays: Arrays | None, sizes: Sizes | None, emulated_n: int
) -> int:
    if (n := _stated_n(built, n, arrays)) == 0:
        raise Error(Diagnostic("a benchmark needs at least one element"))
    if n is None and built.target != "emu":
        sizes = sizes if arrays is None else extents_of(built.ports, arrays).sizes
        return built.reference.choose_sizes(None, sizes).n
    return n or emulated_n


def _stated_n(built: Built, n: int | None, arrays: Arrays | None) -> int | None:
    return batch_size(built.ports, arrays) if n is None and arrays is not None else n


@contextmanager
def open_trial(
    built: Built,
    n: int,
    arrays: Arrays | None = None,
    seed: int = 0,
    misaligned: bool = False,
    sizes: Sizes | None = None,
) -> Iterator["Trial"]:
    """A batch of n elements: `arrays`, cut short or repeated, or else data drawn from `seed`.

    Drawn tables have `sizes`, or about n rows. If `misaligned`, each array starts one scalar past
    an aligned address; OpenCL has no such arrays.
    """
    hint, most_distinct = None, default_counts(built.dag).distinct
    if arrays is None:
        drawn = built.reference.choose_sizes(min(n, most_distinct or n), sizes)
        arrays, hint = built.reference.draw(drawn, seed), drawing_hint(built.dag)
    given = extents_of(built.ports, arrays)
    if given.batch and given.n == 0 < n:
        raise Error(Diagnostic(f"the inputs are empty, so they cannot fill {n} elements"))
    for name, length in (sizes or {}).items():
        if given.sizes.get(name) != length:
            raise refusal(f"{name} is given as {length}, but no table has that size")
    misaligned = misaligned and built.target != "opencl"
    period = min(n, given.n if given.batch else most_distinct or n)
    try:
        with _open_device(built.target) as device:
            yield Trial(built, device, given.with_n(n), period, arrays, misaligned, hint)
    except MemoryError:
        raise Error(Diagnostic(f"there is not enough memory for {n} elements")) from None


def _open_device(target: Target) -> AbstractContextManager[Device]:
    if target == "opencl":
        return open_opencl_device()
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
        self,
        built: Built,
        device: Device,
        extents: Extents,
        period: int,
        arrays: Arrays,
        misaligned: bool,
        hint: str | None,
    ) -> None:
        """The inputs repeat their first `period` elements. `hint` goes with an element's fault."""
        self.n, self.sizes = extents.n, dict(extents.sizes)
        self._first = built
        self._device = device
        self._hint = hint
        self._judged = extents.with_n(period) if default_counts(built.dag).distinct else extents
        self._status = Buffer(device, STATUS_BYTES, len(built.ports))
        self._workspace = Buffer(device, 0, len(built.ports) + 1)
        self._workspace_capacity_bytes = 0
        self._verdicts: dict[tuple[object, ...], Sequence[Verdict]] = {}
        self._arrays: list[tuple[Slot, Buffer]] = []
        self._periods: list[tuple[Slot, Array]] = []
        for number, array in enumerate(for_ports(built.ports, arrays, period)):
            slot = slot_of(port := built.ports[number])
            misalignment = slot.scalar.real.bytes * misaligned
            buffer = Buffer(device, slot.bytes_for(extents), number, misalignment)
            self._arrays.append((slot, buffer))
            if not port.is_output:
                buffer.fill_with_repeats(array)
                self._periods.append((slot, array))
        self._outputs = self._arrays[len(self._periods) :]

    # ---- Running

    def _run_on_poison(self, built: Built) -> bytes:
        """Gives the status."""
        for slot, buffer in self._outputs:
            buffer.fill(FLOAT_POISON if slot.scalar.reads_as.real.is_float else OTHER_POISON)
        workspace_bytes = built.library.workspace_bytes(self.n, self.sizes.values())
        if workspace_bytes > self._workspace_capacity_bytes:
            self._workspace = Buffer(self._device, workspace_bytes, len(built.ports) + 1)
            self._workspace_capacity_bytes = workspace_bytes
        self._workspace.fill(FLOAT_POISON, workspace_bytes)
        self._launcher(built, self._status.argument)()
        return self._status.download(STATUS_BYTES).tobytes()

    def _launcher(self, built: Built, status: int) -> Callable[[], None]:
        pointers = [buffer.argument for _, buffer in self._arrays]
        addresses = self._workspace.argument, status, self._device.stream
        return partial(built.library.launch, self.n, pointers, *addresses, (*self.sizes.values(),))

    def _raise_fault(self, built: Built, status: bytes) -> Sequence[int]:
        """If there is none, gives the filters' counts."""
        try:
            return built.library.raise_fault(status)
        except ElementError as error:
            raise ElementError(replace(error.diagnostics[0], hint=self._hint)) from None

    # ---- Checking

    def check(self, built: Built) -> CheckReport:
        """On emu, runs the threads in both orders. A fault that is expected is raised."""
        report = self._judge(built)
        if built.target != "emu" or not report.passed:
            return report
        built.library.reverse_emulated_threads(True)
        try:
            problems = self._judge(built).problems
        finally:
            built.library.reverse_emulated_threads(False)
        problems = tuple(f"with threads in reverse order, {each}" for each in problems)
        return replace(report, problems=problems)

    @cached_property
    def _judged_arguments(self) -> list[Array]:
        shapes = ((array, slot.shape_for(self._judged)) for slot, array in self._periods)
        return [
            array if array.shape == shape else np.resize(array, shape) for array, shape in shapes
        ]

    @cached_property
    def _expected(self) -> Results:
        return self._first.reference.compute(self._judged, self._judged_arguments)

    def _results(self, built: Built) -> Results:
        try:
            status, is_refused = self._run_on_poison(built), False
        except EmptyBatchError:
            status, is_refused = bytes(STATUS_BYTES), True
        outputs = [buffer.download(slot.bytes_for(self._judged)) for slot, buffer in self._outputs]
        return Results(outputs, status, is_refused)

    def _compare(self, got: Results) -> Sequence[Verdict]:
        """Many plans give the same bits, and comparing may run the reference again."""
        digests = (hashlib.sha256(output.data).digest() for output in got.outputs)
        if (bits := (*digests, got.status, got.refused_empty_batch)) not in self._verdicts:
            case = self._judged, self._judged_arguments, got, self._expected
            self._verdicts[bits] = self._first.reference.compare(*case)
        return self._verdicts[bits]

    def _judge(self, built: Built) -> CheckReport:
        got = self._results(built)
        named = [(slot.name, buffer) for slot, buffer in self._arrays]
        named += [("the workspace", self._workspace), ("the status", self._status)]
        problems = [f"a kernel wrote outside {name}" for name, b in named if not b.guards_intact()]

        on_ending, *verdicts = self._compare(got)
        problems += [on_ending.problem] if on_ending.problem else []
        if not problems:
            self._raise_fault(built, got.status)
        if on_ending.problem or not got.ran_to_its_end:
            return CheckReport(self.n, {}, tuple(problems), self.sizes)

        errors = {}
        for (slot, buffer), output, verdict in zip(
            self._outputs, got.outputs, verdicts, strict=True
        ):
            errors[slot.name] = verdict.relative_error
            if verdict.problem:
                problems.append(verdict.problem)
            elif (offset := buffer.first_break(output)) is not None:
                element = offset // slot.element_bytes
                pair = f"elements {element % self._judged.n} and {element}"
                problems.append(f"{slot.name} differs between {pair}, which have the same inputs")
        return CheckReport(self.n, errors, tuple(problems), self.sizes)

    # ---- Timing

    def bench(self, built: Built) -> BenchReport:
        times_ms, kernels = (self.time_ms(built), self.copy_ms), built.library.kernels()
        name, traffic_bytes = self._device.name, self.traffic_bytes
        return BenchReport(name, self.n, traffic_bytes, *times_ms, kernels, self.sizes)

    def warm_up(self, built: Built) -> None:
        """Runs it once, which raises its fault, and makes OpenCL compile it."""
        self._raise_fault(built, self._run_on_poison(built))

    def time_ms(self, built: Built) -> float:
        """The median over batches of launches that run back to back."""
        self.warm_up(built)
        status = self._status.argument if built.library.can_fail else 0
        return self._median_ms(self._launcher(built, status))

    @cached_property
    def traffic_bytes(self) -> int:
        """Each array counts once, and a filter's output as far as it is filled."""
        filters = any(slot.kept is not None for slot, _ in self._outputs)
        kept = self._raise_fault(self._first, self._run_on_poison(self._first)) if filters else ()
        return sum(
            buffer.size_bytes if slot.kept is None else kept[slot.kept] * slot.element_bytes
            for slot, buffer in self._arrays
        )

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
