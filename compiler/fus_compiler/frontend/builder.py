"""Collects nodes into nested blocks. It makes no node twice, and keeps a program within limits."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from fus_compiler.frontend.graph import Body, Node, Tensor, Var, check_shape, vars_of
from fus_compiler.frontend.operations import Lookup, Operation
from fus_compiler.frontend.source import Fault, LimitFault, Loops, Place
from fus_ir import limits
from fus_ir.dag import ElementwiseOp
from fus_ir.types import DType

_SHORTEN = "use whole-array operations, or loops in which no shape or slice depends on the counter"


@dataclass
class Assumptions:
    """What is learnt part of the way through a program, yet bears on what came before."""

    default_float: DType = DType.F32
    unrolled: dict[Place, Fault] = field(default_factory=dict)
    """Loops that cannot stay rolled, each with the fault that showed it."""


class NeedsInlining(Exception):
    """The function at hand works on the whole batch, which only the main graph can."""


@dataclass(frozen=True)
class Gate:
    """Why a block does not run exactly once for every element."""

    where: str
    hint: str
    cured_by: Loops | None = None


@dataclass(eq=False)
class Block:
    """Nodes that run together: the main graph, a function, an arm of a branch, a trip of a loop."""

    outer: "Block | None"
    gate: Gate | None = None
    nodes: list[Node] = field(default_factory=list)
    made: dict[Hashable, Node] = field(default_factory=dict)
    weight: int = 0

    @property
    def depth(self) -> int:
        return self.outer.depth + 1 if self.outer else 0

    def outwards(self) -> Iterator["Block"]:
        block: Block | None = self
        while block:
            yield block
            block = block.outer

    def body(self, parameters: Iterable[Var], results: Iterable[Tensor]) -> Body:
        return Body(tuple(parameters), tuple(self.nodes), tuple(results))

    def defined(self) -> set[Var]:
        return {var for node in self.nodes for var in node.results}


class Builder:
    apply_to_complex: Callable[[ElementwiseOp, Sequence[Tensor]], Tensor]
    """Set with the library's names, since most such operations are written in the language."""

    def __init__(self, assumptions: Assumptions, start: Place) -> None:
        self.assumptions = assumptions
        self.block = self._main = Block(None)
        self.at = start
        """Where the construct stands that is now making nodes."""
        self.label = ""
        self.steps = 0
        self.immodest_loops: set[tuple[Place, int]] = set()
        """Loops, with their trip counts, that came out too large when unrolled."""
        self._calls = 0

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > limits.STEPS:
            message = f"the program takes more than {limits.STEPS:,} steps to unroll"
            raise LimitFault(message, hint=_SHORTEN)

    @contextmanager
    def doing(self, label: str, at: Place) -> Iterator[None]:
        """Lends a label and a place to the nodes made, and the faults raised, inside."""
        outer = self.label, self.at
        self.label, self.at = label, at
        try:
            self.spend()
            yield
        except Fault as fault:
            fault.at = fault.at or at
            raise
        except RecursionError:
            hint = "give names to some of its parts"
            raise LimitFault("the program is nested too deeply here", at, hint) from None
        finally:
            self.label, self.at = outer

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def new_block(self, gate: Gate | None = None) -> Block:
        return Block(self.block, gate)

    @property
    def is_in_main(self) -> bool:
        """Whether a node that is made now will stand in the main graph."""
        blocks = list(self.block.outwards())
        return blocks[-1] is self._main and not any(block.gate for block in blocks)

    def require_main(self, what: str) -> None:
        for block in self.block.outwards():
            if gate := block.gate:
                message = f"{what} cannot stand {gate.where}"
                raise Fault(message, hint=gate.hint, cured_by=gate.cured_by)
        if not self.is_in_main:
            raise NeedsInlining

    def absorb(self, inner: Block) -> None:
        """Makes the nodes of `inner` run unconditionally, here."""
        self.block.nodes += inner.nodes
        self.block.made |= inner.made
        self.block.weight += inner.weight

    def emit(
        self, operation: Operation, args: Sequence[Tensor], results: Sequence[Var]
    ) -> tuple[Var, ...]:
        """Gives `results`, or those of an equal node that has already run.

        An operation on the rows of a table runs once for each, and gives tables.
        """
        rows = next((var.rows for var in (*results, *vars_of(args)) if var.rows), ())
        if rows and not isinstance(operation, Lookup):
            self.require_main("work on a whole table")
            for var in results:
                var.rows = rows
        types = ((var.dtype, var.shape, var.rows) for var in results)
        key = (operation, *(arg.key for arg in args), *types)
        for block in self.block.outwards():
            if key in block.made:
                return block.made[key].results
        node = Node(operation, tuple(args), tuple(results), self.label, self.at)
        for var in results:
            check_shape(var.shape)
            var.node = node
        self.block.made[key] = node
        self.block.nodes.append(node)
        self.block.weight += node.weight
        self._calls += 1
        if self._calls > limits.CALLS:
            message = f"the program unrolls to more than {limits.CALLS:,} operations"
            raise LimitFault(message, hint=_SHORTEN)
        if self.block.weight > limits.INLINED_WEIGHT:
            message = "the program is too large once each function is written out at its calls"
            raise LimitFault(message, hint="call the function from a loop")
        if any(body.depth >= limits.INLINED_DEPTH for body in node.bodies):
            message = f"functions, branches and loops nest more than {limits.INLINED_DEPTH} deep"
            raise LimitFault(message)
        return node.results

    def compute(
        self, operation: Operation, args: Sequence[Tensor], result: Var, weak: bool
    ) -> Tensor:
        result.loops = loops_behind(args)
        return self.emit(operation, args, [result])[0].whole(weak)


def loops_behind(tensors: Iterable[Tensor], weak: bool = False) -> Loops | None:
    """`Var.loops` of what is computed from `tensors`. A weak result used none that holds data."""
    loops: Loops = frozenset()
    for tensor in tensors:
        if tensor.loops is None and not weak:
            return None
        loops |= tensor.loops or frozenset()
    return loops
