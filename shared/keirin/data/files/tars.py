"""Reading a tar, plain or compressed, in one pass.

TarFile keeps every member, reads extended headers of any size, and takes a damaged header for the archive's end.
"""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from typing import IO, Literal, cast

from keirin.data.files import names
from keirin.data.files.members import MIB, Allowance, Member, Region, check_ratio
from keirin.errors import InputError

PACKED_FOLDER = tarfile.TarInfo.create_pax_global_header({"comment": "A folder, packed by Keirin"})

_BLOCK = tarfile.BLOCKSIZE
_EXTENSIONS = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE, tarfile.XGLTYPE, b"L", b"K", b"V")
_READ_ERRORS = (EOFError, OSError, zlib.error, lzma.LZMAError)


def is_packed_folder(region: Region) -> bool:
    return region.read(0, len(PACKED_FOLDER)) == PACKED_FOLDER


def form_of(region: Region) -> Literal["plain", "compressed"] | None:
    """None if it is no tar."""
    if _header(region.read(0, _BLOCK)):
        return "plain"
    try:
        with _inflating(region.open()) as stream:
            return "compressed" if _header(stream.read(_BLOCK)) else None
    except _READ_ERRORS:
        return None


def members(region: Region, source: str, allowance: Allowance) -> Iterator[Member]:
    """Of a plain tar."""
    with region.open() as stream:
        for name, size in _headers(stream, source, allowance, packed=region.size):
            offset = stream.tell()
            if offset + size > region.size:
                raise _damaged(source)
            stream.seek(size, io.SEEK_CUR)
            yield Member(name, size, offset)


def spooled_members(region: Region, source: str, allowance: Allowance, spool: IO[bytes]) -> Iterator[Member]:
    """Of a compressed tar, which cannot be read out of order. The offsets are into `spool`."""
    with region.open() as packed, _inflating(packed) as stream:
        for name, size in _headers(stream, source, allowance, packed=region.size):
            allowance.spend(source, name, size, packed=region.size)
            yield Member(name, size, spool.tell())
            for start in range(0, size, MIB):
                spool.write(_read(stream, min(MIB, size - start), source))
                check_ratio(source, name, stream.tell(), packed=packed.tell())
                allowance.on_step()
        try:
            stream.read(MIB)  # the checksum follows the padding
        except _READ_ERRORS:
            raise _damaged(source) from None
    spool.flush()


def _headers(stream: IO[bytes], source: str, allowance: Allowance, *, packed: int) -> Iterator[tuple[str, int]]:
    """Each file's name and size. The caller moves the stream past its content."""
    extended: dict[bytes, bytes] = {}
    n_extensions = 0
    while any(block := _read(stream, _BLOCK, source)):
        if (header := _header(block)) is None:
            raise _damaged(source)
        if header.type in _EXTENSIONS:
            if header.size > MIB or (n_extensions := n_extensions + 1) > 8:
                raise _damaged(source)
            allowance.spend(source, header.name, header.size, packed=packed)
            content = _read(stream, header.size + -header.size % _BLOCK, source)[: header.size]
            if header.type == tarfile.GNUTYPE_LONGNAME:
                extended[b"path"] = content.partition(b"\0")[0]
            elif header.type in (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE):
                extended |= _pax_records(content, source)
            continue
        path = extended.get(b"GNU.sparse.name", extended.get(b"path"))
        name = header.name if path is None else path.decode(errors="surrogateescape")
        allowance.count(source, name)
        if header.isdir():
            names.inner_path(name, source)
        else:
            _check(header, name, extended, source)
            size = _number(extended[b"size"], source) if b"size" in extended else header.size
            yield name, size
            _read(stream, -size % _BLOCK, source)
        extended, n_extensions = {}, 0


def _check(header: tarfile.TarInfo, name: str, extended: dict[bytes, bytes], source: str) -> None:
    if header.issym() or header.islnk():
        raise names.link_refusal(source, name)
    if header.type == tarfile.GNUTYPE_SPARSE or any(key.startswith(b"GNU.sparse.") for key in extended):
        raise names.refusal(source, name, "is a sparse file, which may unpack to any size", "Pack it without --sparse.")
    if not header.isreg():
        raise names.special_refusal(source, name)


def _header(block: bytes) -> tarfile.TarInfo | None:
    try:
        header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return None
    return header if header.size >= 0 else None


def _pax_records(content: bytes, source: str) -> dict[bytes, bytes]:
    """Each is "LENGTH KEY=VALUE" and a line break, and LENGTH counts all of it."""
    records, start = {}, 0
    while start < len(content) and content[start]:
        digits = content[start : start + 20].partition(b" ")[0]
        end = start + _number(digits, source)
        key, equals, value = content[start + len(digits) + 1 : max(start, end - 1)].partition(b"=")
        if not equals:
            raise _damaged(source)
        records[key], start = value, end
    return records


def _number(digits: bytes, source: str) -> int:
    if not digits.isdigit() or len(digits) > 18:
        raise _damaged(source)
    return int(digits)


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
    except _READ_ERRORS:
        raise _damaged(source) from None
    if len(content) < n_bytes:
        raise _damaged(source)
    return content


def _damaged(source: str) -> InputError:
    return InputError(f"{source} is a damaged or truncated tar file. Copy or pack it again.")
