"""Passes TCP connections on to a port of this machine, until the test cuts them."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target)) as far:
            other = {self.request: far, far: self.request}
            while not self.server.is_cut:
                for end in select.select(list(other), [], [], 0.02)[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other[end].sendall(data)


@contextmanager
def relay_to(url):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as relay:
        relay.target, relay.is_cut = int(url.rpartition(":")[2]), False
        relay.url = f"http://127.0.0.1:{relay.server_address[1]}"
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.is_cut = True
            relay.shutdown()
