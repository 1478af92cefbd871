"""HTTP as the client speaks it: the token, problem documents as errors, and event streams that reconnect."""

import json
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx

from keirin.errors import InputError, ServerError, quoted

_BAD_INPUT = (400, 413, 415, 422)
_PASSING = (None, 429, 502, 503, 504)
_SECONDS_TO_RECONNECT = 120

T = TypeVar("T")


class Connection:
    def __init__(self, url: str, token: str) -> None:
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise InputError(f"{quoted(url)} is not a server's URL. Write it like http://127.0.0.1:8470.")
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token holds characters that no token has. Copy it again.")
        self.url = str(base).rstrip("/")
        self.check: Callable[[], None] = lambda: None  # raises once there is no point in waiting
        is_local = base.host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(180, connect=10),
            trust_env=not is_local,  # a proxy cannot reach our loopback
            # A context that trusts nobody, where none is needed: loading certificates takes a twentieth of a second.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_local and base.scheme == "http" else True,
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._stream(method, path, **options) as response:
            response.read()
        return response

    def json(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        try:
            document: dict[str, Any] = self.request(method, path, **options).json()
        except json.JSONDecodeError:
            raise ServerError(f"{self.url} did not answer as a Keirin server does.") from None
        return document

    def events(self, path: str, *, after: int, follow: bool) -> Iterator[dict[str, Any]]:
        """A stream of server-sent events, picked up again where it breaks."""
        query = {} if follow else {"follow": "false"}
        broken_at = None
        while True:
            try:
                headers = {"Last-Event-ID": str(after)}
                with self._stream("GET", path, params=query, headers=headers, timeout=30) as stream:
                    broken_at = None
                    for event in self._parse(stream.iter_lines()):
                        after = event["id"]
                        yield event
                return
            except ServerError as error:
                _pause_unless_final(error, broken_at := broken_at or time.monotonic())

    def _parse(self, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        fields: dict[str, str] = {}
        for line in lines:
            self.check()
            if line:
                name, _, value = line.partition(":")
                fields[name] = value.removeprefix(" ")
            elif "data" in fields:
                data = json.loads(fields.pop("data"))
                yield {"id": int(fields["id"]), "event": fields["event"], "data": data, "time": fields.get("time")}

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            time.sleep(0.1)  # a service that is dying closes its socket before it can be seen to be dead
            self.check()
            cause = re.sub(r"^\[Errno -?\d+\] ", "", str(error)).rstrip(".") or type(error).__name__
            advice = " Is it running, and is that its URL?" if isinstance(error, httpx.ConnectError) else ""
            raise ServerError(f"Cannot reach Keirin at {self.url}: {cause}.{advice}") from None


def patiently(ask: Callable[[], T]) -> T:
    """For a request that changes nothing, in the middle of a wait that should outlast a restart of the server."""
    started = time.monotonic()
    while True:
        try:
            return ask()
        except ServerError as error:
            _pause_unless_final(error, started)


def _pause_unless_final(error: ServerError, broken_at: float) -> None:
    if error.status not in _PASSING or time.monotonic() - broken_at > _SECONDS_TO_RECONNECT:
        raise error
    time.sleep(0.5)


def _refusal(response: httpx.Response) -> Exception:
    try:
        problem = json.loads(response.read())
        detail = problem["detail"]
    except (ValueError, KeyError, TypeError):
        problem, detail = {}, f"{response.url} answered {response.status_code} {response.reason_phrase}."
    if response.status_code in _BAD_INPUT:
        return InputError(detail, fields=problem.get("errors"))
    return ServerError(detail, status=response.status_code)
