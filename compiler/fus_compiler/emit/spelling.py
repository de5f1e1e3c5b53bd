"""How C++ spells the types, numbers and scalar operations of fus."""

import math

import numpy as np

from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

C_TYPES = {
    DType.BOOL: "bool",
    DType.I32: "int",
    DType.I64: "long long",
    DType.U32: "unsigned",
    DType.U64: "unsigned long long",
    DType.F32: "float",
    DType.F64: "double",
    DType.C64: "float",
    DType.C128: "double",
    DType.U8: "unsigned char",
    DType.F16: "unsigned short",
    DType.BF16: "unsigned short",
}
"""What an array of each type is an array of: a complex number's parts, a narrow float's bits."""

_INTEGER_SUFFIXES = {DType.I32: "", DType.I64: "LL", DType.U32: "u", DType.U64: "ULL"}
_HELD_AS_BITS = (DType.F16, DType.BF16)

_ALWAYS_INFIX: dict[ElementwiseOp, str] = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
}
_INFIX_WITHOUT_OVERFLOW: dict[ElementwiseOp, str] = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "left_shift": "<<",
    "right_shift": ">>",
}
_LOGICAL = {"&": "&&", "|": "||", "^": "!="}
_LONGEST_COMMENT = 240
"""A source line is quoted at many places, and a generated program's may be very long."""


def literal(value: bool | int | float | str, dtype: DType) -> str:
    """An atom of exactly this type, which is not complex. A storage type's value is its bits."""
    if dtype is DType.BOOL:
        return "true" if value else "false"
    if dtype.is_storage:
        return f"static_cast<{C_TYPES[dtype]}>({value})"
    if dtype.is_integer:
        number, suffix = int(value), _INTEGER_SUFFIXES[dtype]
        if number == -(1 << 8 * dtype.bytes - 1):  # Its magnitude alone does not fit.
            return f"({number + 1}{suffix} - 1)"
        return f"({number}{suffix})" if number < 0 else f"{number}{suffix}"
    real, suffix = float(value), "f" if dtype is DType.F32 else ""
    if math.isnan(real):
        return f'__builtin_nan{suffix}("")'
    digits = str(np.dtype(dtype.numpy_name).type(abs(real)))
    magnitude = f"__builtin_huge_val{suffix}()" if digits == "inf" else digits + suffix
    return f"(-{magnitude})" if math.copysign(1, real) < 0 else magnitude


def infix(op: ElementwiseOp, arg_dtype: DType, exact: bool = False) -> str | None:
    """The operator for a binary operation, if C++'s means the same. `exact`: nothing overflows."""
    if symbol := _ALWAYS_INFIX.get(op):
        return _LOGICAL.get(symbol, symbol) if arg_dtype is DType.BOOL else symbol
    wraps = arg_dtype.is_unsigned and op in ("add", "subtract", "multiply")
    return _INFIX_WITHOUT_OVERFLOW.get(op) if exact or wraps or arg_dtype.is_float else None


def storage_cast(source: DType, target: DType) -> str | None:
    """The function for a cast that its C types alone would not describe."""
    if source in _HELD_AS_BITS:
        return None if source is target else f"from_{source}"
    return f"to_{target}" if target in _HELD_AS_BITS else None


def is_call(op: ElementwiseOp, arg_dtype: DType) -> bool:
    negates_float = op == "negative" and arg_dtype.is_float
    return not (op in ("copy", "where", "invert") or negates_float or infix(op, arg_dtype))


def operation(op: ElementwiseOp, args: list[str], arg_dtype: DType, result_dtype: DType) -> str:
    """Unless the operation `is_call`, the arguments must be atoms or in parentheses."""
    if is_call(op, arg_dtype):
        cast = storage_cast(arg_dtype, result_dtype) or f"cast<{C_TYPES[result_dtype]}>"
        return f"fus::{cast if op == 'cast' else op}({', '.join(args)})"
    match op:
        case "copy":
            return args[0]
        case "where":
            return "{} ? {} : {}".format(*args)
        case "invert":
            return ("!" if arg_dtype is DType.BOOL else "~") + args[0]
        case "negative":
            return f"-{args[0]}"
    return f" {infix(op, arg_dtype)} ".join(args)


def comment(text: str) -> str:
    """One line that stays a comment: no line break, and no backslash or trigraph to splice one."""
    printable = "".join(c if c.isprintable() else " " for c in text[:_LONGEST_COMMENT])
    return f"// {printable.strip()}".rstrip("\\/? ") if printable.strip("\\/? ") else "//"
