"""The numbers, types and shapes of the arguments that each call with one result demands."""

from functools import lru_cache, reduce
from math import prod
from operator import or_

from fus_ir.dag import (
    Assemble,
    BatchFilter,
    BatchReduce,
    BatchScan,
    BatchScatter,
    BatchSort,
    Call,
    Contract,
    ElementIndex,
    Elementwise,
    Gather,
    Lookup,
    Reduce,
    Scatter,
    Size,
    Take,
)
from fus_ir.expectations import Steps, Type, check_view, expect, expect_count, refuse
from fus_ir.signatures import SIGNATURES, fits_signature
from fus_ir.types import DType, Shape, View

_INDEX_TYPES = (DType.I32, DType.I64)


def check_primitive(call: Call, where: Steps, args: list[Type], result: Type) -> None:
    at_args = (*where, "args")
    match call:
        case Elementwise():
            expect_count(at_args, args, SIGNATURES[call.op].arity)
            expect(at_args, args, [Type(arg.dtype, result.shape) for arg in args])
            dtypes = [arg.dtype for arg in args]
            if not fits_signature(call.op, dtypes, result.dtype):
                refuse(where, f"{call.op} cannot take {', '.join(dtypes)} and give {result.dtype}")
        case Contract():
            expect_count(at_args, args, 2)
            summed = args[0].shape[len(result.shape) :]
            expect(at_args, args, [Type(result.dtype, result.shape + summed)] * 2)
            if not fits_signature("multiply", [result.dtype] * 2, result.dtype):
                refuse(where, f"a contraction cannot be of type {result.dtype}")
        case Reduce():
            _check_reduce(call, where, args, result)
        case Assemble():
            expect(at_args, args, [Type(result.dtype, region.shape) for region in call.regions])
            for index, region in enumerate(call.regions):
                check_view(region, (*where, "regions", index), prod(result.shape))
            if (gap := _first_gap(call.regions, result.shape)) is not None:
                refuse((*where, "regions"), f"no region covers scalar {gap} of the result")
        case Gather():
            expect_count(at_args, args, 2, or_more=True)
            expect(at_args, args[:1], [Type(result.dtype, args[0].shape)])
            _check_indexed(args[0].shape, (*at_args, 0), result.shape, len(args) - 1)
            check_indices(args, at_args, first=1, shape=result.shape)
        case Scatter():
            expect_count(at_args, args, 3, or_more=True)
            expect(at_args, args[:2], [result, Type(result.dtype, args[1].shape)])
            check_view(call.region, (*where, "region"), prod(result.shape))
            _check_indexed(call.region.shape, (*where, "region"), args[1].shape, len(args) - 2)
            check_indices(args, at_args, first=2, shape=args[1].shape)
        case Size() | ElementIndex():
            expect_count(at_args, args, 0)
            expect((*where, "results"), [result], [Type(DType.I64)])
        case Lookup():
            _check_lookup(at_args, args, result)
        case _:
            _check_batch_call(call, where, args, result)


def _check_lookup(where: Steps, args: list[Type], result: Type) -> None:
    expect_count(where, args, 1, or_more=True)
    if not (table := args[0]).rows:
        refuse((*where, 0), f"this is {table}, but must be a table")
    picked = table.shape[len(result.shape) :]
    expect(where, args[:1], [Type(result.dtype, result.shape + picked, table.rows)])
    expect_count(where, args, 1 + len(table.rows) + len(picked))
    check_indices(args, where, first=1, shape=result.shape)


def _check_batch_call(call: Call, where: Steps, args: list[Type], result: Type) -> None:
    at_args = (*where, "args")
    expect_count(at_args, args, 2 if isinstance(call, Take | BatchFilter | BatchScatter) else 1)
    dtype = args[0].dtype
    match call:
        case Take():
            expect(at_args, args[:1], [result])
            check_indices(args, at_args, first=1, shape=result.shape)
        case BatchFilter():
            expect(at_args, args, [Type(DType.BOOL), result])
        case BatchScatter():
            expect(at_args, args[:1], [Type(result.dtype, args[1].shape + result.shape)])
            check_indices(args, at_args, first=1, shape=args[1].shape)
            _check_across(call.op, where, dtype, result.dtype)
        case BatchSort():
            expect(at_args, args, [Type(dtype)])
            expect((*where, "results"), [result], [Type(result.dtype)])
            _check_across(call.op, where, dtype, result.dtype)
        case BatchReduce(op=str(op)) | BatchScan(op=str(op)):
            expect(at_args, args, [Type(dtype, result.shape)])
            _check_across(op, where, dtype, result.dtype)


def _check_across(op: str, where: Steps, dtype: DType, result: DType) -> None:
    """Across the batch an element's number is an i64, and bools are not put in order."""
    if op in ("sum", "any", "all"):
        fits = _can_reduce(op, dtype, result)
    else:
        gives = DType.I64 if op.startswith("arg") else dtype
        fits = (dtype.is_integer or dtype.is_float) and result is gives
    if not fits:
        refuse(where, f"{op} cannot take {dtype} and give {result}")


def _check_reduce(call: Reduce, where: Steps, args: list[Type], result: Type) -> None:
    expect_count((*where, "args"), args, 1)
    dtype, reduced = args[0].dtype, args[0].shape[len(result.shape) :]
    expect((*where, "args"), args, [Type(dtype, result.shape + reduced)])
    if not _can_reduce(call.op, dtype, result.dtype):
        refuse(where, f"{call.op} cannot take {dtype} and give {result.dtype}")


def _can_reduce(op: str, dtype: DType, result: DType) -> bool:
    if op in ("argmin", "argmax"):
        return result in _INDEX_TYPES and fits_signature("less", [dtype] * 2, DType.BOOL)
    if op in ("any", "all"):
        return result is dtype is DType.BOOL
    return fits_signature("add" if op in ("sum", "prod") else "minimum", [dtype] * 2, result)


def _check_indexed(found: Shape, where: Steps, leading: Shape, indices: int) -> None:
    if found[:-indices] != leading or len(found) < indices:
        reason = f"this shape is {list(found)}, but must be {list(leading)} and then {indices} more"
        refuse(where, f"{reason}: an axis for each index")


def check_indices(args: list[Type], where: Steps, first: int, shape: Shape) -> None:
    for index, arg in enumerate(args[first:], first):
        if arg.dtype not in _INDEX_TYPES or arg.shape != shape:
            wanted = f"{Type(DType.I32, shape)} or {Type(DType.I64, shape)}"
            refuse((*where, index), f"this is {arg}, but must be {wanted}")


@lru_cache(maxsize=256)
def _first_gap(regions: tuple[View, ...], shape: Shape) -> int | None:
    """The first scalar that none of `regions`, which are in bounds, writes."""
    if View.dense(shape) in regions:
        return None
    written = reduce(or_, map(_scalars_of, regions), 0)
    gap = (~written & (written + 1)).bit_length() - 1
    return gap if gap < prod(shape) else None


def _scalars_of(view: View) -> int:
    """A bit for each. Doubling takes a few shifts for an axis, however long it is."""
    bits, first = 1, view.offset
    for length, stride in zip(view.shape, view.strides, strict=True):
        first += min((length - 1) * stride, 0)
        covered = 1
        while covered < length:
            more = min(covered, length - covered)
            bits |= bits << more * abs(stride)
            covered += more
    return bits << first
