"""gunicorn's threaded worker, made proof against clients that stall."""

import socket
import struct
import time
from contextlib import suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

from keirin import limits

_SECONDS_TO_LINGER = 2


class ThreadedWorker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        # For the request's head, which gunicorn reads only after it has taken any timeout of Python's off the socket.
        with suppress(OSError):
            conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", limits.IDLE_SECONDS, 0))
        if (stays_open := super().handle(conn)) is False:
            _linger(conn.sock)
        return stays_open

    def handle_request(self, req: Any, conn: Any) -> Any:
        conn.sock.settimeout(limits.IDLE_SECONDS)
        try:
            return super().handle_request(req, conn)
        except TimeoutError:  # the client has stopped reading
            return False


def _linger(connection: socket.socket) -> None:
    """Let the client read the answer and close first. gunicorn would wait for that on the thread that accepts."""
    deadline = time.monotonic() + _SECONDS_TO_LINGER
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
        connection.settimeout(_SECONDS_TO_LINGER)
        while connection.recv(2**16) and time.monotonic() < deadline:
            pass
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RD)
