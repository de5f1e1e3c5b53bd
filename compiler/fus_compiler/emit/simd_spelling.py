"""How the CPU's dialect spells vectors and the operations on them."""

from fus_compiler.emit.printer import ATOM, OTHER
from fus_compiler.emit.spelling import storage_cast
from fus_compiler.kernel_ir import nodes as k
from fus_ir.signatures import SIGNATURES
from fus_ir.types import DType

VECTOR_TYPES = {
    DType.BOOL: "Mask",
    DType.I32: "Ints",
    DType.I64: "Longs",
    DType.U32: "UnsignedInts",
    DType.U64: "UnsignedLongs",
    DType.F32: "Floats",
    DType.F64: "Doubles",
    DType.U8: "Bytes",
    DType.F16: "Shorts",
    DType.BF16: "Shorts",
}


def vector_operation(node: k.Operation, args: list[str]) -> tuple[str, int]:
    """Its text and looseness, given a vector for each argument."""
    op, dtype = node.op, node.args[0].dtype
    if op == "cast":
        return _cast(args[0], dtype, node.dtype), ATOM
    if op == "multiply" and dtype is DType.U64 and all(map(_fits_32_bits, node.args)):
        return f"simd::multiply_low_halves({', '.join(args)})", ATOM
    if dtype is DType.BOOL and SIGNATURES[op].rule in ("compare", "order"):
        # True is -1 in a mask, which would reverse the order.
        call = f"simd::{op}({', '.join(f'-({arg})' for arg in args)})"
        return (call, ATOM) if SIGNATURES[op].rule == "compare" else (f"-{call}", OTHER)
    return f"simd::{op}({', '.join(args)})", ATOM


def _cast(vector: str, source: DType, target: DType) -> str:
    if target is DType.BOOL:
        return f"simd::truth({vector})"
    if source is DType.U8:
        return f"simd::from_u8({vector})"
    number = f"-({vector})" if source is DType.BOOL else vector
    return f"simd::{storage_cast(source, target) or f'cast<{VECTOR_TYPES[target]}>'}({number})"


def _fits_32_bits(expression: k.Expression) -> bool:
    match expression:
        case k.Literal(value=value):
            return value < 1 << 32
        case k.Operation(op="cast", args=(source,)):
            return source.dtype is DType.U32
    return False
