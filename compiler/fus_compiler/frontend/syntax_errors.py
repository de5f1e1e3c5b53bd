"""Explains why the parser stopped: the probable cause, at the place where it should be mended.

The parser stops at the first token that cannot go on, which is often after the mistake. So this
looks back over the statement for open brackets, line ends and other languages' habits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from fus_compiler.frontend.lexer import KEYWORDS, Token
from fus_compiler.frontend.source import Fault, Place, Source, nearest

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERATOR_TYPES = (*"+-*/@[(.=", "POWER")
_HEADERS = ("if", "elif", "else", "for", "def")
_STARTERS = (
    *("param", "input", "uniform", "table", "output", "draw", "use", "extern", "def"),
    *("return", "for", "if", "break", "continue"),
)
_LOOP = "write `for i in range(n) { ... }`"
_FUNCTION = "write `def name(a, b) { ... }`"
_NO_IMPORTS = 'the library needs no import, and `use "file.fus";` brings in your own functions'
_FOREIGN_WORDS = {
    "while": "write `for i in range(most) { if done { break; } ... }`, so that the loop must end",
    "do": _LOOP,
    "switch": "write `if ... { } elif ... { } else { }`",
    "import": _NO_IMPORTS,
    "from": _NO_IMPORTS,
    "lambda": _FUNCTION,
    "function": _FUNCTION,
    "void": _FUNCTION,
    "__global__": "the whole program is the kernel: write what happens to one element",
    "__device__": _FUNCTION,
    "const": "write `param n = 3;` for a constant",
    "constexpr": "write `param n = 3;` for a constant",
}


@dataclass(frozen=True)
class _Stop:
    before: list[Token]
    """Every token that the parser took."""
    statement: list[Token]
    """Those of the unfinished statement."""
    token: Token
    """The one that it could not take. At the end of the text, its type is `$end`."""
    expected: set[str]

    @property
    def first(self) -> Token:
        return self.statement[0] if self.statement else self.token

    @property
    def texts(self) -> list[str]:
        return [token.text for token in (*self.statement, self.token)]

    @property
    def shown(self) -> str:
        return "the end of the text" if self.token.type == "$end" else f"`{self.token.text}`"


def explain(source: Source, before: list[Token], token: Token | None, expected: set[str]) -> Fault:
    end = _after(before[-1]) if before else Place(source, 0)
    start = max((i + 1 for i, t in enumerate(before) if t.type in (";", "{", "}")), default=0)
    stop = _Stop(before, before[start:], token or Token("$end", "", end), expected)
    habits = (_foreign_statement, _header, _foreign_expression)
    causes = (*habits, _brackets, _semicolon, _keyword, _anything)
    return next(fault for cause in causes for fault in cause(stop))


def _after(token: Token) -> Place:
    return Place(token.at.source, token.at.offset + len(token.text))


def _foreign_statement(stop: _Stop) -> Iterator[Fault]:
    first, token = stop.first, stop.token
    match stop.texts:
        case ["//", *_]:
            hint = "a comment starts with `#`"
            yield Fault("`//` divides; it does not start a comment", first.at, hint)
        case [word, *rest] if word in _FOREIGN_WORDS and rest[:1] != ["="]:
            yield Fault(f"fus has no `{word}` statement", first.at, _FOREIGN_WORDS[word])
        case ["for", "("]:
            yield Fault("a loop's header takes no parentheses", token.at, _LOOP)
        case ["for", _, ","]:
            yield Fault("a loop has one counter", token.at, _LOOP)
        case ["else" | "elif" as word]:
            yield Fault(f"this `{word}` follows no `if`", first.at)
        case ["return", ";"]:
            yield Fault("`return` needs a value", first.at)
        case [*_, "+", "+", ";"] | [*_, "-", "-", ";"]:
            sign = stop.statement[-2]
            yield Fault(f"fus has no `{sign.text * 2}`", sign.at, f"write `{sign.text}= 1`")
        case ["output", _, *_] if token.type in _OPERATOR_TYPES:
            hint = "name the value first: `y = ...; output y;`"
            yield Fault("`output` takes only names", token.at, hint)
        case ["input" | "uniform" as word, _, ";" | ","]:
            hint = f"write `{word} f32 x;` or `{word} f32[3] x;`"
            yield Fault(f"`{word}` needs a type and then a name", stop.statement[1].at, hint)
        case [_, *_, name, "["] if stop.statement[-1].type == "NAME":
            hint = f"write `f32[3] {name}`"
            yield Fault("an array's sizes follow its type, not its name", token.at, hint)
        case [_, _, "("] if first.type == "NAME":
            yield Fault("a function starts with `def`", first.at, _FUNCTION)


def _header(stop: _Stop) -> Iterator[Fault]:
    word, token = stop.first.text, stop.token
    if word not in _HEADERS or stop.texts[1:2] == ["="]:
        return
    if token.text == "=" and word != "for":
        yield Fault("`=` assigns; it does not compare", token.at, "write `==`")
    if token.text == "->":
        yield Fault("a function's result type is not declared", token.at, _FUNCTION)
    if _open_brackets(stop.statement) or token.type in (")", "]"):
        return
    if token.text == ":":
        yield Fault("a block takes braces, not `:`", token.at, f"write `{word} ... {{ ... }}`")
    if "{" in stop.expected and token.text != "is":
        hint = "a block takes braces, even around one statement"
        yield Fault(f"expected `{{` before {stop.shown}", token.at, hint)


def _foreign_expression(stop: _Stop) -> Iterator[Fault]:
    token = stop.token
    match stop.texts:
        case [*_, "=", "{"]:
            yield Fault("an array takes square brackets", token.at, "write `[1, 2, 3]`")
        case [*_, "for"] if _open_brackets(stop.statement) and not _starts_line(stop, token):
            hint = "compute on `arange(n)`, or fill an array in a `for` loop"
            yield Fault("fus has no comprehensions", token.at, hint)
        case [*_, "is"]:
            yield Fault("fus has no `is`", token.at, "write `==` or `!=`")
        case [*_, "lambda", _]:
            yield Fault("fus has no `lambda`", stop.statement[-1].at, _FUNCTION)
        case [*_, ".", "*" | "/" | "^" as sign]:
            hint = "`*`, `/` and `**` work entry by entry, and `@` is the matrix product"
            yield Fault(f"`.{sign}` is not an operator", stop.statement[-1].at, hint)
        case [*_, "(", "float" | "double" | "int" | "f32" | "f64" | "i32" | "i64", ")", _]:
            at = stop.statement[-3].at
            yield Fault("a conversion is written as a call", at, "write `f32(x)`")


def _open_brackets(tokens: list[Token]) -> list[Token]:
    opened: list[Token] = []
    for token in tokens:
        if token.type in _CLOSERS:
            opened.append(token)
        elif token.type in _CLOSERS.values():
            opened.pop()
    return opened


def _starts_line(stop: _Stop, token: Token) -> bool:
    return not token.at.line_text[: token.at.column - 1].strip() and token is not stop.first


def _brackets(stop: _Stop) -> Iterator[Fault]:
    token = stop.token
    opened = _open_brackets(stop.before)
    innermost = opened[-1] if opened else None
    is_closer = token.type in _CLOSERS.values()
    if innermost and innermost.type != "{":
        closer = _CLOSERS[innermost.type]
        is_over = is_closer or token.type in (";", "{", "$end") or token.text in _STARTERS
        if closer in stop.expected and token.type != closer:
            if is_over:
                hint = f"add `{closer}` before {stop.shown} on line {token.at.line}"
                yield Fault(f"this `{innermost.text}` is never closed", innermost.at, hint)
            if token.type in ("NAME", "NUMBER"):
                yield Fault(
                    f"expected `,`, an operator or `{closer}` before {stop.shown}", token.at
                )
    elif is_closer and not (innermost and token.type == "}"):
        if not stop.statement or token.type != "}":
            yield Fault(f"this `{token.text}` closes nothing", token.at)
    elif innermost and token.type == "$end" and not stop.statement:
        brace = _misaligned_brace(stop.before) or innermost
        yield Fault("this `{` is never closed", brace.at, "add `}` where its block ends")


def _misaligned_brace(tokens: list[Token]) -> Token | None:
    """The first `{` that took a `}` which, by its indentation, was meant for an outer one."""

    def indentation(token: Token) -> int:
        return len(token.at.line_text) - len(token.at.line_text.lstrip())

    opened: list[Token] = []
    for token in tokens:
        if token.type == "{":
            opened.append(token)
        elif token.type == "}" and indentation(brace := opened.pop()) > indentation(token):
            return brace
    return None


def _semicolon(stop: _Stop) -> Iterator[Fault]:
    if not stop.statement or _open_brackets(stop.statement):
        return
    last, token = stop.statement[-1], stop.token
    ends_line = token.type in ("$end", "}") or token.at.line > last.at.line
    if ends_line and ";" in stop.expected:
        yield Fault("expected `;` at the end of this statement", _after(last))
    # An `if` statement after a missing `;` reads, for a while, as `a if c else b`.
    for previous, word in zip(stop.statement, stop.statement[1:], strict=False):
        if word.text == "if" and token.text == "{" and _starts_line(stop, word):
            yield Fault("expected `;` at the end of this statement", _after(previous))


def _keyword(stop: _Stop) -> Iterator[Fault]:
    first, token = stop.first, stop.token
    if len(stop.statement) == 1 and first.text in KEYWORDS and token.type in ("=", "UPDATE"):
        yield Fault(f"`{first.text}` is a keyword, so it cannot be a name", first.at)
    if token.text in KEYWORDS and "NAME" in stop.expected and not _starts_line(stop, token):
        yield Fault(f"`{token.text}` is a keyword, so it cannot be a name", token.at)
    is_declaration = [t.type for t in stop.statement[:2]] == ["NAME", "NAME"]
    if is_declaration and (hint := nearest(first.text, (*_STARTERS, "elif"))):
        yield Fault(f"`{first.text}` does not start a statement", first.at, hint)


def _anything(stop: _Stop) -> Iterator[Fault]:
    wanted = (
        ("NUMBER", "an expression" if stop.statement else "a statement"),
        ("IN", "an operator or `;`" if ";" in stop.expected else ""),
        ("ELSE", "`else`"),
        ("AS", "`as`"),
        (";", "`;`"),
        ("IN", "an operator" if "+" in stop.expected else "`in`"),
        ("NAME", "a name"),
        ("STRING", "a file name in quotes"),
        ("(", "`(`"),
    )
    what = next((text for type, text in wanted if text and type in stop.expected), None)
    message = f"expected {what} before {stop.shown}" if what else f"did not expect {stop.shown}"
    yield Fault(message, stop.token.at)
