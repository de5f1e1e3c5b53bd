"""What lowering hands to the emitters: kernels, and what the host must do to run them.

A kernel's C parameters are, in order: a pointer for each of its `arguments`;
`unsigned char* scratch` if it has `scratch_bytes_per_block`; `fus::Status* status` if it
`can_fail`; and `long long n`, or on a CPU the `fus::Stretch` of the batch that one call works on.
"""

from dataclasses import dataclass

from fus_compiler.kernel_ir.nodes import Kernel
from fus_compiler.lower.simd import SimdKernel
from fus_ir.dag import Dag, Value
from fus_ir.diagnostics import Position
from fus_ir.plan import Plan


@dataclass(frozen=True)
class KernelArgument:
    value: Value
    """An argument of the program, one of its results, or a value in a `WorkspaceBuffer`."""
    written: bool


@dataclass(frozen=True)
class Launch:
    """A grid of `ceil(n / elements_per_block)` blocks of `threads` threads; none if n is 0."""

    kernel: Kernel
    arguments: tuple[KernelArgument, ...]
    threads: int
    elements_per_block: int
    shared_bytes: int
    """Dynamic shared memory; it may be above the 48 KiB that need no opt-in."""
    once: bool
    """The kernel computes uniforms, so it runs with n = 1 whatever the batch's size."""
    can_fail: bool
    scratch_bytes_per_block: int = 0
    """Global memory for values too large for the chip; a multiple of 256."""
    most_blocks: int | None = None
    """If set, the grid is no larger, which bounds the scratch; the kernel loops over the batch."""


@dataclass(frozen=True)
class CpuLaunch:
    """Threads take stretches of the batch in turn, each with a scratch of its own."""

    variants: tuple[SimdKernel, ...]
    """The kernel, once for any vectors or once for each size of them."""
    arguments: tuple[KernelArgument, ...]
    once: bool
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
class WorkspaceBuffer:
    """Global memory that holds these values in turn, each dense, on its way between kernels."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Program:
    dag: Dag
    plan: Plan
    symbol: str
    """The C identifier that starts every external name, so that programs link together."""
    launches: tuple[Launch | CpuLaunch, ...]
    buffers: tuple[WorkspaceBuffer, ...]
    fault_sites: tuple[Position, ...]
    """Where an index can be out of range. A kernel reports a site by its number here."""
