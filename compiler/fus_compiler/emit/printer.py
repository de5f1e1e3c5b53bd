"""Prints a kernel's statements as C++ that a person can follow."""

from collections.abc import Iterator

from fus_compiler.emit.spelling import C_TYPES, comment, infix, is_call, literal, operation
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.inlining import inlined
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.names import Names
from fus_ir.types import DType

_INDENT = "    "
_ATOM, _PRODUCT, _SUM, _OTHER = range(4)
_LOOSENESS = {"*": _PRODUCT, "/": _PRODUCT, "+": _SUM, "-": _SUM}


def body_lines(kernel: k.Kernel) -> list[str]:
    return list(_Printer(kernel).block(kernel.body))


def table_name(kernel: k.Kernel, memory: k.Memory) -> str:
    return f"{kernel.name}_{memory.name}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (_INDENT + line if line else line for line in lines)


class _Printer:
    def __init__(self, kernel: k.Kernel) -> None:
        self.kernel, self.inlined = kernel, inlined(kernel)
        self.fresh = Names().fresh
        self.identifiers: dict[k.Expression, str] = {}
        self.tables = {table.memory for table in kernel.tables}
        made = (s.expression for s in every_statement(kernel.body) if isinstance(s, k.Let))
        self.parts = {(p.vector, p.position): p for p in made if isinstance(p, k.Part)}

    def _declared(self, expression: k.Expression) -> str:
        self.identifiers[expression] = self.fresh("r_", self.kernel.names[expression][0])
        return self.identifiers[expression]

    def block(self, statements: k.Statements) -> Iterator[str]:
        for number, statement in enumerate(statements):
            if isinstance(statement, k.Comment) and not statement.nested and number:
                yield ""
            yield from self._statement(statement)

    def _braced(self, head: str, statements: k.Statements) -> Iterator[str]:
        yield head + " {"
        yield from _indented(self.block(statements))
        yield "}"

    def _statement(self, statement: k.Statement) -> Iterator[str]:
        match statement:
            case k.Let(k.Load(width=width) as vector) if width > 1:
                parts = (self.parts.get((vector, position)) for position in range(width))
                names = (
                    self._declared(part) if part else self.fresh("", "unused") for part in parts
                )
                yield f"const auto [{', '.join(names)}] = {self._text(vector)};"
            case k.Let(expression) if not (
                expression in self.inlined or isinstance(expression, k.Part)
            ):
                text = self._text(expression)
                yield f"const {C_TYPES[expression.dtype]} {self._declared(expression)} = {text};"
            case k.Assign(variable, value, declares):
                c_type = C_TYPES[variable.dtype] + " " if declares else ""
                yield f"{c_type}{variable.name} = {self._text(value)};"
            case k.Store(address, [value]):
                yield f"{self._entry(address)} = {self._text(value)};"
            case k.Store(address, values):
                function = "store_anywhere" if address.memory.scalar_aligned else "store"
                listed = ", ".join(map(self._text, values))
                yield f"fus::{function}<{len(values)}>(&{self._entry(address)}, {{{listed}}});"
            case k.If(condition, then, otherwise):
                *lines, closing = self._braced(f"if ({self._text(condition)})", then)
                yield from lines
                yield from self._braced("} else", otherwise) if otherwise else [closing]
            case k.For(counter, count, body):
                start = f"{C_TYPES[counter.dtype]} {counter.name} = 0"
                yield "#pragma unroll 1"
                yield from self._braced(
                    f"for ({start}; {counter.name} < {self._atom(count)}; ++{counter.name})", body
                )
            case k.Break():
                yield "break;"
            case k.Report(site):
                yield f"fus::report(status, {site}, block.first + element);"
            case k.Comment(text):
                yield comment(text)
            case k.Barrier(k.Scope.BLOCK):
                yield "block.sync();"
            case k.Barrier(divergent=divergent):
                yield f"block.sync_element{'<fus::divergent>' if divergent else ''}();"
            case k.Transfer(direction, tile, argument, width):
                yield f"block.stage_{direction}<{tile.name}, {width}>({argument});"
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

    def _each_element(self, body: k.Statements, rounds: int) -> Iterator[str]:
        lines = iter(
            ["[[maybe_unused]] const bool active = element < block.count;", *self.block(body)]
        )
        yield ""
        if self.kernel.lanes > 1:
            yield "[[maybe_unused]] const int lane = block.lane();"
        if rounds == 1:
            yield "const int element = block.element();"
            yield from lines
        else:
            yield "#pragma unroll 4"
            yield f"for (int turn = 0; turn < {rounds}; ++turn) {{"
            yield f"{_INDENT}const int element = block.element() + turn * {self.kernel.threads};"
            yield from _indented(lines)
            yield "}"
        yield ""

    def _entry(self, address: k.Address) -> str:
        memory, index = address.memory, self._text(address.index)
        name = table_name(self.kernel, memory) if memory in self.tables else memory.name
        if isinstance(address.index, k.Literal):
            index = str(address.index.value + address.offset)
        elif memory.scalar_aligned:
            name, index = f"fus::anchored(&{name}[{index}])", str(address.offset)
        elif address.offset:
            index = f"{self._operand(address.index, _SUM)} + {address.offset}"
        return f"{name}[{index}]"

    def _atom(self, expression: k.Expression) -> str:
        return self._operand(expression, _ATOM)

    def _operand(self, expression: k.Expression, loosest: int) -> str:
        text, looseness = self._spelt(expression)
        return text if looseness <= loosest else f"({text})"

    def _text(self, expression: k.Expression) -> str:
        return self._spelt(expression)[0]

    def _spelt(self, expression: k.Expression) -> tuple[str, int]:
        if expression in self.identifiers:
            return self.identifiers[expression], _ATOM
        match expression:
            case k.Operation():
                return self._operation(expression)
            case k.Literal(dtype, value):
                return literal(value, dtype), _ATOM
            case k.Symbol(name=name) | k.Read(variable=k.Variable(name=name)):
                return name, _ATOM
            case k.Load(dtype, address, 1):
                entry = self._entry(address)
                return f"fus::truth({entry})" if dtype is DType.BOOL else entry, _ATOM
            case k.Load(address=address, width=width):
                function = "load_anywhere" if address.memory.scalar_aligned else "load"
                return f"fus::{function}<{width}>(&{self._entry(address)})", _ATOM
            case k.Shuffle(value=value, lane=lane, divergent=divergent):
                function = "block.shuffle" + ("<fus::divergent>" if divergent else "")
                return f"{function}({self._text(value)}, {self._text(lane)})", _ATOM
        raise AssertionError(expression)

    def _operation(self, node: k.Operation) -> tuple[str, int]:
        dtype = node.args[0].dtype
        if symbol := infix(node.op, dtype, node.exact):
            looseness = _LOOSENESS.get(symbol, _OTHER)
            loosest = _SUM if symbol in ("==", "!=", "<", "<=", ">", ">=") else _ATOM
            left = self._operand(node.args[0], loosest if looseness == _OTHER else looseness)
            right = self._operand(node.args[1], loosest if looseness == _OTHER else looseness - 1)
            return f"{left} {symbol} {right}", looseness
        if is_call(node.op, dtype):
            return operation(node.op, list(map(self._text, node.args)), dtype, node.dtype), _ATOM
        text = operation(node.op, list(map(self._atom, node.args)), dtype, node.dtype)
        return text, _OTHER if node.op == "where" else _PRODUCT
