"""Finds what differs between the lanes of a vector; everything else stays a scalar.

An index that differs by known offsets stays a scalar too, that of lane 0, so that an address
whose lanes are neighbours becomes one vector load.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE
from fus_compiler.kernel_ir.walk import blocks, operands, reads
from fus_compiler.library.primitives import Array, evaluate

_SUMS = ("add", "subtract")


@dataclass
class Variation:
    memories: Collection[k.Memory]
    """Those that hold a vector for each scalar of an element."""
    vectors: set[k.Expression | k.Variable] = field(default_factory=set)
    by_lane: dict[k.Expression, Array] = field(default_factory=dict)
    """What depends on the lane's number alone."""
    offsets: dict[k.Expression, Array] = field(default_factory=dict)
    """For an index, each lane's less lane 0's."""
    _depths: dict[k.Variable, int] = field(default_factory=dict)
    """Where each variable is declared."""

    def varies(self, expression: k.Expression | k.Variable) -> bool:
        return expression in self.vectors or expression in self.offsets

    def diverges(self, loop: k.For) -> bool:
        """Whether lanes may leave it after different numbers of trips."""
        exits = (s.condition for s in loop.body if isinstance(s, k.If) and k.Break() in s.then)
        return any(map(self.varies, (loop.count, *exits)))

    def offsets_of(self, index: k.Expression) -> Array:
        return self.offsets.get(index, np.zeros_like(self.offsets[k.LANE]))

    def dense_lanes_read(self, index: k.Expression) -> int:
        """How many neighbours the first lanes read, if the other lanes are padding; or else 0."""
        offsets = self.offsets_of(index)
        is_dense = np.array_equal(offsets, np.minimum(self.offsets[k.LANE], offsets[-1]))
        return int(offsets[-1]) + 1 if is_dense and offsets[-1] > 0 else 0

    def dense_lanes_written(self, index: k.Expression, mask: k.Expression, width: int = 1) -> int:
        """How many lanes write neighbouring runs, if the mask stops the later ones; or else 0."""
        if index in self.vectors or not (mask is TRUE or mask in self.by_lane):
            return 0
        chosen = np.broadcast_to(self._known(mask), self.offsets[k.LANE].shape)
        count = int(chosen.sum())
        is_dense = np.array_equal(self.offsets_of(index)[:count], width * np.arange(count))
        return count if is_dense and chosen[:count].all() else 0

    def visit(self, statements: k.Statements, depth: int) -> None:
        """`depth` counts the branches and loops around these that only some lanes may be in."""
        for statement in statements:
            inner = depth
            match statement:
                case k.Let(expression):
                    self._classify(expression)
                case k.Assign(variable, value):
                    if depth > self._depths.setdefault(variable, depth) or self.varies(value):
                        self.vectors.add(variable)
                case k.Invoke() if depth or any(map(self.varies, reads(statement))):
                    self.vectors.update(statement.variables)
                case k.If(condition):
                    inner += self.varies(condition)
                case k.For():
                    inner += self.diverges(statement)
            for block in blocks(statement):
                self.visit(block, inner)

    def _classify(self, expression: k.Expression) -> None:
        match expression:
            case k.Operation() if expression in self.offsets or self._follow(expression):
                varies = False
            case k.Operation(dtype, op, exact=True) if dtype.is_float and op not in _SUMS:
                varies = True  # Another kernel may have vectors, whose functions round otherwise.
            case k.Read(variable=variable):
                varies = variable in self.vectors
            case k.Load(address=address) if address.memory in self.memories or expression.width > 1:
                varies = True
            case k.Neighbour(value=value, backwards=backwards):
                varies = backwards and self.varies(value)
            case k.Shuffle(lane=lane):
                varies = self.varies(lane)
            case _:
                varies = any(map(self.varies, operands(expression)))
        if varies:
            self.vectors.add(expression)

    def _follow(self, node: k.Operation) -> bool:
        """Notes how index arithmetic depends on the lane. True if that gives it offsets."""
        if not any(arg in self.offsets or arg in self.by_lane for arg in node.args):
            return False
        if node.dtype.is_storage or node.dtype.is_complex:
            return False
        steps = (
            node.exact and self.vectors.isdisjoint(node.args) and any(map(self.varies, node.args))
        )
        if all(arg in self.by_lane or isinstance(arg, k.Literal) for arg in node.args):
            values = self.by_lane[node] = evaluate(
                node.op, list(map(self._known, node.args)), node.dtype
            )
            if steps and node.dtype.is_integer:
                self.offsets[node] = values - values[0]
        elif steps and node.op == "add":
            self.offsets[node] = self.offsets_of(node.args[0]) + self.offsets_of(node.args[1])
        elif steps and node.op == "multiply" and isinstance(factor := node.args[1], k.Literal):
            self.offsets[node] = self.offsets[node.args[0]] * factor.value
        return node in self.offsets

    def _known(self, expression: k.Expression) -> Array:
        if isinstance(expression, k.Literal):
            return np.array(expression.value, expression.dtype.numpy_name)
        return self.by_lane[expression]


def find_variation(
    statements: k.Statements, memories: Collection[k.Memory], lanes: int
) -> Variation:
    """A loop's later statements can make its earlier ones vary, so this repeats until settled."""
    numbers = np.arange(lanes, dtype=np.int32)
    vectors: set[k.Expression | k.Variable] = {k.PLACE, k.ELEMENT_NUMBER} if lanes == 1 else set()
    while True:
        by_lane: dict[k.Expression, Array] = {k.LANE: numbers, k.ACTIVE: np.array(True)}
        variation = Variation(memories, set(vectors), by_lane, {k.LANE: numbers})
        variation.visit(statements, depth=0)
        if variation.vectors == vectors:
            return variation
        vectors = variation.vectors
