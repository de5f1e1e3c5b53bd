"""`.device.json`: the limits that a plan must keep on one GPU, and the rates that rank plans.

The words are CUDA's. To OpenCL a multiprocessor is a compute unit, a block a work-group, a thread
a work-item, and shared memory local memory.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fus_ir.types import Model

Count = Annotated[int, Field(ge=1, le=2**30, strict=True)]
Bytes = Annotated[int, Field(ge=0, le=2**30, strict=True)]
Rate = Annotated[float, Field(ge=1e-3, le=1e6)]


class DeviceDescription(Model):
    format: Literal["fus.device"]
    version: Literal[1]
    card: str
    """What to call the device, for people."""

    most_threads: int = Field(ge=32, le=1024, multiple_of=32, strict=True)
    """In a block."""
    shared_bytes_per_sm: Count
    """Shared memory, which the blocks on a multiprocessor divide among them."""
    reserved_shared_bytes: Bytes = 0
    """What the driver takes of that for each block."""
    most_opencl_local_bytes: Count | None = None
    """For a block, if OpenCL offers less than all that is left."""
    has_f64: bool | None = None
    """If false, a program with f64 is refused. Unless true, fus adds no f64 of its own."""
    cuda_arch: str = Field(default="sm_75", pattern=r"^sm_[0-9]+[a-z]?$")
    """What nvcc compiles for. Every later GPU can run that."""

    multiprocessors: Count
    clock_ghz: Rate
    peak_gb_per_s: Rate
    threads_per_sm: Count
    blocks_per_sm: Count = 16
    f32_lanes_per_sm: Count
    """Multiply-adds in each cycle."""
    f64_lanes_per_sm: Count = 1

    @model_validator(mode="after")
    def _holds_a_block(self) -> Self:
        if self.threads_per_sm < self.most_threads:
            raise ValueError("threads_per_sm is less than most_threads")
        if self.reserved_shared_bytes >= self.shared_bytes_per_sm:
            raise ValueError("reserved_shared_bytes leaves nothing of shared_bytes_per_sm")
        return self
