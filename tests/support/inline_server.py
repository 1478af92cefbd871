"""Lets the real client talk to the API and the tasks of this process, so that `fit(server=URL)` starts nothing."""

from contextlib import contextmanager
from functools import partial

import httpx
import pytest

from keirin.runtime import broker
from keirin.settings import Settings
from tests.support.inline import Inline

URL = "http://127.0.0.1:1"  # never connected to


class _Eager(Inline):
    def _send(self, task, subject, caption=None, queue=None):
        if task == broker.PREPARE_DATASET:  # the request is waiting for it, on this very thread
            self.deliver(task, subject)
            return True
        return super()._send(task, subject, caption, queue)


class _Transport(httpx.WSGITransport):
    def __init__(self, inline):
        super().__init__(inline.app)
        self._inline = inline

    def handle_request(self, request):
        self._inline.run()
        return super().handle_request(request)


@contextmanager
def inline_server(home):
    inline = _Eager(Settings(home=home))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEIRIN_TOKEN", inline.http.token)
        patch.setattr(httpx, "Client", partial(httpx.Client, transport=_Transport(inline)))
        yield URL
    inline.store.close()
