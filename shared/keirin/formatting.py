"""Counts, figures and columns as people read them."""

from collections.abc import Sequence

from keirin.errors import printable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.4g}"
    return f"{value:.4f}" if abs(value) < 1000 else f"{value:,.1f}"


def span(ends: Sequence[float] | None) -> str:
    return " to ".join(map(figure, ends)) if ends else "-"


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def sentence(text: object) -> str:
    """With a full stop, unless it asks a question."""
    return f"{text}".removesuffix(".") + "." * (not f"{text}".endswith("?"))
