"""Blobs as files in one folder."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO


class DiskBackend:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, key: str, content: IO[bytes]) -> None:
        # No draft and rename: nobody knows the key until this returns, so nobody can read half a blob.
        try:
            with (self._folder / key).open("xb") as file:
                shutil.copyfileobj(content, file, 2**20)
                file.flush()
                os.fsync(file.fileno())
            self._sync_folder()
        except BaseException:
            self.delete(key)
            raise

    def read(self, key: str) -> bytes:
        return (self._folder / key).read_bytes()

    def open(self, key: str) -> IO[bytes]:
        return (self._folder / key).open("rb")

    def size(self, key: str) -> int:
        return (self._folder / key).stat().st_size

    def forget(self, key: str) -> None:
        """There are no copies."""

    def delete(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)

    def written_at(self, prefix: str) -> Iterator[tuple[str, float]]:
        for path in self._folder.glob(f"{prefix}*"):
            with suppress(FileNotFoundError):
                yield path.name, path.stat().st_mtime

    def _sync_folder(self) -> None:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if command := getattr(fcntl, "F_FULLFSYNC", None):  # on macOS, only this empties the drive's cache
                with suppress(OSError):  # not every file system has it
                    fcntl.fcntl(descriptor, command)
        finally:
            os.close(descriptor)
