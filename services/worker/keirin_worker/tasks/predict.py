"""predict and predict_bulk: answer a prediction or evaluation request from a cached model.

A few rows and their answer travel in the request's row. Anything more is bulk: it has a queue of its own, so that it
holds up no such request, and travels in blobs.

They take no lease. Answering twice does no harm, and the API asks again while it waits.
"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from sqlalchemy import Executable, Row, bindparam, select, update

from keirin.data.files.listing.sources import Source
from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.model.question import Question
from keirin.model.sent_data import NOT_ROWS, Answer, SentData, TooLargeError, refuse_if_too_large
from keirin.store import Store
from keirin.store.database import Transaction, is_unavailable
from keirin.store.tables import ModelRow, PredictionRow
from keirin_worker.runtime.slot import Slot

if TYPE_CHECKING:
    from keirin.model.predictor import Predictor

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TAKEN = 10  # for which a request that a worker is on is left to it

# Built once and run past the session, which would take longer over one row than a model does.
_IS_OPEN = (PredictionRow.id == bindparam("asked")) & PredictionRow.status_code.is_(None)
_REQUEST: Executable = select(PredictionRow, ModelRow.bundle).join(ModelRow).where(_IS_OPEN)
_UPDATE = update(PredictionRow).where(_IS_OPEN)

log = logging.getLogger(__name__)


class _AbandonedError(BaseException):
    """Nobody waits for the answer any more."""


class _Watch:
    """Called at every batch of rows, files or reasons, which may take minutes in all."""

    def __init__(self, slot: Slot, prediction_id: str) -> None:
        self._slot, self._id, self._looked_at = slot, prediction_id, time.monotonic()

    def __call__(self) -> None:
        self._slot.config.watchdog.beat()
        if time.monotonic() - self._looked_at > _SECONDS_BETWEEN_LOOKS:
            self._looked_at = time.monotonic()
            with self._slot.store.write(durable=False) as tx:
                if not _update(tx, self._id, seen_at=tx.now):
                    raise _AbandonedError


def predict(slot: Slot, prediction_id: str) -> None:
    with slot.store.read() as tx:
        if (request := _unless_taken(tx, prediction_id)) is None:
            return
    with _refusing(slot.store, request):
        asked = json.loads(request.rows)
        sent = SentData(asked["rows"], on_step=_Watch(slot, request.id))
        if request.evaluates:
            answer = _evaluation(slot.store, request, sent, asked)
        else:
            answer = sent.predictions(_predictor(slot.store, request.bundle), Question.of(asked))
        _record(slot.store, request, 200, json.dumps(answer, allow_nan=False))


def predict_bulk(slot: Slot, prediction_id: str) -> None:
    store = slot.store
    with store.write(durable=False) as tx:
        tx.execute(select(PredictionRow.id).where(PredictionRow.id == prediction_id).with_for_update())
        if (request := _unless_taken(tx, prediction_id)) is None:
            return
        _update(tx, prediction_id, seen_at=tx.now)
    with _refusing(store, request), TemporaryFile(dir=store.settings.folder("tmp")) as file:
        asked = json.loads(request.rows or b"{}")
        with store.blobs.local(request.upload) as path:
            data = Source(path, request.upload_name, is_loose=True) if request.upload_name else _rows_in(path)
            sent = SentData(data, encoding=asked.get("encoding"), on_step=_Watch(slot, request.id))
            if request.evaluates:
                file.write(json.dumps(_evaluation(store, request, sent, asked), allow_nan=False).encode())
            else:
                sent.write_predictions(_predictor(store, request.bundle), Question.of(asked), file)
        file.write(b"\n")
        file.seek(0)
        _record(store, request, 200, blob=store.blobs.put(file))


def _unless_taken(tx: Transaction, prediction_id: str) -> Row[Any] | None:
    request = tx.connection().execute(_REQUEST, {"asked": prediction_id}).first()
    return None if request is None or (request.seen_at and tx.now - request.seen_at < _SECONDS_TAKEN) else request


@contextmanager
def _refusing(store: Store, request: Row[Any]) -> Iterator[None]:
    """The caller is waiting, and must hear of a failure now rather than time out."""
    try:
        yield
    except _AbandonedError:
        log.info("nobody waits for %s any more", request.id)
    except InputError as error:
        _record(store, request, 413 if isinstance(error, TooLargeError) else 422, str(error))
    except OSError as error:
        _record(store, request, 503, f"The worker cannot use its storage: {error.strerror}. Try again.")
    except Exception as error:
        if is_unavailable(error):
            raise
        if _record(store, request, 500, f"The prediction failed: {type(error).__name__}."):
            log.exception("cannot answer %s", request.id)


def _record(store: Store, request: Row[Any], status: int, text: str = "", *, blob: str | None = None) -> bool:
    with store.write(durable=False) as tx:
        tx.release(request.upload, blob)
        return _update(tx, request.id, status_code=status, answer=text.encode(errors="replace"), rows=None, upload=blob)


def _update(tx: Transaction, prediction_id: str, **columns: Any) -> bool:
    """False if the request is gone, or has its answer."""
    return tx.connection().execute(_UPDATE, {"asked": prediction_id, **columns}).rowcount > 0


def _rows_in(body: Path) -> list[Any]:
    """The API has checked all of a large body but its rows."""
    try:
        rows: list[Any] = json.loads(body.read_bytes())["rows"]
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body cannot be read as JSON: {error}.") from None
    if not all(isinstance(row, dict) for row in rows):
        raise InputError.at("rows", NOT_ROWS)
    refuse_if_too_large(len(rows), 0, Question(), "The request")
    return rows


@lru_cache(maxsize=8)
def _predictor(store: Store, key: str) -> "Predictor":
    # Imported here, so that a stack that is never asked for a prediction does not pay for it.
    from keirin.model.predictor import Predictor

    with store.blobs.open(key) as file:
        predictor = Predictor(Bundle.unzip(file, "the stored model"))
    if torch := sys.modules.get("torch"):  # which only a net loads
        torch.set_num_threads(1)  # the other cores are training
    return predictor


def _evaluation(store: Store, request: Row[Any], sent: SentData, asked: dict[str, Any]) -> Answer:
    predictor = _predictor(store, request.bundle)
    if "other" in asked:
        return sent.comparison(predictor, _predictor(store, _bundle_of(store, asked["other"])))
    return sent.scores(predictor)


def _bundle_of(store: Store, model_id: str) -> str:
    with store.read() as tx:
        if (model := tx.get(ModelRow, model_id)) is None or model.bundle is None:
            raise InputError(f"Model {model_id} was deleted.")
        return model.bundle
