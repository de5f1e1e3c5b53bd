"""Elaborates a loaded program to a DAG: its `param`s, arguments, draws and outputs.

Elaboration starts again when it learns that an assumption was wrong: that no argument is f64, or
that some loop can stay rolled.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeGuard

from fus_compiler.frontend import syntax
from fus_compiler.frontend.arithmetic import convert, harden
from fus_compiler.frontend.builder import Assumptions, Builder
from fus_compiler.frontend.draws import elaborate_draw
from fus_compiler.frontend.export import Exporter, check_constants
from fus_compiler.frontend.expressions import Evaluator, Scope
from fus_compiler.frontend.externs import define_extern
from fus_compiler.frontend.functions import define, shadow_globals
from fus_compiler.frontend.grammar import parse_expression
from fus_compiler.frontend.graph import Tensor, Var, check_rows, check_shape
from fus_compiler.frontend.library import library_names
from fus_compiler.frontend.loading import Program, new_source
from fus_compiler.frontend.outputs import finish_main
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.source import Fault, LimitFault, Place, nearest
from fus_compiler.frontend.state import State
from fus_compiler.frontend.statements import bind, run_block
from fus_compiler.frontend.tables import Table, size
from fus_compiler.frontend.values import (
    Filtered,
    Type,
    Value,
    as_known,
    as_length,
    as_tensor,
    describe,
)
from fus_ir.dag import Dag, Draw
from fus_ir.files import with_hash
from fus_ir.types import DType, Extent, type_name

_SHOWN_SCALARS = 4096


class _DefaultFloatChanged(Exception):
    pass


def elaborate(program: Program, name: str, overrides: Mapping[str, str]) -> Dag:
    _check_overrides(program, overrides)
    assumptions = Assumptions()
    steps = 0
    while True:
        attempt = _Elaboration(program, overrides, assumptions)
        attempt.b.steps = steps
        try:
            return attempt.run(name)
        except _DefaultFloatChanged:
            assumptions.default_float = DType.F64
        except Fault as fault:
            loops = (fault.cured_by or frozenset()) - assumptions.unrolled.keys()
            if isinstance(fault, LimitFault) or not loops:
                raise
            assumptions.unrolled |= dict.fromkeys(loops, fault)
        steps = attempt.b.steps


def _check_overrides(program: Program, overrides: Mapping[str, str]) -> None:
    declarations = (s for s in program.statements if isinstance(s, syntax.Params))
    params = [binding.name.text for statement in declarations for binding in statement.bindings]
    for statement in program.statements:
        if isinstance(statement, syntax.Arguments) and statement.keyword == "table":
            params += (name.text for name in _size_names(statement) if name.text not in params)
    for name in overrides:
        if name not in params:
            hint = nearest(name, params) or (f"it has {', '.join(params)}" if params else None)
            raise Fault(f"{program.source.shown_path} has no param `{name}`", hint=hint)


def _is_short(param: Tensor | Type) -> TypeGuard[Tensor]:
    """A long array is shown by its type alone."""
    return isinstance(param, Tensor) and param.size <= _SHOWN_SCALARS


def _size_names(declaration: syntax.Arguments) -> list[syntax.Name]:
    sizes = declaration.type.indices if isinstance(declaration.type, syntax.Subscript) else ()
    return [size for size in sizes if isinstance(size, syntax.Name)]


class _Elaboration:
    def __init__(
        self, program: Program, overrides: Mapping[str, str], assumptions: Assumptions
    ) -> None:
        self.b = Builder(assumptions, Place(program.source, 0))
        self._program = program
        self._overrides = overrides
        self._globals: dict[str, Value] = {}
        self._scope = Scope(self.b, library_names(self.b), self._globals)
        self._state = State()
        self._declared_at: dict[str, Place] = {}
        self._params: dict[str, str] = {}
        self._arguments: dict[str, Var] = {}
        self._uniforms: set[Var] = set()
        self._draws: dict[str, Draw] = {}
        self._drawn_scalars = 0
        self._outputs: dict[str, tuple[Tensor, Place]] = {}

    def run(self, name: str) -> Dag:
        statements = self._program.statements
        inputs = (n.text for s in statements if isinstance(s, syntax.Arguments) for n in s.names)
        hidden = frozenset((*inputs, *syntax.assigned_names(statements)))
        scope = replace(self._scope, hidden=hidden)
        for function, definition in self._program.definitions.items():
            self._claim(definition.name)
            self._globals[function] = (
                define(scope, definition)
                if isinstance(definition, syntax.Def)
                else define_extern(scope, definition, self._program.headers[function])
            )
        shadow_globals(self._scope, statements, self._state)
        for statement in statements:
            with self.b.doing("", statement.at):
                self._run(statement)
        if not self._outputs:
            end = Place(self._program.source, len(self._program.source.text.rstrip()))
            raise Fault("the program has no output", end, "name its results: `output a, b;`")

        exporter = Exporter(self._drawn_scalars)
        with self.b.doing("", self.b.at):
            results = (x for x, _ in self._outputs.values())
            places = {output: at for output, (_, at) in self._outputs.items()}
            body = self.b.block.body(self._arguments.values(), results)
            body, uniforms = finish_main(body, self._uniforms, places)
            main = exporter.graph(body, uniforms=uniforms)
        dag = Dag(
            format="fus.dag",
            version=1,
            hash="",
            name=name,
            params=self._params,
            draws=self._draws,
            outputs=tuple(self._outputs),
            main=main,
            functions=exporter.functions,
            headers=exporter.headers,
            lines={file: dict(sorted(lines.items())) for file, lines in exporter.lines.items()},
        )
        return with_hash(dag)

    @property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._scope, self._state)

    def _run(self, statement: syntax.Statement) -> None:
        match statement:
            case syntax.Params(bindings=bindings):
                for binding in bindings:
                    self._param(binding)
            case syntax.Arguments(keyword="table"):
                self._tables(statement)
            case syntax.Arguments(keyword=keyword, type=spelt, names=names):
                type = self._evaluator.type(spelt)
                for name in names:
                    self._argument(name, type, is_uniform=keyword == "uniform")
            case syntax.Draw(names=names, kind=kind):
                for name in names:
                    self._draw(name, kind)
            case syntax.Output(names=names):
                for name in names:
                    self._output(name)
            case syntax.Def() | syntax.Extern() | syntax.Use():
                pass
            case _:
                self._state = run_block(self._scope, (statement,), self._state)

    def _claim(self, name: syntax.Name) -> None:
        if earlier := self._declared_at.get(name.text):
            note = f"the other is at {earlier}"
            raise Fault(f"`{name.text}` is declared twice", name.at, notes=[note])
        self._declared_at[name.text] = name.at

    def _param(self, binding: syntax.Binding) -> None:
        name = binding.name.text
        self._claim(binding.name)
        if binding.value is None:
            raise Fault(f"the param `{name}` needs a value", binding.name.at, f"write `{name} = 3`")
        value = self._constant(binding.value)
        if name in self._overrides:
            value = self._override(name, value, self._overriding(name))
        self._globals[name] = value
        self._state.assign(name, value)
        self._params[name] = str(value.array.tolist() if _is_short(value) else value)

    def _overriding(self, name: str) -> syntax.Expression:
        return parse_expression(new_source(self._overrides[name], f"-D {name}", f"-D {name}"))

    def _constant(self, expression: syntax.Expression) -> Tensor | Type:
        value = self._evaluator.value(expression)
        with self.b.doing("param", expression.at):
            if isinstance(value, Type):
                return value
            return as_known(as_tensor(self.b, value), "a param")

    def _override(
        self, name: str, default: Tensor | Type, expression: syntax.Expression
    ) -> Tensor | Type:
        value = self._constant(expression)
        if isinstance(value, Type) != isinstance(default, Type):
            wanted = "a type" if isinstance(default, Type) else "a number or an array"
            raise Fault(
                f"the param `{name}` must be {wanted}, not {describe(value)}", expression.at
            )
        if isinstance(value, Tensor) and isinstance(default, Tensor):
            kind = kind_of(default.dtype)
            if kind >= max(Kind.FLOAT, kind_of(value.dtype)):
                return convert(self.b, value, default.dtype, default.weak)
        return value

    def _declare(self, name: syntax.Name, value: Value, is_global: bool) -> None:
        self._claim(name)
        self._state.assign(name.text, value)
        self._state.declared |= {name.text}
        if is_global:
            self._globals[name.text] = value

    def _new_argument(self, name: syntax.Name, type: Type, rows: Extent = ()) -> Var:
        if type.dtype.real is DType.F64 and self.b.assumptions.default_float is not DType.F64:
            raise _DefaultFloatChanged
        if 0 in (extent := (*rows, *type.shape)):
            spelt = type_name(type.dtype, extent)
            raise Fault(f"`{name.text}` is {spelt}, which holds nothing", name.at)
        var = self._arguments[name.text] = Var(type.dtype, type.shape, name.text, rows=rows)
        return var

    def _argument(self, name: syntax.Name, type: Type, is_uniform: bool) -> None:
        var = self._new_argument(name, type)
        origins = frozenset(() if is_uniform else (var,))
        self._declare(name, replace(var.whole(), origins=origins), is_global=is_uniform)
        if is_uniform:
            self._uniforms.add(var)

    def _tables(self, declaration: syntax.Arguments) -> None:
        for name in _size_names(declaration):
            if name.text not in self._state.values and name.text not in self._globals:
                self._new_size(name)
            elif name.text in self._overrides.keys() - self._params.keys():
                raise Fault(f"`{name.text}` is no param, so `-D` cannot set it", name.at)
        dtype, extent = self._evaluator.table_type(declaration.type)
        if not extent:
            hint = f"write `table {dtype}[V]`, or make it a `uniform`"
            raise Fault("a table needs at least one axis", declaration.type.at, hint)
        # The rows reach to the last run-time size.
        count = max((n for n, length in enumerate(extent, 1) if isinstance(length, str)), default=1)
        row = Type(dtype, tuple(map(int, extent[count:])))
        check_shape(row.shape)
        check_rows(extent[:count])
        for name in declaration.names:
            var = self._new_argument(name, row, extent[:count])
            self._declare(name, Table(var.whole()), is_global=True)

    def _new_size(self, name: syntax.Name) -> None:
        """An override changes no call. It says how large a table that is drawn is."""
        with self.b.doing(name.text, name.at):
            value = size(self.b, name.text)
        bind(self._state, name.text, value)
        self._declare(name, value, is_global=True)
        if name.text in self._overrides:
            expression = self._overriding(name.text)
            with self.b.doing("param", expression.at):
                self._params[name.text] = str(as_length(self._constant(expression), least=0))

    def _draw(self, name: syntax.Name, kind: syntax.Expression) -> None:
        if name.text not in self._arguments:
            hint = nearest(name.text, self._arguments) or "declare it before its `draw`"
            raise Fault(f"`{name.text}` is not an input, a uniform or a table", name.at, hint)
        if name.text in self._draws:
            raise Fault(f"`{name.text}` is drawn twice", name.at)
        draw = elaborate_draw(self._evaluator, self._arguments[name.text], kind)
        self._draws[name.text] = draw
        self._drawn_scalars += sum(len(argument.data) for argument in draw.arguments)
        check_constants(self._drawn_scalars, name.at)

    def _output(self, name: syntax.Name) -> None:
        if name.text in self._outputs:
            raise Fault(f"`{name.text}` is output twice", name.at)
        match value := self._evaluator.value(name):
            case Table(row=x) | Filtered(kept=x):
                value = x
        if not isinstance(value, Tensor):
            hint = "unpack it first: `a, b = ...;`" if isinstance(value, tuple) else None
            raise Fault(f"cannot output `{name.text}`, which is {describe(value)}", name.at, hint)
        if value.size == 0:
            raise Fault(f"`{name.text}` is {value}, which holds nothing", name.at)
        with self.b.doing("output", name.at):
            self._outputs[name.text] = harden(self.b, value), name.at
