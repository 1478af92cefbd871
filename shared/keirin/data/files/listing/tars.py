"""Reading a tar, plain or compressed, in one pass. tarfile reads the headers, once each is known to be harmless."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Literal, cast

from keirin.data.files.listing import names
from keirin.data.files.listing.members import MIB, Allowance, Member, Region, check_ratio
from keirin.errors import InputError

PACKED_FOLDER = tarfile.TarInfo.create_pax_global_header({"comment": "A folder, packed by Keirin"})

_BLOCK = tarfile.BLOCKSIZE
_PAX = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE, tarfile.XGLTYPE)
_EXTENSIONS = (*_PAX, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
_VOLUME_LABEL = b"V"
_MOST_EXTENSIONS, _MOST_HEADER_BYTES = 8, 2 * MIB  # of one member
_PAX_RECORD, _MANY_DIGITS = re.compile(rb"(\d+) [^=]+="), re.compile(rb"(?<!\d)\d{512}")
_ERRORS = (tarfile.TarError, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError)


def is_packed_folder(region: Region) -> bool:
    return region.read(0, len(PACKED_FOLDER)) == PACKED_FOLDER


def form_of(region: Region) -> Literal["plain", "compressed"] | None:
    """None if it is no tar."""
    for stream in (plain := region.open(), _inflating(region.open())):
        with suppress(*_ERRORS), stream:
            tarfile.TarInfo.frombuf(stream.read(_BLOCK), "utf-8", "surrogateescape")
            return "plain" if stream is plain else "compressed"
    return None


def members(region: Region, source: str, allowance: Allowance) -> Iterator[Member]:
    """Of a plain tar."""
    with region.open() as stream:
        for file in _files(stream, source, allowance, packed=region.size):
            offset = stream.tell()
            if offset + file.size > region.size:
                raise _damaged(source)
            stream.seek(file.size, io.SEEK_CUR)
            yield Member(file.name, file.size, offset)


def spooled_members(region: Region, source: str, allowance: Allowance, spool: IO[bytes]) -> Iterator[Member]:
    """Of a compressed tar, which cannot be read out of order. The offsets are into `spool`."""
    with region.open() as packed, _inflating(packed) as stream:
        for file in _files(stream, source, allowance, packed=region.size):
            allowance.spend(source, file.name, file.size, packed=region.size)
            yield Member(file.name, file.size, spool.tell())
            for start in range(0, file.size, MIB):
                spool.write(_read(stream, min(MIB, file.size - start), source))
                check_ratio(source, file.name, stream.tell(), packed=packed.tell())
                allowance.on_step()
        try:
            stream.read(MIB)  # the checksum follows the padding
        except _ERRORS:
            raise _damaged(source) from None
    spool.flush()


def _files(stream: IO[bytes], source: str, allowance: Allowance, *, packed: int) -> Iterator[tarfile.TarInfo]:
    """The caller moves the stream past each one's content."""
    while header := (headers := _Headers(stream, source)).parse():
        name = header.pax_headers.get("GNU.sparse.name", header.name)
        allowance.count(source, name)
        allowance.spend(source, name, headers.tell() - _BLOCK, packed=packed)
        if header.isdir():
            names.inner_path(name, source)
        elif header.issym() or header.islnk():
            raise names.link_refusal(source, name)
        elif header.issparse() or any(key.startswith("GNU.sparse.") for key in header.pax_headers):
            problem = "is a sparse file, which may unpack to any size"
            raise names.refusal(source, name, problem, "Pack it without --sparse.")
        elif header.isreg():
            yield header
            _read(stream, -header.size % _BLOCK, source)
        elif header.type != _VOLUME_LABEL:
            raise names.special_refusal(source, name)


class _Headers:
    """One member's headers, as a tar of their own: a TarFile keeps all members, and ends silently at a damaged one."""

    def __init__(self, stream: IO[bytes], source: str) -> None:
        self._stream, self._source = stream, source
        self._n_bytes = self._n_extensions = 0
        self._block = self._type = b""

    def parse(self) -> tarfile.TarInfo | None:
        """None at the archive's end, which may follow a global header, as in a packed folder that is empty."""
        try:
            header = next(iter(tarfile.TarFile(fileobj=cast(IO[bytes], self), encoding="utf-8")), None)
        except tarfile.ReadError:
            header = None
        except _ERRORS:
            raise _damaged(self._source) from None
        is_whole = header.size >= 0 if header else self._block == bytes(_BLOCK)
        if not is_whole:
            raise _damaged(self._source)
        return header

    def tell(self) -> int:
        return self._n_bytes

    def read(self, n_bytes: int) -> bytes:
        self._n_bytes += n_bytes
        self._n_extensions += (is_extension := self._type in _EXTENSIONS)
        if n_bytes < 0 or self._n_bytes > _MOST_HEADER_BYTES or self._n_extensions > _MOST_EXTENSIONS:
            raise _damaged(self._source)
        self._block = _read(self._stream, n_bytes, self._source)
        if self._type in _PAX and not _is_sound(self._block):
            raise _damaged(self._source)
        self._type = b"" if is_extension else self._block[156:157]
        return self._block


def _is_sound(pax: bytes) -> bool:
    """Before Python 3.11.10 and 3.12.6, tarfile takes quadratic time on overlapping records and long runs of digits."""
    if _MANY_DIGITS.search(pax):
        return False
    start = 0
    while (record := _PAX_RECORD.match(pax, start)) and record.end() < start + int(record[1]):
        start += int(record[1])
    return pax[start : start + 1] in (b"", b"\0")


def _inflating(stream: IO[bytes]) -> IO[bytes]:
    head = stream.read(6)
    stream.seek(0)
    if head.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    if head.startswith(b"BZh"):
        return bz2.BZ2File(stream)
    return lzma.LZMAFile(stream) if head == b"\xfd7zXZ\0" else stream


def _read(stream: IO[bytes], n_bytes: int, source: str) -> bytes:
    try:
        content = stream.read(n_bytes)
    except _ERRORS:
        raise _damaged(source) from None
    if len(content) < n_bytes:
        raise _damaged(source)
    return content


def _damaged(source: str) -> InputError:
    return InputError(f"{source} is a damaged or truncated tar file. Copy or pack it again.")
