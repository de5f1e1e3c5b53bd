"""Numbers and the user's text, as both forms of the explanation show them."""

from fus_ir.types import BATCH_SIZE, Extent


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def each(extent: Extent) -> str:
    rows = f"each row of [{', '.join('N' if n == BATCH_SIZE else str(n) for n in extent)}]"
    return "each element" if extent == (BATCH_SIZE,) else rows if extent else "the uniforms"


def duration(seconds: float) -> str:
    if seconds < 1e-4:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:,.3f} ms" if seconds < 1 else f"{seconds:,.2f} s"


def size(size_bytes: int) -> str:
    return f"{size_bytes:,} B" if size_bytes < 2048 else f"{size_bytes / 1024:,.1f} KiB"


def printable(text: str) -> str:
    """A control character in a comment or a file's name must not reach a terminal."""
    return "".join(c if c.isprintable() else "?" for c in text.expandtabs(4))


def clipped(text: str, most_characters: int) -> str:
    return text if len(text) <= most_characters else text[: most_characters - 3] + "..."
