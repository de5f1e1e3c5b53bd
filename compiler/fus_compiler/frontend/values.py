"""What a name or an expression can stand for, and how each kind of value is asked for."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType

from fus_compiler.frontend.arrays import stack
from fus_compiler.frontend.builder import Builder
from fus_compiler.frontend.graph import Tensor, check_shape
from fus_compiler.frontend.origins import derived
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.source import Fault, LimitFault, counted, nearest
from fus_compiler.frontend.tables import Table, size_name
from fus_ir import limits
from fus_ir.types import BATCH_SIZE, DType, Shape, type_name


@dataclass(frozen=True)
class Type:
    dtype: DType
    shape: Shape = ()

    def __str__(self) -> str:
        return type_name(self.dtype, self.shape)


@dataclass(frozen=True)
class Parameter:
    name: str
    is_required: bool = True
    is_keyword_only: bool = False
    takes_rest: bool = False


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    run: Callable[[dict[str, "Value"]], "Value"]
    """Takes the arguments that were given, by the names of their parameters."""
    surplus_hint: str | None = None
    """What a caller who gives too many arguments probably wants."""
    sets_origins: bool = False
    """Otherwise a builtin's results come from all of its arguments; see `origins.py`."""

    def call(self, positional: Sequence["Value"], named: dict[str, "Value"]) -> "Value":
        slots = [p for p in self.parameters if not p.is_keyword_only]
        if slots and slots[-1].takes_rest:
            positional = [*positional[: len(slots) - 1], tuple(positional[len(slots) - 1 :])]
        if len(positional) > len(slots):
            raise self._surplus(len(slots), len(positional))
        given = {slot.name: value for slot, value in zip(slots, positional, strict=False)}
        names = [p.name for p in self.parameters]
        for name in named:
            if name not in names:
                hint = nearest(name, names) or f"it takes {', '.join(names) or 'none'}"
                raise Fault(f"`{self.name}` has no parameter `{name}`", hint=hint)
            if name in given:
                raise Fault(f"`{self.name}` is given `{name}` twice")
        given |= named
        for parameter in self.parameters:
            if parameter.is_required and parameter.name not in given:
                hint = f"call it as `{self.name}({', '.join(names)})`"
                raise Fault(f"`{self.name}` needs its argument `{parameter.name}`", hint=hint)
        return self.run(given)

    def _surplus(self, most: int, given: int) -> Fault:
        keywords = [p.name for p in self.parameters if p.is_keyword_only]
        hint = self.surplus_hint or (f"give `{keywords[0]}=` by name" if keywords else None)
        return Fault(f"`{self.name}` takes {counted(most, 'argument')}, not {given}", hint=hint)


@dataclass(frozen=True, eq=False)
class Namespace:
    name: str
    functions: Mapping[str, Function]


@dataclass(frozen=True, eq=False)
class Filtered:
    """What `batch.filter` gives. Its entries belong to no element, so it can only be output."""

    kept: Tensor


# fmt: off
Value = (
    Tensor | tuple["Value", ...] | Table | Filtered | Type | Function | Namespace
    | str | slice | EllipsisType | None
)
# fmt: on


def describe(value: Value) -> str:
    match value:
        case tuple():
            return f"a tuple of {len(value)}"
        case Type():
            return f"the type {value}"
        case Function():
            return f"the function `{value.name}`"
        case Namespace():
            return f"`{value.name}`"
        case Filtered():
            return "a filter's result"
        case str():
            return "a string"
        case EllipsisType():
            return "`...`"
    return str(value)


def as_tensor(b: Builder, value: Value) -> Tensor:
    if isinstance(value, tuple):
        return derived(stack(b, [as_tensor(b, item) for item in value]), value)
    if isinstance(value, Table):
        return value.whole(b)
    if isinstance(value, Filtered):
        raise Fault("a filter's result can only be output", hint="compute first, and filter last")
    if not isinstance(value, Tensor):
        hint = f"call it: `{value.name}(...)`" if isinstance(value, Function) else None
        raise Fault(f"expected a number or an array, not {describe(value)}", hint=hint)
    return value


def as_known(value: Value, role: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise Fault(f"{role} must be a number, not {describe(value)}")
    if not value.is_known:
        hint = "make it from literals, `param`s and counters of loops with constant bounds"
        raise Fault(f"{role} must be known at compile time", hint=hint, cured_by=value.loops)
    return value


def as_integer(value: Value | int, role: str) -> int:
    """A compile-time integer. A Python `int` is the default of a library function's parameter."""
    if isinstance(value, int):
        return value
    if not isinstance(value, Tensor) or value.shape or kind_of(value.dtype) > Kind.INTEGER:
        is_float = isinstance(value, Tensor) and not value.shape
        hint = "`/` gives a float and `//` an integer; `i64(x)` converts" if is_float else None
        raise Fault(f"{role} must be an integer, not {describe(value)}", hint=hint)
    return int(as_known(value, role).array)


def as_integers(value: Value | int, role: str) -> tuple[int, ...]:
    """One integer, or a tuple or an array of them."""
    if isinstance(value, Tensor) and value.ndim == 1 and value.size <= limits.AXES:
        value = tuple(value.selected((i,)) for i in range(value.size))
    items = value if isinstance(value, tuple) else (value,)
    return tuple(as_integer(item, role) for item in items)


def as_shape(value: Value) -> Shape:
    shape = as_integers(value, "a size")
    if min(shape, default=0) < 0:
        raise Fault(f"a size cannot be negative, and this one is {min(shape)}")
    check_shape(shape)
    return shape


def as_length(value: Value, least: int = 1) -> int | str:
    """One of a table's sizes: a constant, or the name of a run-time size."""
    if isinstance(value, Tensor) and not value.is_known:
        if not value.shape and (name := size_name(value)) and name != BATCH_SIZE:
            return name
        hint = "for `V + 1` rows, declare the table with a size name of its own"
        message = "a table's size must be a constant, or a size that a table declares"
        raise Fault(message, hint=hint, cured_by=value.loops)
    if (length := as_integer(value, "a size")) < least:
        raise Fault(f"a table's size must be at least {least}, not {length}")
    if length > limits.TABLE_LENGTH:
        raise LimitFault(f"this table's size is {length:,}; the limit is {limits.TABLE_LENGTH:,}")
    return length


def as_axes(value: Value | int, x: Tensor, extra_axes: int = 0) -> tuple[int, ...]:
    """Distinct axes of `x`, counted from 0."""
    count = x.ndim + extra_axes
    given = as_integers(value, "an axis")
    for axis in given:
        if not -count <= axis < count:
            raise Fault(f"{x} has no axis {axis}", hint="axes are one element's, and count from 0")
    axes = tuple(axis % count for axis in given)
    if len(set(axes)) < len(axes):
        raise Fault(f"an axis is repeated in {given}")
    return axes


def as_axis(value: Value | int, x: Tensor, extra_axes: int = 0) -> int:
    return as_axes(as_integer(value, "an axis"), x, extra_axes)[0]


def outline(value: Value) -> Hashable:
    """All of a value but the contents and scalar types of its `leaves`."""
    if isinstance(value, tuple):
        return "tuple", *map(outline, value)
    if isinstance(value, Tensor):
        return value.shape if value.size else (value.key, value.weak)
    if isinstance(value, Table):
        return "table", value.row.key
    assert not isinstance(value, slice)  # The grammar keeps slices inside an index.
    return value


def leaves(value: Value) -> list[Tensor]:
    """The tensors in a value that hold anything."""
    if isinstance(value, tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value] if isinstance(value, Tensor) and value.size else []


def with_leaves(value: Value, new_leaves: Iterator[Tensor]) -> Value:
    if isinstance(value, tuple):
        return tuple(with_leaves(item, new_leaves) for item in value)
    return next(new_leaves) if leaves(value) else value
