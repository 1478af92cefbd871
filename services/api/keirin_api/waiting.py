"""Waits for a worker's answer to reach the tables."""

import selectors
import socket
import time
from collections.abc import Iterator

from flask import request


def polls(seconds: float) -> Iterator[float]:
    """Yield the time waited so far: often at first, since most answers are quick, and then ever less often."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds:
        yield waited
        time.sleep(min(max(waited / 10, 0.001), 0.1))


def has_caller_left() -> bool:
    """Once the whole request has been read, a connection that is readable and empty has been closed."""
    if (connection := request.environ.get("gunicorn.socket")) is None:
        return False
    with selectors.PollSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        try:
            return bool(selector.select(0)) and not connection.recv(1, socket.MSG_PEEK)
        except OSError:
            return True
