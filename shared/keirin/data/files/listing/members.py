"""What folders, zips and tars have in common: members, the bytes that hold them, and the limits on both."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, cast

from keirin.data.files.listing.names import refusal
from keirin.errors import InputError

MIB = 1 << 20
MOST_ENTRIES = 2_000_000
MOST_NAME_BYTES = 256 * MIB
# Deflate packs zeros 1,030 times over, and masks stored as BMP several hundred times.
TIGHTEST_ARCHIVE, ALWAYS_UNPACKED, MOST_UNPACKED = 800, 512 * MIB, 65_536 * MIB
TIGHTEST_MEMBER, SMALL_MEMBER = 200, 64 * MIB

_BOMB = "It may be an archive bomb. If it is not, unpack it and give the folder."
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_SEEKING = threading.Lock()


def read_at(descriptor: int, n_bytes: int, offset: int) -> bytes:
    """`os.pread`, which Windows lacks."""
    if hasattr(os, "pread"):
        return os.pread(descriptor, n_bytes, offset)
    with _SEEKING:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        try:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.read(descriptor, n_bytes)
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)


class CrowdedError(InputError):
    """A source has too many entries."""


class Member(NamedTuple):
    name: str
    size: int
    offset: int = 0  # or, in a zip, its place in the directory


@dataclass(frozen=True)
class Region:
    """A stretch of a file, which any number of threads may read at once."""

    file: Path | int  # a descriptor, for a file that has no name
    start: int
    size: int

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(path, 0, path.stat().st_size)

    def part(self, offset: int, size: int) -> "Region":
        return Region(self.file, self.start + offset, max(0, min(size, self.size - offset)))

    def read(self, offset: int, n_bytes: int) -> bytes:
        if (n_bytes := min(n_bytes, self.size - offset)) <= 0:
            return b""
        if isinstance(self.file, int):
            return read_at(self.file, n_bytes, self.start + offset)
        descriptor = os.open(self.file, _READING)
        try:
            return read_at(descriptor, n_bytes, self.start + offset)
        finally:
            os.close(descriptor)

    def blocks(self) -> Iterator[bytes]:
        return (self.read(offset, MIB) for offset in range(0, self.size, MIB))

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_Window(self), 1 << 14)

    def open_shared(self) -> IO[bytes]:
        """With a position for each thread, since some releases of zipfile seek from wherever another one left off."""
        return cast(IO[bytes], _Window(self))


class _Cursor(threading.local):
    position = 0


class _Window(io.RawIOBase):
    def __init__(self, region: Region) -> None:
        self._region, self._cursor = region, _Cursor()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._cursor.position, self._region.size)[whence]) < 0:
            raise OSError("The position is before the start.")
        self._cursor.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._region.read(self._cursor.position, len(buffer))
        buffer[: len(content)] = content
        self._cursor.position += len(content)
        return len(content)


class Allowance:
    """What one source may unpack to. It is spent by the sizes that are declared, before anything is unpacked."""

    def __init__(self, n_bytes: int, on_step: Callable[[], None] = lambda: None) -> None:
        self.on_step = on_step
        self._limit = max(n_bytes, min(MOST_UNPACKED, max(ALWAYS_UNPACKED, TIGHTEST_ARCHIVE * n_bytes)))
        self._n_entries = self._n_name_bytes = self._n_bytes = 0

    def expect(self, source: str, n_entries: int, n_name_bytes: int = 0) -> None:
        if self._n_entries + n_entries > MOST_ENTRIES or self._n_name_bytes + n_name_bytes > MOST_NAME_BYTES:
            raise CrowdedError(
                f"{source} holds too many files and folders: the limit is {MOST_ENTRIES:,}, with "
                f"{MOST_NAME_BYTES // MIB} MiB of names. Use fewer files."
            )

    def count(self, source: str, name: str) -> None:
        self.expect(source, 1)
        self._n_entries += 1
        self._n_name_bytes += len(name)
        self.on_step()

    def spend(self, source: str, name: str, size: int, *, packed: int) -> None:
        if size > max(SMALL_MEMBER, TIGHTEST_MEMBER * packed):
            problem = f"unpacks to {size // MIB:,} MiB, more than {TIGHTEST_MEMBER} times its packed size"
            raise refusal(source, name, problem, _BOMB)
        self._n_bytes += size
        if self._n_bytes > self._limit:
            problem = f"takes the unpacked size past {self._limit // MIB:,} MiB, the limit for an archive of this size"
            raise refusal(source, name, problem, _BOMB)


def check_ratio(source: str, name: str, size: int, *, packed: int) -> None:
    """For a stream, whose bomb should not have to be unpacked as far as the whole file's allowance."""
    if size > max(ALWAYS_UNPACKED, TIGHTEST_ARCHIVE * packed):
        raise refusal(source, name, f"unpacks to more than {TIGHTEST_ARCHIVE} times its packed size", _BOMB)
