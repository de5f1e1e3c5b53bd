"""The elementwise family, conversions, and the float helpers that only library code may call."""

from collections.abc import Callable

import numpy as np

from fus_compiler.frontend import arithmetic
from fus_compiler.frontend.arithmetic import apply, convert, primitive, readable
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.signatures import Builtins, builtin
from fus_compiler.frontend.complex_numbers import conj, from_parts, parts
from fus_compiler.frontend.graph import Tensor, filled, known
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.rowwise import entry_by_entry, lifted
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import Function, Type, Value, as_integer, as_tensor
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

# fmt: off
_UNARY: tuple[ElementwiseOp, ...] = (
    "abs", "sign", "sqrt", "cbrt", "exp", "expm1", "exp2", "log", "log1p", "log2", "log10", "sin",
    "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh", "erf", "floor", "ceil",
    "isnan", "isinf", "isfinite",
)
# fmt: on
_BINARY: tuple[ElementwiseOp, ...] = ("arctan2", "hypot", "copysign", "minimum", "maximum")


def _unary(op: ElementwiseOp) -> Callable[[Builder, Tensor], Tensor]:
    def run(b: Builder, x: Tensor) -> Tensor:
        is_whole = op in ("floor", "ceil") and kind_of(x.dtype) < Kind.FLOAT
        return readable(b, x) if is_whole else apply(b, op, x)

    return run


def _binary(op: ElementwiseOp) -> Callable[[Builder, Tensor, Tensor], Tensor]:
    def run(b: Builder, x1: Tensor, x2: Tensor) -> Tensor:
        return apply(b, op, x1, x2)

    return run


def _round(b: Builder, a: Tensor, decimals: Value | int = 0) -> Tensor:
    a, digits = readable(b, a), as_integer(decimals, "`decimals`")
    if a.dtype.is_complex:
        return from_parts(b, *(_round(b, x, digits) for x in parts(b, a)))
    if digits >= 0 and not a.dtype.is_float:
        return a
    scale = apply(b, "power", known(10.0), known(float(abs(digits))))
    x = a if a.dtype.is_float else convert(b, a, DType.F64, a.weak)
    rounded = apply(b, "round", apply(b, "multiply" if digits >= 0 else "divide", x, scale))
    unscaled = apply(b, "divide" if digits >= 0 else "multiply", rounded, scale)
    return convert(b, unscaled, a.dtype, a.weak)


def _clip(
    b: Builder,
    a: Tensor,
    a_min: Value = None,
    a_max: Value = None,
    *,
    min: Value = None,
    max: Value = None,
) -> Tensor:
    limits: list[tuple[ElementwiseOp, Value]] = [("maximum", a_min), ("maximum", min)]
    limits += [("minimum", a_max), ("minimum", max)]
    for op, limit in limits:
        a = a if limit is None else apply(b, op, a, as_tensor(b, limit))
    return a


def _where(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return arithmetic.where(b, condition, x, y)


def conversion(b: Builder, type: Type) -> Function:
    """What a type means when it is called."""
    if type.shape:
        raise Fault(f"the type {type} cannot be called", hint=f"write `{type.dtype}(x)`")

    def run(b: Builder, x: Tensor) -> Value:
        return convert(b, x, type.dtype)

    return lifted(b, builtin(str(type), b, run), entry_by_entry)


def _exponent(b: Builder, x: Tensor) -> Tensor:
    return primitive(b, "exponent", [x], DType.I32, weak=False)


def _ldexp(b: Builder, x: Tensor, e: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return from_parts(b, *(_ldexp(b, part, e) for part in parts(b, x)))
    return primitive(b, "ldexp", [x, convert(b, e, DType.I32)], x.dtype, weak=False)


def _epsilon(b: Builder, x: Tensor) -> Tensor:
    return filled((), float(np.finfo(x.dtype.numpy_name).eps), x.dtype.real)


def _tiny(b: Builder, x: Tensor) -> Tensor:
    return filled((), float(np.finfo(x.dtype.numpy_name).tiny), x.dtype.real)


def _like(b: Builder, value: Tensor, x: Tensor) -> Tensor:
    return convert(b, value, x.dtype)


def _is_complex(b: Builder, x: Tensor) -> Tensor:
    return known(x.dtype.is_complex)


BUILTINS: Builtins = {
    **{op: _unary(op) for op in _UNARY},
    **{op: _binary(op) for op in _BINARY},
    "round": _round,
    "clip": _clip,
    "where": _where,
    "conj": conj,
}
PRIVATE_BUILTINS: Builtins = {
    **{f.__name__: f for f in (_exponent, _ldexp, _epsilon, _tiny, _like, _is_complex)},
    "_complex": from_parts,
}
