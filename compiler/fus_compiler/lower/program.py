"""What lowering hands to the emitters: kernels, and what the host must do to run them.

A kernel's C parameters are, in order: a pointer for each of its `arguments`;
`unsigned char* scratch` if it has `scratch_bytes_per_block`; `fus::Status* status` if it
`can_fail`; and `long long n`.
"""

from dataclasses import dataclass

from fus_compiler.kernel_ir.nodes import Kernel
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
class WorkspaceBuffer:
    """Global memory that holds these values in turn, each dense, on its way between kernels."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Program:
    dag: Dag
    plan: Plan
    symbol: str
    """The C identifier that starts every external name, so that programs link together."""
    launches: tuple[Launch, ...]
    buffers: tuple[WorkspaceBuffer, ...]
    fault_sites: tuple[Position, ...]
    """Where an index can be out of range. A kernel reports a site by its number here."""
