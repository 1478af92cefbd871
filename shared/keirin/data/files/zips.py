"""Reading a zip as its specification (PKWARE's APPNOTE) lays it out.

zipfile holds the whole directory as objects before any limit can be checked, and lets one thread read at a time.
"""

import stat
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from keirin.data.files import names
from keirin.data.files.members import MIB, Allowance, Member, Region, UnreadableError
from keirin.errors import InputError

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
LOCAL_HEADER = struct.Struct("<4s22xHH")

_END = struct.Struct("<4s4xHHII")
_END_64 = struct.Struct("<4s20xQQQQ20x")  # and the locator that follows it
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH4xII")
_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _UTF_8 = 1, 1 << 11
_SIZES_64, _UNICODE_PATH = 1, 0x7075
_DAMAGED = "is damaged inside the zip"


class Entry(NamedTuple):
    member: Member
    flags: int
    attributes: int

    @property
    def is_folder(self) -> bool:
        return self.member.name.endswith(("/", "\\")) or stat.S_ISDIR(self.attributes >> 16)


def members(region: Region, source: str, allowance: Allowance) -> Iterator[Member]:
    for entry in entries(region, source, allowance):
        member, mode = entry.member, entry.attributes >> 16
        if entry.is_folder:
            names.inner_path(member.name.lstrip("/"), source)  # some tools list the root as "/"
            continue
        if stat.S_ISLNK(mode):
            raise names.link_refusal(source, member.name)
        if stat.S_IFMT(mode) in (stat.S_IFCHR, stat.S_IFBLK, stat.S_IFIFO, stat.S_IFSOCK):
            raise names.special_refusal(source, member.name)
        if entry.flags & _ENCRYPTED:
            raise names.refusal(source, member.name, "has a password", "Unpack the zip and give the folder.")
        allowance.spend(source, member.name, member.size, packed=member.packed)
        if member.method not in (_STORED, _DEFLATED):
            problem = "is packed by a method other than deflate"
            raise names.refusal(source, member.name, problem, "Unpack the zip and give the folder.")
        if member.offset + member.packed > region.size:
            raise _damaged(source)
        yield member


def entries(region: Region, source: str, allowance: Allowance) -> Iterator[Entry]:
    """The central directory, with nothing checked but its length."""
    try:
        n_entries, directory = _directory(region)
        allowance.expect(source, n_entries)
        with directory.open() as stream:
            while header := stream.read(_ENTRY.size):
                signature, flags, method, crc, packed, size, *lengths, attributes, offset = _ENTRY.unpack(header)
                if signature != b"PK\x01\x02":
                    raise _damaged(source)
                raw_name, extra, _ = map(stream.read, lengths)
                fields = _extra_fields(extra)
                wide = (value for (value,) in struct.iter_unpack("<Q", _whole_words(fields.get(_SIZES_64, b""))))
                size, packed, offset = (next(wide, n) if n == 0xFFFFFFFF else n for n in (size, packed, offset))
                name = _name(raw_name, flags, fields.get(_UNICODE_PATH, b""))
                allowance.count(source, name)
                yield Entry(Member(name, size, offset, packed, crc, method), flags, attributes)
    except struct.error:
        raise _damaged(source) from None


def blocks(region: Region, member: Member) -> Iterator[bytes]:
    """Never more than the declared size. A member of one block is checked before it is given."""
    header = region.read(member.offset, LOCAL_HEADER.size)
    if len(header) < LOCAL_HEADER.size or not header.startswith(SIGNATURES[0]):
        raise UnreadableError(_DAMAGED)
    _, n_name, n_extra = LOCAL_HEADER.unpack(header)
    packed = region.part(member.offset + LOCAL_HEADER.size + n_name + n_extra, member.packed).blocks()
    n_left, crc = member.size, 0
    for block in packed if member.method == _STORED else _inflated(packed):
        n_left, crc = n_left - len(block), zlib.crc32(block, crc)
        if n_left < 0 or (n_left == 0 and crc != member.crc):
            raise UnreadableError(_DAMAGED)
        yield block
    if n_left:
        raise UnreadableError(_DAMAGED)


def _inflated(packed: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        for rest in packed:
            while not inflater.eof and (block := inflater.decompress(rest, MIB)):
                yield block
                rest = inflater.unconsumed_tail
    except zlib.error:
        raise UnreadableError(_DAMAGED) from None


def _directory(region: Region) -> tuple[int, Region]:
    """Its number of entries, which some tools let wrap around at 65,536, and where it lies."""
    tail = region.read(max(0, region.size - (1 << 17)), 1 << 17)
    end = tail.rfind(SIGNATURES[1], 0, max(0, len(tail) - 18))
    if end < 0:
        raise struct.error
    _, _, n_entries, size, offset = _END.unpack_from(tail, end)
    if end >= _END_64.size and tail.startswith(b"PK\x06\x06", end - _END_64.size):
        _, _, n_entries, size, offset = _END_64.unpack_from(tail, end - _END_64.size)
    if offset + size > region.size:
        raise struct.error
    return n_entries, region.part(offset, size)


def _extra_fields(extra: bytes) -> dict[int, bytes]:
    fields, start = {}, 0
    while start + 4 <= len(extra):
        kind, length = struct.unpack_from("<HH", extra, start)
        fields[kind] = extra[start + 4 : start + 4 + length]
        start += 4 + length
    return fields


def _whole_words(field: bytes) -> bytes:
    return field[: len(field) // 8 * 8]


def _name(raw: bytes, flags: int, unicode_path: bytes) -> str:
    """macOS and many Linux tools write UTF-8 without saying so."""
    if unicode_path[5:] and unicode_path[1:5] == zlib.crc32(raw).to_bytes(4, "little"):
        raw, flags = unicode_path[5:], _UTF_8
    try:
        return raw.decode(errors="surrogateescape" if flags & _UTF_8 else "strict")
    except UnicodeDecodeError:
        return raw.decode("cp437")


def _damaged(source: str) -> InputError:
    return InputError(f"{source} is a damaged or truncated zip file. Copy or pack it again.")
