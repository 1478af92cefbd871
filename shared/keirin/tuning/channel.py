"""Messages between a slot and the process of a user's code. Each is JSON and some bytes, and nothing is unpickled."""

import json
from multiprocessing.connection import Connection
from typing import Any

Message = dict[str, Any]

_PIECE = 2**20  # a Connection is slow to receive one large message


def send(connection: Connection, message: Message, content: bytes = b"") -> None:
    starts = range(0, len(content), _PIECE)
    connection.send_bytes(json.dumps([message, len(starts)]).encode())
    for start in starts:
        connection.send_bytes(memoryview(content)[start : start + _PIECE])


def receive(connection: Connection) -> tuple[Message, bytes]:
    message, n_pieces = json.loads(connection.recv_bytes())
    return message, b"".join([connection.recv_bytes() for _ in range(n_pieces)])
