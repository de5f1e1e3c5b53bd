"""What lowering hands to the emitters: kernels, and what the host must do to run them.

A kernel's C parameters are, in order: a pointer for each of its `arguments`;
`unsigned char* scratch` if it has `scratch_bytes_per_block`; `fus::Status* status` if it
`can_fail`; a `long long` for each of its `sizes`; `long long span` if it sweeps; and `long long n`,
or on a CPU the `fus::Stretch` of the batch that one call works on.
"""

from dataclasses import dataclass

from fus_compiler.batch.spans import Spans
from fus_compiler.kernel_ir.nodes import Kernel
from fus_compiler.lower.simd import SimdKernel
from fus_ir.dag import Dag, Value
from fus_ir.diagnostics import Position
from fus_ir.plan import Plan
from fus_ir.types import DType, Extent


@dataclass(frozen=True)
class KernelArgument:
    value: Value
    """An argument of the program, one of its results, or a value in a `WorkspaceBuffer`."""
    written: bool


@dataclass(frozen=True)
class BaseLaunch:
    arguments: tuple[KernelArgument, ...]
    extent: Extent
    """The kernel's `n` is the product of these, and so 1 if it computes uniforms."""
    sizes: tuple[str, ...]


@dataclass(frozen=True)
class Launch(BaseLaunch):
    """A grid of `threads` threads for each `elements_per_block` elements, or for each span."""

    kernel: Kernel
    threads: int
    elements_per_block: int
    shared_bytes: int
    """Dynamic shared memory; it may be above the 48 KiB that need no opt-in."""
    can_fail: bool
    scratch_bytes_per_block: int = 0
    """Global memory for values too large for the chip; a multiple of 256."""
    most_blocks: int | None = None
    """If set, the grid is no larger, which bounds the scratch; the kernel loops over the batch."""


@dataclass(frozen=True)
class CpuLaunch(BaseLaunch):
    """Threads take stretches of the batch in turn, each with a scratch of its own."""

    variants: tuple[SimdKernel, ...]
    """The kernel, once for any vectors or once for each size of them."""
    nanoseconds: float
    """Roughly one core's time for an element."""

    @property
    def kernel(self) -> Kernel:
        return self.variants[0].kernel

    @property
    def can_fail(self) -> bool:
        return any(variant.kernel.can_fail for variant in self.variants)

    @property
    def scratch_bytes_per_thread(self) -> int:
        return max(variant.kernel.scratch_bytes for variant in self.variants)


@dataclass(frozen=True)
class Sort:
    """A call of the target's own sort."""

    keys: Value
    result: Value
    argsort: bool


@dataclass(frozen=True)
class WorkspaceBuffer:
    """Global memory that holds these values in turn, each dense, on its way between kernels."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Program:
    dag: Dag
    plan: Plan
    symbol: str
    """The C identifier that starts every external name, so that programs link together."""
    steps: tuple[Launch | CpuLaunch | Sort, ...]
    buffers: tuple[WorkspaceBuffer, ...]
    spans: tuple[Spans, ...]
    """Each stands after those whose number it cuts."""
    fault_sites: tuple[Position, ...]
    """Where an index can be out of range. A kernel reports a site by its number here."""

    @property
    def launches(self) -> tuple[Launch | CpuLaunch, ...]:
        return tuple(step for step in self.steps if not isinstance(step, Sort))

    @property
    def sorted_types(self) -> tuple[DType, ...]:
        return tuple(dict.fromkeys(s.keys.dtype for s in self.steps if isinstance(s, Sort)))
