"""Elementwise operations on tensors: promotion, broadcasting, folding and exact shortcuts.

Takes tensors of any types and shapes; makes only nodes whose arguments obey the DAG's rules.
"""

from collections.abc import Sequence

import numpy as np

from fus_compiler.frontend.bounds import bounds_of, fits, result_bounds, type_bounds
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.folding import fold, fold_exactly
from fus_compiler.frontend.graph import Tensor, Var, check_shape, filled, known
from fus_compiler.frontend.operations import Elementwise
from fus_compiler.frontend.origins import derived
from fus_compiler.frontend.promotion import Kind, common_type, kind_of
from fus_compiler.frontend.source import Fault
from fus_compiler.library.primitives import PRIMITIVES
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType, Shape

_LEAST_KIND = {
    "number": Kind.INTEGER,
    "integer": Kind.INTEGER,
    "float": Kind.FLOAT,
    "classify": Kind.FLOAT,
}
_FLOAT_POWERS_BY_PRODUCTS = range(-1, 5)
"""NumPy does -1 to 2 so. The roundings in `x ** n` add up to about n - 1 ulp, so 3 and 4 stay
within the 4 ulp of CUDA's `powf`. `x * x` lies between 1 and the result, so it overflows or
underflows no sooner."""
_INTEGER_POWERS_BY_PRODUCTS = range(9)
"""Products that wrap are exact."""


def promote(
    b: Builder, tensors: Sequence[Tensor], least: Kind = Kind.BOOL, weak: bool = True
) -> list[Tensor]:
    dtype, weak = common_type(b, tensors, least, weak)
    return [convert(b, x, dtype, weak) for x in tensors]


def harden(b: Builder, x: Tensor) -> Tensor:
    """Gives a constant that has met no width the default one."""
    return promote(b, [x], weak=False)[0]


def readable(b: Builder, x: Tensor) -> Tensor:
    """`x` in a type that can be computed with."""
    if not x.dtype.is_storage:
        return x
    return derived(primitive(b, "cast", [x], x.dtype.reads_as, weak=False), x)


def convert(b: Builder, x: Tensor, dtype: DType, weak: bool = False) -> Tensor:
    if x.dtype is dtype:
        return x.with_weak(weak)
    if x.weak and x.is_known and x.dtype.is_integer and kind_of(dtype) is Kind.INTEGER:
        _check_fit(x, dtype)
    if x.dtype.is_complex and not dtype.is_complex:
        if dtype is DType.BOOL:
            return derived(truth(b, x).with_weak(weak), x)
        hint = "choose a real number first: `z.real`, `z.imag` or `abs(z)`"
        raise Fault(f"cannot convert {x} to {dtype}", hint=hint)
    if dtype.is_complex and not x.dtype.is_complex:
        parts = [convert(b, x, dtype.real, weak), filled((), 0, dtype.real)]
        return derived(primitive(b, "complex", parts, dtype, weak), x)
    source = _storable(b, x, dtype) if dtype.is_storage else narrowed(x) or readable(b, x)
    if source.dtype is dtype:
        return derived(source.with_weak(weak), x)
    return derived(primitive(b, "cast", [source], dtype, weak), x)


def _check_fit(x: Tensor, dtype: DType) -> None:
    for extreme in bounds_of(x):
        if not fits((extreme, extreme), dtype):
            wider = DType.I64 if fits((extreme, extreme), DType.I64) else DType.U64
            hint = None if dtype.is_storage else f"convert the other value with `{wider}(...)`"
            raise Fault(f"the constant {extreme} does not fit in {dtype}", hint=hint)


def _storable(b: Builder, x: Tensor, storage: DType) -> Tensor:
    """`x` in a type from which one `cast` leads to `storage`."""
    if storage is not DType.U8:
        return x if x.dtype is DType.F64 else convert(b, x, DType.F32)
    integer = convert(b, x, DType.I32)
    if kind_of(x.dtype) is not Kind.FLOAT:
        return integer
    least, greatest = map(known, type_bounds(storage))
    return apply(b, "minimum", apply(b, "maximum", integer, least), greatest)


def convert_to_store(b: Builder, x: Tensor, dtype: DType, target: str) -> Tensor:
    if kind_of(x.dtype) > kind_of(dtype):
        truncates = ", which truncates" if kind_of(dtype) is Kind.INTEGER else ""
        hint = f"convert it with `{dtype}(...)`{truncates}"
        if x.dtype.is_complex:
            hint = "store a real number such as `z.real`, or make the target complex"
        raise Fault(f"cannot store {x} in {target}", hint=hint)
    return convert(b, x, dtype)


def narrowed(x: Tensor) -> Tensor | None:
    """The same integers as i32, if that takes no work."""
    if x.dtype is not DType.I64:
        return x if x.dtype is DType.I32 else None
    if x.is_known:
        if not fits(bounds_of(x), DType.I32):
            return None
        return known(x.compact_array.astype(np.int32), x.weak).broadcast(x.shape)
    source = x.operand_of("cast")
    return source if source and source.dtype is DType.I32 else None


def as_signed(b: Builder, x: Tensor) -> Tensor:
    """An integer in a type that an index or a count may have, in 32 bits if it can be.

    A u64 that no such type holds becomes the greatest i64, which is as far out of any range.
    """
    signed = readable(b, x)
    if signed.dtype.is_unsigned:
        if not fits(bounds_of(signed), DType.I64):
            signed = apply(b, "minimum", signed, known(type_bounds(DType.I64)[1]))
        dtype = DType.I32 if fits(bounds_of(signed), DType.I32) else DType.I64
        signed = convert(b, signed, dtype, x.weak)
    return derived(narrowed(signed) or signed, x)


def common_shape(tensors: Sequence[Tensor]) -> Shape:
    shapes = dict.fromkeys(x.shape for x in tensors)
    if len(shapes) == 1:
        return tensors[0].shape
    shape = broadcast_shapes(*shapes)
    if shape is None:
        types = " and ".join(str(x) for x in tensors if x.shape)
        hint = "counted from the last axis, sizes must be equal or 1; `a[:, None]` adds an axis"
        raise Fault(f"the shapes of {types} do not match", hint=hint)
    check_shape(shape)
    return shape


def broadcast_shapes(*shapes: Shape) -> Shape | None:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(sizes) > 1:
            return None
        result.append(sizes.pop() if sizes else 1)
    return tuple(result)


def primitive(
    b: Builder, op: ElementwiseOp, args: Sequence[Tensor], dtype: DType, weak: bool
) -> Tensor:
    """One operation on arguments of the right types. What is only broadcast is computed once."""
    shape = common_shape(args)
    if 0 in shape:
        return filled(shape, 0, dtype, weak)
    args = [arg.broadcast(shape) for arg in args]
    varies = [any(arg.layout.strides[axis] for arg in args) for axis in range(len(shape))]
    if all(arg.is_known for arg in args) and not dtype.is_storage:
        return fold(b, op, args, dtype, weak).broadcast(shape)
    box = tuple(range(size) if kept else 0 for size, kept in zip(shape, varies, strict=True))
    if any(size > 1 and not kept for size, kept in zip(shape, varies, strict=True)):
        core = primitive(b, op, [arg.selected(box) for arg in args], dtype, weak)
        axes = [axis for axis, kept in enumerate(varies) if kept]
        return core.viewed(core.layout.arranged(axes, range(len(shape)), dict(enumerate(shape))))

    bounds = result_bounds(op, args) if dtype.is_integer else None
    if op != "cast" and (dtype is DType.BOOL or fits(bounds, DType.I32)):
        short = [narrowed(arg) if arg.dtype is DType.I64 else arg for arg in args]
        if any(arg.dtype is DType.I64 for arg in args) and all(short):
            short_type = DType.I32 if dtype.is_integer else dtype
            result = primitive(b, op, [arg for arg in short if arg], short_type, weak)
            return convert(b, result, dtype, weak)
    var = Var(dtype, shape, bounds=bounds if fits(bounds, dtype) else None)
    return b.compute(Elementwise(op), args, var, weak)


def apply(b: Builder, op: ElementwiseOp, *operands: Tensor) -> Tensor:
    """An operation whose arguments share one type, as the program means it."""
    rule, shape = PRIMITIVES[op].rule, common_shape(operands)
    operands = tuple(readable(b, x) for x in operands)
    inexact = [x for x in operands if kind_of(x.dtype) >= Kind.FLOAT]
    if rule in ("integer", "bits") and inexact:
        hint = {"bitwise_xor": "a power is `**`"}.get(op, "put each comparison in parentheses")
        raise Fault(f"`{b.label}` works on integers and bools, not on {inexact[0]}", hint=hint)
    if any(x.dtype.is_complex for x in inexact):
        return b.apply_to_complex(op, operands)
    if op == "power":
        return _power(b, *operands)
    least = _LEAST_KIND.get(rule, Kind.BOOL)
    if not inexact and least < Kind.FLOAT and any(x.dtype is DType.U64 for x in operands):
        if all(x.weak and x.is_known for x in operands):
            return fold_exactly(b, op, operands).broadcast(shape)
        if rule == "compare" and any(_is_signed(x) for x in operands):
            return _compare_across_signs(b, op, operands)
    args = promote(b, operands, least)
    if (same := _identity(op, args)) is not None:
        return same.broadcast(shape)
    dtype = DType.BOOL if rule in ("compare", "classify") else args[0].dtype
    return primitive(b, op, args, dtype, args[0].weak)


def _is_signed(x: Tensor) -> bool:
    return not x.weak and x.dtype in (DType.I32, DType.I64)


def _compare_across_signs(b: Builder, op: ElementwiseOp, operands: Sequence[Tensor]) -> Tensor:
    """A u64 and a signed integer have no common type, yet compare exactly, as in NumPy."""
    is_negative = apply(b, "less", next(filter(_is_signed, operands)), known(0))
    if_negative = apply(b, op, *(known(-1 if _is_signed(x) else 0) for x in operands))
    otherwise = apply(b, op, *(convert(b, x, DType.U64) for x in operands))
    return where(b, is_negative, if_negative, otherwise)


def _identity(op: ElementwiseOp, args: list[Tensor]) -> Tensor | None:
    """The argument, or an earlier value, that the operation gives back bit for bit."""
    first, last = args[0], args[-1]
    exact = not first.dtype.is_float  # -0.0 + 0 is not -0.0
    is_bool = first.dtype is DType.BOOL
    if op == "invert" and first.maker and first.maker.operation == Elementwise("invert"):
        return first.maker.args[0].with_weak(first.weak)
    neutral = {"multiply": 1, "divide": 1}
    if exact:
        neutral |= {"add": 0, "subtract": 0, "floor_divide": 1, "bitwise_or": 0}
    if is_bool:
        neutral["bitwise_and"] = 1
    if op in neutral and last.is_all(neutral[op]):
        return first
    if op in neutral and op not in ("divide", "subtract", "floor_divide"):
        return last if first.is_all(neutral[op]) else None
    return None


def _power(b: Builder, base: Tensor, exponent: Tensor) -> Tensor:
    is_negative = exponent.is_known and bool((exponent.compact_array < 0).any())
    as_python = is_negative and base.weak and exponent.weak  # 10 ** -3
    base, exponent = promote(b, [base, exponent], Kind.FLOAT if as_python else Kind.INTEGER)
    if is_negative and base.dtype.is_integer:
        raise Fault("an integer has no negative power", hint="write the exponent as a float")
    if not base.is_known and exponent.is_known and exponent.shape == ():
        number = exponent.array.item()
        if number == 0.5:
            return apply(b, "sqrt", base)
        by_products = (
            _FLOAT_POWERS_BY_PRODUCTS if base.dtype.is_float else _INTEGER_POWERS_BY_PRODUCTS
        )
        if number in by_products:
            return multiply_out(b, base, int(number))
    return primitive(b, "power", [base, exponent], base.dtype, base.weak)


def multiply_out(b: Builder, base: Tensor, exponent: int) -> Tensor:
    if exponent == 0:
        return filled(base.shape, 1, base.dtype, base.weak)
    if exponent == 1:
        return base
    if exponent < 0:
        return apply(b, "divide", known(1), multiply_out(b, base, -exponent))
    root = multiply_out(b, base, exponent // 2)
    square = apply(b, "multiply", root, root)
    return apply(b, "multiply", square, base) if exponent % 2 else square


def truth(b: Builder, x: Tensor) -> Tensor:
    return x if x.dtype is DType.BOOL else apply(b, "not_equal", x, known(0))


def where(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    shape = common_shape([condition, x, y])
    condition = truth(b, condition)
    x, y = promote(b, [x, y], weak=condition.weak)
    if condition.is_all(1) or x.key == y.key:
        return x.broadcast(shape)
    if condition.is_all(0):
        return y.broadcast(shape)
    if x.dtype is DType.BOOL:
        for when, sure, other in ((True, x, y), (False, y, x)):
            if sure.is_all(0) or sure.is_all(1):
                return _as_logic(b, condition, when, sure, other).broadcast(shape)
    return primitive(b, "where", [condition, x, y], x.dtype, x.weak)


def _as_logic(b: Builder, condition: Tensor, when: bool, sure: Tensor, other: Tensor) -> Tensor:
    """`sure`, a constant, where `condition` equals `when`, and else `other`."""
    is_true = sure.is_all(1)
    mask = condition if when == is_true else apply(b, "invert", condition)
    return apply(b, "bitwise_or" if is_true else "bitwise_and", mask, other)
