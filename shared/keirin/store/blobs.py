"""Blobs: written once under a new key, whole or not at all, and never changed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import unquote, urlsplit

from keirin.errors import InputError
from keirin.settings import Settings
from keirin.store.ids import new_id


class Blobs(Protocol):
    def put(self, content: bytes | IO[bytes]) -> str:
        """Store the content durably, and return its new key."""

    def get(self, key: str) -> bytes:
        """Raises FileNotFoundError if there is no such blob, as `open` and `local` do."""

    def open(self, key: str) -> IO[bytes]: ...

    def local(self, key: str) -> AbstractContextManager[Path]:
        """The blob as a file on this machine, to be read only."""

    def delete(self, key: str) -> None:
        """Deleting what is not there is no error."""


def open_blobs(settings: Settings) -> Blobs:
    if settings.blob_url is None:
        return DiskBlobs(settings.folder("blobs"))
    url = urlsplit(settings.blob_url)
    if url.scheme not in ("", "file") or url.netloc:
        raise InputError("KEIRIN_BLOB_URL must name a folder, such as file:///srv/keirin/blobs.")
    folder = Path(unquote(url.path) if url.scheme else settings.blob_url)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"KEIRIN_BLOB_URL: {folder}: {error.strerror}.") from None
    return DiskBlobs(folder)


class DiskBlobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, content: bytes | IO[bytes]) -> str:
        # No draft and rename: nobody knows the key until this returns, so nobody can read half a blob.
        key = new_id("blob")
        try:
            with (self._folder / key).open("xb") as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    shutil.copyfileobj(content, file, 2**20)
                file.flush()
                os.fsync(file.fileno())
            self._sync_folder()
        except BaseException:
            self.delete(key)
            raise
        return key

    def get(self, key: str) -> bytes:
        return (self._folder / key).read_bytes()

    def open(self, key: str) -> IO[bytes]:
        return (self._folder / key).open("rb")

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        (self._folder / key).stat()
        yield self._folder / key

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            (self._folder / key).unlink()

    def _sync_folder(self) -> None:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
