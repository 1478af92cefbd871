"""Splitting text into rows one at a time: for a file's first rows, and for files that Arrow would misread.

Arrow and the csv module both let a stray quote swallow the rows after it. Here a quote that does not
properly enclose a cell is part of the text.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'


@dataclass(slots=True)
class Row:
    cells: list[str]
    line: int  # where it starts, from 1
    start: int  # its offset in the text
    stray_quote: bool = False


def split_rows(text: str, dialect: Dialect, *, first_line: int = 1) -> Iterator[Row]:
    start, line = 0, first_line
    while start < len(text):
        match = _LINE.match(text, start)
        assert match
        if (cells := _split_line(match[1], dialect)) is not None:
            yield Row(cells, line, start)
            start, line = match.end(), line + 1
            continue
        cells, end, stray = _split_cells(text, start, len(text), dialect)
        if end > match.end() and are_whole_rows(text[start:end], len(cells), dialect):
            cells, _, stray = _split_cells(text, start, match.end(1), dialect)
            end = match.end()
        yield Row(cells, line, start, stray)
        start, line = end, line + len(LINE_END.findall(text, start, end))


def count_lines(utf8: bytes) -> int:
    """The number of line ends."""
    return utf8.count(b"\n") + (utf8.count(b"\r") - utf8.count(b"\r\n") if b"\r" in utf8 else 0)


def are_whole_rows(lines: str, width: int, dialect: Dialect) -> bool:
    """Whether a row that spans lines is better read as several, joined by two stray quotes that pair up."""
    counts = [line.count(dialect.separator) for line in LINE_END.split(lines) if line]
    return dialect.separator == "\t" and width > 1 and all(count == width - 1 for count in counts)


def _split_line(line: str, dialect: Dialect) -> list[str] | None:
    if dialect.quote not in line:
        return line.split(dialect.separator)
    if "\\" + dialect.quote in line:
        return None
    try:
        rows = csv.reader(
            [line], delimiter=dialect.separator, quotechar=dialect.quote, skipinitialspace=True, strict=True
        )
        return next(rows)
    except csv.Error:
        return None


def _split_cells(text: str, start: int, stop: int, dialect: Dialect) -> tuple[list[str], int, bool]:
    """One row's cells, the offset of the next row, and whether a cell opens with a stray quote."""
    pattern, quote = _cell_pattern(dialect), dialect.quote
    cells, stray = [], False
    while True:
        match = pattern.match(text, start, stop)
        assert match
        doubled, escaped, bare, ending = match.groups()
        if doubled is not None:
            cells.append(doubled.replace(quote * 2, quote))
        elif escaped is not None:
            cells.append(escaped.replace("\\" + quote, quote))
        else:
            cells.append(bare)
            stray = stray or bare.lstrip().startswith(quote)
        start = match.end()
        if ending != dialect.separator:
            return cells, start, stray


@cache
def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    q, s = dialect.quote, re.escape(dialect.separator)
    doubled = rf" *{q}([^{q}]*(?:{q}{q}[^{q}]*)*){q} *"
    escaped = rf" *{q}([^{q}\\\r\n]*(?:\\.[^{q}\\\r\n]*)*){q} *"
    return re.compile(rf"(?:{doubled}|{escaped}|([^{s}\r\n]*))({s}|\r\n?|\n|\Z)")
