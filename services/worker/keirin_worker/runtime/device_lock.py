"""Lets the slots of a device work side by side, and gives all of it to one whose work does not fit otherwise."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_SECONDS_BETWEEN_TRIES = 0.02


class DeviceLock:
    """`on_wait` is called while it is waited for, and may raise."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: IO[bytes] | None = None

    @contextmanager
    def shared(self, on_wait: Callable[[], None]) -> Iterator[None]:
        with self._path.open("a+b") as self._held:
            self._take(fcntl.LOCK_SH, on_wait)
            yield

    def make_exclusive(self, on_wait: Callable[[], None]) -> None:
        """Within `shared`, and until its end."""
        assert self._held
        fcntl.flock(self._held, fcntl.LOCK_UN)  # or two that both want it would wait for each other
        self._take(fcntl.LOCK_EX, on_wait)

    def _take(self, mode: int, on_wait: Callable[[], None]) -> None:
        assert self._held
        # Whoever waits holds the gate, so that a stream of short tasks cannot keep it waiting for good.
        with self._path.with_suffix(".gate").open("ab") as gate:
            _lock(gate, fcntl.LOCK_EX, on_wait)
            _lock(self._held, mode, on_wait)


def _lock(file: IO[bytes], mode: int, on_wait: Callable[[], None]) -> None:
    while True:
        try:
            return fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            time.sleep(_SECONDS_BETWEEN_TRIES)
