"""Source text to tokens, one at a time, so that the first mistake in the text is the one reported.

Refuses characters and numbers that are no part of the language, and names what to write instead.
"""

import ast
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn

from ply import lex

from fus_compiler.frontend.source import Fault, LimitFault, Place, Source
from fus_ir import limits

# fmt: off
KEYWORDS = (
    "param", "input", "uniform", "table", "output", "draw", "as", "use", "extern", "def", "from",
    "return", "for", "in", "if", "elif", "else", "break", "continue", "and", "or", "not",
    "True", "False", "None",
)
TOKENS = (
    *(keyword.upper() for keyword in KEYWORDS),
    "NAME", "NUMBER", "STRING", "UPDATE", "COMPARE", "SHIFT", "POWER", "FLOOR_DIVIDE", "ARROW",
    "ELLIPSIS",
)
# fmt: on

_FOREIGN_OPERATORS = {
    "/*": "a comment starts with `#` and runs to the end of its line",
    "&&": "write `and`, or `&` for arrays",
    "||": "write `or`, or `|` for arrays",
    "!": "write `not`, or `~` for arrays",
    "?": "write `a if condition else b`",
    "\\": "a statement runs to its `;`, so it needs no mark to go on to the next line",
}

_LOOKALIKES = {
    "-": "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}",
    "*": "\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}\N{DOT OPERATOR}\N{ASTERISK OPERATOR}",
    "/": "\N{DIVISION SIGN}\N{DIVISION SLASH}\N{FRACTION SLASH}",
    '"': "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb",
    "<=": "\N{LESS-THAN OR EQUAL TO}",
    ">=": "\N{GREATER-THAN OR EQUAL TO}",
    "!=": "\N{NOT EQUAL TO}",
    "** 2": "\N{SUPERSCRIPT TWO}",
    "** 3": "\N{SUPERSCRIPT THREE}",
    "sqrt": "\N{SQUARE ROOT}",
    "inf": "\N{INFINITY}",
}


@dataclass(slots=True)
class Token:
    type: str
    text: str
    at: Place
    literal: object = None
    """What a number or a string stands for."""


def tokenize(source: Source) -> Iterator[Token]:
    lexer = _lexer().clone()
    lexer.source = source
    lexer.input(source.text)
    for raw in lexer:
        at = Place(source, raw.lexpos)
        match raw.type:
            case "NAME":
                name = _name(raw.value, at)
                yield Token(name.upper() if name in KEYWORDS else "NAME", name, at)
            case "NUMBER":
                yield Token("NUMBER", raw.value, at, _number(raw.value, at))
            case "STRING":
                yield Token("STRING", raw.value, at, raw.value[1:-1])
            case _:
                yield Token(raw.type, raw.value, at)


def _name(text: str, at: Place) -> str:
    if not text.isidentifier():
        stray = next(i for i, c in enumerate(text) if not (("_" if i else "") + c).isidentifier())
        _refuse_character(Place(at.source, at.offset + stray))
    if len(text) > limits.NAME_CHARACTERS:
        raise LimitFault(f"this name has more than {limits.NAME_CHARACTERS:,} characters", at)
    return unicodedata.normalize("NFKC", text)


def _plain_number(text: str) -> int | float | None:
    """Nearly every number is one of these, and a generated program may hold many."""
    if re.fullmatch(r"[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?", text):
        return float(text)
    return int(text) if re.fullmatch("0|[1-9][0-9]{0,17}", text) else None


def _number(text: str, at: Place) -> object:
    if (plain := _plain_number(text)) is not None:
        return plain
    if len(text) > limits.NAME_CHARACTERS:
        raise LimitFault(f"this number has more than {limits.NAME_CHARACTERS:,} characters", at)
    if re.fullmatch(r"0+[1-9]\d*", text):
        raise Fault("an integer cannot start with 0", at, f"write `{text.lstrip('0')}`")
    if parts := re.fullmatch(r"([\d.]+(?:[eE][-+]?\d+)?)([fFuUlL]+|[A-Za-z]\w*)", text):
        digits, suffix = parts.groups()
        if re.fullmatch("[fFuUlL]+", suffix):
            hint = f"write `{digits}`: a constant takes the width of the value that it meets"
            raise Fault(f"a number takes no suffix `{suffix}`", at, hint)
        if not re.fullmatch(r"0[xXoObB]\w+|.*\d\.?([eE]\d*|[jJ])|.*[eE]\d+[jJ]", text):
            raise Fault(
                f"`{text}` is not a number", at, f"to multiply, write `{digits} * {suffix}`"
            )
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise Fault(f"`{text[:40]}` is not a number", at) from None
    if isinstance(value, int) and value >= 1 << 64:
        raise Fault("this integer does not fit in 64 bits", at, "write it as a float")
    return value


def _refuse_character(at: Place) -> NoReturn:
    character = at.source.text[at.offset]
    if character in "'\"":
        before = at.source.text[at.offset - 1 : at.offset]
        if character == "'" and (before.isalnum() or before in (")", "]")):
            raise Fault("`'` is not an operator", at, "a transpose is `.T`")
        raise Fault("this string is not closed on its line", at, f"end it with {character}")
    if character.isascii() and character.isprintable():
        raise Fault(f"unexpected character `{character}`", at)
    plain = unicodedata.normalize("NFKC", character)
    plain = next((key for key, alike in _LOOKALIKES.items() if character in alike), plain)
    hint = None
    if character.isspace():
        hint = "replace it with a plain space"
    elif not character.isprintable():
        hint = "it is invisible; delete it"
    elif plain.isascii():
        hint = f"write `{plain}`"
    name = unicodedata.name(character, "unnamed").lower()
    raise Fault(f"unexpected character U+{ord(character):04X} ({name})", at, hint)


class _Rules:
    """PLY tries methods in the order written, then strings from the longest, then literals."""

    tokens = TOKENS
    literals = "()[]{},;:.=+-*/%@&|^~"
    t_ignore = " \t\n\f"

    @lex.TOKEN(r"\#.*")  # type: ignore[untyped-decorator]
    def t_comment(self, token: Any) -> None:
        pass

    @lex.TOKEN(r"/\* | && | \|\| | !(?!=) | \? | \\")  # type: ignore[untyped-decorator]
    def t_foreign(self, token: Any) -> None:
        at = Place(token.lexer.source, token.lexpos)
        raise Fault(f"`{token.value}` is not part of fus", at, _FOREIGN_OPERATORS[token.value])

    # Numbers and names take too much on purpose, so that `1.0f` is judged whole.
    t_NUMBER = r"0[xX][0-9A-Za-z_]* | \.?[0-9] (?: [eE][-+][0-9] | [0-9A-Za-z_.] )*"
    t_NAME = r"[A-Za-z_\x80-\U0010ffff] [\w\x80-\U0010ffff]*"
    t_STRING = r""" "[^"\n\0]*" | (?<![\w)\]]) '[^'\n\0]*' """
    t_UPDATE = r"(?: \*\* | // | << | >> | [-+*/%@&|^] ) ="
    t_COMPARE = r"[<>=!]= | <(?!<) | >(?!>)"
    t_SHIFT = r"<< | >>"
    t_POWER = r"\*\*"
    t_FLOOR_DIVIDE = r"//"
    t_ARROW = r"->"
    t_ELLIPSIS = r"\.\.\."

    def t_error(self, token: Any) -> None:
        _refuse_character(Place(token.lexer.source, token.lexpos))


@cache
def _lexer() -> Any:
    return lex.lex(module=_Rules())
