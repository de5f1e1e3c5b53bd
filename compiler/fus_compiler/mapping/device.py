"""What the optimizer knows of a GPU.

The limits hold for every card of an architecture. The counts and rates are those of one card,
named beside it; they only rank plans.
"""

from dataclasses import dataclass, replace

from fus_ir.diagnostics import Diagnostic, Error

KIB = 1024
WARP_LANES = 32
MOST_THREADS_PER_BLOCK = 1024
REGISTERS_PER_SM = 65536
REGISTER_CAPS = range(24, 256)
SCHEDULERS_PER_SM = 4
_SMALLEST_L1_BYTES = 28 * KIB
_REGISTER_GRAIN = 8
_SHARED_GRAIN_BYTES = 128


@dataclass(frozen=True)
class Device:
    card: str
    multiprocessors: int
    clock_ghz: float
    peak_gb_per_s: float
    shared_bytes_per_sm: int
    threads_per_sm: int
    blocks_per_sm: int
    f32_lanes_per_sm: int
    f64_lanes_per_sm: int
    reserved_shared_bytes: int = KIB
    """What the driver takes of each block's shared memory."""

    @property
    def shared_bytes_per_block(self) -> int:
        return self.shared_bytes_per_sm - self.reserved_shared_bytes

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


_B200 = Device("B200", 148, 1.97, 8000, 228 * KIB, 2048, 32, 128, 64)
ARCHITECTURES = {
    "sm_75": Device("T4", 40, 1.59, 320, 64 * KIB, 1024, 16, 64, 2, reserved_shared_bytes=0),
    "sm_80": Device("A100", 108, 1.41, 2039, 164 * KIB, 2048, 32, 64, 32),
    "sm_86": Device("RTX 3090", 82, 1.70, 936, 100 * KIB, 1536, 16, 128, 2),
    "sm_87": Device("Jetson AGX Orin", 16, 1.30, 205, 164 * KIB, 1536, 16, 128, 2),
    "sm_89": Device("RTX 4090", 128, 2.52, 1008, 100 * KIB, 1536, 24, 128, 2),
    "sm_90": Device("H100", 132, 1.98, 3352, 228 * KIB, 2048, 32, 128, 64),
    "sm_100": _B200,
    "sm_103": replace(_B200, card="B300", f64_lanes_per_sm=2),
    "sm_110": Device("Jetson Thor", 20, 1.57, 273, 228 * KIB, 1536, 24, 128, 2),
    "sm_120": Device("RTX 5090", 170, 2.41, 1792, 100 * KIB, 1536, 24, 128, 2),
    "sm_121": Device("GB10", 48, 2.42, 273, 100 * KIB, 1536, 24, 128, 2),
}


def load_device(arch: str) -> Device:
    if arch not in ARCHITECTURES:
        hint = f"choose one of {', '.join(ARCHITECTURES)}"
        raise Error(Diagnostic(f"unknown architecture {arch!r}", "arch", hint=hint))
    return ARCHITECTURES[arch]
