"""What an operator means between values of any sort: arrays, tables, tuples and the rest."""

from collections.abc import Callable

from fus_compiler.frontend.arithmetic import apply, truth
from fus_compiler.frontend.arrays import reduce
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.builtins.products import matmul
from fus_compiler.frontend.graph import Tensor, known
from fus_compiler.frontend.origins import derived
from fus_compiler.frontend.rowwise import as_matmul, entry_by_entry, over_rows
from fus_compiler.frontend.source import Fault
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.values import Filtered, Value, as_tensor, outline
from fus_ir.dag import ElementwiseOp

# fmt: off
_OPERATORS: dict[str, ElementwiseOp] = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "floor_divide",
    "%": "remainder", "**": "power", "&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor",
    "<<": "left_shift", ">>": "right_shift", "==": "equal", "!=": "not_equal", "<": "less",
    "<=": "less_equal", ">": "greater", ">=": "greater_equal",
}
# fmt: on


def entrywise(b: Builder, function: Callable[[Tensor], Tensor], x: Value) -> Value:
    """Applies an elementwise function to an array or a table."""
    result = over_rows(b, entry_by_entry, {"x": x}, lambda row: function(as_tensor(b, row["x"])))
    return derived(result, x)


def binary(b: Builder, operator: str, left: Value, right: Value) -> Value:
    if Table in (type(left), type(right)) and _takes_tables(operator, left, right):
        rule = as_matmul if operator == "@" else entry_by_entry
        given = {"x1": left, "x2": right}
        return over_rows(b, rule, given, lambda row: binary(b, operator, *row.values()))
    is_filtered = Filtered in (type(left), type(right))
    if operator in ("==", "!=") and not is_filtered and not _are_arrays(left, right):
        equal = _equal(b, left, right)
        return equal if operator == "==" else derived(apply(b, "invert", equal), equal)
    if operator == "+" and isinstance(left, tuple) and isinstance(right, tuple):
        return paid_for(b, left + right)
    if operator in ("in", "not in"):
        matches = apply(b, "equal", as_tensor(b, left), as_tensor(b, right))
        found = reduce(b, "any", matches, 0)
        return derived(found if operator == "in" else apply(b, "invert", found), left, right)
    if tuple in (type(left), type(right)) and not _are_arrays(left, right):
        hint = "an array takes square brackets"
        raise Fault(f"`{operator}` does not work on a tuple", hint=hint)
    x, y = as_tensor(b, left), as_tensor(b, right)
    result = matmul(b, x, y) if operator == "@" else apply(b, _OPERATORS[operator], x, y)
    return derived(result, x, y)


def _equal(b: Builder, left: Value, right: Value) -> Tensor:
    """Python's `==`, for tuples, types, strings and `None`."""
    if not isinstance(left, tuple) or not isinstance(right, tuple):
        return known(outline(left) == outline(right))
    if len(left) != len(right):
        return known(False)
    matches = tuple(binary(b, "==", x, y) for x, y in zip(left, right, strict=True))
    return derived(reduce(b, "all", truth(b, as_tensor(b, matches)), 0), matches)


def paid_for(b: Builder, value: Value) -> Value:
    """A tuple can double with each statement, so making one costs a step for each part."""
    pending = [value]
    while pending:
        b.spend()
        if isinstance(item := pending.pop(), tuple):
            pending += item
    return value


def _are_arrays(left: Value, right: Value) -> bool:
    """Whether NumPy, rather than Python, would apply an operator to them."""
    tensors = [value for value in (left, right) if isinstance(value, Tensor)]
    has_tuple = isinstance(left, tuple) or isinstance(right, tuple)
    return len(tensors) == 2 or (has_tuple and any(x.shape or not x.weak for x in tensors))


def _takes_tables(operator: str, left: Value, right: Value) -> bool:
    are_arrays = all(isinstance(value, Table | Tensor | tuple) for value in (left, right))
    return are_arrays and operator not in ("in", "not in")
