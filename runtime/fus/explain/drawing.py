"""Figures as data. The template alone turns them into SVG, and escapes every string as it does."""

from dataclasses import dataclass, field

from fus.explain.wording import clipped

CHARACTER_WIDTH = 6.7
"""Of the page's monospaced font, at the size that figures use."""
_COLOURS = 8


@dataclass(frozen=True)
class Mark:
    tag: str
    style: str
    attributes: dict[str, str]
    text: str = ""
    tip: str = ""


@dataclass
class Figure:
    description: str
    width: float
    height: float
    marks: list[Mark] = field(default_factory=list)

    def add(
        self, tag: str, style: str, text: str = "", tip: str = "", **given: float | str
    ) -> None:
        attributes = {k: v if isinstance(v, str) else f"{v:.1f}" for k, v in given.items()}
        self.marks.append(Mark(tag, style, attributes, text, tip))

    def label(self, style: str, x: float, y: float, text: str) -> None:
        self.add("text", style, text, x=x, y=y)

    def line(self, style: str, *points: tuple[float, float]) -> None:
        self.add("polyline", style, points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))

    def box(
        self, style: str, xs: tuple[float, float], ys: tuple[float, float], text: str, tip: str
    ) -> None:
        """With as much of `text` as fits."""
        (left, right), (top, bottom) = sorted(xs), sorted(ys)
        width, height = right - left, bottom - top
        self.add("rect", f"box {style}", tip=tip, x=left, y=top, width=width, height=height, rx=3)
        room = int(width / CHARACTER_WIDTH)
        if text and height >= 10 and room >= min(len(text), 5):
            self.label("name", (left + right) / 2, (top + bottom) / 2, clipped(text, room))


@dataclass(frozen=True)
class Scale:
    """Takes numbers from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, number: float) -> float:
        return self.start + (number - self.low) / (self.high - self.low) * (self.end - self.start)


def colour(kernel_number: int) -> str:
    return f"k{kernel_number % _COLOURS}"
