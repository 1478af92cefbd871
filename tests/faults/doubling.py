"""Has Redis deliver every message twice, by watching what is pushed onto a queue and pushing it again."""

import ast
import base64
import json
import re
import socket
import threading
from contextlib import contextmanager

import redis

_PUSH = re.compile(rb'\] "[LR]PUSH" ("[^"]*") (".*")\r\n')


@contextmanager
def doubled(server):
    """Yield a list that gains each message's task and subject as it is doubled."""
    messages, seen = [], set()

    def double(lines):
        with redis.Redis.from_url(server.url) as client:
            for push in filter(None, map(_PUSH.search, lines)):
                queue, message = (ast.literal_eval(f"b{quoted.decode()}") for quoted in push.groups())
                if message not in seen:  # else it is the copy
                    seen.add(message)
                    client.lpush(queue, message)
                    messages.append(_gist(json.loads(message)))

    # A bare socket, since redis-py does not undo all of MONITOR's escapes.
    with socket.create_connection((server.host, server.port)) as monitor, monitor.makefile("rb") as lines:
        monitor.sendall(b"MONITOR\r\n")
        assert lines.readline() == b"+OK\r\n"
        thread = threading.Thread(target=double, args=(lines,), daemon=True)
        thread.start()
        try:
            yield messages
        finally:
            monitor.shutdown(socket.SHUT_RDWR)
            thread.join()


def _gist(message):
    (subject,), *_ = json.loads(base64.b64decode(message["body"]))
    return message["headers"]["task"], subject
