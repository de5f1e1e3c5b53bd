"""Elaborates a loaded program to a DAG: its `param`s, arguments, draws and outputs.

Elaboration starts again when it learns that an assumption was wrong: that no argument is f64, or
that some loop can stay rolled.
"""

from collections.abc import Mapping
from dataclasses import replace

from fus_compiler.frontend import syntax
from fus_compiler.frontend.arithmetic import convert, harden
from fus_compiler.frontend.builder import Assumptions, Builder
from fus_compiler.frontend.draws import elaborate_draw
from fus_compiler.frontend.export import Exporter
from fus_compiler.frontend.expressions import Evaluator, Scope
from fus_compiler.frontend.externs import define_extern
from fus_compiler.frontend.functions import define, shadow_globals
from fus_compiler.frontend.grammar import parse_expression
from fus_compiler.frontend.graph import Tensor, Var
from fus_compiler.frontend.library import library_names
from fus_compiler.frontend.loading import Program, new_source
from fus_compiler.frontend.outputs import finish_main
from fus_compiler.frontend.promotion import Kind, kind_of
from fus_compiler.frontend.source import Fault, LimitFault, Place, nearest, unsupported
from fus_compiler.frontend.state import State
from fus_compiler.frontend.statements import run_block
from fus_compiler.frontend.values import Type, Value, as_known, as_tensor, describe
from fus_ir.dag import Dag, Draw
from fus_ir.files import with_hash
from fus_ir.types import DType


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
    for name in overrides:
        if name not in params:
            hint = nearest(name, params) or (f"it has {', '.join(params)}" if params else None)
            raise Fault(f"{program.source.shown_path} has no param `{name}`", hint=hint)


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

        exporter = Exporter()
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
                raise unsupported("tables are")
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
            source = new_source(self._overrides[name], f"-D {name}", f"-D {name}")
            value = self._override(name, value, parse_expression(source))
        self._globals[name] = value
        self._state.assign(name, value)
        self._params[name] = str(value if isinstance(value, Type) else value.array.tolist())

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

    def _argument(self, name: syntax.Name, type: Type, is_uniform: bool) -> None:
        if type.dtype.real is DType.F64 and self.b.assumptions.default_float is not DType.F64:
            raise _DefaultFloatChanged
        self._claim(name)
        if 0 in type.shape:
            raise Fault(f"`{name.text}` is {type}, which holds nothing", name.at)
        var = self._arguments[name.text] = Var(type.dtype, type.shape, name.text)
        origins = frozenset(() if is_uniform else (var,))
        self._state.assign(name.text, replace(var.whole(), origins=origins))
        self._state.declared |= {name.text}
        if is_uniform:
            self._uniforms.add(var)
            self._globals[name.text] = var.whole()

    def _draw(self, name: syntax.Name, kind: syntax.Expression) -> None:
        if name.text not in self._arguments:
            hint = nearest(name.text, self._arguments) or "declare it before its `draw`"
            raise Fault(f"`{name.text}` is not an input or a uniform", name.at, hint)
        if name.text in self._draws:
            raise Fault(f"`{name.text}` is drawn twice", name.at)
        self._draws[name.text] = elaborate_draw(self._evaluator, self._arguments[name.text], kind)

    def _output(self, name: syntax.Name) -> None:
        if name.text in self._outputs:
            raise Fault(f"`{name.text}` is output twice", name.at)
        value = self._evaluator.value(name)
        if not isinstance(value, Tensor):
            hint = "unpack it first: `a, b = ...;`" if isinstance(value, tuple) else None
            raise Fault(f"cannot output `{name.text}`, which is {describe(value)}", name.at, hint)
        if value.size == 0:
            raise Fault(f"`{name.text}` is {value}, which holds nothing", name.at)
        with self.b.doing("output", name.at):
            self._outputs[name.text] = harden(self.b, value), name.at
