"""Turns a DAG into the C++ reference: a function for each graph, plain loops for each call.

It shares nothing with the kernels but the scalar operations. Calls across the batch never come
here: they are steps of their own, which `fus_check_batch.h` runs.
"""

from collections.abc import Sequence
from math import prod
from typing import assert_never

from fus_compiler.emit.externs import extents, extern_name
from fus_compiler.emit.reference_values import (
    CArray,
    Lines,
    apply,
    c_extent,
    c_length,
    from_declared,
    offset,
    to_declared,
    wide_literal,
    wide_type,
)
from fus_compiler.emit.spelling import C_TYPES, comment
from fus_compiler.kernel_ir.complex_parts import part_count, shape_in_parts
from fus_compiler.library.primitives import COMBINERS, constant_data
from fus_compiler.names import Names
from fus_ir.dag import (
    Apply,
    Assemble,
    BatchCall,
    Branch,
    Call,
    Constant,
    Contract,
    Dag,
    ElementIndex,
    Elementwise,
    Extern,
    Gather,
    Graph,
    Lookup,
    Loop,
    Operand,
    Reduce,
    Scatter,
    Size,
    Value,
)
from fus_ir.types import DType, View

IDENTITIES = {"sum": 0, "prod": 1, "any": False, "all": True}


class Module:
    """`definitions` has each function before its first use, and starts with the DAG's own."""

    def __init__(self, dag: Dag) -> None:
        self.dag = dag
        self._names = Names()
        self.function_names: dict[str, str] = {}
        self.definitions: list[str] = []
        for key, graph in dag.functions.items():
            self.function_names[key] = self.define(key, graph)

    def define(self, hint: str, graph: Graph) -> str:
        name = self._names.fresh("f_", hint)
        self.definitions.append(_Function(self, name).definition(graph))
        return name


class _Function:
    """Takes a pointer for each parameter of a graph, then one for each result."""

    def __init__(self, module: Module, name: str) -> None:
        self._module = module
        self._name = name
        self._names = Names()
        self._values: dict[str, CArray] = {}
        self._code = Lines()

    def definition(self, graph: Graph) -> str:
        parameters = []
        for value in graph.parameters:
            array = self._values[value.id] = self._new_array("v_", value.id, value).as_table(value)
            parameters.append(f"const {wide_type(value.dtype)}* {array.name}")

        self._code.add("Frame frame;")
        quoted = None
        for call in graph.calls:
            text = self._module.dag.lines.get(call.at.file, {}).get(call.at.line)
            if text and text != quoted:
                self._code.add(comment(text.strip()))
                quoted = text
            self._call(call)

        for result in map(self._operand, graph.results):
            target = self._new_array("r_", "result", result)
            parameters.append(f"{wide_type(result.dtype)}* {target.name}")
            self._copy(result, target)
        head = f"void {self._name}({', '.join(parameters)}) {{"
        return "\n".join([head, *self._code.lines, "}"])

    # ---- Calls

    def _call(self, call: Call) -> None:
        assert not isinstance(call, BatchCall)
        args = [self._operand(arg) for arg in call.args]
        results = [self._allocate(value.id, value) for value in call.results]
        self._values |= {
            value.id: array for value, array in zip(call.results, results, strict=True)
        }
        match call:
            case Elementwise():
                typed = args[-1] if call.op == "where" else args[0]
                with self._code.loops(results[0].shape, "i") as p:
                    entry = apply(call.op, [arg[p] for arg in args], typed.dtype, results[0].dtype)
                    self._code.add(f"{results[0][p]} = {entry};")
            case Contract():
                self._sum(args, results[0])
            case Reduce(op="sum"):
                self._sum(args, results[0])
            case Reduce(op="argmin" | "argmax"):
                self._find_extreme(call, args[0], results[0])
            case Reduce():
                self._fold(call, args[0], results[0])
            case Assemble():
                for piece, region in zip(args, call.regions, strict=True):
                    self._copy(piece, results[0].through(region))
            case Gather():
                with self._code.loops(results[0].shape, "i") as p:
                    self._code.add(f"{results[0][p]} = {self._indexed(args[0], p, args[1:])};")
            case Scatter():
                self._copy(args[0], results[0])
                with self._code.loops(args[1].shape, "i") as p:
                    target = self._indexed(results[0].through(call.region), p, args[2:])
                    self._code.add(f"{target} = {args[1][p]};")
            case Lookup():
                self._lookup(args[0], args[1:], results[0])
            case Size():
                size = c_length(call.name, self._module.dag)
                self._code.add(f"{results[0][()]} = length({size});")
            case ElementIndex():
                self._code.add(f"{results[0][()]} = current_row();")
            case Apply():
                passed = self._dense(args, self._module.dag.functions[call.function].parameters)
                self._invoke(self._module.function_names[call.function], passed, results)
            case Extern():
                self._extern(call, args, results)
            case Branch():
                passed = self._dense(args[1:], call.then.parameters)
                with self._code.block(f"if ({args[0][()]})"):
                    self._invoke(self._define("then", call.then), passed, results)
                with self._code.block("else"):
                    self._invoke(self._define("otherwise", call.otherwise), passed, results)
            case Loop():
                self._loop(call, args, results)
            case _:
                assert_never(call)

    def _sum(self, factors: list[CArray], result: CArray) -> None:
        dtype = result.dtype
        with self._code.loops(result.shape, "i") as p:
            if dtype.real.is_float:
                self._code.add(f"{'Complex' * dtype.is_complex}Sum<{C_TYPES[dtype]}> sum;")
                with self._code.loops(factors[0].shape[len(p) :], "k") as q:
                    method = "add" if len(factors) == 1 else "add_product"
                    self._code.add(f"sum.{method}({', '.join(f[p + q] for f in factors)});")
                self._code.add(f"{result[p]} = sum.total();")
                return
            self._code.add(f"{result[p]} = 0;")
            with self._code.loops(factors[0].shape[len(p) :], "k") as q:
                entries = [factor[p + q] for factor in factors]
                term = entries[0] if len(entries) == 1 else apply("multiply", entries, dtype, dtype)
                self._code.add(f"{result[p]} = {apply('add', [result[p], term], dtype, dtype)};")

    def _fold(self, call: Reduce, terms: CArray, result: CArray) -> None:
        dtype, folded = result.dtype, terms.shape[len(result.shape) :]
        with self._code.loops(result.shape, "i") as p:
            identity, first = IDENTITIES.get(call.op), terms[p + ("0",) * len(folded)]
            start = first if identity is None else wide_literal(identity, dtype)
            self._code.add(f"{result[p]} = {start};")
            with self._code.loops(folded, "k") as q:
                combined = apply(COMBINERS[call.op], [result[p], terms[p + q]], dtype, dtype)
                self._code.add(f"{result[p]} = {combined};")

    def _find_extreme(self, call: Reduce, terms: CArray, result: CArray) -> None:
        searched = terms.shape[len(result.shape) :]
        no_better = ">=" if call.op == "argmin" else "<="
        with self._code.loops(result.shape, "i") as p:
            self._code.add(f"auto best = {terms[p + ('0',) * len(searched)]};")
            self._code.add(f"{result[p]} = 0;")
            with self._code.loops(searched, "k") as q:
                # Negated, so that the first NaN wins and then stays.
                better = f"best == best && !({terms[p + q]} {no_better} best)"
                with self._code.block(f"if ({better})"):
                    self._code.add(f"best = {terms[p + q]};")
                    self._code.add(f"{result[p]} = {offset(View.dense(searched), q)};")

    def _lookup(self, table: CArray, indices: list[CArray], result: CArray) -> None:
        of_row, within = indices[: len(table.rows)], indices[len(table.rows) :]
        with self._code.loops(result.shape, "i") as p:
            place = ", ".join(index[p] for index in of_row)
            extent = c_extent(table.rows, self._module.dag)
            self._code.add(f"const long long row = table_row({{{place}}}, {extent});")
            self._code.add(f"{result[p]} = {self._indexed(table.at_row('row'), p, within)};")

    def _indexed(self, array: CArray, p: tuple[str, ...], indices: list[CArray]) -> str:
        """Each index is a statement of its own: a view with stride 0 must not drop its check."""
        sizes = array.shape[len(p) :]
        for axis, (index, size) in enumerate(zip(indices, sizes, strict=True)):
            self._code.add(f"const long long k{axis} = index({index[p]}, {size});")
        return array[p + tuple(f"k{axis}" for axis in range(len(sizes)))]

    def _loop(self, call: Loop, args: list[CArray], carried: list[CArray]) -> None:
        count, starts, rest = args[0], args[1 : 1 + len(carried)], args[1 + len(carried) :]
        for start, value in zip(starts, carried, strict=True):
            self._copy(start, value)
        unchanging = self._dense(rest, call.body.parameters[1 + len(carried) :])
        trip = self._allocate("trip", count)
        go_on = self._allocate("go_on", Value(id="", dtype=DType.BOOL))
        following = [self._allocate("next", value) for value in carried]
        with self._code.block(f"for ({trip[()]} = 0; {trip[()]} < {count[()]}; ++{trip[()]})"):
            body = self._define("body", call.body)
            self._invoke(body, [trip, *carried, *unchanging], [go_on, *following])
            for source, target in zip(following, carried, strict=True):
                self._copy(source, target)
            self._code.add(f"if (!{go_on[()]}) break;")

    def _extern(self, call: Extern, args: list[CArray], results: list[CArray]) -> None:
        """It runs in its declared types, and each compiler may round its results differently."""
        passed = [self._allocate_declared(array) for array in args + results]
        for arg, target in zip(args, passed, strict=False):
            with self._code.loops(arg.shape, "i") as p:
                for place, part in zip(
                    target.parts(p), to_declared(arg[p], arg.dtype), strict=True
                ):
                    self._code.add(f"{place} = {part};")
        shaped = (
            f"*({C_TYPES[x.dtype]} (*){extents(shape_in_parts(x.dtype, x.shape))}){x.name}"
            for x in passed
        )
        self._code.add(f"{extern_name(self._module.dag, call)}({', '.join(shaped)});")
        for source, result in zip(passed[len(args) :], results, strict=True):
            with self._code.loops(result.shape, "i") as p:
                self._code.add(f"{result[p]} = {from_declared(source.parts(p), result.dtype)};")

    def _define(self, role: str, graph: Graph) -> str:
        return self._module.define(f"{self._name.removeprefix('f_')}_{role}", graph)

    def _invoke(self, function: str, args: list[CArray], results: list[CArray]) -> None:
        self._code.add(f"{function}({', '.join(array.name for array in args + results)});")

    # ---- Arrays

    def _operand(self, operand: Operand) -> CArray:
        if not isinstance(operand, Constant):
            array = self._values[operand.value]
            return array.through(operand.view) if operand.view else array
        view = operand.view or View.dense(())
        numbers = [wide_literal(x, operand.dtype) for x in constant_data(operand).tolist()]
        if len(numbers) <= 1:
            only = numbers[0] if numbers else wide_literal(0, operand.dtype)
            return CArray(only, operand.dtype, view, is_literal=True)
        name = self._names.fresh("c_", "table")
        self._code.add(
            f"static const {wide_type(operand.dtype)} {name}[] = {{{', '.join(numbers)}}};"
        )
        return CArray(name, operand.dtype, view)

    def _new_array(self, prefix: str, hint: str, like: Value | CArray) -> CArray:
        return CArray(self._names.fresh(prefix, hint), like.dtype, View.dense(like.shape))

    def _allocate(self, hint: str, like: Value | CArray) -> CArray:
        return self._take(self._new_array("v_", hint, like), wide_type(like.dtype))

    def _allocate_declared(self, like: CArray) -> CArray:
        array = self._new_array("v_", "passed", like)
        return self._take(array, C_TYPES[like.dtype], part_count(like.dtype))

    def _take(self, array: CArray, c_type: str, parts: int = 1) -> CArray:
        self._code.add(f"auto* {array.name} = frame.take<{c_type}>({prod(array.shape) * parts});")
        return array

    def _dense(self, arrays: list[CArray], parameters: Sequence[Value]) -> list[CArray]:
        """Functions take whole arrays, so a view or one row of a table is copied first."""
        dense = []
        for array, parameter in zip(arrays, parameters, strict=True):
            if array.is_literal or (array.rows, array.view) != (
                parameter.rows,
                View.dense(array.shape),
            ):
                dense.append(self._allocate("argument", array))
                self._copy(array, dense[-1])
            else:
                dense.append(array)
        return dense

    def _copy(self, source: CArray, target: CArray) -> None:
        with self._code.loops(target.shape, "i") as p:
            self._code.add(f"{target[p]} = {source[p]};")
