"""OpenCL C's dialect: a lane is a work-item, and lanes meet only as a whole work-group."""

from collections.abc import Iterator
from itertools import groupby

from fus_compiler.emit import opencl_spelling
from fus_compiler.emit.opencl_externs import invocation
from fus_compiler.emit.opencl_spelling import CL_TYPES, STORED_TYPES
from fus_compiler.emit.opencl_staging import move_lines, move_of
from fus_compiler.emit.printer import ATOM, INDENT, Printer, indented
from fus_compiler.emit.spelling import infix, is_call
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import every_statement, reads
from fus_compiler.lower.work_group import WorkGroupKernel
from fus_compiler.simd.masks import BreakUnlessAny, IfAny, Masked
from fus_ir.dag import Dag
from fus_ir.types import DType

_MOVES = k.Transfer | k.MoveWindow
_FACTS = (
    (k.ACTIVE, "element < count"),
    (k.ELEMENT_NUMBER, "first + element"),
    (k.LAST_PLACE, "min(count - 1 - (element - place), GROUP - 1)"),
)


class OpenclPrinter(Printer):
    def __init__(self, group: WorkGroupKernel, dag: Dag) -> None:
        super().__init__(group.kernel, dag)
        self.sources = group.exchanges.sources
        points = [s for s in every_statement(group.kernel.body) if isinstance(s, k.Point)]
        on_chip = (p.memory for p in points if isinstance(p.into, k.Tile) and not p.into.in_scratch)
        self.local = {*on_chip, *group.exchanges.memories.values()}
        self.read_only = {p.name for p in group.kernel.parameters if not p.written}
        written = (
            s.address.memory for s in every_statement(group.kernel.body) if isinstance(s, k.Store)
        )
        self.fence = "CLK_LOCAL_MEM_FENCE" + " | CLK_GLOBAL_MEM_FENCE" * any(
            memory not in self.local for memory in written
        )

    def c_type(self, subject: k.Expression | k.Variable) -> str:
        width = subject.width if isinstance(subject, k.Load) else 1
        return _vector(subject.dtype, width) if width > 1 else CL_TYPES[subject.dtype]

    def counter_type(self, counter: k.Symbol) -> str:
        return CL_TYPES[counter.dtype]

    def block(self, statements: k.Statements) -> Iterator[str]:
        for are_moves, group in groupby(statements, lambda s: isinstance(s, _MOVES)):
            run = tuple(group)
            moves = [move_of(s, self.kernel, self._atom) for s in run if isinstance(s, _MOVES)]
            yield from move_lines(moves, self.fresh) if are_moves else super().block(run)

    def statement(self, statement: k.Statement) -> Iterator[str]:
        match statement:
            case k.Let(k.Load(width=width) as vector) if width > 1:
                yield from self._let(vector, self.text(vector))
            case Masked(mask, [k.Let(load)]):
                zero = f"({self.c_type(load)})0"
                yield from self._let(load, f"{self._atom(mask)} ? {self.text(load)} : {zero}")
            case IfAny(then=body):  # It holds a barrier; see `in_lockstep`.
                yield from self.block(body)
            case BreakUnlessAny(live):
                yield f"if (!fus_any({self.text(live)}, &votes)) break;"
            case k.Store(address, values) if len(values) > 1:
                vector_type = _vector(address.memory.dtype, len(values))
                listed = ", ".join(map(self.text, values))
                yield f"{self._wide(address, len(values))} = ({vector_type})({listed});"
            case k.For(counter, count, (*_, k.Barrier())) if not isinstance(count, k.Literal):
                start, name = f"{CL_TYPES[counter.dtype]} {counter.name} = 0", counter.name
                test = f"{name} < {self._atom(count)}"
                yield from _loop_of_barriers(start, test, f"++{name}", self.block(statement.body))
            case k.For():
                yield "#pragma unroll 1"
                yield from super().statement(statement)
            case k.Sweep(body):
                start, test = "long first = span_number * span", "first < span_end"
                lines = iter(["const int count = FUS_COUNT(first, n);", *self.block(body)])
                yield from _loop_of_barriers(start, test, "first += ELEMENTS", lines)
            case k.Invoke():
                yield from invocation(statement, self.dag, self.text, self.fresh)
            case k.Report(site):
                yield f"fus_report(faults, {site}, first + element);"
            case k.Barrier():
                yield f"barrier({self.fence});"
            case k.Point(memory, into):
                yield self._pointer(memory, into)
            case k.EachElement(body, rounds):
                yield from self._each_element(body, rounds)
            case _:
                yield from super().statement(statement)

    def _let(self, expression: k.Expression, text: str) -> Iterator[str]:
        yield f"const {self.c_type(expression)} {self._declared(expression)} = {text};"

    def _pointer(self, memory: k.Memory, into: k.Tile | tuple[str, int]) -> str:
        scalar = STORED_TYPES[memory.dtype]
        match into:
            case k.Tile(in_scratch=False):
                pointer, start = (
                    f"local {scalar}*",
                    f"{into.name} + element * {into.element_stride}",
                )
            case k.Tile():
                pointer = f"global {scalar}*"
                start = (
                    f"({pointer})(scratch + {into.offset_bytes}) + element * {into.element_stride}"
                )
            case argument, stride:
                pointer = f"global {'const ' * (argument in self.read_only)}{scalar}*"
                start = argument + f" + (first + min(element, count - 1)) * {stride}" * (stride > 0)
        return f"{pointer} const {memory.name} = {start};"

    def _each_element(self, body: k.Statements, rounds: int) -> Iterator[str]:
        used = {operand for statement in every_statement(body) for operand in reads(statement)}
        facts = (f"const {self.c_type(s)} {s.name} = {text};" for s, text in _FACTS if s in used)
        lines = iter([*facts, *self.block(body)])
        yield ""
        if rounds == 1:
            yield from lines
        else:
            yield f"#pragma unroll {1 if isinstance(body[-1], k.Barrier) else 4}"
            yield f"for (int turn = 0; turn < {rounds}; ++turn) {{"
            yield f"{INDENT}const int element = thread + turn * THREADS;"
            yield from indented(lines)
            yield "}"
        yield ""

    def _wide(self, address: k.Address, width: int) -> str:
        space = "local" if address.memory in self.local else "global"
        space = "constant" if address.memory in self.tables else space
        return f"*({space} {_vector(address.memory.dtype, width)}*)&{self.entry(address)}"

    def _exchanged(self, fetched: k.Shuffle | k.Neighbour, thread: str) -> tuple[str, int]:
        at = self.sources[fetched]
        return f"{at.memory.name}[{thread}{f' + {at.offset}' * (at.offset > 0)}]", ATOM

    def spelt(self, expression: k.Expression) -> tuple[str, int]:
        match expression:
            case _ if expression in self.identifiers:
                pass
            case k.Literal(dtype, value):
                return opencl_spelling.literal(value, dtype), ATOM
            case k.Load(address=address, width=width) if width > 1:
                return self._wide(address, width), ATOM
            case k.Load(DType.BOOL, address):
                return f"({self.entry(address)} != 0)", ATOM
            case k.Part(vector=vector, position=position):
                return f"{self.text(vector)}.s{position:x}", ATOM
            case k.Shuffle(lane=lane):
                return self._exchanged(expression, f"FUS_LANE({self.text(lane)})")
            case k.Neighbour(place=place, backwards=backwards):
                macro = "FUS_BACK" if backwards else "FUS_AT"
                return self._exchanged(expression, f"{macro}({self.text(place)})")
        return super().spelt(expression)

    def operation(self, node: k.Operation) -> tuple[str, int]:
        dtype = node.args[0].dtype
        is_apart = node.exact and dtype.is_float and node.op in ("add", "subtract")
        if not is_apart and (infix(node.op, dtype, node.exact) or not is_call(node.op, dtype)):
            return super().operation(node)
        args = list(map(self.text, node.args))
        return opencl_spelling.call(node.op, args, dtype, node.dtype), ATOM


def _loop_of_barriers(start: str, test: str, step: str, lines: Iterator[str]) -> Iterator[str]:
    """The test follows a barrier, so that LLVM cannot copy it to before the loop.

    The loop would then stand in a branch, where PoCL mistranslates barriers.
    """
    yield "#pragma unroll 1"
    yield f"for ({start};; {step}) {{"
    yield f"{INDENT}barrier(CLK_LOCAL_MEM_FENCE);"
    yield f"{INDENT}if (!({test})) break;"
    yield from indented(lines)
    yield "}"


def _vector(dtype: DType, width: int) -> str:
    return f"{STORED_TYPES[dtype]}{width}"
