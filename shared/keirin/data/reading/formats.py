"""Opening a file and choosing its reader, by content alone: a stored upload has no name to go by."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

from keirin.data.cells.table import Table
from keirin.data.options import parse_encoding
from keirin.data.profile import Profile
from keirin.data.reading.archives import unpack
from keirin.data.reading.delimited import read_delimited
from keirin.data.reading.frame_file import FRAME_MARKER, read_frame_file
from keirin.data.reading.json_rows import is_json, read_json
from keirin.data.reading.libsvm import read_libsvm
from keirin.data.reading.libsvm_lines import is_libsvm
from keirin.data.reading.parquet import is_parquet, read_parquet
from keirin.data.reading.scratch import LARGEST_FILE, MIB, read_at, size_of, spool
from keirin.data.reading.text import to_utf8
from keirin.data.reading.unsupported_formats import refuse_foreign_bytes, refuse_foreign_text
from keirin.data.reading.workbook import is_workbook, read_workbook
from keirin.errors import InputError, printable

_HEAD_BYTES = 1 << 16


def read_table(
    path: Path, *, source: str | None = None, like: Profile | None = None, encoding: str | None = None
) -> Table:
    """Read a file that messages call `source`. For a test or prediction file, pass the training profile."""
    source = printable(source or path.name or str(path))
    encoding = parse_encoding(encoding)
    with ExitStack() as stack:
        unpacked = unpack(_open(path, source, stack), source, stack)
        table = _read(unpacked.file, source, like, stack, encoding)
    if len(table) == 0 and like is None:
        raise InputError(f"{source} has a header but no rows. Export the data again.")
    return replace(table, format=table.format | unpacked.record, warnings=(*unpacked.warnings, *table.warnings))


def _read(file: IO[bytes], source: str, like: Profile | None, stack: ExitStack, encoding: str | None) -> Table:
    head = read_at(file, 0, _HEAD_BYTES)
    if head.startswith(FRAME_MARKER):
        return read_frame_file(read_at(file, 0), source, like)
    if is_parquet(head):
        return read_parquet(file, source, like)
    if is_workbook(head):
        return read_workbook(file, source, like, stack)
    refuse_foreign_bytes(head, source)
    text = to_utf8(file, source, like, stack, encoding)
    head = read_at(text.utf8, 0, _HEAD_BYTES)
    refuse_foreign_text(head, source)
    if is_json(head):
        return read_json(text, source, like)
    if is_libsvm(head, like):
        return read_libsvm(text, source, like)
    return read_delimited(text, source, like)


def _open(path: Path, source: str, stack: ExitStack) -> IO[bytes]:
    try:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if not path.is_file():
            file = spool(_drain(file), stack)
    except FileNotFoundError:
        raise InputError(f"{source} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{source} is a folder. Give the table's file.") from None
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}.") from error
    if size_of(file) > LARGEST_FILE:
        raise InputError(f"{source} is larger than the limit of {LARGEST_FILE // MIB:,} MiB. Use fewer rows.")
    return file


def _drain(pipe: IO[bytes]) -> Iterator[bytes]:
    """A pipe has no size to check beforehand, so this stops just past the limit."""
    for _ in range(LARGEST_FILE // MIB + 1):
        if not (block := pipe.read(MIB)):
            return
        yield block
