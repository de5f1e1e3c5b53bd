"""The type in which values meet: the highest kind's, and within a kind as in NumPy 2."""

from collections.abc import Sequence
from enum import IntEnum

from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor
from fus_compiler.frontend.source import Fault
from fus_ir.types import DType


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


def _kind(dtype: DType) -> Kind:
    if dtype.is_complex:
        return Kind.COMPLEX
    return Kind.FLOAT if dtype.is_float else Kind.INTEGER if dtype.is_integer else Kind.BOOL


_KINDS = {dtype: _kind(dtype.reads_as) for dtype in DType}
_WIDEST = {Kind.BOOL: DType.BOOL, Kind.FLOAT: DType.F64, Kind.COMPLEX: DType.C128}
_COMPLEX = {DType.F32: DType.C64, DType.F64: DType.C128}


def kind_of(dtype: DType) -> Kind:
    return _KINDS[dtype]


def complex_of(dtype: DType) -> DType:
    return _COMPLEX[dtype]


def check_order(x: Tensor) -> None:
    if x.dtype.is_complex:
        hint = "compare real numbers such as `abs(z)` or `z.real`"
        raise Fault("complex numbers have no order", hint=hint)


def common_type(
    b: Builder, tensors: Sequence[Tensor], least: Kind = Kind.BOOL, weak: bool = True
) -> tuple[DType, bool]:
    """The type in which `tensors` meet, and whether it is weak, which `weak=False` rules out.

    Values of one storage type stay so, unless `least` asks for a kind to compute in.
    """
    held = {x.dtype for x in tensors if x.size}
    if least is Kind.BOOL and len(held) == 1 and (only := held.pop()).is_storage:
        return only, False
    kind = max(least, *(kind_of(x.dtype) for x in tensors))
    strong = {x.dtype.reads_as for x in tensors if not x.weak}
    weak = weak and not strong
    if kind is Kind.INTEGER:
        return _common_integer(strong, {x.dtype for x in tensors}), weak
    if weak or kind is Kind.BOOL:
        return _WIDEST[kind], weak
    # A complex constant takes the width of the float that it meets.
    peers = {dtype.real for dtype in strong if dtype.is_complex} or strong & _COMPLEX.keys()
    width = max(peers, key=lambda dtype: dtype.bytes, default=b.assumptions.default_float)
    return complex_of(width) if kind is Kind.COMPLEX else width, False


def _common_integer(strong: set[DType], every: set[DType]) -> DType:
    integers = strong - {DType.BOOL}
    if not integers:
        return DType.I32 if strong else DType.U64 if DType.U64 in every else DType.I64
    if len(integers) == 1:
        return integers.pop()
    if DType.U64 not in integers:
        return DType.I64
    if signed := integers - {DType.U32, DType.U64}:
        hint = "convert one of them, with `u64(...)` or `i64(...)`"
        raise Fault(f"no integer type holds both u64 and {max(signed)}", hint=hint)
    return DType.U64
