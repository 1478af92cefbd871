"""Cutting delimited text into blocks of whole rows, though a quoted cell may hold line ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keirin.data.cells import stored
from keirin.data.reading import scratch
from keirin.data.reading.lines import Dialect, count_lines, split_rows
from keirin.data.reading.scratch import read_at


@dataclass(frozen=True)
class Block:
    utf8: bytes
    first_line: int


def row_blocks(file: IO[bytes], span: range, dialect: Dialect, first_line: int) -> Iterator[Block]:
    """At least one block, and only one for a text that memory may hold."""
    start = span.start
    n_bytes = scratch.BLOCK if len(span) > stored.MOST_IN_MEMORY else len(span)
    while span.stop - start > 2 * n_bytes:
        window = read_at(file, start, 2 * n_bytes)
        if cut := _cut(window, dialect):
            yield (block := Block(window[:cut], first_line))
            start, first_line = start + cut, first_line + count_lines(block.utf8)
        else:
            n_bytes *= 2
    yield Block(read_at(file, start, max(0, span.stop - start)), first_line)


def is_well_quoted(text: bytes | memoryview, dialect: Dialect) -> bool:
    q, s = dialect.quote, rf"\x{ord(dialect.separator):02x}"
    cell = rf"(?:{q}(?:[^{q}]|{q}{q})*{q}| *(?:[^ {q}{s}\r\n][^{s}\r\n]*)?)"
    offsets = pa.py_buffer(np.array([0, len(text)], dtype=np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])
    return bool(pc.match_substring_regex(whole, rf"\A(?:{cell}[{s}\r\n])*{cell}\z")[0].as_py())


def _cut(window: bytes, dialect: Dialect) -> int:
    """Where a row starts in the window's first half, or 0. The second half shows whether a quote closes."""
    quote = dialect.quote.encode()
    half = cut = _line_start(window, len(window) // 2)
    n_quotes = window.count(quote, 0, cut)
    if n_quotes == 0:
        return cut
    while cut and n_quotes % 2:
        cut, end = _line_start(window, cut - 1), cut
        n_quotes -= window.count(quote, cut, end)
    if cut > half // 2 and is_well_quoted(memoryview(window)[:cut], dialect):
        return cut
    text = window[: _line_start(window, len(window) - 1)].decode()
    middle, start = len(window[:half].decode()), 0
    for row in split_rows(text, dialect):
        if row.start > middle:
            break
        start = row.start
    return len(text[:start].encode())


def _line_start(window: bytes, at_most: int) -> int:
    at_most -= window[at_most - 1 : at_most + 1] == b"\r\n"
    feed = window.rfind(b"\n", 0, at_most)
    return max(feed, window.rfind(b"\r", feed + 1, at_most)) + 1
