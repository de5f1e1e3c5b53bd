"""`.plan.json`: which calls of a DAG fuse into each kernel, and where its values live.

Only the kernels and their calls are required. What a plan leaves out is filled in; what it
states is obeyed or refused.
"""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from fus_ir.device import DeviceDescription
from fus_ir.types import Model

Target = Literal["cuda", "emu", "cpu", "opencl"]
Arch = Annotated[
    Annotated[str, Tag("name")] | Annotated[DeviceDescription, Tag("description")],
    Discriminator(lambda arch: "name" if isinstance(arch, str) else "description"),
]
Simd = Literal["batch", "element"]
Place = Literal["registers", "shared", "streamed", "global"]
Count = Annotated[int, Field(ge=1, le=2**30, strict=True)]
Index = Annotated[int, Field(ge=0, le=2**30, strict=True)]


class AxisSpread(Model):
    """Deals one axis out to the lanes of an element, `run` neighbouring entries at a time."""

    axis: Index
    lane_bits: tuple[Index, ...]
    """The bits of a lane's number, ascending, that make its coordinate along this axis.
    Entry `i` belongs to coordinate `(i // run) % 2 ** len(lane_bits)`."""
    run: Literal[1, 2, 4] = 1


class ValuePlan(Model):
    """One value inside one kernel."""

    place: Place | None = None
    """A value that enters or leaves the kernel is staged whole (`shared`), a window at a time
    (`streamed`), or not at all (`global`)."""
    spread: tuple[AxisSpread, ...] | None = None
    """Which lane computes which entry. Empty: every lane computes all of it."""
    offset: Index | None = None
    """Bytes from the start of the block's shared memory; a multiple of 16."""
    row_pitch: Count | None = None
    """Scalars from one row to the next in shared memory."""
    element_stride: Count | None = None
    """Scalars from one element to the next in shared memory."""


class KernelPlan(Model):
    calls: tuple[str, ...] = Field(min_length=1)
    """Ids of calls of the main graph, in the order in which they run. A call that stands in
    several kernels is computed again in each."""
    totals: tuple[str, ...] = ()
    """Scans of later kernels, for whose first pass over the batch this kernel serves."""
    simd: Simd | None = None
    """On `cpu`, whether a vector holds one scalar of several elements or several of one.
    The fields below are for the other targets."""
    lanes: Count | None = None
    """Threads that share one element; a power of two."""
    elements_per_block: Count | None = None
    threads_per_block: Count | None = None
    """A multiple of 32. With fewer than `lanes * elements_per_block`, each thread takes several
    elements in turn; only one lane per element can."""
    register_cap: Count | None = None
    """The most registers that a thread may use."""
    values: dict[str, ValuePlan] = {}
    """By value id."""


class Plan(Model):
    format: Literal["fus.plan"]
    version: Literal[1]
    dag_hash: str
    """The `hash` of the DAG that this plan is for."""
    target: Target = "cuda"
    arch: Arch = "sm_90"
    """The device whose limits the plan must keep: the name of a built-in one, or a description.
    `cpu` has none: its compiler is told."""
    reproducible: bool = False
    """Float scatters add in a fixed order, so that every run gives the same bits."""
    opened: tuple[str, ...] = ()
    """Function calls that are replaced by their bodies, outermost first, so that kernels can
    end inside them. Call or value `x` in the body of call `c3` is then named `c3/x`."""
    kernels: tuple[KernelPlan, ...]
    """In the order in which they are launched."""
    buffers: dict[str, Index] = {}
    """For each value that passes between kernels, the number of the global buffer that holds it.
    Values whose lives do not overlap may share one."""
