"""Local copies of remote blobs, shared by a machine's processes and bounded in size.

The least recently used go first. A file in use carries a shared lock, which keeps it and dies with its holder.
NFS gives a shared lock only on a file that is open for reading, and an exclusive one only if it is for writing.
"""

import fcntl
import os
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO


class Cache:
    def __init__(self, folder: Path, *, most_bytes: float) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def open(self, key: str, *, size: Callable[[], int], fetch: Callable[[IO[bytes]], None]) -> IO[bytes]:
        """A file that is larger than the whole cache is kept only until the next one is needed."""
        path = self._folder / key
        while (file := _pinned(path)) is None:
            self._make_room(size())
            draft_path = path.with_name(f"draft-{uuid.uuid4().hex}")
            with draft_path.open("x+b") as draft, ExitStack() as cleanup:
                cleanup.callback(draft_path.unlink, missing_ok=True)
                fcntl.flock(draft, fcntl.LOCK_SH)
                fetch(draft)
                draft.flush()
                with suppress(FileExistsError, FileNotFoundError):  # another process fetched it, or made room
                    os.link(draft_path, path)
                if file := _pinned(path):
                    break
        return file

    def drop(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)

    def _make_room(self, n_bytes: int) -> None:
        entries = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        excess = n_bytes + sum(size for _, size, _ in entries) - self._most_bytes
        for _, size, path in sorted(entries):
            if excess <= 0:
                return
            with suppress(FileNotFoundError, BlockingIOError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
                excess -= size


def _pinned(path: Path) -> IO[bytes] | None:
    with suppress(FileNotFoundError), ExitStack() as unless_kept:
        file = unless_kept.enter_context(path.open("rb"))
        fcntl.flock(file, fcntl.LOCK_SH)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            os.utime(path, (time.time(),) * 2)  # the file system's own clock is too coarse to order uses
            unless_kept.pop_all()
            return file
    return None
