"""Lowered kernels, made fit for OpenCL 1.2: no shuffles, and no barrier but the whole block's."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import Builder
from fus_compiler.kernel_ir.dead_code import drop_dead_code
from fus_compiler.kernel_ir.walk import every_statement, reads
from fus_compiler.lower.exchanges import Exchanges
from fus_compiler.lower.lockstep import in_lockstep
from fus_compiler.lower.program import Launch, Program
from fus_compiler.mapping.device import VOTE_BYTES, Device, load_device
from fus_compiler.simd.masks import BreakUnlessAny
from fus_ir.types import DType


@dataclass(frozen=True)
class WorkGroupKernel:
    kernel: k.Kernel
    tile_bytes: int
    exchanges: Exchanges

    @property
    def votes(self) -> bool:
        return any(isinstance(s, BreakUnlessAny) for s in every_statement(self.kernel.body))

    @property
    def local_bytes(self) -> int:
        return self.tile_bytes + self.exchanges.used_bytes + VOTE_BYTES * self.votes

    @cached_property
    def dtypes(self) -> set[DType]:
        read = (each for s in every_statement(self.kernel.body) for each in reads(s))
        return {each.dtype for each in chain(self.kernel.parameters, read)}


def work_group_kernels(program: Program) -> list[WorkGroupKernel]:
    device = load_device(program.plan.arch, "opencl")
    return [_fitted(launch, device) for launch in program.launches if isinstance(launch, Launch)]


def _fitted(launch: Launch, device: Device) -> WorkGroupKernel:
    kernel, b = launch.kernel, Builder()
    b.names.update(kernel.names)
    for statement in every_statement(kernel.body):
        if isinstance(statement, k.Assign) and statement.declares:
            b.identifiers.fresh("", statement.variable.name)
    exchanges = Exchanges(kernel.threads, device.exchange_bytes - VOTE_BYTES)
    body = exchanges.block(drop_dead_code(in_lockstep(kernel.body, b)))
    kernel = replace(kernel, body=body, names=b.names)
    return WorkGroupKernel(kernel, launch.shared_bytes, exchanges)
