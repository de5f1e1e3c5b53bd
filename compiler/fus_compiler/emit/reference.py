"""Turns a DAG into the C++ reference: a function for each graph, plain loops for each call.

It shares nothing with the kernels but the scalar operations. Every value is a dense array, and
every float is a double that `fus_check.h` rounds as its declared type, or not, as the run asks.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import assert_never

from fus_compiler.emit.externs import extents, extern_name
from fus_compiler.emit.spelling import C_TYPES, comment, literal, operation
from fus_compiler.library.primitives import COMBINERS, PRIMITIVES, constant_data
from fus_compiler.names import Names
from fus_ir.dag import (
    Apply,
    Assemble,
    Branch,
    Call,
    Constant,
    Contract,
    Dag,
    Elementwise,
    ElementwiseOp,
    Extern,
    Gather,
    Graph,
    Loop,
    Operand,
    Reduce,
    Scatter,
    Value,
)
from fus_ir.types import DType, Shape, View

# fmt: off
CORRECTLY_ROUNDED = {
    "cast", "add", "subtract", "divide", "floor_divide", "remainder", "sqrt", "ldexp",
}
# fmt: on
EXACT_ON_FLOATS = {"floor", "ceil", "round", "copysign"}
IDENTITIES = {"sum": 0, "prod": 1, "any": False, "all": True}


def wide(dtype: DType) -> DType:
    return DType.F64 if dtype.is_float else dtype


def wide_type(dtype: DType) -> str:
    return C_TYPES[wide(dtype)]


def reference_functions(dag: Dag) -> list[str]:
    """Definitions, each before its first use. The last is `program`, the main graph."""
    module = _Module(dag)
    for key, graph in dag.functions.items():
        module.function_names[key] = module.define(module.names.fresh("f_", key), graph)
    module.define("program", dag.main)
    return module.definitions


@dataclass(frozen=True)
class _Array:
    """A C array seen through a view; or, if `is_literal`, one number at every index."""

    name: str
    dtype: DType
    view: View
    is_literal: bool = False

    @property
    def shape(self) -> Shape:
        return self.view.shape

    def through(self, view: View) -> "_Array":
        return _Array(self.name, self.dtype, view, self.is_literal)

    def __getitem__(self, index: Sequence[str]) -> str:
        return self.name if self.is_literal else f"{self.name}[{_offset(self.view, index)}]"


def _offset(view: View, index: Sequence[str]) -> str:
    terms = [str(view.offset)] if view.offset else []
    terms += [
        i if stride == 1 else f"{stride} * {i}"
        for i, stride in zip(index, view.strides, strict=True)
        if stride != 0 and i != "0"
    ]
    return " + ".join(terms) or "0"


def _apply(op: ElementwiseOp, args: list[str], arg_dtype: DType, dtype: DType) -> str:
    """One scalar operation, with the rounding that a kernel may give it."""
    exact = operation(op, args, wide(arg_dtype), wide(dtype))
    if not dtype.is_float:
        return exact
    declared = C_TYPES[dtype]
    if op == "multiply":
        return f"product<{declared}>({', '.join(args)})"
    if op in CORRECTLY_ROUNDED:
        return f"rounded<{declared}>({exact})"
    if op == "power" or (PRIMITIVES[op].rule == "float" and op not in EXACT_ON_FLOATS):
        return f"approximate<{declared}>({exact})"
    return exact


class _Module:
    def __init__(self, dag: Dag) -> None:
        self.dag = dag
        self.names = Names()
        self.function_names: dict[str, str] = {}
        self.definitions: list[str] = []

    def define(self, name: str, graph: Graph) -> str:
        self.definitions.append(_Function(self, name).definition(graph))
        return name


class _Function:
    """Takes a pointer for each parameter of a graph, then one for each result."""

    def __init__(self, module: _Module, name: str) -> None:
        self._module = module
        self._name = name
        self._names = Names()
        self._values: dict[str, _Array] = {}
        self._lines: list[str] = []
        self._depth = 1

    def definition(self, graph: Graph) -> str:
        parameters = []
        for value in graph.parameters:
            array = self._values[value.id] = self._new_array("v_", value.id, value)
            parameters.append(f"const {wide_type(value.dtype)}* {array.name}")

        self._line("Frame frame;")
        quoted = None
        for call in graph.calls:
            text = self._module.dag.lines.get(call.at.file, {}).get(call.at.line)
            if text and text != quoted:
                self._line(comment(text.strip()))
                quoted = text
            self._call(call)

        for result in map(self._operand, graph.results):
            target = self._new_array("r_", "result", result)
            parameters.append(f"{wide_type(result.dtype)}* {target.name}")
            self._copy(result, target)
        return "\n".join([f"void {self._name}({', '.join(parameters)}) {{", *self._lines, "}"])

    # ---- Calls

    def _call(self, call: Call) -> None:
        args = [self._operand(arg) for arg in call.args]
        results = [self._allocate(value.id, value) for value in call.results]
        self._values |= {
            value.id: array for value, array in zip(call.results, results, strict=True)
        }
        match call:
            case Elementwise():
                typed = args[-1] if call.op == "where" else args[0]
                with self._loops(results[0].shape, "i") as p:
                    entry = _apply(call.op, [arg[p] for arg in args], typed.dtype, results[0].dtype)
                    self._line(f"{results[0][p]} = {entry};")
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
                with self._loops(results[0].shape, "i") as p:
                    self._line(f"{results[0][p]} = {self._indexed(args[0], p, args[1:])};")
            case Scatter():
                self._copy(args[0], results[0])
                with self._loops(args[1].shape, "i") as p:
                    target = self._indexed(results[0].through(call.region), p, args[2:])
                    self._line(f"{target} = {args[1][p]};")
            case Apply():
                self._invoke(self._module.function_names[call.function], self._dense(args), results)
            case Extern():
                self._extern(call, args, results)
            case Branch():
                passed = self._dense(args[1:])
                with self._block(f"if ({args[0][()]})"):
                    self._invoke(self._define("then", call.then), passed, results)
                with self._block("else"):
                    self._invoke(self._define("otherwise", call.otherwise), passed, results)
            case Loop():
                self._loop(call, args, results)
            case _:
                assert_never(call)

    def _sum(self, factors: list[_Array], result: _Array) -> None:
        dtype = result.dtype
        with self._loops(result.shape, "i") as p:
            if dtype.is_float:
                self._line(f"Sum<{C_TYPES[dtype]}> sum;")
                with self._loops(factors[0].shape[len(p) :], "k") as q:
                    method = "add" if len(factors) == 1 else "add_product"
                    self._line(f"sum.{method}({', '.join(f[p + q] for f in factors)});")
                self._line(f"{result[p]} = sum.total();")
                return
            self._line(f"{result[p]} = 0;")
            with self._loops(factors[0].shape[len(p) :], "k") as q:
                entries = [factor[p + q] for factor in factors]
                term = (
                    entries[0] if len(entries) == 1 else _apply("multiply", entries, dtype, dtype)
                )
                self._line(f"{result[p]} = {_apply('add', [result[p], term], dtype, dtype)};")

    def _fold(self, call: Reduce, terms: _Array, result: _Array) -> None:
        dtype, folded = result.dtype, terms.shape[len(result.shape) :]
        with self._loops(result.shape, "i") as p:
            start = IDENTITIES.get(call.op, terms[p + ("0",) * len(folded)])
            self._line(f"{result[p]} = {int(start) if isinstance(start, int) else start};")
            with self._loops(folded, "k") as q:
                combined = _apply(COMBINERS[call.op], [result[p], terms[p + q]], dtype, dtype)
                self._line(f"{result[p]} = {combined};")

    def _find_extreme(self, call: Reduce, terms: _Array, result: _Array) -> None:
        searched = terms.shape[len(result.shape) :]
        no_better = ">=" if call.op == "argmin" else "<="
        with self._loops(result.shape, "i") as p:
            self._line(f"auto best = {terms[p + ('0',) * len(searched)]};")
            self._line(f"{result[p]} = 0;")
            with self._loops(searched, "k") as q:
                # Negated, so that the first NaN wins and then stays.
                better = f"!fus::isnan(best) && !({terms[p + q]} {no_better} best)"
                with self._block(f"if ({better})"):
                    self._line(f"best = {terms[p + q]};")
                    self._line(f"{result[p]} = {_offset(View.dense(searched), q)};")

    def _indexed(self, array: _Array, p: tuple[str, ...], indices: list[_Array]) -> str:
        """Each index is a statement of its own: a view with stride 0 must not drop its check."""
        sizes = array.shape[len(p) :]
        for axis, (index, size) in enumerate(zip(indices, sizes, strict=True)):
            self._line(f"const long long k{axis} = index({index[p]}, {size});")
        return array[p + tuple(f"k{axis}" for axis in range(len(sizes)))]

    def _loop(self, call: Loop, args: list[_Array], carried: list[_Array]) -> None:
        count, starts, rest = args[0], args[1 : 1 + len(carried)], args[1 + len(carried) :]
        for start, value in zip(starts, carried, strict=True):
            self._copy(start, value)
        unchanging = self._dense(rest)
        trip = self._allocate("trip", count)
        go_on = self._allocate("go_on", Value(id="", dtype=DType.BOOL))
        following = [self._allocate("next", value) for value in carried]
        with self._block(f"for ({trip[()]} = 0; {trip[()]} < {count[()]}; ++{trip[()]})"):
            body = self._define("body", call.body)
            self._invoke(body, [trip, *carried, *unchanging], [go_on, *following])
            for source, target in zip(following, carried, strict=True):
                self._copy(source, target)
            self._line(f"if (!{go_on[()]}) break;")

    def _extern(self, call: Extern, args: list[_Array], results: list[_Array]) -> None:
        """It runs in its declared types, and each compiler may round its results differently."""
        passed = [self._allocate("passed", array, C_TYPES[array.dtype]) for array in args + results]
        for arg, target in zip(args, passed, strict=False):
            self._copy(arg, target)
        shaped = (f"*({C_TYPES[x.dtype]} (*){extents(x.shape)}){x.name}" for x in passed)
        self._line(f"{extern_name(self._module.dag, call)}({', '.join(shaped)});")
        for source, result in zip(passed[len(args) :], results, strict=True):
            with self._loops(result.shape, "i") as p:
                inexact = f"approximate<{C_TYPES[result.dtype]}>({source[p]})"
                self._line(f"{result[p]} = {inexact if result.dtype.is_float else source[p]};")

    def _define(self, role: str, graph: Graph) -> str:
        hint = f"{self._name.removeprefix('f_')}_{role}"
        return self._module.define(self._module.names.fresh("f_", hint), graph)

    def _invoke(self, function: str, args: list[_Array], results: list[_Array]) -> None:
        self._line(f"{function}({', '.join(array.name for array in args + results)});")

    # ---- Arrays

    def _operand(self, operand: Operand) -> _Array:
        if not isinstance(operand, Constant):
            array = self._values[operand.value]
            return array.through(operand.view) if operand.view else array
        view = operand.view or View.dense(())
        numbers = [literal(x, wide(operand.dtype)) for x in constant_data(operand).tolist()]
        if len(numbers) <= 1:
            only = numbers[0] if numbers else literal(0, wide(operand.dtype))
            return _Array(only, operand.dtype, view, is_literal=True)
        name = self._names.fresh("c_", "table")
        self._line(f"static const {wide_type(operand.dtype)} {name}[] = {{{', '.join(numbers)}}};")
        return _Array(name, operand.dtype, view)

    def _new_array(self, prefix: str, hint: str, like: Value | _Array) -> _Array:
        return _Array(self._names.fresh(prefix, hint), like.dtype, View.dense(like.shape))

    def _allocate(self, hint: str, like: Value | _Array, c_type: str | None = None) -> _Array:
        array, c_type = self._new_array("v_", hint, like), c_type or wide_type(like.dtype)
        self._line(f"auto* {array.name} = frame.take<{c_type}>({prod(like.shape)});")
        return array

    def _dense(self, arrays: list[_Array]) -> list[_Array]:
        """Functions take whole arrays, so a view is copied first."""
        dense = []
        for array in arrays:
            if array.is_literal or array.view != View.dense(array.shape):
                dense.append(self._allocate("argument", array))
                self._copy(array, dense[-1])
            else:
                dense.append(array)
        return dense

    def _copy(self, source: _Array, target: _Array) -> None:
        with self._loops(target.shape, "i") as p:
            self._line(f"{target[p]} = {source[p]};")

    # ---- Text

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        """Braces stand only where they must, which is around several statements."""
        start = len(self._lines)
        self._depth += 1
        yield
        self._depth -= 1
        indent, body = "    " * self._depth, self._lines[start:]
        if len(body) == 1:
            self._lines[start:] = [indent + f"{head} {body[0].lstrip()}".lstrip()]
        else:
            self._lines[start:] = [indent + f"{head} {{".lstrip(), *body, indent + "}"]

    @contextmanager
    def _loops(self, shape: Shape, letter: str) -> Iterator[tuple[str, ...]]:
        """Yields the index. An axis of length 1 needs no loop."""
        index = tuple("0" if size == 1 else f"{letter}{axis}" for axis, size in enumerate(shape))
        heads = (
            f"for (int {i} = 0; {i} < {size}; ++{i})"
            for i, size in zip(index, shape, strict=True)
            if i != "0"
        )
        with self._block(" ".join(heads)):
            yield index
