"""An explanation as plain text for a terminal."""

from collections.abc import Iterator
from textwrap import fill

from fus.explain.comparison import COLUMNS, Comparison
from fus.explain.explanation import Explanation, Kernel
from fus.explain.wording import clipped, counted, duration

_WIDTH = 100
_MOST_LINES = 24
_MOST_SOURCE_CHARACTERS = 60


def as_text(explanation: Explanation, comparison: Comparison | None = None) -> str:
    heading = (
        f"{explanation.name}: {explanation.setting}\n"
        f"{duration(explanation.seconds)} {explanation.prediction}"
    )
    kernels = ("\n".join(_kernel(kernel)) for kernel in explanation.shown)
    simulated = "\n".join(_comparison(comparison)) if comparison else None
    return "\n\n".join(filter(None, [heading, *kernels, explanation.omission, simulated]))


def _comparison(comparison: Comparison) -> Iterator[str]:
    rows = [["", *COLUMNS], *([name, *cells] for name, cells in comparison.rows.items())]
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield comparison.heading
    for name, *cells in rows:
        yield "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)])
    yield from comparison.findings


def _kernel(kernel: Kernel) -> Iterator[str]:
    yield f"kernel {kernel.number}: {counted(len(kernel.mapping.body.calls), 'call')}"
    lines = kernel.lines[:_MOST_LINES]
    place_width = max(4, *(len(line.place) for line in lines))
    text_width = min(max(len(line.text) for line in lines), _MOST_SOURCE_CHARACTERS)
    for line in lines:
        text = clipped(line.text, text_width)
        yield clipped(f"  {line.place:>{place_width}} | {text:{text_width}} | {line.calls}", _WIDTH)
    if hidden := len(kernel.lines) - len(lines):
        yield f"  and {counted(hidden, 'more line')}"
    for name, fact in (kernel.facts | {"ends here": kernel.ending}).items():
        yield fill(fact, _WIDTH, initial_indent=f"  {name:15}", subsequent_indent=" " * 17)
