"""Parsing the rows below the header into trimmed text columns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keirin.data.cells.column_names import PADDING
from keirin.data.reading.lines import LINE_END, Dialect, Row, split_rows
from keirin.data.reading.row_blocks import Block, is_well_quoted
from keirin.errors import InputError

_BATCH_ROWS = 250  # rows that die young cost the garbage collector little


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What the rows should look like."""

    dialect: Dialect
    width: int  # the number of cells in most rows
    n_columns: int  # how many of those must be there; any further ones must be empty or named
    model: str  # the row that says so, for messages


class Body:
    """Parses blocks of rows, and keeps what can only be judged once all are seen."""

    def __init__(self, shape: Shape, source: str) -> None:
        self._shape, self._source = shape, source
        self._width = max(shape.width, shape.n_columns)
        self.filled = [False] * self._width  # per column, whether any cell holds something
        self._first_stray_line = self._n_strays = 0
        self._open_line: int | None = None  # the last line, if a quote in it is not closed
        self._overlong: Row | None = None
        self._last_column_has_gaps = False
        self._swallowing_line: int | None = None
        self._has_true_breaks = False

    def parse(self, blocks: Iterable[Block]) -> Iterator[list[pa.Array]]:
        """Per block its columns, with an entry for every row, blank ones too."""
        for block in blocks:
            columns = [_trimmed(column) for column in self._parse(block)]
            self.filled = [was or is_filled(column) for was, column in zip(self.filled, columns, strict=True)]
            yield columns
        # A spare separator at a row's end is harmless, unless it could be an empty last cell pushed along.
        if self._overlong and self._last_column_has_gaps:
            raise ragged(self._source, self._overlong, self._shape)
        if self._open_line is not None:
            raise InputError(
                f"{self._source}, line {self._open_line}: the file ends inside a quoted cell. "
                "Close the quote, or copy the file again if it was cut short."
            )

    def warnings(self) -> Iterator[str]:
        if self._n_strays:
            yield (
                f"{self._source}, line {self._first_stray_line}: a quote does not enclose its whole cell. "
                f"In such rows ({self._n_strays:,}) the quotes are read as part of the text."
            )
        if self._swallowing_line is not None and not self._has_true_breaks:
            yield (
                f"{self._source}, line {self._swallowing_line}: a quoted cell runs over lines that look like rows "
                "of their own. It is read as one cell. If they are rows, remove the stray quotes."
            )

    def _parse(self, block: Block) -> list[pa.Array]:
        shape, columns = self._shape, None
        if shape.width >= shape.n_columns:
            columns = parse_strictly(memoryview(block.utf8), shape.dialect, shape.width)
        row, has_true_breaks = _line_breaks(columns or [], shape)
        if columns is None or (shape.dialect.separator == "\t" and row is not None):
            columns = self._parse_leniently(block)
            row, has_true_breaks = _line_breaks(columns, shape)
        elif not self._last_column_has_gaps:
            self._last_column_has_gaps = _has_gaps(columns, shape.n_columns - 1)
        self._has_true_breaks |= has_true_breaks
        if row is not None and self._swallowing_line is None:
            self._swallowing_line = block.first_line + row
        return columns

    def _parse_leniently(self, block: Block) -> list[pa.Array]:
        text, shape, width = block.utf8.decode(), self._shape, self._width
        chunks: list[list[pa.Array]] = [[pa.array([], pa.string())] for _ in range(width)]
        rows = split_rows(text, shape.dialect, first_line=block.first_line)
        while batch := list(islice(rows, _BATCH_ROWS)):
            for row in batch:
                if row.stray_quote:
                    self._note_stray(row, text)
                if len(row.cells) == width and row.cells[shape.n_columns - 1].strip(PADDING):
                    continue
                if not any(cell.strip(PADDING) for cell in row.cells):
                    continue
                if len(row.cells) < shape.n_columns or any(cell.strip(PADDING) for cell in row.cells[width:]):
                    raise ragged(self._source, row, shape)
                if len(row.cells) > width:
                    self._overlong = self._overlong or row
                elif not row.cells[shape.n_columns - 1].strip(PADDING):
                    self._last_column_has_gaps = True
            padded = [row.cells if len(row.cells) == width else (row.cells + [""] * width)[:width] for row in batch]
            for chunk, cells in zip(chunks, zip(*padded, strict=True), strict=True):
                chunk.append(pa.array(cells, pa.string()))
        return [pa.concat_arrays(chunk) for chunk in chunks]

    def _note_stray(self, row: Row, text: str) -> None:
        self._first_stray_line = self._first_stray_line or row.line
        self._n_strays += 1
        if not LINE_END.search(text, row.start) and text.count(self._shape.dialect.quote, row.start) % 2:
            self._open_line = row.line


def is_filled(column: pa.Array) -> bool:
    return bool(pc.max(pc.binary_length(column)).as_py())


def parse_strictly(body: memoryview, dialect: Dialect, width: int) -> list[pa.Array] | None:
    """Parse with Arrow, or return None if a row is ragged or a quote is out of place."""
    if not body:
        return [pa.array([], pa.string())] * width
    buffer = pa.py_buffer(body)
    has_quotes = re.search(dialect.quote.encode(), body) is not None
    if has_quotes and not is_well_quoted(body, dialect):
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


def _line_breaks(columns: list[pa.Array], shape: Shape) -> tuple[int | None, bool]:
    """The first row with a line break in a cell, if every such cell could be rows between stray quotes.

    Also whether some cell could not be.
    """
    first = None
    for column in columns if len(columns) > 1 else []:
        if not may_hold(column, b"\r\n"):
            continue
        for row in pc.indices_nonzero(pc.match_substring_regex(column, r"[\r\n]")).to_pylist():
            cell = column[row].as_py()
            if cell.count(shape.dialect.separator) != len(LINE_END.findall(cell)) * (len(columns) - 1):
                return None, True
            first = row if first is None else min(first, row)
    return first, False


def _has_gaps(columns: list[pa.Array], position: int) -> bool:
    """Whether the column is empty in a row that is not blank."""
    gaps = pc.indices_nonzero(pc.equal(pc.utf8_trim(columns[position], PADDING), ""))
    return len(gaps) > 0 and any(is_filled(pc.utf8_trim(column.take(gaps), PADDING)) for column in columns)


def may_hold(column: pa.Array, characters: bytes) -> bool:
    """Scan a column's bytes at once, which is far quicker than asking each cell."""
    data = column.buffers()[2]
    return data is not None and any(map(data.to_pybytes().__contains__, characters))


def _trimmed(column: pa.Array) -> pa.Array:
    column = pc.utf8_trim(column, PADDING)
    if may_hold(column, b"'"):
        column = pc.utf8_trim(pc.replace_substring_regex(column, r"^'([^']*)'$", r"\1"), PADDING)
    return column
