"""Reading a zip with zipfile, for sets of files and for tables, after checking what zipfile would take on trust."""

import io
import re
import stat
import struct
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from keirin.data.files.listing import names
from keirin.data.files.listing.members import MIB, Allowance, CrowdedError, Member
from keirin.errors import InputError, UnreadableError

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
METHODS = (ZIP_STORED, ZIP_DEFLATED)  # for any other, zipfile puts no bound on what one read unpacks
ENCRYPTED, _UTF_8 = 1, 1 << 11

_ENTRY = b"PK\x01\x02"
_UTF_8_FLAG = re.compile(rb"(PK\x01\x02.{5}|PK\x03\x04.{3})\x08", re.DOTALL)
_LOCAL_HEADER_BYTES, _END_BYTES = 30, 22
_BYTES_BESIDE_A_NAME = 128  # in the directory, with room for times and owners
_ERRORS = (BadZipFile, zlib.error, EOFError, OSError, OverflowError, ValueError, NotImplementedError)


class _Guarded:
    """zipfile reads the directory in one piece and makes an object of each entry, whatever number the zip states."""

    def __init__(self, file: IO[bytes], source: str, allowance: Allowance) -> None:
        self._file, self._source, self._allowance = file, source, allowance
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.is_listed = self.hides_utf_8 = False

    def read(self, n_bytes: int = -1) -> bytes:
        if not self.is_listed:
            start, n_entries = self.tell(), 0
            for n_seen in range(0, n_bytes, MIB):
                n_entries += self._file.read(min(MIB, n_bytes - n_seen)).count(_ENTRY)
                self._allowance.expect(self._source, n_entries, n_seen - _BYTES_BESIDE_A_NAME * n_entries)
            self.seek(start)
        content = self._file.read(n_bytes)
        if self.hides_utf_8 and (not self.is_listed or n_bytes == _LOCAL_HEADER_BYTES):
            return _UTF_8_FLAG.sub(lambda found: found[1] + b"\0", content)
        return content


def opened(file: IO[bytes], source: str, allowance: Allowance) -> ZipFile:
    """With its entries counted and their names decoded. It needs no closing, and lasts as long as `file`."""
    guarded = _Guarded(file, source, allowance)
    try:
        try:
            archive = ZipFile(cast(IO[bytes], guarded))
        except UnicodeDecodeError:  # bsdtar flags a name as UTF-8 whatever its bytes on disk are
            guarded.hides_utf_8 = True
            archive = ZipFile(cast(IO[bytes], guarded))
        # In a zip that is cut short, zipfile may find the end of a zip that is stored inside it.
        file.seek(-_END_BYTES - len(archive.comment), io.SEEK_END)
        if file.read(4) != SIGNATURES[1] and all(entry.header_offset for entry in archive.infolist()):
            raise BadZipFile
    except CrowdedError:
        raise
    except _ERRORS:
        raise damaged(source) from None
    guarded.is_listed = True
    for entry in archive.infolist():
        entry.filename = names.as_text(_name(entry, "surrogateescape" if guarded.hides_utf_8 else "strict"))
        allowance.count(source, entry.filename)
    return archive


def members(archive: ZipFile, source: str, allowance: Allowance, *, n_bytes: int) -> Iterator[Member]:
    """Each one's offset is its place in the directory. `n_bytes` is the zip's size."""
    for place, entry in enumerate(archive.infolist()):
        name, mode = entry.filename, entry.external_attr >> 16
        if is_folder(entry):
            names.inner_path(name.lstrip("/"), source)  # some tools list the root as "/"
            continue
        if stat.S_ISLNK(mode):
            raise names.link_refusal(source, name)
        if stat.S_IFMT(mode) in (stat.S_IFCHR, stat.S_IFBLK, stat.S_IFIFO, stat.S_IFSOCK):
            raise names.special_refusal(source, name)
        if entry.flag_bits & ENCRYPTED:
            raise names.refusal(source, name, "has a password", "Unpack the zip and give the folder.")
        allowance.spend(source, name, entry.file_size, packed=entry.compress_size)
        if entry.compress_type not in METHODS:
            problem = "is packed by a method other than deflate"
            raise names.refusal(source, name, problem, "Unpack the zip and give the folder.")
        if not 0 <= entry.header_offset <= n_bytes - entry.compress_size:
            raise damaged(source)
        yield Member(name, entry.file_size, place)
    files = sorted((entry for entry in archive.infolist() if not is_folder(entry)), key=lambda file: file.header_offset)
    for first, second in pairwise(files):
        if first.header_offset + _LOCAL_HEADER_BYTES + first.compress_size > second.header_offset:
            problem = "shares its bytes with another member, as in an archive bomb"
            raise names.refusal(source, second.filename, problem, "Pack the files again.")


def blocks(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    """Never more than the declared size. A member of one block has its checksum checked before it is given."""
    n_left = entry.file_size
    try:
        with archive.open(entry) as file:
            while block := file.read(MIB):
                n_left -= len(block)
                yield block
        if n_left:
            raise BadZipFile
    except _ERRORS:
        raise UnreadableError("is damaged inside the zip") from None


def is_folder(entry: ZipInfo) -> bool:
    return entry.filename.endswith(("/", "\\")) or stat.S_ISDIR(entry.external_attr >> 16)


def damaged(source: str) -> InputError:
    return InputError(f"{source} is a damaged or truncated zip file. Copy or pack it again.")


def _name(entry: ZipInfo, errors: str) -> str:
    """macOS and many Linux tools write UTF-8 without saying so. Windows tools add it in a field of its own."""
    raw = entry.orig_filename.encode("utf-8" if entry.flag_bits & _UTF_8 else "cp437")
    # zipfile reads that field only from Python 3.12 on. It holds its length, a version and the raw name's checksum.
    before, found, after = entry.extra.partition(struct.pack("<BI", 1, zlib.crc32(raw)))
    if found and before[-4:-2] == b"up" and (spelled := after[: int.from_bytes(before[-2:], "little") - len(found)]):
        return spelled.decode(errors="surrogateescape")
    try:
        return raw.decode(errors=errors)
    except UnicodeDecodeError:
        return entry.orig_filename
