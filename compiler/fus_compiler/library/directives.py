"""Finds the preprocessor directives in C++ text, passing over comments and string literals."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_OR_STRING = r"""/\*.*?\*/ | //(?:\\.|[^\n])* | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])'"""
_TOKEN = re.compile(
    rf"""^[ \t]* (?P<whole> \#[ \t]* (?P<name>\w+) [ \t]*
                            (?P<rest> (?: {_COMMENT_OR_STRING} | \\. | [^\n] )* ) )
         | {_COMMENT_OR_STRING}""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


class Directive(NamedTuple):
    name: str
    rest: str
    start: int
    """The offset of its `#`."""
    end: int


def directives(text: str) -> Iterator[Directive]:
    for match in _TOKEN.finditer(text):
        if match["whole"]:
            yield Directive(match["name"], match["rest"], *match.span("whole"))
