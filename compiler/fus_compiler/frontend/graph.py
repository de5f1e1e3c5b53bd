"""The graph that elaboration builds: the DAG, in a form that is easy to grow.

It differs from the file in two ways. Values are objects, named only on export. And the body of a
branch, a loop or a function uses values from outside directly; export makes them parameters.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np

from fus_compiler.frontend.layout import Box, Layout
from fus_compiler.frontend.operations import (
    Apply,
    BatchReduce,
    BatchScan,
    BatchScatter,
    Branch,
    Contract,
    ElementIndex,
    Elementwise,
    Extern,
    Loop,
    Operation,
    Reduce,
)
from fus_compiler.frontend.source import LimitFault, Loops, Place
from fus_compiler.library.primitives import Array
from fus_ir import limits
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType, Extent, Shape, type_name

Bounds = tuple[int, int]
"""The least and the greatest value that an integer can take."""

Origins = frozenset[object]

_DTYPES = {np.dtype(dtype.numpy_name): dtype for dtype in DType if not dtype.is_storage}
_WEAK_NAMES = {DType.BOOL: "bool", DType.F64: "float", DType.C128: "complex"}


@dataclass(eq=False)
class Var:
    """A run-time value: a result of a node, or a parameter of a body."""

    dtype: DType
    shape: Shape
    name: str | None = None
    node: "Node | None" = None
    bounds: Bounds | None = None
    loops: Loops | None = None
    """The rolled loops whose unrolling would make it a constant. None if it depends on data."""
    rows: Extent = ()
    """If there are any, this is a table, and a tensor of it is a view of each row."""

    def whole(self, weak: bool = False) -> "Tensor":
        return Tensor(self, Layout.dense(self.shape), weak)


@dataclass(frozen=True, eq=False)
class Tensor:
    """What an expression gives: a view of a run-time value, or of a flat array of known numbers."""

    base: Var | Array
    layout: Layout
    weak: bool = False
    """A constant in the language's sense: it has 64 bits until it meets a value with a width.

    The counter of a rolled loop is weak but not known; `f32(1)` is known but not weak.
    """
    origins: Origins = frozenset()
    """The inputs that the program's text makes it from; see `origins.py`."""

    @property
    def dtype(self) -> DType:
        return self.base.dtype if isinstance(self.base, Var) else _DTYPES[self.base.dtype]

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_known(self) -> bool:
        return not isinstance(self.base, Var)

    @property
    def base_var(self) -> Var | None:
        return self.base if isinstance(self.base, Var) else None

    @property
    def whole_var(self) -> Var | None:
        var = self.base_var
        return var if var and self.layout == Layout.dense(var.shape) else None

    @property
    def maker(self) -> "Node | None":
        """The node of which this is a whole result."""
        return var.node if (var := self.whole_var) else None

    def operand_of(self, op: ElementwiseOp, number: int = 0) -> "Tensor | None":
        """If `op` made these entries, the same entries of its argument, where a view has them."""
        node = self.base.node if isinstance(self.base, Var) else None
        if not node or node.operation != Elementwise(op):
            return None
        arg = node.args[number]
        if arg.layout == Layout.dense(arg.shape):
            return Tensor(arg.base, self.layout, self.weak)
        return arg.with_weak(self.weak) if self.whole_var else None

    @property
    def loops(self) -> Loops | None:
        return self.base.loops if isinstance(self.base, Var) else frozenset()

    @cached_property
    def array(self) -> Array:
        assert not isinstance(self.base, Var)
        shape, strides, offset = self.layout
        scalar_bytes = self.base.itemsize
        strides_bytes = tuple(stride * scalar_bytes for stride in strides)
        return np.ndarray(shape, self.base.dtype, self.base, offset * scalar_bytes, strides_bytes)

    @cached_property
    def compact_array(self) -> Array:
        """`array`, with each axis along which nothing changes cut to one entry."""
        array = self.array[*(slice(None if stride else 1) for stride in self.layout.strides), ...]
        for axis in range(array.ndim):
            first = array[(slice(None),) * axis + (slice(1),)]
            if (_bits(array) == _bits(first)).all():
                array = first
        return array

    @cached_property
    def key(self) -> Hashable:
        """Equal for tensors that certainly hold the same numbers."""
        if isinstance(self.base, Var):
            return self.base, self.layout
        return self.dtype, self.shape, self.compact_array.shape, self.compact_array.tobytes()

    def is_all(self, number: float) -> bool:
        return self.is_known and bool((self.compact_array == number).all())

    def viewed(self, layout: Layout) -> "Tensor":
        if 0 in layout.shape:
            return filled(layout.shape, 0, self.dtype, self.weak)
        return Tensor(self.base, layout, self.weak)

    def broadcast(self, shape: Shape) -> "Tensor":
        return self if shape == self.shape else self.viewed(self.layout.broadcast(shape))

    def selected(self, box: Box) -> "Tensor":
        return self.viewed(self.layout.selected(box))

    def with_weak(self, weak: bool) -> "Tensor":
        return self if weak == self.weak else replace(self, weak=weak)

    def __str__(self) -> str:
        """The type, for messages."""
        if not self.weak:
            return type_name(self.dtype, self.shape)
        kind = _WEAK_NAMES.get(self.dtype, "int")
        return kind + (str(list(self.shape)) if self.shape else "")


def _bits(array: Array) -> Array:
    """So that -0.0 differs from 0.0, and a NaN equals itself."""
    return array.view(f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}")


def check_shape(shape: Shape, most_scalars: int = limits.VALUE_SCALARS) -> None:
    if len(shape) > limits.AXES:
        raise LimitFault(f"this value has {len(shape)} axes; the limit is {limits.AXES}")
    if (scalars := prod(size or 1 for size in shape)) > most_scalars:
        raise LimitFault(
            f"the shape {list(shape)} holds {scalars:,} scalars; the limit is {most_scalars:,}",
            hint="a shape describes one element, so it leaves out the batch axis",
        )


def check_rows(rows: Extent) -> None:
    check_shape(tuple(1 for _ in rows))
    if (count := prod(n for n in rows if isinstance(n, int))) > limits.TABLE_LENGTH:
        raise LimitFault(f"this table has {count:,} rows; the limit is {limits.TABLE_LENGTH:,}")


def known(numbers: object, weak: bool = True) -> Tensor:
    array = np.asarray(numbers)
    return Tensor(array.ravel(), Layout.dense(array.shape), weak)


def filled(shape: Shape, number: float, dtype: DType, weak: bool = False) -> Tensor:
    """Nothing of a storage type is known, so that gives the type which it reads as."""
    array = np.full(1, number, dtype.reads_as.numpy_name)
    return Tensor(array, Layout(shape, (0,) * len(shape), 0), weak)


@dataclass(frozen=True, eq=False)
class Body:
    parameters: tuple[Var, ...]
    nodes: tuple["Node", ...]
    results: tuple[Tensor, ...]

    @cached_property
    def captures(self) -> tuple[Var, ...]:
        """The values from outside that it uses, in the order of first use."""
        own = {*self.parameters, *(var for node in self.nodes for var in node.results)}
        used = [*(var for node in self.nodes for var in node.reads), *vars_of(self.results)]
        return tuple(dict.fromkeys(var for var in used if var not in own))

    @cached_property
    def reads_index(self) -> bool:
        return any(node.reads_index for node in self.nodes)

    @cached_property
    def flops(self) -> int:
        return min(sum(node.flops for node in self.nodes), limits.FLOPS)

    @cached_property
    def weight(self) -> int:
        return sum(node.weight for node in self.nodes)

    @cached_property
    def depth(self) -> int:
        """Of the functions, branches and loops inside each other."""
        return max((1 + body.depth for node in self.nodes for body in node.bodies), default=0)


def vars_of(tensors: Iterable[Tensor]) -> Iterator[Var]:
    return (tensor.base for tensor in tensors if isinstance(tensor.base, Var))


_GUESSED_TRIPS = 16


@dataclass(frozen=True, eq=False)
class Node:
    operation: Operation
    args: tuple[Tensor, ...]
    results: tuple[Var, ...] = field(repr=False)
    label: str
    at: Place

    @property
    def bodies(self) -> tuple[Body, ...]:
        match self.operation:
            case Branch(then, otherwise):
                return then, otherwise
            case Loop(body) | Apply(_, body):
                return (body,)
            case BatchReduce(Apply(_, body)) | BatchScan(Apply(_, body)):
                return (body,)
        return ()

    @property
    def reads(self) -> list[Var]:
        return [*vars_of(self.args), *(var for body in self.bodies for var in body.captures)]

    @cached_property
    def reads_index(self) -> bool:
        """Whether it asks for the element's number, at any depth."""
        return self.operation == ElementIndex() or any(body.reads_index for body in self.bodies)

    @cached_property
    def flops(self) -> int:
        match self.operation:
            case Elementwise(op):
                return 0 if op == "copy" else self.args[0].size
            case Contract():
                return 2 * self.args[0].size
            case Reduce() | BatchReduce(str()) | BatchScan(str()) | BatchScatter():
                return self.args[0].size
            case Extern():  # Its work is unknown, but it touches each scalar.
                return sum(x.size for x in self.args) + sum(prod(v.shape) for v in self.results)
            case Loop(body):
                count = self.args[0]
                trips = int(count.array) if count.is_known else _GUESSED_TRIPS
                may_end_early = not body.results[0].is_known
                trips = min(trips, _GUESSED_TRIPS) if may_end_early else trips
                return min(body.flops * trips, limits.FLOPS)
        return max((body.flops for body in self.bodies), default=0)

    @cached_property
    def weight(self) -> int:
        """Roughly how much code it becomes. A large operation is a loop in the kernel."""
        if self.bodies:
            return 1 + sum(body.weight for body in self.bodies)
        return 1 + min(self.flops, 512) // 32 + len(self.args) // 32
