"""The ASGI app. It answers a few rows on the spot, and hands every other request to Flask, on a thread.

That thread and Flask take several times as long as a quick model does. Whatever goes wrong on the spot is handed
on too, so Flask words every error.
"""

import asyncio
import hmac
import time
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import msgspec
from a2wsgi import WSGIMiddleware
from flask import Flask

from keirin import limits
from keirin.data.cells.categories import FEW
from keirin.model.question import Question
from keirin_api.model_server.inference import JSON_LENGTH, VERSION, Inference
from keirin_api.model_server.served_model import ServedModel, as_json

_N_THREADS = 32
_N_PROBE_THREADS = 2
_MOST_BYTES = 1 << 15
_JSON_LENGTH = JSON_LENGTH.lower().encode()
_PLAIN = Question()

Headers = dict[bytes, bytes]
Reply = tuple[bytes, list[tuple[bytes, bytes]]]  # a body and its headers


class _FewRows(msgspec.Struct, forbid_unknown_fields=True):
    rows: Annotated[list[dict[str, str | int | float | bool | None]], msgspec.Meta(max_length=FEW)]
    interval: float | None = None
    threshold: float | None = None


class Front:
    def __init__(self, model: ServedModel, app: Flask, token: str | None) -> None:
        def with_end_of_input(environ: Any, start_response: Any) -> Iterable[bytes]:
            return app(environ | {"wsgi.input_terminated": True}, start_response)  # or a chunked body counts as empty

        self._model, self._flask = model, WSGIMiddleware(with_end_of_input, workers=_N_THREADS)
        self._probes = WSGIMiddleware(with_end_of_input, workers=_N_PROBE_THREADS)  # they wait behind no prediction
        self._bearer = f"Bearer {token}".encode() if token else None
        self._decode = msgspec.json.Decoder(_FewRows).decode
        self._on_the_spot: dict[str, Callable[[bytes, Headers], Reply | None]] = {}
        # No other request is heard meanwhile, and a backbone may take a second over a row.
        if model.manifest.kind == "table" and not model.manifest.has_backbone:
            self._on_the_spot = {
                "/predict": self._predict,
                f"/v2/models/{model.name}/infer": self._infer,
                f"/v2/models/{model.name}/versions/{VERSION}/infer": self._infer,
            }

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        path, started = scope["path"], time.perf_counter()
        if path != "/predict" and not (path.startswith("/v2/") and path.endswith("/infer")):
            if scope["method"] == "POST":
                await self._hand_on(scope, [], receive, send)
            else:
                await self._probes(scope, receive, send)
            return
        received: list[Any] = []
        reply, headers = None, dict(scope["headers"])
        if path in self._on_the_spot and scope["method"] == "POST" and self._is_small_and_allowed(headers):
            while not received or received[-1].get("more_body"):
                received.append(await receive())
            reply = self._attempt(path, b"".join([message.get("body", b"") for message in received]), headers)
        if reply:
            body, listed = reply
            listed.append((b"content-length", b"%d" % len(body)))
            await send({"type": "http.response.start", "status": 200, "headers": listed})
            await send({"type": "http.response.body", "body": body})
        status = 200 if reply else await self._hand_on(scope, received, receive, send)
        self._model.metrics.observe("predict" if path == "/predict" else "infer", status, time.perf_counter() - started)

    def _is_small_and_allowed(self, headers: Headers) -> bool:
        return (
            0 < int(headers.get(b"content-length", 0)) <= _MOST_BYTES
            and not headers.get(b"content-type", b"").lower().startswith(b"multipart/")
            and (not self._bearer or hmac.compare_digest(headers.get(b"authorization", b""), self._bearer))
        )

    def _attempt(self, path: str, body: bytes, headers: Headers) -> Reply | None:
        lock = self._model.lock
        if lock and not lock.acquire(blocking=False):
            return None
        try:
            return self._on_the_spot[path](body, headers)
        except Exception:
            return None
        finally:
            if lock:
                lock.release()

    def _predict(self, body: bytes, _: Headers) -> Reply:
        sent = self._decode(body)
        is_plain = sent.interval is None and sent.threshold is None
        question = _PLAIN if is_plain else Question(interval=sent.interval, threshold=sent.threshold)
        return as_json(self._model.answer(sent.rows, question)) + b"\n", [(b"content-type", b"application/json")]

    def _infer(self, body: bytes, headers: Headers) -> Reply | None:
        inference = Inference(body, headers[_JSON_LENGTH].decode() if _JSON_LENGTH in headers else None)
        if inference.n_rows > FEW or inference.question.explain:
            return None
        content, named = inference.answer(self._model)
        return content, [(name.lower().encode(), value.encode()) for name, value in named.items()]

    async def _hand_on(self, scope: Any, received: list[Any], receive: Any, send: Any) -> int:
        """Flask gets what was `received` first. This returns the status that it answers with."""
        status = 500

        async def receive_again() -> Any:
            async with asyncio.timeout(limits.IDLE_SECONDS):  # or a client that stalls keeps its thread for ever
                return received.pop(0) if received else await receive()

        async def note_and_send(message: Any) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self._flask(scope, receive_again, note_and_send)
        return status
