"""Bounds what each owner has under way in one API process, so that others find threads and memory left.

A request waits for a place in its owner's lane, before any of its body is read. Only past a far higher count is it
refused. So an owner who sends too much at once, or stalls, holds up nobody but themselves.
"""

import threading
import weakref
from collections import Counter
from contextlib import ExitStack

from flask import Flask, Response, current_app, g, request
from werkzeug.exceptions import TooManyRequests
from werkzeug.wsgi import ClosingIterator

from keirin import limits
from keirin_api.parsing import LARGE_JSON_BYTES, MULTIPART

_LANES = {"uploads": 16, "large JSON": 2, "others": 32}
_PLACE, _LANE = "keirin.place", "keirin.lane"  # in a request's environ


class Places:
    """So many for each owner, and so many for all."""

    def __init__(self, noun: str, of_owner: int, of_all: int) -> None:
        self._noun, self._of_owner, self._of_all = noun, of_owner, of_all
        self._taken, self._lock = Counter[str](), threading.Lock()

    def taken_by(self, owner: str) -> int:
        return self._taken[owner]

    def take(self, owner: str) -> None:
        with self._lock:
            if self._taken[owner] >= self._of_owner:
                raise TooManyRequests(f"{self._of_owner} of your {self._noun} are open already.", retry_after=2)
            if self._taken.total() >= self._of_all:
                raise TooManyRequests(f"This server has {self._of_all} {self._noun} open already.", retry_after=2)
            self._taken[owner] += 1

    def give_back(self, owner: str) -> None:
        with self._lock:
            self._taken[owner] -= 1


class _Admission:
    def __init__(self) -> None:
        self.streams = Places("event streams", limits.EVENT_STREAMS, limits.ALL_EVENT_STREAMS)
        self.requests = Places("requests", limits.REQUESTS, limits.ALL_REQUESTS)
        self._lanes: dict[tuple[str, str], threading.Semaphore] = {}

    def lane(self, owner: str, name: str) -> threading.Semaphore:
        return self._lanes.setdefault((owner, name), threading.Semaphore(_LANES[name]))


def install(app: Flask) -> None:
    """After whatever finds the owner."""
    admission = app.extensions["admission"] = _Admission()

    @app.before_request
    def admit() -> None:
        if "owner" in g:
            place, lane = request.environ[_PLACE], request.environ[_LANE] = ExitStack(), ExitStack()
            admission.requests.take(g.owner)
            place.callback(admission.requests.give_back, g.owner)
            lane.enter_context(admission.lane(g.owner, _lane()))

    @app.after_request
    def count_until_sent(response: Response) -> Response:
        """A download holds its thread for as long as its client takes to read it."""
        if response.is_streamed and _PLACE in request.environ:
            give_back = request.environ.pop(_PLACE).close
            response.response = ClosingIterator(response.response, give_back)  # type: ignore[arg-type]
            weakref.finalize(response.response, give_back)  # in case nobody closes it
        return response

    @app.teardown_request
    def leave(_: BaseException | None) -> None:
        for key in (_LANE, _PLACE):
            request.environ.pop(key, ExitStack()).close()


def _lane() -> str:
    if request.mimetype == MULTIPART:
        return "uploads"
    is_unsized = "chunked" in request.headers.get("Transfer-Encoding", "").lower()
    return "large JSON" if is_unsized or (request.content_length or 0) > LARGE_JSON_BYTES else "others"


def event_streams() -> Places:
    """They outlast their request, and so are counted apart."""
    streams: Places = current_app.extensions["admission"].streams
    return streams
