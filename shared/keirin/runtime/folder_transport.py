"""A kombu transport that needs no server: a queue is a folder, and a message is a file in it.

kombu's own filesystem transport lets a reader take a file that is still being written, which loses the
message and kills the worker. Here a message appears by a rename, whole, and goes to whoever unlinks it.
A byte in the folder's named pipe then wakes a reader. They also look unasked, so nothing depends on that.
"""

import os
import selectors
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

_EVENTS = "celeryev"
_BELL = "bell"
_SECONDS_BETWEEN_LOOKS = 0.02


def _folder(transport: Any, queue: str) -> Path:
    # Flower reads the events from a queue with a new suffix at each start. Here it is their one reader.
    return Path(transport.client.transport_options["folder"], queue.partition(".")[0])


class Channel(virtual.Channel):  # type: ignore[misc]
    do_restore = False  # the sweeper is the only redelivery

    def _lookup(self, exchange: str, routing_key: str, default: str | None = None) -> Any:
        return [_EVENTS] if exchange == _EVENTS else super()._lookup(exchange, routing_key, default)

    def _messages(self, queue: str) -> list[Path]:
        try:
            return sorted(path for path in _folder(self.connection, queue).iterdir() if path.suffix == ".json")
        except FileNotFoundError:
            return []

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        draft = _folder(self.connection, queue) / f"{time.time_ns()}-{uuid.uuid4().hex}"
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(message))
        draft.rename(draft.with_suffix(".json"))
        # It fails if nobody listens, or if the pipe is full of earlier rings.
        with suppress(OSError), FileIO(os.open(draft.with_name(_BELL), os.O_WRONLY | os.O_NONBLOCK), "w") as bell:
            bell.write(b".")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in self._messages(queue):
            try:
                content = path.read_bytes()
                path.unlink()
                return json.loads(content)
            except (FileNotFoundError, ValueError):  # another worker was quicker, or a power cut emptied it
                continue
        raise Empty

    def _get_many(self, queues: Iterable[str], timeout: float | None = None) -> None:
        for queue in queues:
            try:
                message = self._get(queue)
            except Empty:
                continue
            self.connection._deliver(message, queue)
            return
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "folders"
    implements = virtual.Transport.implements.extend(exchange_type=frozenset(["direct"]))

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._bells = selectors.PollSelector()
        self._heard: set[str] = set()  # the queues

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        started = time.monotonic()
        while True:
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if timeout is not None and time.monotonic() - started >= timeout:
                    raise TimeoutError from None
                self._wait()
            else:
                return

    def close_connection(self, connection: Any) -> None:
        for descriptor in list(self._bells.get_map()):
            os.close(self._bells.unregister(descriptor).fd)
        self._heard.clear()
        super().close_connection(connection)

    def _wait(self) -> None:
        for queue in self._callbacks.keys() - self._heard:
            self._heard.add(queue)
            path = _folder(self, queue) / _BELL
            with suppress(OSError):  # some file systems have no named pipes
                path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    os.mkfifo(path)
                if path.is_fifo():
                    self._bells.register(os.open(path, os.O_RDWR | os.O_NONBLOCK), selectors.EVENT_READ)
        for key, _ in self._bells.select(_SECONDS_BETWEEN_LOOKS):
            with suppress(BlockingIOError):  # another reader was quicker
                os.read(key.fd, 1)
