"""What the optimizer knows of a GPU: a description, built in or the user's, as a target sees it.

The limits of a built-in architecture hold for all of its cards. The counts and rates are those of
one card, and only rank plans.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from fus_ir.dag import Call, Dag, Graph
from fus_ir.device import DeviceDescription
from fus_ir.diagnostics import Diagnostic, Error
from fus_ir.files import read_device
from fus_ir.plan import Arch, Plan, Target
from fus_ir.types import DType

KIB = 1024
WARP_LANES = 32
MOST_THREADS_PER_BLOCK = 1024
REGISTERS_PER_SM = 65536
REGISTER_CAPS = range(24, 256)
SCHEDULERS_PER_SM = 4
_SMALLEST_L1_BYTES = 28 * KIB
_REGISTER_GRAIN = 8
_SHARED_GRAIN_BYTES = 128
_MOST_SCALAR_BYTES = 8
VOTE_BYTES = 16

_FILES = {path.stem: path for path in sorted(Path(__file__).with_name("devices").glob("*.json"))}
ARCHITECTURES = tuple(sorted((n for n in _FILES if n.startswith("sm_")), key=lambda n: int(n[3:])))
"""NVIDIA's, oldest first."""


class Device(DeviceDescription):
    is_opencl: bool = False

    @property
    def exchange_bytes(self) -> int:
        """The shared memory that a block keeps for its lanes to shuffle and vote through."""
        return _MOST_SCALAR_BYTES * self.most_threads + VOTE_BYTES if self.is_opencl else 0

    @property
    def shared_bytes_per_block(self) -> int:
        """For its tiles."""
        left = self.shared_bytes_per_sm - self.reserved_shared_bytes
        if self.is_opencl:
            left = min(left, self.most_opencl_local_bytes or left)
        return max(left - self.exchange_bytes, 0)

    @property
    def copy_gb_per_s(self) -> float:
        """The share of the peak that a plain copy was measured to reach on an H100."""
        return 0.892 * self.peak_gb_per_s

    def l1_bytes(self, blocks: int, shared_bytes: int) -> int:
        """The cache is what the blocks' shared memory leaves, in steps of 32 KiB."""
        unused = self.shared_bytes_per_sm - blocks * (shared_bytes + self.reserved_shared_bytes)
        return _SMALLEST_L1_BYTES + max(unused, 0) // (32 * KIB) * 32 * KIB

    def resident_blocks(self, threads: int, shared_bytes: int, registers: int) -> int:
        warps = threads // WARP_LANES
        warp_registers = WARP_LANES * round_up(registers, _REGISTER_GRAIN)
        warps_per_scheduler = REGISTERS_PER_SM // SCHEDULERS_PER_SM // warp_registers
        block_bytes = round_up(shared_bytes + self.reserved_shared_bytes, _SHARED_GRAIN_BYTES)
        return min(
            self.blocks_per_sm,
            self.threads_per_sm // threads,
            self.shared_bytes_per_sm // max(block_bytes, 1),
            warps_per_scheduler * SCHEDULERS_PER_SM // warps,
        )


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def most_registers(threads_per_sm: int) -> int:
    """The most registers that each of this many resident threads can have."""
    fitting = REGISTERS_PER_SM // round_up(threads_per_sm, WARP_LANES * SCHEDULERS_PER_SM)
    return min(fitting // _REGISTER_GRAIN * _REGISTER_GRAIN, REGISTER_CAPS[-1])


def usual_arch(target: Target) -> str:
    """What to plan for when nothing is known of the machine."""
    return "generic" if target == "opencl" else str(Plan.model_fields["arch"].default)


def read_arch(name_or_path: str) -> Arch:
    """A built-in device stays a name, and a file is read, so that a plan can carry it."""
    is_file = name_or_path not in _FILES and ("." in name_or_path or "/" in name_or_path)
    return read_device(Path(name_or_path)) if is_file else name_or_path


@cache
def load_device(arch: Arch, target: Target = "cuda") -> Device:
    if isinstance(arch, str):
        if arch not in _FILES:
            names = [*ARCHITECTURES, *(name for name in _FILES if name not in ARCHITECTURES)]
            hint = f"choose one of {', '.join(names)}, or describe the device in a .json file"
            raise Error(Diagnostic(f"unknown architecture {arch!r}", "arch", hint=hint))
        arch = read_device(_FILES[arch])
    return Device(**dict(arch), is_opencl=target == "opencl")


def device_for(dag: Dag, arch: Arch, target: Target) -> Device:
    """Refuses a program that the device has not the types for."""
    device = load_device(arch, target)
    if device.has_f64 is False and (call := next(_calls_on_f64(dag), None)):
        message = f"this needs f64, which the device ({device.card}) lacks"
        line = dag.lines.get(call.at.file, {}).get(call.at.line)
        raise Error(Diagnostic(message, call.at, line, hint="use f32, or another --arch"))
    return device


def _calls_on_f64(dag: Dag, graph: Graph | None = None) -> Iterator[Call]:
    for each in [graph] if graph else [dag.main, *dag.functions.values()]:
        wide = {name for name, value in each.values().items() if value.dtype.real is DType.F64}
        for call in each.calls:
            if not wide.isdisjoint([*call.reads, *(value.id for value in call.results)]):
                yield call
            for inner in call.graphs:
                yield from _calls_on_f64(dag, inner)
