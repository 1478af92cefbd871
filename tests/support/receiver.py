"""A receiver of webhooks on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

HANG = "hang"


@contextmanager
def receiver(*answers, location=None):
    """It gives these statuses in turn, and then 204. `answers` has those to come, and `posts` what it was sent."""
    answers, posts, is_over = list(answers), [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            if (status := answers.pop(0) if answers else 204) == HANG:
                is_over.wait()
                return
            self.send_response(status)
            if location:
                self.send_header("Location", location)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(host=host, url=f"http://{host}/done?from=keirin", posts=posts, answers=answers)
        finally:
            is_over.set()
            server.shutdown()
