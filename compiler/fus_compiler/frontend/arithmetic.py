"""Elementwise operations on tensors: promotion, broadcasting, folding and exact shortcuts.

Takes tensors of any types and shapes; makes only nodes whose arguments obey the DAG's rules.
"""

from collections.abc import Sequence
from enum import IntEnum
from math import prod

import numpy as np

from fus_compiler.frontend import limits
from fus_compiler.frontend.bounds import bounds_of, fits, result_bounds
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Elementwise, Tensor, Var, check_shape, filled, known
from fus_compiler.frontend.origins import derived
from fus_compiler.frontend.source import Fault
from fus_compiler.library.primitives import PRIMITIVES, evaluate
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType, Shape


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2


_WIDEST = {Kind.BOOL: DType.BOOL, Kind.INTEGER: DType.I64, Kind.FLOAT: DType.F64}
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


def kind_of(dtype: DType) -> Kind:
    return Kind.FLOAT if dtype.is_float else Kind.INTEGER if dtype.is_integer else Kind.BOOL


def common_type(
    b: Builder, tensors: Sequence[Tensor], least: Kind = Kind.BOOL, weak: bool = True
) -> tuple[DType, bool]:
    """The type in which `tensors` meet, and whether it is weak, which `weak=False` rules out."""
    kind = max(least, *(kind_of(x.dtype) for x in tensors))
    if weak and all(x.weak for x in tensors):
        return _WIDEST[kind], True
    strong = [x.dtype for x in tensors if not x.weak]
    if kind is Kind.INTEGER:
        strong = [DType.I32 if dtype is DType.BOOL else dtype for dtype in strong]
    default = b.assumptions.default_float if kind is Kind.FLOAT else _WIDEST[kind]
    peers = (dtype for dtype in strong if kind_of(dtype) is kind)
    return max(peers, key=lambda dtype: dtype.bytes, default=default), False


def promote(
    b: Builder, tensors: Sequence[Tensor], least: Kind = Kind.BOOL, weak: bool = True
) -> list[Tensor]:
    dtype, weak = common_type(b, tensors, least, weak)
    return [convert(b, x, dtype, weak) for x in tensors]


def harden(b: Builder, x: Tensor) -> Tensor:
    """Gives a constant that has met no width the default one."""
    return promote(b, [x], weak=False)[0]


def convert(b: Builder, x: Tensor, dtype: DType, weak: bool = False) -> Tensor:
    if x.dtype is dtype:
        return x.with_weak(weak)
    if x.weak and x.is_known and x.dtype.is_integer and dtype.is_integer:
        for extreme in bounds_of(x):
            if not fits((extreme, extreme), dtype):
                hint = "convert the other value with `i64(...)`"
                raise Fault(f"the constant {extreme} does not fit in {dtype}", hint=hint)
    source = (narrowed(x) or x) if x.dtype is DType.I64 else x
    if source.dtype is dtype:
        return derived(source.with_weak(weak), x)
    return derived(primitive(b, "cast", [source], dtype, weak), x)


def convert_to_store(b: Builder, x: Tensor, dtype: DType, target: str) -> Tensor:
    if kind_of(x.dtype) > kind_of(dtype):
        hint = f"convert it with `{dtype}(...)`" + (", which truncates" if dtype.is_integer else "")
        raise Fault(f"cannot store {x} in {target}", hint=hint)
    return convert(b, x, dtype)


def narrowed(x: Tensor) -> Tensor | None:
    """The same integers as i32, if that takes no work."""
    if x.dtype is DType.I32:
        return x
    if not isinstance(x.base, Var):
        if not fits(bounds_of(x), DType.I32):
            return None
        return known(x.compact_array.astype(np.int32), x.weak).broadcast(x.shape)
    node = x.base.node
    if not node or node.operation != Elementwise("cast") or node.args[0].dtype is not DType.I32:
        return None
    if source := node.args[0].whole_var:
        return Tensor(source, x.layout, x.weak)
    return node.args[0].with_weak(x.weak) if x.whole_var else None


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
    if all(arg.is_known for arg in args):
        return _fold(b, op, args, dtype, weak).broadcast(shape)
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


def _fold(b: Builder, op: ElementwiseOp, args: list[Tensor], dtype: DType, weak: bool) -> Tensor:
    arrays = [arg.compact_array for arg in args]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    check_shape(shape, limits.CONSTANT_SCALARS)
    b.spend(prod(shape) // 256)
    result = evaluate(op, arrays, dtype)
    if weak and dtype.is_integer and op in ("add", "subtract", "multiply", "power", "left_shift"):
        floats = [array.astype(float) for array in arrays]
        if op == "left_shift":
            op, floats = "ldexp", [floats[0], arrays[1].clip(0, 64)]
        if not (abs(evaluate(op, floats, DType.F64) - result) < 2.0**62).all():
            raise Fault("this constant does not fit in 64 bits", hint="write it as a float")
    return known(result, weak)


def apply(b: Builder, op: ElementwiseOp, *operands: Tensor) -> Tensor:
    """An operation whose arguments share one type, as the program means it."""
    rule = PRIMITIVES[op].rule
    common_shape(operands)
    if rule in ("integer", "bits") and (floats := [x for x in operands if x.dtype.is_float]):
        hint = {"bitwise_xor": "a power is `**`"}.get(op, "put each comparison in parentheses")
        raise Fault(f"`{b.label}` works on integers and bools, not on {floats[0]}", hint=hint)
    if op == "power":
        return _power(b, *operands)
    args = promote(b, operands, _LEAST_KIND.get(rule, Kind.BOOL))
    if (same := _identity(op, args)) is not None:
        return same.broadcast(common_shape(args))
    dtype = DType.BOOL if rule in ("compare", "classify") else args[0].dtype
    return primitive(b, op, args, dtype, args[0].weak)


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
            return _multiply_out(b, base, int(number))
    return primitive(b, "power", [base, exponent], base.dtype, base.weak)


def _multiply_out(b: Builder, base: Tensor, exponent: int) -> Tensor:
    if exponent == 0:
        return filled(base.shape, 1, base.dtype, base.weak)
    if exponent == -1:
        return apply(b, "divide", known(1), base)
    root = _multiply_out(b, base, exponent // 2)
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
