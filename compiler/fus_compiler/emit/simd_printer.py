"""The CPU's dialect: what differs between lanes is a vector, and all else a plain scalar."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from fus_compiler.emit.printer import ATOM, SUM, Printer, indented
from fus_compiler.emit.simd_spelling import VECTOR_TYPES, vector_operation
from fus_compiler.emit.spelling import C_TYPES, infix
from fus_compiler.kernel_ir import nodes as k
from fus_compiler.kernel_ir.builder import TRUE
from fus_compiler.kernel_ir.walk import every_statement, reads
from fus_compiler.library.primitives import Array
from fus_compiler.lower.simd import SimdKernel
from fus_compiler.simd.masks import BreakUnlessAny, IfAny, Masked
from fus_ir.dag import Dag
from fus_ir.types import DType


class SimdPrinter(Printer):
    def __init__(self, simd: SimdKernel, dag: Dag) -> None:
        super().__init__(simd.kernel, dag)
        self.variation, self.flows = simd.variation, simd.flows
        self.mask: k.Expression = TRUE
        self.reused = _reused_loads(simd.kernel)

    def c_type(self, subject: k.Expression | k.Variable) -> str:
        return (VECTOR_TYPES if subject in self.variation.vectors else C_TYPES)[subject.dtype]

    def statement(self, statement: k.Statement) -> Iterator[str]:
        match statement:
            case Masked(mask, effect):
                self.mask = mask
                yield from self.block(effect)
                self.mask = TRUE
            case k.Sweep(body):
                yield "for (long long first = start; first < end; first += ELEMENTS) {"
                yield from indented(self._each_block(body))
                yield "}"
            case k.For(unrolled=True):
                yield "#pragma GCC unroll 8"
                yield from super().statement(statement)
            case k.Deposit(sink, index, values, wanted):
                listed = ", ".join(map(self._vector, (index, wanted, *values)))
                yield f"{sink.name}.deposit({listed});"
            case IfAny(mask, then):
                yield from self.braced(f"if (simd::worth_running({self.text(mask)}))", then)
            case BreakUnlessAny(mask):
                yield f"if (!simd::any({self._vector(mask)})) break;"
            case k.Assign(variable, value, declares) if variable in self.variation.vectors:
                c_type = self.c_type(variable) + " " if declares else ""
                yield f"{c_type}{variable.name} = {self._vector(value)};"
            case k.Store(address, [value]):
                yield self._store(address, value)
            case k.Store(address, pair):
                yield from self._store_pair(address, pair)
            case k.Invoke() if statement.variables[0] in self.variation.vectors:
                yield "for (int one = 0; one < LANES; ++one) {"
                yield from indented(self._invocation_in_lane(statement))
                yield "}"
            case k.Report(site):
                yield f"block.report(status, {site}, {self._vector(self.mask)});"
            case k.Transfer(tile=tile, argument=argument):
                yield f"flow_{argument}.stage(block, {self._place(tile)});"
            case k.MoveWindow(k.Transfer(tile=tile, argument=argument), size, start, scalars):
                window = f"{argument}, {self.text(start)}, {self.text(scalars)}"
                yield f"block.move_window<{size}>({window}, {self._place(tile)});"
            case k.Prefetch(argument, scalars):
                yield f"flow_{argument}.advance<{scalars}>();"
            case k.Point(memory, k.Tile() as tile):
                yield f"auto* const {memory.name} = {self._place(tile)};"
            case k.Point(memory, (argument, stride)):
                yield f"auto* const {memory.name} = {argument} + block.first * {stride};"
            case _:
                yield from super().statement(statement)

    def _each_block(self, body: k.Statements) -> Iterator[str]:
        yield "const simd::Block<ELEMENTS> block{stretch, first};"
        yield from (f"flow_{argument}.begin(block);" for argument in self.flows)
        used = {operand for statement in every_statement(body) for operand in reads(statement)}
        if k.ELEMENT_NUMBER in used:
            yield "const auto element_number = block.element_numbers();"
        if k.LAST_PLACE in used:
            yield "const int last_place = block.count() - 1;"
        yield from self.block(body)

    def _invocation_in_lane(self, invoke: k.Invoke) -> Iterator[str]:
        if self.mask is not TRUE:
            yield f"if (!{self._in_lane(self.mask, 'one')}) continue;"
        yield from self.invocation(invoke, lambda scalar: self._in_lane(scalar, "one"), "[one]")

    def _place(self, tile: k.Tile) -> str:
        return f"block.tile<{C_TYPES[tile.dtype]}, {tile.offset_bytes}>()"

    def spelt(self, expression: k.Expression) -> tuple[str, int]:
        if expression not in self.identifiers:
            match expression:
                case k.Operation(dtype, "add" | "subtract" as op, args, True) if dtype.is_float:
                    spell = self._vector if expression in self.variation.vectors else self.text
                    first, second = (f"simd::rounded({spell(arg)})" for arg in args)
                    return f"{first} {infix(op, dtype)} {second}", SUM
                case k.Neighbour(value=value, place=place) if expression in self.variation.vectors:
                    return f"simd::earlier({self._vector(value)}, {self.text(place)})", ATOM
                case k.Neighbour(value=value, place=place):
                    return self._in_lane(value, self.text(place)), ATOM
                case k.Operation() if expression in self.variation.vectors:
                    return self._vector_operation(expression)
                case k.Load() if expression in self.variation.vectors:
                    loaded = self._load(expression)
                    if expression in self.reused:
                        loaded = f"simd::held({loaded})"
                    is_bool = expression.dtype is DType.BOOL
                    return f"simd::truth({loaded})" if is_bool else loaded, ATOM
                case k.Shuffle(value=value, lane=lane) if self.variation.varies(lane):
                    return f"simd::shuffle({self._vector(value)}, {self._vector(lane)})", ATOM
                case k.Shuffle(value=value, lane=lane):
                    return self._in_lane(value, self.text(lane)), ATOM
        return super().spelt(expression)

    def _vector(self, expression: k.Expression) -> str:
        """Its value in every lane, even if it is held as a scalar."""
        text, c_type = self.text(expression), VECTOR_TYPES[expression.dtype]
        if expression in self.variation.vectors:
            return text
        if (offsets := self.variation.offsets.get(expression)) is not None:
            return f"simd::offset({text}, {c_type}{{{_listed(offsets)}}})"
        return f"simd::splat<{c_type}>({text})"

    def _in_lane(self, value: k.Expression, lane: str) -> str:
        if not self.variation.varies(value):
            return self.operand(value, ATOM)
        return f"fus::cast<{C_TYPES[value.dtype]}>(({self._vector(value)})[{lane}])"

    def _vector_operation(self, node: k.Operation) -> tuple[str, int]:
        op, dtype = node.op, node.args[0].dtype
        scalars_mix = not any(arg in self.variation.offsets for arg in node.args)
        is_arithmetic = op == "negative" or infix(op, dtype)
        if node.dtype.is_float and dtype.is_float and is_arithmetic and scalars_mix:
            return self.operation(node)
        return vector_operation(node, [self._vector(arg) for arg in node.args])

    def _load(self, load: k.Load) -> str:
        address, variation = load.address, self.variation
        is_table = address.memory.scalar_aligned and self.kernel.lanes == 1
        if is_table:
            found = f"simd::look_up<{load.width}>({self._scattered(address)}).at"
            return found if load.width > 1 else f"{found}[0]"
        if address.index in variation.vectors:
            return f"simd::gather({self._scattered(address)})"
        if address.memory in variation.memories:
            return self.entry(address)
        if load.width > 1:
            offsets = _listed(variation.offsets_of(address.index))
            return f"simd::load_runs<{load.width}, {offsets}>(&{self.entry(address)}).at"
        if count := variation.dense_lanes_read(address.index):
            return f"simd::load<{self.kernel.lanes}, {count}>(&{self.entry(address)})"
        return f"simd::gather({self._scattered(address)})"

    def _store(self, address: k.Address, value: k.Expression) -> str:
        vector, variation = self._vector(value), self.variation
        if value.dtype is DType.BOOL:
            vector = f"simd::bytes({vector})"
        if address.memory in variation.memories and not variation.varies(address.index):
            entry = self.entry(address)
            if self.mask is not TRUE:
                vector = f"simd::where({self._vector(self.mask)}, {vector}, {entry})"
            return f"{entry} = {vector};"
        match variation.dense_lanes_written(address.index, self.mask):
            case 0:
                return f"simd::scatter({self._scattered(address)}, {vector});"
            case 1:
                return f"{self.entry(address)} = {self._in_lane(value, '0')};"
            case count:
                return f"simd::store<{count}>(&{self.entry(address)}, {vector});"

    def _store_pair(self, address: k.Address, pair: tuple[k.Expression, ...]) -> Iterator[str]:
        count = self.variation.dense_lanes_written(address.index, self.mask, width=2)
        if count > 1:
            vectors = ", ".join(map(self._vector, pair))
            yield f"simd::store_pairs<{count}>(&{self.entry(address)}, {vectors});"
        else:
            for offset, value in enumerate(pair, address.offset):
                yield self._store(replace(address, offset=offset), value)

    def _scattered(self, address: k.Address) -> str:
        """The arguments that name an entry for each lane."""
        index, mask = self._vector(address.index), self._vector(self.mask)
        return f"{self.memory_name(address.memory)} + {address.offset}, {index}, {mask}"


def _reused_loads(kernel: k.Kernel) -> set[k.Load]:
    """Those in loops that several operations use, such as the factors of a register tile."""
    loops = (s for s in every_statement(kernel.body) if isinstance(s, k.For))
    uses = Counter(operand for loop in loops for s in loop.body for operand in reads(s))
    return {e for e, count in uses.items() if isinstance(e, k.Load) and e.width == 1 and count > 1}


def _listed(numbers: Array) -> str:
    return ", ".join(map(str, numbers.tolist()))
