"""Prints a kernel's statements as C++ that a person can follow.

This is what all targets spell alike. A dialect is a subclass that adds how lanes reach memory
and one another.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fus_compiler.emit.externs import extents, extern_name
from fus_compiler.emit.spelling import C_TYPES, comment, infix, is_call, literal, operation
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.inlining import inlined
from fus_compiler.kernel_ir.walk import every_statement
from fus_compiler.names import Names
from fus_ir.dag import Dag
from fus_ir.types import DType

INDENT = "    "
ATOM, PRODUCT, SUM, OTHER = range(4)
_LOOSENESS = {"*": PRODUCT, "/": PRODUCT, "+": SUM, "-": SUM}


def table_name(kernel: k.Kernel, memory: k.Memory) -> str:
    return f"{kernel.name}_{memory.name}"


def indented(lines: Iterator[str]) -> Iterator[str]:
    return (INDENT + line if line else line for line in lines)


class Printer:
    def __init__(self, kernel: k.Kernel, dag: Dag) -> None:
        self.dag, self.kernel, self.inlined = dag, kernel, inlined(kernel)
        self.fresh = Names().fresh
        self.identifiers: dict[k.Expression, str] = {}
        self.tables = {table.memory for table in kernel.tables}
        made = (s.expression for s in every_statement(kernel.body) if isinstance(s, k.Let))
        self.parts = {(p.vector, p.position): p for p in made if isinstance(p, k.Part)}

    def lines(self) -> list[str]:
        return list(self.block(self.kernel.body))

    def c_type(self, subject: k.Expression | k.Variable) -> str:
        return C_TYPES[subject.dtype]

    def counter_type(self, counter: k.Symbol) -> str:
        return C_TYPES[counter.dtype]

    def _declared(self, expression: k.Expression) -> str:
        self.identifiers[expression] = self.fresh("r_", self.kernel.names[expression][0])
        return self.identifiers[expression]

    def block(self, statements: k.Statements) -> Iterator[str]:
        for number, statement in enumerate(statements):
            if isinstance(statement, k.Comment) and not statement.nested and number:
                yield ""
            yield from self.statement(statement)

    def braced(self, head: str, statements: k.Statements) -> Iterator[str]:
        yield head + " {"
        yield from indented(self.block(statements))
        yield "}"

    def statement(self, statement: k.Statement) -> Iterator[str]:
        match statement:
            case k.Let(k.Load(width=width) as vector) if width > 1:
                parts = (self.parts.get((vector, position)) for position in range(width))
                names = (
                    self._declared(part) if part else self.fresh("", "unused") for part in parts
                )
                yield f"const auto [{', '.join(names)}] = {self.text(vector)};"
            case k.Let(expression) if not (
                expression in self.inlined or isinstance(expression, k.Part)
            ):
                text = self.text(expression)
                yield f"const {self.c_type(expression)} {self._declared(expression)} = {text};"
            case k.Assign(variable, value, declares):
                c_type = self.c_type(variable) + " " if declares else ""
                yield f"{c_type}{variable.name} = {self.text(value)};"
            case k.Store(address, [value]):
                yield f"{self.entry(address)} = {self.text(value)};"
            case k.If(condition, then, otherwise):
                *lines, closing = self.braced(f"if ({self.text(condition)})", then)
                yield from lines
                yield from self.braced("} else", otherwise) if otherwise else [closing]
            case k.For(counter, count, body):
                start = f"{self.counter_type(counter)} {counter.name} = 0"
                yield from self.braced(
                    f"for ({start}; {counter.name} < {self._atom(count)}; ++{counter.name})", body
                )
            case k.Invoke():
                yield from self.invocation(statement, self.text, "")
            case k.Break():
                yield "break;"
            case k.Comment(text):
                yield comment(text)

    def invocation(
        self, invoke: k.Invoke, spell: Callable[[k.Expression], str], lane: str
    ) -> Iterator[str]:
        """`lane` follows each variable's name, to pick the part of it that is assigned."""
        names, assignments = [], []
        for arg in invoke.args:
            names.append(self.fresh("a_", "argument"))
            listed = ", ".join(map(spell, arg.scalars))
            yield f"const {C_TYPES[arg.dtype]} {names[-1]}{extents(arg.shape)} = {{{listed}}};"
        for result in invoke.results:
            names.append(self.fresh("a_", "result"))
            yield f"{C_TYPES[result.dtype]} {names[-1]}{extents(result.shape)} = {{}};"
            for variable, index in zip(result.scalars, np.ndindex(result.shape), strict=True):
                assignments.append(f"{variable.name}{lane} = {names[-1]}{extents(index)};")
        yield f"{extern_name(self.dag, invoke.call)}({', '.join(names)});"
        yield from assignments

    def memory_name(self, memory: k.Memory) -> str:
        return table_name(self.kernel, memory) if memory in self.tables else memory.name

    def entry(self, address: k.Address) -> str:
        name, index = self.memory_name(address.memory), self.text(address.index)
        if isinstance(address.index, k.Literal):
            index = str(address.index.value + address.offset)
        elif address.offset:
            index = f"{self.operand(address.index, SUM)} + {address.offset}"
        return f"{name}[{index}]"

    def _atom(self, expression: k.Expression) -> str:
        return self.operand(expression, ATOM)

    def operand(self, expression: k.Expression, loosest: int) -> str:
        text, looseness = self.spelt(expression)
        return text if looseness <= loosest else f"({text})"

    def text(self, expression: k.Expression) -> str:
        return self.spelt(expression)[0]

    def spelt(self, expression: k.Expression) -> tuple[str, int]:
        if expression in self.identifiers:
            return self.identifiers[expression], ATOM
        match expression:
            case k.Operation():
                return self.operation(expression)
            case k.Literal(dtype, value):
                return literal(value, dtype), ATOM
            case k.Symbol(name=name) | k.Read(variable=k.Variable(name=name)):
                return name, ATOM
            case k.Load(dtype, address, 1):
                entry = self.entry(address)
                return f"fus::truth({entry})" if dtype is DType.BOOL else entry, ATOM
        raise AssertionError(expression)

    def operation(self, node: k.Operation) -> tuple[str, int]:
        dtype = node.args[0].dtype
        if symbol := infix(node.op, dtype, node.exact):
            looseness = _LOOSENESS.get(symbol, OTHER)
            loosest = SUM if symbol in ("==", "!=", "<", "<=", ">", ">=") else ATOM
            left = self.operand(node.args[0], loosest if looseness == OTHER else looseness)
            right = self.operand(node.args[1], loosest if looseness == OTHER else looseness - 1)
            return f"{left} {symbol} {right}", looseness
        if is_call(node.op, dtype):
            return operation(node.op, list(map(self.text, node.args)), dtype, node.dtype), ATOM
        text = operation(node.op, list(map(self._atom, node.args)), dtype, node.dtype)
        return text, OTHER if node.op == "where" else PRODUCT
