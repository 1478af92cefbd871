"""Converting a file's text to UTF-8, a block at a time."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

from keirin.data.charsets import detect_encoding
from keirin.data.profile import Profile
from keirin.data.reading.lines import count_lines
from keirin.data.reading.scratch import blocks_of, read_at, spool
from keirin.data.reading.unsupported_formats import binary_file, looks_binary
from keirin.errors import InputError, quoted

_PAGE = 4096  # a multiple of four, so that a sample of UTF-16 or UTF-32 starts on a character
_FOREIGN_CELL = re.compile(r'[^,;\t\r\n"]{0,30}[^\x00-\x7f][^,;\t\r\n"]*')


@dataclass(frozen=True)
class Text:
    utf8: IO[bytes]
    encoding: str
    warnings: tuple[str, ...] = ()


def to_utf8(file: IO[bytes], source: str, like: Profile | None, stack: ExitStack, encoding: str | None) -> Text:
    """Without `encoding`, a file that is not Unicode gets the training file's code page, or else a guess."""
    head, warnings = read_at(file, 0, 1 << 16), []
    if encoding is None:
        trained = like.format.get("encoding", "utf-8") if like else "utf-8"
        code_page = None if trained.startswith("utf") else trained
        detected = detect_encoding(sample := _sample(file) or head, only_unicode=code_page is not None)
        if detected is None and looks_binary(head):
            raise binary_file(source)
        encoding = detected or code_page or "utf-8"
        if detected and not detected.startswith("utf"):
            cell = _FOREIGN_CELL.search(sample.decode(detected, errors="replace"))
            warnings.append(
                f"{source} is not UTF-8, and is read as {detected}. If {quoted(cell[0].strip() if cell else '')} "
                "looks wrong, name the file's encoding with --encoding, or save it as UTF-8."
            )
    blocks = _convert(file, encoding, source)
    if encoding == "utf-8" and not head.startswith(codecs.BOM_UTF8):
        deque(blocks, maxlen=0)  # checks every byte, and needs no copy
        return Text(file, encoding)
    return Text(spool(blocks, stack), encoding, tuple(warnings))


def _sample(file: IO[bytes]) -> bytes:
    """The bytes from where the file stops being ASCII, which may be gigabytes in. Those before it tell nothing."""
    file.seek(0)
    first = next((page for page in iter(lambda: file.read(_PAGE), b"") if not page.isascii()), b"")
    return first + file.read(63 * _PAGE)


def _convert(file: IO[bytes], encoding: str, source: str) -> Iterator[bytes]:
    line, last = 1, b""
    try:
        for text in codecs.iterdecode(blocks_of(file), encoding):
            yield (block := (text if last else text.removeprefix("\ufeff")).encode())
            line += count_lines(last + block) - count_lines(last)  # a block may end between CR and LF
            last = block[-1:]
    except UnicodeError as error:
        sound = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line += count_lines(last + sound.decode(encoding, "ignore").encode(errors="ignore")) - count_lines(last)
        raise InputError(
            f"{source}, line {line}: the text is not valid {encoding.upper()}. "
            "Fix the line, or name the file's encoding with --encoding."
        ) from None
