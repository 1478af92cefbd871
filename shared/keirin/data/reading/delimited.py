"""Reading delimited text: CSV, TSV and their relatives."""

import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keirin.data.names import PADDING, match_names, numbered_name, positional_names, unique_names, wrong_width
from keirin.data.profile import Profile
from keirin.data.reading.body import Shape, parse_body, ragged
from keirin.data.reading.decimals import settle_marks
from keirin.data.reading.encoding import Text
from keirin.data.reading.extra_rows import without_extra_rows
from keirin.data.reading.header import Start, find_start
from keirin.data.reading.lines import Dialect, Row, split_rows
from keirin.data.reading.separator import find_dialect, sample_rows, usual_width
from keirin.data.table import Table
from keirin.errors import InputError, quoted

_HEAD_BYTES = 1 << 18
_SEP_LINE = re.compile(rb'"?sep=([\t -!#-&(-/:-@|~^])"?[,;\t]*(?=[\r\n]|\Z)', re.IGNORECASE)


def read_delimited(text: Text, source: str, like: Profile | None) -> Table:
    declaration = _SEP_LINE.match(text.utf8)
    content = memoryview(text.utf8)[declaration.end() if declaration else 0 : _end(text.utf8)]
    head = _head(content)
    dialect = find_dialect(head, like, declared=declaration[1].decode() if declaration else None)
    rows = sample_rows(head, dialect)
    if not any(cell.strip(",;|") for row in rows for cell in row.cells):
        raise InputError(f"{source} is empty. Export the data again.")
    start = find_start(rows, like)
    header = _header_cells(rows[start.index]) if start.header else None
    below = rows[start.index + start.header :]

    first_row, first = _first_row(head, dialect, rows[start.index], start.header)
    shape = _shape(dialect, header, below, first.line)
    offset = len(head[: first.start].encode())
    columns, parse_warnings = parse_body(content[offset:], shape, source)
    if header and any(map(_is_filled, columns[len(header) :])):
        raise _first_overlong(str(content[offset:], "utf-8"), len(header), shape, source)
    named, header, name_warnings = _name_columns(columns, header, like, source)
    decimals, guesses = settle_marks(named, separator=dialect.separator, like=like, source=source)
    table = Table(
        source=source,
        cells=pa.table(named),
        row_numbers=first_row + np.arange(len(columns[0]), dtype=np.int64),
        format={
            "encoding": text.encoding,
            "separator": dialect.separator,
            "header": start.header,
            **decimals,
        },
        warnings=(
            *text.warnings,
            *_start_warnings(rows, start, source),
            *name_warnings,
            *parse_warnings,
            *guesses,
        ),
    )
    return without_extra_rows(table, header, every_row_counts=like is not None)


def _end(utf8: bytes) -> int:
    """Where the text ends, less any blank lines and the end-of-file mark of DOS."""
    tail = utf8[-_HEAD_BYTES:]
    filled = len(tail.rstrip(b"\r\n\x1a"))
    return len(utf8) - len(tail) + filled + tail.startswith((b"\r", b"\n"), filled)


def _head(content: memoryview) -> str:
    """The first whole lines: enough bytes for most files, and enough lines for very wide ones."""
    line_ends = re.finditer(rb"[^\r\n][\r\n]", content)
    enough = next(islice(line_ends, 20, None), None)
    end = enough and re.compile(rb"[\r\n]").search(content, max(enough.start(), _HEAD_BYTES))
    return str(content[: end.end()] if end else content, "utf-8")


def _first_row(head: str, dialect: Dialect, top: Row, is_header: bool) -> tuple[int, Row]:
    """The first row below any header, blank or not, and its number."""
    numbered = enumerate(split_rows(head, dialect), start=1)
    found = ((number, row) for number, row in numbered if row.start >= top.start + is_header)
    return next(found, (1, Row([], top.line + 1, len(head))))


def _header_cells(row: Row) -> list[str]:
    return [re.sub(r"^'([^']*)'$", r"\1", cell) for cell in row.cells]


def _shape(dialect: Dialect, header: list[str] | None, below: list[Row], first_line: int) -> Shape:
    if header is None:
        counts = Counter(len(row.cells) for row in below)
        width = counts.most_common(1)[0][0]
        model = f"line {next(row.line for row in below if len(row.cells) == width)}"
        return Shape(dialect=dialect, width=width, n_columns=width, model=model, first_line=first_line)
    n_named = max((position + 1 for position, name in enumerate(header) if name), default=1)
    width = usual_width(below) if below else len(header)
    # Rows as wide as a header with unnamed last columns must all be that wide.
    n_columns = max(n_named, min(width, len(header)))
    if any(len(row.cells) == len(header) for row in below) and width < len(header):
        width = len(header)
    return Shape(dialect=dialect, width=width, n_columns=n_columns, model="the header", first_line=first_line)


def _first_overlong(body: str, n_names: int, shape: Shape, source: str) -> InputError:
    rows = split_rows(body, shape.dialect, first_line=shape.first_line)
    return ragged(source, next(row for row in rows if "".join(row.cells[n_names:]).strip(PADDING)), shape)


def _name_columns(
    columns: list[pa.Array], header: list[str] | None, like: Profile | None, source: str
) -> tuple[dict[str, pa.Array], list[str] | None, list[str]]:
    """The columns by name, less the unnamed empty ones; their header cells; and any warnings."""
    if header is None:
        n_filled = max((i + 1 for i, column in enumerate(columns) if _is_filled(column)), default=1)
        if like is None:
            return {numbered_name(i): column for i, column in enumerate(columns[:n_filled])}, None, []
        for width in range(len(columns), n_filled - 1, -1):
            if names := positional_names(like, width):
                warnings = [_by_position(source, "has no header")] if like.format.get("header") else []
                return dict(zip(names, columns, strict=False)), None, warnings
        raise wrong_width(source, like, n_filled)

    names = unique_names(header)
    trained = [column.name for column in like.columns] if like else []
    kept = [
        i for i, column in enumerate(columns[: len(header)]) if header[i] or names[i] in trained or _is_filled(column)
    ]
    warnings = [
        f"{source} has more than one column named {quoted(header[i])}. Column {i + 1} is called {quoted(names[i])}."
        for i in kept
        if header[i] and header[i] != names[i]
    ][:10]
    names = [names[i] for i in kept]
    by_position = positional_names(like, len(names)) if like and not like.format.get("header", True) else None
    if by_position and not match_names(trained, names):
        names, warnings = by_position, [_by_position(source, "has a header, and the training file has none")]
    return (
        {name: columns[i] for name, i in zip(names, kept, strict=True)},
        [header[i] for i in kept],
        warnings,
    )


def _by_position(source: str, reason: str) -> str:
    return f"{source} {reason}, so its columns are taken to be in the training file's order."


def _is_filled(column: pa.Array) -> bool:
    return bool(pc.max(pc.binary_length(column)).as_py())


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
