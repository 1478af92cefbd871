"""Unpacking gzip files, and zip files that hold one table."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

from keirin.data.files.listing import zips
from keirin.data.files.listing.members import Allowance
from keirin.data.files.listing.names import LITTER, NOTES
from keirin.data.reading.scratch import LARGEST_FILE, MIB, read_at, size_of, spool
from keirin.errors import InputError, UnreadableError, quoted

# No real table packs tighter than this, so a small file that does is refused before it fills a disk.
TIGHTEST_PACKING = 200
ALWAYS_UNPACKED = 64 * MIB
MOST_LAYERS = 3

_GZIP = b"\x1f\x8b"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@dataclass(frozen=True)
class Unpacked:
    file: IO[bytes]
    record: dict[str, str]  # for the table's format
    warnings: tuple[str, ...]


def unpack(file: IO[bytes], source: str, stack: ExitStack) -> Unpacked:
    """The innermost file. A workbook is a zip file too, and is only checked for its size."""
    limit = min(LARGEST_FILE, max(ALWAYS_UNPACKED, TIGHTEST_PACKING * size_of(file)))
    record: dict[str, str] = {}
    warnings: list[str] = []
    for _ in range(MOST_LAYERS + 1):
        head = read_at(file, 0, 4)
        if head.startswith(_GZIP):
            record.setdefault("packed", "gzip")
            file = spool(_gunzip(file, limit, source), stack)
            continue
        if not head.startswith(zips.SIGNATURES):
            break
        archive = zips.opened(file, source, Allowance(size_of(file)))
        if _WORKBOOK_PARTS & set(archive.namelist()):
            _check_size(sum(member.file_size for member in archive.infolist()), limit, source)
            break
        member, notes = _only_table(archive, source)
        _check_size(member.file_size, limit, source)  # zipfile never gives more than is declared
        record = {"packed": "zip"} | record | {"member": member.filename}
        if notes:
            warnings.append(f"{source}: only {quoted(member.filename)} is read, and not {_listed(notes)}.")
        file = spool(_unzip(archive, member, source), stack)
    else:
        raise InputError(f"{source} is packed more than {MOST_LAYERS} times over. Unpack it first.")
    return Unpacked(file, record, tuple(warnings))


def _check_size(n_bytes: int, limit: int, source: str) -> None:
    if n_bytes > limit:
        raise InputError(
            f"{source} unpacks to more than {limit // MIB:,} MiB, the limit for a packed file of its size. "
            "Give the table as a plain CSV file, or use fewer rows."
        )


def _gunzip(file: IO[bytes], limit: int, source: str) -> Iterator[bytes]:
    file.seek(0)
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as unpacked:
            while block := unpacked.read(MIB):
                _check_size(unpacked.tell(), limit, source)
                yield block
    except EOFError:
        raise InputError(f"{source} is a truncated gzip file: it ends too early. Copy it again.") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file ({error}). Copy or pack it again.") from error


def _only_table(archive: zipfile.ZipFile, source: str) -> tuple[zipfile.ZipInfo, list[zipfile.ZipInfo]]:
    """The table, and the notes that came with it."""
    files = [member for member in archive.infolist() if not member.filename.endswith("/")]
    members = [member for member in files if not LITTER.search(member.filename)]
    if any(member.filename == "[Content_Types].xml" for member in members):
        raise InputError(f"{source} is an Office file, but no workbook. Save the table as a workbook or as CSV.")
    tables = [member for member in members if not NOTES.search(member.filename)] or members
    if not tables:
        raise InputError(f"{source} is a zip archive with no file in it. Pack the table again.")
    if len(tables) > 1:
        raise InputError(
            f"{source} is a zip archive of {len(tables):,} files: {_listed(tables)}. "
            "Unpack it and give the one that holds the table."
        )
    return tables[0], [member for member in members if member is not tables[0]]


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> Iterator[bytes]:
    if member.flag_bits & zips.ENCRYPTED:
        raise InputError(f"{source} is a zip archive with a password. Unpack it and give the file inside.")
    if member.compress_type not in zips.METHODS:
        raise InputError(f"{source} is a zip archive packed by a method other than deflate. Unpack it first.")
    try:
        yield from zips.blocks(archive, member)
    except UnreadableError:
        raise zips.damaged(source) from None


def _listed(members: list[zipfile.ZipInfo]) -> str:
    return ", ".join(quoted(member.filename) for member in members[:5]) + (", …" if len(members) > 5 else "")
