"""A kombu transport that needs no server: a queue is a folder, and a message is a file in it.

kombu's own filesystem transport lets a reader take a file that is still being written, which loses the
message and kills the worker. Here a message appears by a rename, whole, and goes to whoever unlinks it.
"""

import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

_EVENTS = "celeryev"
_SHORTEST_PAUSE = 0.001
_LONGEST_PAUSE = 0.02


class Channel(virtual.Channel):  # type: ignore[misc]
    do_restore = False  # the sweeper is the only redelivery

    def _folder(self, queue: str) -> Path:
        # Flower reads the events from a queue with a new suffix at each start. Here it is their one reader.
        return Path(self.connection.client.transport_options["folder"], queue.partition(".")[0])

    def _lookup(self, exchange: str, routing_key: str, default: str | None = None) -> Any:
        return [_EVENTS] if exchange == _EVENTS else super()._lookup(exchange, routing_key, default)

    def _messages(self, queue: str) -> list[Path]:
        try:
            return sorted(path for path in self._folder(queue).iterdir() if path.suffix == ".json")
        except FileNotFoundError:
            return []

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        draft = self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}"
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(message))
        draft.rename(draft.with_suffix(".json"))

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

    _busy_at = 0.0

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        """Poll quickly while messages flow, and ever more slowly once they stop."""
        started = time.monotonic()
        while True:
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                now = time.monotonic()
                if timeout is not None and now - started >= timeout:
                    raise TimeoutError from None
                time.sleep(min(max((now - self._busy_at) / 50, _SHORTEST_PAUSE), _LONGEST_PAUSE))
            else:
                self._busy_at = time.monotonic()
                return
