"""Elementwise operations of which an operand is complex.

The DAG has only the ring operations. Each other one is the function `_complex_<op>` of
`library/complex.fus`, which works on the parts.
"""

from collections.abc import Mapping, Sequence

from fus_compiler.frontend.arithmetic import apply, convert, multiply_out, primitive, promote
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, filled
from fus_compiler.frontend.promotion import Kind, check_order, common_type, complex_of
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.values import Function, Value, as_tensor
from fus_compiler.library.primitives import PRIMITIVES
from fus_ir.dag import ElementwiseOp
from fus_ir.signatures import ON_COMPLEX
from fus_ir.types import DType

_PARTS: tuple[ElementwiseOp, ...] = ("real", "imag")
_POWERS_BY_PRODUCTS = range(-99, 100)
"""As in NumPy."""


def part(b: Builder, x: Tensor, name: str) -> Tensor:
    """`name` is "real" or "imag"."""
    if not x.dtype.is_complex:
        return x if name == "real" else filled(x.shape, 0, x.dtype, x.weak)
    given = x.operand_of("complex", number := _PARTS.index(name))
    return given or primitive(b, _PARTS[number], [x], x.dtype.real, x.weak)


def parts(b: Builder, x: Tensor) -> tuple[Tensor, Tensor]:
    return part(b, x, "real"), part(b, x, "imag")


def from_parts(b: Builder, real: Tensor, imag: Tensor) -> Tensor:
    args = promote(b, [real, imag], Kind.FLOAT)
    return primitive(b, "complex", args, complex_of(args[0].dtype), args[0].weak)


def conj(b: Builder, x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return x
    return x.operand_of("conj") or primitive(b, "conj", [x], x.dtype, x.weak)


def apply_to_complex(
    b: Builder, routines: Mapping[str, Value], op: ElementwiseOp, operands: Sequence[Tensor]
) -> Tensor:
    dtype, weak = common_type(b, operands)
    if op == "multiply" and not operands[0].dtype.is_complex:
        operands = operands[::-1]
    if op in ("multiply", "divide") and not operands[1].dtype.is_complex:
        z, scale = convert(b, operands[0], dtype, weak), convert(b, operands[1], dtype.real, weak)
        return from_parts(b, *(apply(b, op, x, scale) for x in parts(b, z)))

    args, rule = promote(b, operands), PRIMITIVES[op].rule
    if op in ON_COMPLEX:
        return primitive(b, op, args, DType.BOOL if rule == "compare" else dtype, weak)
    if op == "power" and args[1].is_known and not args[1].shape:
        exponent = args[1].array.item()
        if exponent == 0.5:
            return apply(b, "sqrt", args[0])
        if exponent in _POWERS_BY_PRODUCTS:
            return multiply_out(b, args[0], int(exponent.real))
    if isinstance(routine := routines.get(f"_complex_{op}"), Function):
        return as_tensor(b, routine.call([x.with_weak(False) for x in args], {})).with_weak(weak)
    z = next(x for x in operands if x.dtype.is_complex)
    if rule in ("compare", "order"):
        check_order(z)
    raise Fault(f"`{b.label}` works on real numbers, not on {z}")
