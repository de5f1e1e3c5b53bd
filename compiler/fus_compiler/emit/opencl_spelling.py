"""How OpenCL C spells what it does not spell as C++ does."""

import math

from fus_compiler.emit import spelling
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

CL_TYPES = {
    DType.BOOL: "bool",
    DType.I32: "int",
    DType.I64: "long",
    DType.U32: "uint",
    DType.U64: "ulong",
    DType.F32: "float",
    DType.F64: "double",
    DType.U8: "uchar",
    DType.F16: "ushort",
    DType.BF16: "ushort",
}
STORED_TYPES = CL_TYPES | {DType.BOOL: "uchar"}
"""The size of a `bool` is the device's choice."""

_NOT_FINITE = {"nan": "(0.0f / 0.0f)", "inf": "(1.0f / 0.0f)", "-inf": "(-1.0f / 0.0f)"}
"""Some drivers' `NAN` is no constant, and so cannot stand in a table."""


def literal(value: bool | int | float, dtype: DType) -> str:
    if dtype.is_storage or not math.isfinite(value):
        return f"(({CL_TYPES[dtype]}){_NOT_FINITE.get(str(value), value)})"
    return spelling.literal(value, dtype).replace("LL", "L")


def call(op: ElementwiseOp, args: list[str], arg_dtype: DType, result_dtype: DType) -> str:
    """An atom, for an operation that `is_call`."""
    listed = ", ".join(args)
    if op != "cast":
        return f"fus_{op}_{arg_dtype}({listed})"
    if function := spelling.storage_cast(arg_dtype, result_dtype):
        narrowed = f"fus_rounded_to_odd({listed})" if arg_dtype is DType.F64 else listed
        return f"fus_{function}({narrowed})"
    if arg_dtype.is_float and result_dtype.is_integer:
        return f"convert_{CL_TYPES[result_dtype]}_sat(fus_zero_for_nan_{arg_dtype}({listed}))"
    return f"(({CL_TYPES[result_dtype]})({listed}))"
