"""Reads the examples and the links of the manual's pages.

A fence names its language, which says how the example is run; `scratch.RUNNERS` lists them.
Rendered Markdown shows none of the words that may follow:

    file=NAME    The example is saved under that name, for later ones to use.
    varies       The numbers in the shown output may differ.
    gpu, long    And the other markers of pytest: what the example needs.

A comment `<!-- LANGUAGE WORDS`, with its text on the next lines, is an example that readers do not
see. If one of those lines is `...`, the next example is a fragment that is run in its place.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MARKERS = frozenset({"gpu", "long", "nvcc", "oclgrind", "pocl"})

_COMMENT = re.compile(r"<!--(?P<heading>.*)\n(?P<text>(?s:.*))-->\s*")
_HOLE = re.compile(r"^ *\.\.\.\n", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    place: str
    language: str
    words: frozenset[str]
    file: str | None
    text: str

    @property
    def markers(self) -> frozenset[str]:
        return self.words & MARKERS


def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text())


def examples(page: Path) -> Iterator[Example]:
    frame = None
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            example = _example(page, token, token.info, token.content)
            yield _framed(example, frame) if frame else example
            frame = None
        elif token.type == "html_block":
            comment = _COMMENT.fullmatch(token.content) or {"heading": "", "text": token.content}
            example = _example(page, token, comment["heading"], comment["text"])
            if _HOLE.search(example.text):
                frame = example
            else:
                yield example


def _example(page: Path, token: Token, heading: str, text: str) -> Example:
    language, *words = heading.split() or [""]
    files = [word for word in words if word.startswith("file=")]
    file = files[0].removeprefix("file=") if files else None
    place = f"{page.name}:{token.map[0] + 1}"
    return Example(place, language, frozenset(words).difference(files[:1]), file, text)


def _framed(fragment: Example, frame: Example) -> Example:
    text = _HOLE.sub(lambda _: fragment.text, frame.text, count=1)
    words, file = fragment.words | frame.words, fragment.file or frame.file
    return replace(fragment, words=words, file=file, text=text)


def links(page: Path) -> list[str]:
    inline = (child for token in tokens(page) for child in token.children or ())
    return [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = (found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
