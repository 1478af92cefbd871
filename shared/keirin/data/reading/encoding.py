"""Finding a file's text encoding and converting it to UTF-8."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from keirin.data.profile import Profile
from keirin.data.reading.code_pages import LATIN, OTHER, likely_pages
from keirin.data.reading.foreign import binary_file, looks_binary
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
    utf8: bytes
    encoding: str
    warnings: tuple[str, ...] = ()


def to_utf8(content: bytes, source: str, like: Profile | None) -> Text:
    for bom, marked in _BOMS:
        if content.startswith(bom):
            return Text(_convert(content[len(bom) :], marked, source), marked)
    if wide := _wide_encoding(content[:4096]):
        return Text(_convert(content, wide, source), wide)
    if content.isascii():
        return Text(content, "utf-8")
    with suppress(UnicodeDecodeError):
        content.decode()
        return Text(content, "utf-8")
    if looks_binary(content[: 1 << 16]):
        raise binary_file(source)

    cells = _foreign_cells(content)
    if sum(map(_is_utf8, cells)) > len(cells) / 2:
        # Damaged UTF-8: any code page would garble every accent that is still sound.
        return Text(_convert(content, "utf-8", source), "utf-8")
    trained = like.format.get("encoding", "") if like else ""
    if trained in LATIN + OTHER:
        with suppress(UnicodeDecodeError):
            return Text(content.decode(trained).encode(), trained)
    for page in likely_pages(b"\n".join(cells)):
        with suppress(UnicodeDecodeError):
            return _guessed(content, page, cells[0], source)
    return _guessed(content, "latin-1", cells[0], source)


def _convert(content: bytes, encoding: str, source: str) -> bytes:
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(re.findall(r"\r\n?|\n", content[: error.start].decode(encoding))) + 1
        raise InputError(
            f"{source}, line {line}: the text is not valid {encoding.upper()}, as the rest of the file is. "
            "Fix the line, or export the file again."
        ) from None
    return content if encoding == "utf-8" else text.encode()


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


def _foreign_cells(content: bytes) -> list[bytes]:
    """The first distinct cells that are not ASCII. The rest of a table would drown them in a detector."""
    first = _HIGH_BYTE.search(content)
    start = max(0, first.start() - 30) if first else 0
    found = _FOREIGN_CELL.finditer(content, start, start + (1 << 20))
    return list(dict.fromkeys(match[0] for match in islice(found, 2000)))


def _is_utf8(cell: bytes) -> bool:
    return cell.decode(errors="ignore").encode() == cell


def _guessed(content: bytes, page: str, example: bytes, source: str) -> Text:
    warning = (
        f"{source} is not UTF-8, and is read as {page}. "
        f"If {quoted(example.decode(page, errors='ignore').strip())} looks wrong, save the file as UTF-8."
    )
    return Text(content.decode(page).encode(), page, (warning,))
