"""Finding a file's text encoding and converting it to UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import IO

from keirin.data.profile import Profile
from keirin.data.reading.code_pages import LATIN, OTHER, likely_pages
from keirin.data.reading.foreign import binary_file, looks_binary
from keirin.data.reading.lines import count_lines
from keirin.data.reading.scratch import MIB, blocks_of, read_at, spool
from keirin.errors import InputError, quoted

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_FOREIGN_CELL = re.compile(rb'[^,;\t\r\n"\x80-\xff]{0,30}[\x80-\xff][^,;\t\r\n"]*')


@dataclass(frozen=True)
class Text:
    utf8: IO[bytes]
    encoding: str
    warnings: tuple[str, ...] = ()


def to_utf8(file: IO[bytes], source: str, like: Profile | None, stack: ExitStack) -> Text:
    head = read_at(file, 0, 1 << 16)

    def converted(encoding: str, *warnings: str, start: int = 0) -> Text:
        return Text(spool(_convert(file, start, encoding, source), stack), encoding, warnings)

    for bom, marked in _BOMS:
        if head.startswith(bom):
            return converted(marked, start=len(bom))
    if wide := _wide_encoding(head[:4096]):
        return converted(wide)
    if _decodes(file, "utf-8"):
        return Text(file, "utf-8")
    if looks_binary(head):
        raise binary_file(source)

    cells = _foreign_cells(file)
    if sum(map(_is_utf8, cells)) > len(cells) / 2:
        # Damaged UTF-8: any code page would garble every accent that is still sound.
        return converted("utf-8")
    trained = like.format.get("encoding", "") if like else ""
    if trained in LATIN + OTHER and _decodes(file, trained):
        return converted(trained)
    page = next((page for page in likely_pages(b"\n".join(cells)) if _decodes(file, page)), "latin-1")
    return converted(
        page,
        f"{source} is not UTF-8, and is read as {page}. "
        f"If {quoted(cells[0].decode(page, errors='ignore').strip())} looks wrong, save the file as UTF-8.",
    )


def _decodes(file: IO[bytes], encoding: str) -> bool:
    try:
        for _ in codecs.iterdecode(blocks_of(file), encoding):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _convert(file: IO[bytes], start: int, encoding: str, source: str) -> Iterator[bytes]:
    line, last = 1, b""
    try:
        for text in codecs.iterdecode(blocks_of(file, start), encoding):
            yield (block := text.encode())
            line += count_lines(last + block) - count_lines(last)  # a block may end between CR and LF
            last = block[-1:]
    except UnicodeDecodeError as error:
        line += count_lines(last + error.object[: error.start].decode(encoding).encode()) - count_lines(last)
        raise InputError(
            f"{source}, line {line}: the text is not valid {encoding.upper()}, as the rest of the file is. "
            "Fix the line, or export the file again."
        ) from None


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 and UTF-32 without a mark: separators, digits and line ends put NULs at fixed offsets."""
    if len(head) < 4 or 0 not in head:
        return None
    nuls = [head[offset::4].count(0) / len(head[offset::4]) for offset in range(4)]
    if nuls[3] == 1 and nuls[2] > 0.8 and nuls[0] < 0.2:
        return "utf-32-le"
    if nuls[0] == 1 and nuls[1] > 0.8 and nuls[3] < 0.2:
        return "utf-32-be"
    even, odd = (nuls[0] + nuls[2]) / 2, (nuls[1] + nuls[3]) / 2
    if max(even, odd) > 0.15 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _foreign_cells(file: IO[bytes]) -> list[bytes]:
    """The first distinct cells that are not ASCII. The rest of a table would drown them in a detector."""
    first = 0
    for block in blocks_of(file):
        high = None if block.isascii() else _HIGH_BYTE.search(block)
        first += high.start() if high else len(block)
        if high:
            break
    found = _FOREIGN_CELL.finditer(read_at(file, max(0, first - 30), MIB))
    return list(dict.fromkeys(match[0] for match in islice(found, 2000)))


def _is_utf8(cell: bytes) -> bool:
    return cell.decode(errors="ignore").encode() == cell
