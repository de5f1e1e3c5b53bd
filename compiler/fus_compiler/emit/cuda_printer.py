"""CUDA's dialect: a lane is a thread, and a block stages its elements in shared memory."""

from collections.abc import Iterator

from fus_compiler.emit.printer import ATOM, INDENT, Printer, indented
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.walk import every_statement, reads

_MOST_REPEATED_STATEMENTS = 300
"""Copies of a longer body gain no overlap, and overflow the instruction cache."""
_MOST_OVERLAPPED_OPERATIONS = 48
_FACTS = (
    (k.ELEMENT_NUMBER, "block.first + element"),
    (k.LAST_PLACE, "block.last_place(element)"),
)


class CudaPrinter(Printer):
    def statement(self, statement: k.Statement) -> Iterator[str]:
        match statement:
            case k.Store(address, values) if len(values) > 1:
                function = "store_anywhere" if address.memory.scalar_aligned else "store"
                listed = ", ".join(map(self.text, values))
                yield f"fus::{function}<{len(values)}>(&{self.entry(address)}, {{{listed}}});"
            case k.For():
                yield "#pragma unroll" + ("" if statement.unrolled else f" {_copies(statement)}")
                yield from super().statement(statement)
            case k.Report(site):
                yield f"fus::report(status, {site}, block.first + element);"
            case k.Deposit(sink, index, values, wanted):
                place = f"{_table(sink)}, {self.text(index)}, {self.text(wanted)}"
                yield f"{sink.name}::deposit({place}, {{{', '.join(map(self.text, values))}}});"
            case k.Sweep(body):
                yield from self._sweep(body)
            case k.Barrier(k.Scope.BLOCK):
                yield "block.sync();"
            case k.Barrier(divergent=divergent):
                yield f"block.sync_element{'<fus::divergent>' if divergent else ''}();"
            case k.Transfer(direction, tile, argument, width):
                yield f"block.stage_{direction}<{tile.name}, {width}>({argument});"
            case k.MoveWindow(k.Transfer(direction, tile, argument, width), size, first, scalars):
                window = f"{argument}, {self.text(first)}, {self.text(scalars)}"
                yield f"block.stream_{direction}<{tile.name}, {width}, {size}>({window});"
            case k.Prefetch(argument, scalars):
                yield f"block.prefetch<{scalars}>({argument});"
            case k.WaitForCopies():
                yield "fus::wait_for_copies();"
            case k.Point(memory, k.Tile() as tile):
                start = "scratch" if tile.in_scratch else "fus::shared_memory()"
                yield f"auto* const {memory.name} = {tile.name}::of({start}, element);"
            case k.Point(memory, (argument, stride)):
                yield f"auto* const {memory.name} = {argument} + block.nearest(element) * {stride};"
            case k.EachElement(body, rounds):
                yield from self._each_element(body, rounds)
            case _:
                yield from super().statement(statement)

    def _sweep(self, body: k.Statements) -> Iterator[str]:
        yield ""
        yield from (f"{sink.name}::open();" for sink in self.kernel.sinks)
        yield "#pragma unroll 1"
        head = "for (Block block = start; block.first < span_end; block.advance(n))"
        yield from self.braced(head, body)
        yield from (f"{sink.name}::close({_table(sink)});" for sink in self.kernel.sinks)

    def _each_element(self, body: k.Statements, rounds: int) -> Iterator[str]:
        used = {operand for statement in every_statement(body) for operand in reads(statement)}
        facts = (f"const {self.c_type(s)} {s.name} = {text};" for s, text in _FACTS if s in used)
        active = "[[maybe_unused]] const bool active = element < block.count;"
        lines = iter([active, *facts, *self.block(body)])
        yield ""
        if self.kernel.lanes > 1:
            yield "[[maybe_unused]] const int lane = block.lane();"
        if rounds == 1:
            yield "const int element = block.element();"
            yield from lines
        else:
            is_short = sum(1 for _ in every_statement(body)) <= _MOST_REPEATED_STATEMENTS
            yield f"#pragma unroll {4 if is_short else 1}"
            yield f"for (int turn = 0; turn < {rounds}; ++turn) {{"
            yield f"{INDENT}const int element = block.element() + turn * {self.kernel.threads};"
            yield from () if is_short else [f"{INDENT}fus::load_afresh();"]
            yield from indented(lines)
            yield "}"
        yield ""

    def entry(self, address: k.Address) -> str:
        if address.memory.scalar_aligned and not isinstance(address.index, k.Literal):
            start = f"&{address.memory.name}[{self.text(address.index)}]"
            return f"fus::anchored({start})[{address.offset}]"
        return super().entry(address)

    def spelt(self, expression: k.Expression) -> tuple[str, int]:
        match expression:
            case _ if expression in self.identifiers:
                pass
            case k.Load(address=address, width=width) if width > 1:
                function = "load_anywhere" if address.memory.scalar_aligned else "load"
                return f"fus::{function}<{width}>(&{self.entry(address)})", ATOM
            case k.Shuffle(value=value, lane=lane, divergent=divergent):
                function = "block.shuffle" + ("<fus::divergent>" if divergent else "")
                return f"{function}({self.text(value)}, {self.text(lane)})", ATOM
            case k.Neighbour(value=value, place=place, backwards=backwards):
                function = "block.earlier" if backwards else "block.at_place"
                return f"{function}({self.text(value)}, {self.text(place)})", ATOM
            case k.Operation(dtype, "add" | "subtract" as op, args, True) if dtype.is_float:
                return f"fus::{op}_apart({', '.join(map(self.text, args))})", ATOM
        return super().spelt(expression)


def _copies(loop: k.For) -> int:
    """A short loop over rows in global memory mostly waits, unless several trips load together."""
    lets = [s.expression for s in loop.body if isinstance(s, k.Let)]
    fetches = any(isinstance(e, k.Load) and e.address.memory.scalar_aligned for e in lets)
    is_straight = all(isinstance(s, k.Let | k.Assign | k.Comment) for s in loop.body)
    is_short = is_straight and len(lets) <= _MOST_OVERLAPPED_OPERATIONS
    return 4 if fetches and is_short and not isinstance(loop.count, k.Literal) else 1


def _table(sink: k.Sink) -> str:
    listed = ", ".join(sink.arguments)
    return f"fus::SplitSums{{{listed}}}" if len(sink.arguments) > 1 else listed
