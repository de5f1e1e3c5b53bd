"""Tokens to a syntax tree, by an LALR(1) grammar with no conflicts.

Each rule is a function from the symbols on its right side to a piece of the tree. The tables are
built in memory, once per process.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from types import SimpleNamespace
from typing import Any, NoReturn

from ply import yacc

from fus_compiler.frontend import syntax as s
from fus_compiler.frontend.lexer import TOKENS, Token, tokenize
from fus_compiler.frontend.source import LimitFault, Source
from fus_compiler.frontend.syntax_errors import explain
from fus_ir import limits

PRECEDENCE = (
    ("left", "OR"),
    ("left", "AND"),
    ("right", "NOT"),
    ("left", "|"),
    ("left", "^"),
    ("left", "&"),
    ("left", "SHIFT"),
    ("left", "+", "-"),
    ("left", "*", "/", "%", "@", "FLOOR_DIVIDE"),
    ("right", "UNARY"),
    ("right", "POWER"),
)

Action = Callable[..., object]
Rules = dict[str, Action]


def _same(item: object) -> object:
    return item


def _appended(items: list[object], *rest: object) -> list[object]:
    items.append(rest[-1])
    return items


def _separated(plural: str, item: str) -> Rules:
    return {f"{plural} : {item}": lambda x: [x], f"{plural} : {plural} ',' {item}": _appended}


def _bracketed(plural: str, item: str) -> Rules:
    """What may stand between brackets: any number of items, and a last comma."""
    return {
        **_separated(f"some_{plural}", item),
        f"{plural} :": tuple,
        f"{plural} : some_{plural}": tuple,
        f"{plural} : some_{plural} ','": lambda items, _: tuple(items),
    }


def _binary(left: s.Expression, operator: Token, right: s.Expression) -> s.Expression:
    return s.Binary(operator.at, operator.text, left, right)


def _unary(operator: Token, operand: s.Expression) -> s.Expression:
    return s.Unary(operator.at, operator.text, operand)


@dataclass(frozen=True)
class _Chain:
    """`a < b < c` so far: its meaning, and the operand that a further comparison would take."""

    meaning: s.Expression
    last: s.Expression | None = None

    def extended(self, operator: Token, right: s.Expression) -> "_Chain":
        link = _binary(self.last or self.meaning, operator, right)
        whole = s.Logical(operator.at, "and", self.meaning, link) if self.last else link
        return _Chain(whole, right)


def _update(target: s.Expression, operator: Token, value: s.Expression, _: Token) -> s.Statement:
    """Expressions have no effects, so reading the target twice changes nothing."""
    updated = s.Binary(operator.at, operator.text.removesuffix("="), target, value)
    return s.Assign(operator.at, (target,), updated)


def _if(keyword: Token, condition: s.Expression, then: s.Block, rest: s.Block) -> s.Statement:
    return s.If(keyword.at, condition, then, rest)


def _arguments(keyword: Token, type: s.Expression, names: list[s.Name], _: Token) -> s.Statement:
    return s.Arguments(keyword.at, keyword.text, type, tuple(names))


_OPERATORS = ("'|'", "'^'", "'&'", "SHIFT", "'+'", "'-'", "'*'", "'/'", "'%'", "'@'")

_STATEMENTS: Rules = {
    "statements :": list,
    "statements : statements statement": _appended,
    "statements : statements ';'": lambda statements, _: statements,
    "block : '{' statements '}'": lambda _, statements, __: tuple(statements),
    "statement : PARAM bindings ';'": lambda k, items, _: s.Params(k.at, k.text, tuple(items)),
    "statement : INPUT primary names ';'": _arguments,
    "statement : UNIFORM primary names ';'": _arguments,
    "statement : TABLE primary names ';'": _arguments,
    "statement : DRAW names AS primary ';'": (
        lambda k, names, _, kind, __: s.Draw(k.at, k.text, tuple(names), kind)
    ),
    "statement : OUTPUT names ';'": lambda k, names, _: s.Output(k.at, k.text, tuple(names)),
    "statement : USE STRING ';'": lambda k, path, _: s.Use(path.at, k.text, path.literal),
    "statement : DEF name signature block": (
        lambda k, name, parameters, body: s.Def(k.at, k.text, name, parameters, body)
    ),
    "statement : EXTERN DEF name signature ARROW values FROM STRING ';'": (
        lambda k, _, name, parameters, __, result, source, path, ___: s.Extern(
            k.at, k.text, name, parameters, result, path.literal, source.at
        )
    ),
    "statement : primary bindings ';'": lambda t, items, _: s.Declare(t.at, t, tuple(items)),
    "statement : targets values ';'": (
        lambda targets, value, _: s.Assign(targets[0][1], tuple(t for t, _ in targets), value)
    ),
    "statement : values UPDATE values ';'": _update,
    "statement : values ';'": lambda value, _: s.Discard(value.at, value),
    "statement : FOR name IN expression block": (
        lambda k, counter, _, over, body: s.For(k.at, counter, over, body)
    ),
    "statement : conditional": _same,
    "statement : BREAK ';'": lambda k, _: s.Break(k.at),
    "statement : CONTINUE ';'": lambda k, _: s.Continue(k.at),
    "statement : RETURN values ';'": lambda k, value, _: s.Return(k.at, value),
    "targets : values '='": lambda target, sign: [(target, sign.at)],
    "targets : targets values '='": lambda targets, target, sign: [*targets, (target, sign.at)],
    "conditional : IF expression block alternative": _if,
    "alternative :": tuple,
    "alternative : ELIF expression block alternative": lambda *parts: (_if(*parts),),
    "alternative : ELSE conditional": lambda _, statement: (statement,),
    "alternative : ELSE block": lambda _, block: block,
    "signature : '(' parameters ')'": lambda _, parameters, __: parameters,
    "parameter : binding": _same,
    "parameter : primary binding": lambda type, binding: replace(binding, type=type),
    "binding : name": s.Binding,
    "binding : name '=' expression": lambda name, _, value: s.Binding(name, value),
    **_bracketed("parameters", "parameter"),
    **_separated("bindings", "binding"),
    **_separated("names", "name"),
}

_EXPRESSIONS: Rules = {
    "values : expression": _same,
    "values : tuple": lambda items: s.Tuple(items[0].at, tuple(items)),
    "tuple : expression ','": lambda first, _: [first],
    "tuple : expression ',' some_items": lambda first, _, rest: [first, *rest],
    "tuple : expression ',' some_items ','": lambda first, _, rest, __: [first, *rest],
    "expression : logic": _same,
    "expression : logic IF logic ELSE expression": (
        lambda then, k, condition, _, otherwise: s.Conditional(k.at, condition, then, otherwise)
    ),
    "logic : logic OR logic": lambda left, k, right: s.Logical(k.at, "or", left, right),
    "logic : logic AND logic": lambda left, k, right: s.Logical(k.at, "and", left, right),
    "logic : NOT logic": _unary,
    "logic : comparison": lambda chain: chain.meaning,
    "comparison : term": _Chain,
    "comparison : comparison relation term": _Chain.extended,
    "relation : COMPARE": _same,
    "relation : IN": _same,
    "relation : NOT IN": lambda k, _: replace(k, text="not in"),
    **{f"term : term {sign} term": _binary for sign in (*_OPERATORS, "FLOOR_DIVIDE", "POWER")},
    **{f"term : '{sign}' term %prec UNARY": _unary for sign in "+-~"},
    "term : primary": _same,
    "primary : name": _same,
    "primary : NUMBER": lambda token: s.Atom(token.at, token.literal),
    "primary : STRING": lambda token: s.Atom(token.at, token.literal),
    "primary : TRUE": lambda token: s.Atom(token.at, True),
    "primary : FALSE": lambda token: s.Atom(token.at, False),
    "primary : NONE": lambda token: s.Atom(token.at, None),
    "primary : ELLIPSIS": lambda token: s.Atom(token.at, ...),
    "primary : '(' ')'": lambda bracket, _: s.Tuple(bracket.at, ()),
    "primary : '(' values ')'": lambda _, value, __: value,
    "primary : '[' items ']'": lambda bracket, items, _: s.List(bracket.at, items),
    "primary : primary '.' name": lambda owner, _, name: s.Attribute(name.at, owner, name.text),
    "primary : primary '(' arguments ')'": lambda f, _, given, __: s.Call(f.at, f, given),
    "primary : primary '[' indices ']'": (
        lambda owner, bracket, indices, _: s.Subscript(bracket.at, owner, indices)
    ),
    "argument : expression": lambda value: s.Argument(None, value),
    "argument : name '=' expression": lambda name, _, value: s.Argument(name, value),
    "index : expression": _same,
    "index : bound ':' bound": lambda start, k, stop: s.Slice(k.at, (start, stop, None)),
    "index : bound ':' bound ':' bound": (
        lambda start, k, stop, _, step: s.Slice(k.at, (start, stop, step))
    ),
    "bound :": lambda: None,
    "bound : expression": _same,
    "name : NAME": lambda token: s.Name(token.at, token.text),
    **_bracketed("items", "expression"),
    **_bracketed("arguments", "argument"),
    **_bracketed("indices", "index"),
}

# A first token that no text can hold chooses what to parse, so one table serves both.
_START: Rules = {
    "start : PROGRAM statements": lambda _, statements: tuple(statements),
    "start : VALUE values": lambda _, value: value,
}


def parse_program(source: Source, token_numbers: Iterator[int]) -> s.Block:
    """A program's files take their `token_numbers` from one count."""
    program: s.Block = _parse("PROGRAM", source, token_numbers)
    return program


def parse_expression(source: Source) -> s.Expression:
    expression: s.Expression = _parse("VALUE", source, count())
    return expression


class _Rejected(Exception):
    pass


def _parse(goal: str, source: Source, token_numbers: Iterator[int]) -> Any:
    taken: list[Token | None] = []

    def feed(tokens: Iterable[Token]) -> Iterator[object]:
        yield SimpleNamespace(type=goal, value=None)
        for token, number in zip(tokens, token_numbers, strict=False):
            if number == limits.TOKENS:
                message = f"the program's files have more than {number:,} words and signs"
                raise LimitFault(message, token.at)
            taken.append(token)
            yield SimpleNamespace(type=token.type, value=token)
        taken.append(None)
        yield None

    parser = yacc.LRParser(tables(), _reject)
    try:
        return parser.parse(lexer=SimpleNamespace(token=feed(tokenize(source)).__next__))
    except _Rejected:
        before = [token for token in taken[:-1] if token]
        raise explain(source, before, taken[-1], set(parser.action[parser.state])) from None


def _reject(_: object) -> NoReturn:
    raise _Rejected


@cache
def tables() -> Any:
    """PLY's LALR tables. They list any conflict in `sr_conflicts` and `rr_conflicts`."""
    grammar = yacc.Grammar([*TOKENS, "PROGRAM", "VALUE"])
    for level, (associativity, *terminals) in enumerate(PRECEDENCE, start=1):
        for terminal in terminals:
            grammar.set_precedence(terminal, associativity, level)
    rules = _START | _STATEMENTS | _EXPRESSIONS
    for rule in rules:
        name, _, *symbols = rule.split()
        grammar.add_production(name, symbols, func=rule)
    grammar.set_start("start")
    generated = yacc.LRGeneratedTable(grammar, "LALR")
    generated.bind_callables({rule: _reducer(action) for rule, action in rules.items()})
    return generated


def _reducer(action: Action) -> Callable[[Any], None]:
    def reduce(production: Any) -> None:
        result, *symbols = production.slice
        result.value = action(*[symbol.value for symbol in symbols])

    return reduce
