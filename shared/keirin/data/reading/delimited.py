"""Reading delimited text: CSV, TSV and their relatives."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import IO

import numpy as np

from keirin.data.cells.column_names import (
    PADDING,
    match_names,
    numbered_name,
    positional_names,
    unique_names,
    wrong_width,
)
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.body import Body, Shape, ragged
from keirin.data.reading.decimals import settle_marks
from keirin.data.reading.extra_rows import without_extra_rows
from keirin.data.reading.header import Start, find_start
from keirin.data.reading.lines import Dialect, Row, split_rows
from keirin.data.reading.row_blocks import Block, row_blocks
from keirin.data.reading.scratch import collect, read_at, refuse_if_too_many_columns, size_of
from keirin.data.reading.separator import find_dialect, sample_rows, usual_width
from keirin.data.reading.text import Text
from keirin.errors import InputError, quoted

_HEAD_BYTES = 1 << 18
_SINGLE_QUOTED = re.compile(r"^'([^']*)'$")
_SEP_LINE = re.compile(rb'"?sep=([\t -!#-&(-/:-@|~^])"?[,;\t]*(?=[\r\n]|\Z)', re.IGNORECASE)


def read_delimited(text: Text, source: str, like: Profile | None, *, dialect: Dialect | None = None) -> Table:
    """A `dialect` says that Keirin wrote the text, from cells that owe nothing to any one locale."""
    one_locale = dialect is None
    declaration = _SEP_LINE.match(read_at(text.utf8, 0, _HEAD_BYTES)) if one_locale else None
    begin, end = declaration.end() if declaration else 0, _end(text.utf8)
    if one_locale:
        begin, end = _inside_fence(text.utf8, begin, end)
    head = _head(text.utf8, begin, end)
    dialect = dialect or find_dialect(head, like, declared=declaration[1].decode() if declaration else None)
    rows = sample_rows(head, dialect)
    if not any(cell.strip(",;|") for row in rows for cell in row.cells):
        raise InputError(f"{source} is empty. Export the data again.")
    refuse_if_too_many_columns(max(len(row.cells) for row in rows), source)
    start = find_start(rows, like)
    header = [_SINGLE_QUOTED.sub(r"\1", cell) for cell in rows[start.index].cells] if start.header else None
    below = rows[start.index + start.header :]

    first_row, first = _first_row(head, dialect, rows[start.index], start.header)
    shape = _shape(dialect, header, below)
    span = range(begin + len(head[: first.start].encode()), end)
    body = Body(shape, source)
    blocks = body.parse(row_blocks(text.utf8, span, dialect, first.line))
    cells = collect(blocks, source, in_small_groups=like is not None)
    if header and any(body.filled[len(header) :]):
        raise _first_overlong(row_blocks(text.utf8, span, dialect, first.line), len(header), shape, source)
    named, header, name_warnings = _name_columns(body.filled, header, like, source)
    cells = cells.select(list(named.values())).rename_columns(list(named))
    decimals, guesses = settle_marks(
        cells, separator=dialect.separator, like=like, source=source, one_locale=one_locale
    )
    table = Table(
        source=source,
        cells=cells,
        row_numbers=first_row + np.arange(cells.num_rows, dtype=np.int64),
        format={
            "type": "csv",
            "encoding": text.encoding,
            "separator": dialect.separator,
            "header": start.header,
            **decimals,
        },
        warnings=(*text.warnings, *_start_warnings(rows, start, source), *name_warnings, *body.warnings(), *guesses),
    )
    return without_extra_rows(table, header, every_row_counts=like is not None)


def _end(file: IO[bytes]) -> int:
    """Where the text ends, less any blank lines and the end-of-file mark of DOS."""
    start = max(0, size_of(file) - _HEAD_BYTES)
    tail = read_at(file, start)
    filled = len(tail.rstrip(b"\r\n\x1a"))
    return start + filled + tail.startswith((b"\r", b"\n"), filled)


def _inside_fence(file: IO[bytes], begin: int, end: int) -> tuple[int, int]:
    """A table copied from a chat or a web page often keeps the backticks of its Markdown code block."""
    tail_start = max(begin, end - 64)
    opening = re.match(rb"```\w* *(?=[\r\n])", read_at(file, begin, 64))
    closing = re.search(rb"(?<=[\r\n])```\s*\Z", read_at(file, tail_start, end - tail_start))
    return (begin + opening.end(), tail_start + closing.start()) if opening and closing else (begin, end)


def _head(file: IO[bytes], start: int, stop: int) -> str:
    """The first whole lines: enough bytes for most files, and enough lines for very wide ones."""
    n_bytes = 2 * _HEAD_BYTES
    while True:
        content = read_at(file, start, max(0, min(n_bytes, stop - start)))
        enough = next(islice(re.finditer(rb"[^\r\n][\r\n]", content), 20, None), None)
        if end := enough and re.compile(rb"[\r\n]").search(content, max(enough.start(), _HEAD_BYTES)):
            return content[: end.end()].decode()
        if len(content) < n_bytes:
            return content.decode()
        n_bytes *= 4


def _first_row(head: str, dialect: Dialect, top: Row, is_header: bool) -> tuple[int, Row]:
    """The first row below any header, blank or not, and its number."""
    numbered = enumerate(split_rows(head, dialect), start=1)
    found = ((number, row) for number, row in numbered if row.start >= top.start + is_header)
    return next(found, (1, Row([], top.line + 1, len(head))))


def _shape(dialect: Dialect, header: list[str] | None, below: list[Row]) -> Shape:
    if header is None:
        counts = Counter(len(row.cells) for row in below)
        width = counts.most_common(1)[0][0]
        model = f"line {next(row.line for row in below if len(row.cells) == width)}"
        return Shape(dialect=dialect, width=width, n_columns=width, model=model)
    n_named = max((position + 1 for position, name in enumerate(header) if name), default=1)
    width = usual_width(below) if below else len(header)
    # Rows as wide as a header with unnamed last columns must all be that wide.
    n_columns = max(n_named, min(width, len(header)))
    if any(len(row.cells) == len(header) for row in below) and width < len(header):
        width = len(header)
    return Shape(dialect=dialect, width=width, n_columns=n_columns, model="the header")


def _first_overlong(blocks: Iterable[Block], n_names: int, shape: Shape, source: str) -> InputError:
    rows = (row for b in blocks for row in split_rows(b.utf8.decode(), shape.dialect, first_line=b.first_line))
    return ragged(source, next(row for row in rows if "".join(row.cells[n_names:]).strip(PADDING)), shape)


def _name_columns(
    filled: list[bool], header: list[str] | None, like: Profile | None, source: str
) -> tuple[dict[str, int], list[str] | None, list[str]]:
    """The columns' positions by name, less the unnamed empty ones; their header cells; and any warnings."""
    if header is None:
        n_filled = max((i + 1 for i, is_filled in enumerate(filled) if is_filled), default=1)
        if like is None:
            return {numbered_name(i): i for i in range(n_filled)}, None, []
        for width in range(len(filled), n_filled - 1, -1):
            if names := positional_names(like, width):
                warnings = [_by_position(source, "has no header")] if like.format.get("header") else []
                return {name: i for i, name in enumerate(names)}, None, warnings
        raise wrong_width(source, like, n_filled)

    names = unique_names(header)
    trained = like.names if like else []
    kept = [i for i, is_filled in enumerate(filled[: len(header)]) if header[i] or names[i] in trained or is_filled]
    warnings = [
        f"{source} has more than one column named {quoted(header[i])}. Column {i + 1} is called {quoted(names[i])}."
        for i in kept
        if header[i] and header[i] != names[i]
    ][:10]
    names = [names[i] for i in kept]
    by_position = positional_names(like, len(names)) if like and not like.format.get("header", True) else None
    if by_position and not match_names(trained, names):
        names, warnings = by_position, [_by_position(source, "has a header, and the training file has none")]
    return dict(zip(names, kept, strict=True)), [header[i] for i in kept], warnings


def _by_position(source: str, reason: str) -> str:
    return f"{source} {reason}, so its columns are taken to be in the training file's order."


def _start_warnings(rows: list[Row], start: Start, source: str) -> list[str]:
    warnings = []
    line = rows[start.index].line
    if start.index:
        title = quoted(next(cell for cell in rows[0].cells if cell))
        warnings.append(f"{source}: the table starts at line {line}. The text above it ({title}) is left out.")
    if not start.certain and len(rows) > start.index + 1:
        reading = (
            "a header. If it is a row, add a header above it."
            if start.header
            else "a row. If it is a header, use names that look unlike the cells below them."
        )
        warnings.append(f"{source}, line {line} could be a header or a row. It is read as {reading}")
    return warnings
