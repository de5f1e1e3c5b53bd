"""The two generated libraries as Python objects."""

import ctypes
import struct
from collections.abc import Iterable, Sequence
from ctypes import byref, c_char_p, c_int, c_longlong, c_size_t, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path

from fus_ir.diagnostics import Diagnostic, Error, Position

STATUS_BYTES = 128
STATUS = struct.Struct("Q15q")
"""`fus_status`: the fault, and the filters' counts."""
ELEMENT_FAILED, EMPTY_BATCH = -1, -2

HINTS_BY_CUDA_ERROR = {
    3: "a forked child cannot use CUDA if its parent has; start processes with spawn",
    35: "install an NVIDIA driver that is at least as new as nvcc",
    100: "nvidia-smi shows whether the driver sees a GPU",
}


class ElementError(Error):
    """An element failed at run time. The message ends with its number."""

    @property
    def element(self) -> int:
        """Counted in row-major order over all batch axes."""
        return int(self.diagnostics[0].message.rpartition(" ")[2])

    def renumbered(self, element: int) -> "ElementError":
        [fault] = self.diagnostics
        return ElementError(replace(fault, message=f"{fault.message.rpartition(' ')[0]} {element}"))


class EmptyBatchError(Error):
    """The program takes an extreme over the batch, and N is 0."""


def run_failure(code: int, reason: str) -> Error:
    return Error(Diagnostic(f"the run failed: {reason}", hint=HINTS_BY_CUDA_ERROR.get(code)))


@dataclass(frozen=True)
class KernelInfo:
    """A kernel as it runs on the device; see `fus_kernel_info` in `fus_types.h`."""

    name: str
    threads: int
    elements_per_block: int
    shared_bytes: int
    registers: int
    local_bytes: int
    resident_blocks: int


class _KernelInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("numbers", c_int * 6))


class Library:
    """The functions of a program's C header. `pointers` holds one address for each port,
    and `sizes` are the tables', as declared.
    """

    def __init__(
        self,
        path: Path,
        symbol: str,
        size_count: int,
        port_count: int,
        lines: dict[str, dict[int, str]],
    ) -> None:
        self._dll = ctypes.CDLL(str(path))
        self._lines = lines
        self._launch = self._dll[f"{symbol}_launch"]
        self._launch.argtypes = [c_longlong] * (1 + size_count) + [c_void_p] * (port_count + 3)
        self.launch_address = ctypes.cast(self._launch, c_void_p).value or 0
        self._run = self._dll[f"{symbol}_run"]
        self._describe_kernel = self._dll[f"{symbol}_describe_kernel"]
        self._status_message = self._dll[f"{symbol}_status_message"]
        self._workspace_bytes = self._dll[f"{symbol}_workspace_bytes"]
        self._workspace_bytes.restype = c_size_t
        self._error_message = self._dll[f"{symbol}_error_message"]
        self._error_message.restype = c_char_p
        can_fail = self._dll[f"{symbol}_can_fail"]
        can_fail.restype = ctypes.c_bool
        self.can_fail = bool(can_fail())
        self.kernel_count = int(self._dll[f"{symbol}_kernel_count"]())

    def workspace_bytes(self, n: int, sizes: Iterable[int] = ()) -> int:
        return int(self._workspace_bytes(*map(c_longlong, (n, *sizes))))

    def launch(
        self,
        n: int,
        pointers: Sequence[int],
        workspace: int,
        status: int,
        stream: int,
        sizes: Iterable[int] = (),
    ) -> None:
        if code := self._launch(n, *sizes, *pointers, workspace, status, stream):
            self.require_success(code)

    def run(self, n: int, pointers: Sequence[int], sizes: Iterable[int] = ()) -> Sequence[int]:
        """Takes host memory, and gives the filters' counts."""
        status = ctypes.create_string_buffer(STATUS_BYTES)
        code = self._run(*map(c_longlong, (n, *sizes)), *map(c_void_p, pointers), byref(status))
        if code != ELEMENT_FAILED:
            self.require_success(code)
        return self.raise_fault(bytes(status))

    def raise_fault(self, status: bytes) -> Sequence[int]:
        """Raises the fault that a status record holds, or else gives the filters' counts."""
        fault, *kept = STATUS.unpack(status)
        if not fault:
            return kept
        text = ctypes.create_string_buffer(8192)
        record = (c_longlong * (STATUS_BYTES // 8)).from_buffer_copy(status)
        self._status_message(byref(record), text, c_size_t(len(text)))
        raise ElementError(self._diagnostic(text.value))

    def _diagnostic(self, text: bytes) -> Diagnostic:
        site, _, message = text.decode(errors="replace").rpartition(": error: ")
        file, line, column = site.rsplit(":", 2)
        where = Position(file=file, line=int(line), column=int(column))
        return Diagnostic(message, where, self._lines.get(file, {}).get(where.line))

    def kernels(self) -> tuple[KernelInfo, ...]:
        infos = [_KernelInfo() for _ in range(self.kernel_count)]
        for number, info in enumerate(infos):
            self.require_success(self._describe_kernel(number, byref(info)))
        return tuple(KernelInfo(info.name.decode(), *info.numbers) for info in infos)

    def reverse_emulated_threads(self, reverse: bool) -> None:
        self._dll.fus_emu_reverse_order(int(reverse))

    def require_success(self, code: int) -> None:
        if code == EMPTY_BATCH:
            raise EmptyBatchError(self._diagnostic(self._error_message(code)))
        if code != 0:
            raise run_failure(code, self._error_message(code).decode())
