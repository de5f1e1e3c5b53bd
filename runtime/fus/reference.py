"""What `check.cpp` exports, as a Python object; see `fus_check.h`."""

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import byref, c_bool, c_char, c_double, c_longlong, c_ulonglong, c_void_p
from dataclasses import dataclass, replace
from pathlib import Path

from fus.arrays import empty, slot_of
from fus.conversion import Array
from fus.native import STATUS, STATUS_BYTES
from fus.slots import Extents, refusal
from fus_compiler.emit.interface import ports
from fus_compiler.emit.reference_values import wide
from fus_ir.dag import Dag

_LEFT_OPEN = -1


@dataclass(frozen=True)
class Results:
    """What a run has left, of the kernels or of the reference."""

    outputs: Sequence[Array]
    """Dense. A filter's has room for all elements."""
    status: bytes = bytes(STATUS_BYTES)
    refused_empty_batch: bool = False

    @property
    def ran_to_its_end(self) -> bool:
        fault, *_ = STATUS.unpack(self.status)
        return not (fault or self.refused_empty_batch)


@dataclass(frozen=True)
class Verdict:
    relative_error: float
    problem: str
    """Empty if all is right."""


class _Ending(ctypes.Structure):
    _fields_ = (("status", c_longlong * (STATUS_BYTES // 8)), ("refused_empty_batch", c_bool))


class _Verdict(ctypes.Structure):
    _fields_ = (("relative_error", c_double), ("problem", c_char * 256))


class Reference:
    """`arguments` are dense arrays, in declared order and types."""

    def __init__(self, path: Path, symbol: str, dag: Dag) -> None:
        dll = ctypes.CDLL(str(path))
        self._size_names = dag.sizes
        self._arguments = [slot_of(port) for port in ports(dag) if not port.is_output]
        self._outputs = [slot_of(port) for port in ports(dag) if port.is_output]
        self._choose_sizes = dll[f"{symbol}_choose_sizes"]
        self._draw = dll[f"{symbol}_draw"]
        self._reference = dll[f"{symbol}_reference"]
        self._compare = dll[f"{symbol}_compare"]

    def choose_sizes(self, n: int | None, sizes: Mapping[str, int] | None = None) -> Extents:
        """Fills in what is not given: N for 1 GiB of traffic, and tables of about N rows."""
        sizes = sizes or {}
        for name, length in sizes.items():
            if name not in self._size_names:
                raise refusal(f"no table has a size called {name}")
            if not 0 <= length < 2**63:
                raise refusal(f"{name} is a table's size, so it cannot be {length}")
        stated = {name: sizes.get(name, _LEFT_OPEN) for name in self._size_names}
        chosen = _sizes(Extents((_LEFT_OPEN if n is None else n,), stated))
        self._choose_sizes(chosen)
        return Extents((chosen[0],), dict(zip(self._size_names, chosen[1:], strict=True)))

    def draw(self, extents: Extents, seed: int) -> dict[str, Array]:
        arguments = {slot.name: empty(slot, extents) for slot in self._arguments}
        self._draw(_sizes(extents), c_ulonglong(seed), _pointers(*arguments.values()))
        return arguments

    def compute(self, extents: Extents, arguments: Sequence[Array]) -> Results:
        """In 64 bits, with storage types widened too."""
        slots = (replace(slot, dtype=wide(slot.scalar).numpy_name) for slot in self._outputs)
        outputs, ending = [empty(slot, extents) for slot in slots], _Ending()
        self._reference(_sizes(extents), _pointers(*arguments, *outputs), byref(ending))
        return Results(outputs, bytes(ending.status), ending.refused_empty_batch)

    def compare(
        self, extents: Extents, arguments: Sequence[Array], got: Results, expected: Results
    ) -> list[Verdict]:
        """A verdict on how the run has ended, and then one on each output."""
        verdicts = (_Verdict * (1 + len(self._outputs)))()
        sides = (
            each
            for results in (got, expected)
            for each in (_pointers(*arguments, *results.outputs), byref(_ending(results)))
        )
        self._compare(_sizes(extents), *sides, verdicts)
        return [Verdict(v.relative_error, v.problem.decode(errors="replace")) for v in verdicts]


def _sizes(extents: Extents) -> "ctypes.Array[c_longlong]":
    return (c_longlong * (1 + len(extents.sizes)))(extents.n, *extents.sizes.values())


def _pointers(*arrays: Array) -> "ctypes.Array[c_void_p]":
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


def _ending(results: Results) -> _Ending:
    ending = _Ending.from_buffer_copy(results.status.ljust(ctypes.sizeof(_Ending), b"\0"))
    ending.refused_empty_batch = results.refused_empty_batch
    return ending
