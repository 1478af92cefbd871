"""Blobs: written once under a new key, never changed, and checked when they are read.

A key holds the store's id, so that a store never collects another's blobs, and the content's CRC-32.
"""

import io
import logging
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import unquote, urlsplit

from keirin.errors import InputError, KeirinError
from keirin.settings import Settings
from keirin.store.blobs.disk import DiskBackend
from keirin.store.ids import new_id

_SIZES_KEPT = 50_000

log = logging.getLogger(__name__)


class LostBlobError(KeirinError):
    """A blob is missing or damaged. Unlike storage that is full or away, an OSError, this does not pass."""


class Backend(Protocol):
    """Where blobs lie. Trouble is an OSError, and a key that is not there a FileNotFoundError."""

    def write(self, key: str, content: IO[bytes]) -> None:
        """Return only once the content would outlast a power cut."""

    def read(self, key: str) -> bytes: ...

    def open(self, key: str) -> IO[bytes]:
        """A file on this machine, whose `name` is its path for as long as it is open."""

    def size(self, key: str) -> int: ...

    def forget(self, key: str) -> None:
        """Drop any copy that `open` has kept."""

    def delete(self, key: str) -> None:
        """Deleting what is not there is no error."""

    def written_at(self, prefix: str) -> Iterator[tuple[str, float]]:
        """Each key with this prefix, and when it was written."""


class Blobs:
    def __init__(self, settings: Settings, *, store_id: str) -> None:
        self._backend, self._prefix = _backend(settings), f"{store_id}-"
        self._size = lru_cache(_SIZES_KEPT)(self._backend.size)  # a blob never changes

    def put(self, content: bytes | IO[bytes]) -> str:
        """Store the content durably, and return its new key. A file must be at its start."""
        key = f"{self._prefix}{new_id('blob')}-{_checksum(content)}"
        self._backend.write(key, io.BytesIO(content) if isinstance(content, bytes) else content)
        return key

    def get(self, key: str) -> bytes:
        """Past any cache: for what is read once, such as a checkpoint."""
        with _found(key):
            content = self._backend.read(key)
        _check(key, content)
        return content

    def get_unless_lost(self, key: str | None) -> bytes | None:
        """For what a worker can make again."""
        try:
            return self.get(key) if key else None
        except LostBlobError as error:
            log.warning("training again what was lost: %s", error)
            return None

    def open(self, key: str) -> IO[bytes]:
        try:
            return self._open(key)
        except LostBlobError:
            self._backend.forget(key)  # it may be only the local copy that is damaged
            return self._open(key)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        """The blob as a file on this machine, to be read only."""
        with self.open(key) as file:
            yield Path(file.name)

    def size(self, key: str) -> int:
        """In bytes. 0 if it has been deleted meanwhile."""
        try:
            return self._size(key)
        except FileNotFoundError:
            return 0

    def delete(self, key: str) -> None:
        self._backend.delete(key)

    def older_than(self, seconds: float) -> list[str]:
        before = time.time() - seconds
        return [key for key, at in self._backend.written_at(self._prefix) if at < before]

    def _open(self, key: str) -> IO[bytes]:
        with _found(key), ExitStack() as unless_whole:
            file = unless_whole.enter_context(self._backend.open(key))
            _check(key, file)
            unless_whole.pop_all()
        return file


def _check(key: str, content: bytes | IO[bytes]) -> None:
    if not key.endswith(_checksum(content)):
        raise LostBlobError(f"the stored file {key} is damaged")


@contextmanager
def _found(key: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise LostBlobError(
            f"the stored file {key} is missing; do all services have the same KEIRIN_BLOB_URL?"
        ) from None


def _checksum(content: bytes | IO[bytes]) -> str:
    if isinstance(content, bytes):
        return f"{zlib.crc32(content):08x}"
    crc = 0
    while block := content.read(2**20):
        crc = zlib.crc32(block, crc)
    content.seek(0)
    return f"{crc:08x}"


def _backend(settings: Settings) -> Backend:
    if settings.blob_url is None:
        return DiskBackend(settings.folder("blobs"))
    url = urlsplit(settings.blob_url)
    if url.scheme == "s3" and url.netloc:
        try:
            from keirin.store.blobs.s3 import S3Backend
        except ImportError:
            raise InputError("Blobs on S3 need boto3: install Keirin with the `s3` extra.") from None
        return S3Backend(settings, bucket=url.netloc, folder=url.path.strip("/"))
    if url.scheme not in ("", "file") or url.netloc:
        raise InputError("KEIRIN_BLOB_URL must be s3://BUCKET/FOLDER or a folder, such as file:///srv/keirin/blobs.")
    folder = Path(unquote(url.path) if url.scheme else settings.blob_url)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"KEIRIN_BLOB_URL: {folder}: {error.strerror}.") from None
    return DiskBackend(folder)
