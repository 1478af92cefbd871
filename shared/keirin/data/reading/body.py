"""Parsing the rows below the header into trimmed text columns."""

import re
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keirin.data.names import PADDING
from keirin.data.reading.lines import LINE_END, Dialect, Row, split_rows
from keirin.errors import InputError

_BATCH_ROWS = 250  # rows that die young cost the garbage collector little


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What the rows should look like."""

    dialect: Dialect
    width: int  # the number of cells in most rows
    n_columns: int  # how many of those must be there; any further ones must be empty or named
    model: str  # the row that says so, for messages
    first_line: int


def parse_body(body: memoryview, shape: Shape, source: str) -> tuple[list[pa.Array], list[str]]:
    """The columns, with an entry for every row, blank ones too, and any warnings."""
    columns = parse_strictly(body, shape.dialect, shape.width) if shape.width >= shape.n_columns else None
    warnings: list[str] = []
    if columns is None or (shape.dialect.separator == "\t" and _swallowing_row(columns, shape) is not None):
        columns, warnings = _parse_leniently(str(body, "utf-8"), shape, source)
    if (row := _swallowing_row(columns, shape)) is not None:
        warnings.append(
            f"{source}, line {shape.first_line + row}: a quoted cell runs over lines that look like rows "
            "of their own. It is read as one cell. If they are rows, remove the stray quotes."
        )
    return [_trimmed(column) for column in columns], warnings


def parse_strictly(body: memoryview, dialect: Dialect, width: int) -> list[pa.Array] | None:
    """Parse with Arrow, or return None if a row is ragged or a quote is out of place."""
    if not body:
        return [pa.array([], pa.string())] * width
    buffer = pa.py_buffer(body)
    has_quotes = re.search(dialect.quote.encode(), body) is not None
    if has_quotes and not _is_well_quoted(buffer, dialect):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(buffer),
            # Arrow's threads can outlive a failed parse, and do not survive a worker's fork.
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def ragged(source: str, row: Row, shape: Shape) -> InputError:
    n_cells = len(row.cells)
    if row.stray_quote:
        advice = "A quote there is not closed, or one inside a cell is not doubled."
    elif n_cells > shape.n_columns:
        advice = "Remove the extra cells, or put quotes around a cell that holds the separator."
    else:
        advice = "Add the missing cells, or remove the line."
    return InputError(
        f"{source}, line {row.line}: the row has {n_cells} cell{'s' * (n_cells != 1)}, "
        f"but {shape.model} has {shape.n_columns}. {advice}"
    )


def _is_well_quoted(buffer: pa.Buffer, dialect: Dialect) -> bool:
    q, s = dialect.quote, rf"\x{ord(dialect.separator):02x}"
    cell = rf"(?:{q}(?:[^{q}]|{q}{q})*{q}| *(?:[^ {q}{s}\r\n][^{s}\r\n]*)?)"
    offsets = pa.py_buffer(np.array([0, buffer.size], dtype=np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, buffer])
    return bool(pc.match_substring_regex(whole, rf"\A(?:{cell}[{s}\r\n])*{cell}\z")[0].as_py())


def _swallowing_row(columns: list[pa.Array], shape: Shape) -> int | None:
    """The first row with a line break in a cell, if every such cell could be rows between stray quotes."""
    first = None
    for column in columns if len(columns) > 1 else []:
        if not may_hold(column, b"\r\n"):
            continue
        for row in pc.indices_nonzero(pc.match_substring_regex(column, r"[\r\n]")).to_pylist():
            cell = column[row].as_py()
            if cell.count(shape.dialect.separator) != len(LINE_END.findall(cell)) * (len(columns) - 1):
                return None
            first = row if first is None else min(first, row)
    return first


def may_hold(column: pa.Array, characters: bytes) -> bool:
    """Scan a column's bytes at once, which is far quicker than asking each cell."""
    data = column.buffers()[2]
    return data is not None and any(map(data.to_pybytes().__contains__, characters))


def _parse_leniently(text: str, shape: Shape, source: str) -> tuple[list[pa.Array], list[str]]:
    width = max(shape.width, shape.n_columns)
    chunks: list[list[pa.Array]] = [[pa.array([], pa.string())] for _ in range(width)]
    strays: list[Row] = []
    overlong: Row | None = None
    last_column_has_gaps = False
    rows = split_rows(text, shape.dialect, first_line=shape.first_line)
    while batch := list(islice(rows, _BATCH_ROWS)):
        for row in batch:
            if row.stray_quote:
                strays.append(row)
            if len(row.cells) == width and row.cells[shape.n_columns - 1].strip(PADDING):
                continue
            if not any(cell.strip(PADDING) for cell in row.cells):
                continue
            if len(row.cells) < shape.n_columns or any(cell.strip(PADDING) for cell in row.cells[width:]):
                raise ragged(source, row, shape)
            if len(row.cells) > width:
                overlong = overlong or row
            elif not row.cells[shape.n_columns - 1].strip(PADDING):
                last_column_has_gaps = True
        padded = [row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width] for row in batch]
        for chunk, cells in zip(chunks, zip(*padded, strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()))
    # A spare separator at a row's end is harmless, unless it could be an empty last cell pushed along.
    if overlong and last_column_has_gaps:
        raise ragged(source, overlong, shape)
    return [pa.concat_arrays(chunk) for chunk in chunks], _stray_warnings(text, strays, shape, source)


def _stray_warnings(text: str, strays: list[Row], shape: Shape, source: str) -> list[str]:
    if not strays:
        return []
    last = strays[-1]
    if not LINE_END.search(text, last.start) and text.count(shape.dialect.quote, last.start) % 2:
        raise InputError(
            f"{source}, line {last.line}: the file ends inside a quoted cell. "
            "Close the quote, or copy the file again if it was cut short."
        )
    return [
        f"{source}, line {strays[0].line}: a quote does not enclose its whole cell. "
        f"In such rows ({len(strays):,}) the quotes are read as part of the text."
    ]


def _trimmed(column: pa.Array) -> pa.Array:
    column = pc.utf8_trim(column, PADDING)
    if may_hold(column, b"'"):
        column = pc.utf8_trim(pc.replace_substring_regex(column, r"^'([^']*)'$", r"\1"), PADDING)
    return column
