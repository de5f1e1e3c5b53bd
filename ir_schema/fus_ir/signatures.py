"""The types that each elementwise operation takes and gives. Nothing is converted on the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

Rule = Literal["number", "float", "integer", "bits", "order", "compare", "classify", "special"]
"""Which one type the arguments share. The result has it too, or is bool for compare and classify.

number: integer or float. bits: bool or integer. order, compare: any of those. classify: float.
`ON_COMPLEX` take complex numbers too. Only `copy`, `where` and `cast` take a storage type.
"""


@dataclass(frozen=True)
class Signature:
    arity: int
    rule: Rule


# fmt: off
_FAMILIES: dict[Signature, tuple[ElementwiseOp, ...]] = {
    Signature(1, "special"): ("cast", "exponent", "real", "imag", "conj"),
    Signature(2, "special"): ("ldexp", "complex"),
    Signature(3, "special"): ("where",),
    Signature(1, "order"): ("copy",),
    Signature(2, "order"): ("minimum", "maximum"),
    Signature(1, "number"): ("negative", "abs", "sign"),
    Signature(2, "number"): ("add", "subtract", "multiply", "floor_divide", "remainder", "power"),
    Signature(1, "bits"): ("invert",),
    Signature(2, "bits"): ("bitwise_and", "bitwise_or", "bitwise_xor"),
    Signature(2, "integer"): ("left_shift", "right_shift"),
    Signature(2, "compare"): (
        "equal", "not_equal", "less", "less_equal", "greater", "greater_equal",
    ),
    Signature(1, "classify"): ("isnan", "isinf", "isfinite"),
    Signature(1, "float"): (
        "floor", "ceil", "round", "sqrt", "cbrt", "exp", "expm1", "exp2", "log", "log1p", "log2",
        "log10", "erf", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh",
    ),
    Signature(2, "float"): ("divide", "copysign", "hypot", "arctan2"),
}
# fmt: on
SIGNATURES = {op: signature for signature, ops in _FAMILIES.items() for op in ops}
ON_COMPLEX: tuple[ElementwiseOp, ...] = (
    "negative", "add", "subtract", "multiply", "equal", "not_equal",
)  # fmt: skip


def fits_signature(op: ElementwiseOp, args: Sequence[DType], result: DType) -> bool:
    """Whether `op` can take `args`, which are as many as its arity, and give `result`."""
    match op:
        case "cast":
            return _can_cast(args[0], result)
        case "copy":
            return result is args[0]
        case "real" | "imag":
            return args[0].is_complex and result is args[0].real
        case "conj":
            return result.is_complex and result is args[0]
        case "complex":
            return result.is_complex and tuple(args) == (result.real, result.real)
        case "where":
            return tuple(args) == (DType.BOOL, result, result)
        case "exponent":
            return args[0].is_float and result is DType.I32
        case "ldexp":
            return result.is_float and tuple(args) == (result, DType.I32)
    rule, shared = SIGNATURES[op].rule, args[0]
    gives = DType.BOOL if rule in ("compare", "classify") else shared
    is_admitted = op in ON_COMPLEX if shared.is_complex else _admits(rule, shared)
    return is_admitted and result is gives and all(arg is shared for arg in args)


def _can_cast(source: DType, result: DType) -> bool:
    if source.is_storage:
        return result is source.reads_as
    if result.is_storage:
        return source is result.reads_as or (source is DType.F64 and result.reads_as.is_float)
    return result.is_complex or not source.is_complex


def _admits(rule: Rule, dtype: DType) -> bool:
    match rule:
        case "number":
            return dtype.is_integer or dtype.is_float
        case "float" | "classify":
            return dtype.is_float
        case "integer":
            return dtype.is_integer
        case "bits":
            return dtype.is_integer or dtype is DType.BOOL
    return not dtype.is_storage
