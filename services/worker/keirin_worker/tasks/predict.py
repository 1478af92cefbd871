"""predict: answers a prediction or evaluation request from a cached model.

It takes no lease. Answering twice does no harm, and the API asks again while it waits.
"""

import json
import logging
import sys
import time
from contextlib import nullcontext
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sqlalchemy import Executable, Row, bindparam, select, update

from keirin.data.files.listing.sources import Source
from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.model.question import Question
from keirin.model.sent_data import SentData, TooLargeError
from keirin.store import Store
from keirin.store.tables import ModelRow, PredictionRow
from keirin_worker.runtime.slot import Slot

if TYPE_CHECKING:
    from keirin.model.predictor import Predictor

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TAKEN = 10  # for which a request that a worker is on is left to it

# Built once and run past the session, which would take longer over one row than a model does.
_IS_ASKED = PredictionRow.id == bindparam("asked")
_REQUEST: Executable = (
    select(PredictionRow, ModelRow.bundle).join(ModelRow).where(_IS_ASKED, PredictionRow.status_code.is_(None))
)
_ANSWER = update(PredictionRow).where(_IS_ASKED)

log = logging.getLogger(__name__)


class _AbandonedError(BaseException):
    """Nobody waits for the answer any more."""


class _Watch:
    """Called at every batch of files or reasons, which may take minutes in all."""

    def __init__(self, slot: Slot, prediction_id: str) -> None:
        self._slot, self._id, self._looked_at = slot, prediction_id, time.monotonic()

    def __call__(self) -> None:
        self._slot.config.watchdog.beat()
        if time.monotonic() - self._looked_at > _SECONDS_BETWEEN_LOOKS:
            self._looked_at = time.monotonic()
            with self._slot.store.write() as tx:
                if (row := tx.get(PredictionRow, self._id)) is None or row.status_code is not None:
                    raise _AbandonedError
                row.seen_at = tx.now


def predict(slot: Slot, prediction_id: str) -> None:
    with slot.store.read() as tx:
        request = tx.connection().execute(_REQUEST, {"asked": prediction_id}).first()
        if request is None or (request.seen_at and tx.now - request.seen_at < _SECONDS_TAKEN):
            return
    try:
        predictor = _predictor(slot.store, request.bundle)
        status, answer = 200, json.dumps(_answer(slot, request, predictor), allow_nan=False)
    except _AbandonedError:
        return
    except InputError as error:
        status, answer = 413 if isinstance(error, TooLargeError) else 422, str(error)
    except OSError as error:
        status, answer = 503, f"The worker cannot use its storage: {error.strerror}. Try again."
    except Exception as error:  # the caller is waiting, and must hear of it now rather than time out
        log.exception("cannot answer %s", prediction_id)
        status, answer = 500, f"The prediction failed: {type(error).__name__}."
    with slot.store.write(durable=False) as tx:
        answered = {"status_code": status, "answer": answer.encode(errors="replace"), "rows": None}
        tx.connection().execute(_ANSWER, {"asked": prediction_id, **answered})


@lru_cache(maxsize=8)
def _predictor(store: Store, key: str) -> "Predictor":
    # Imported here, so that a stack that is never asked for a prediction does not pay for it.
    from keirin.model.predictor import Predictor

    with store.blobs.open(key) as file:
        predictor = Predictor(Bundle.unzip(file, "the stored model"))
    if torch := sys.modules.get("torch"):  # which only a net loads
        torch.set_num_threads(1)  # the other cores are training
    return predictor


def _answer(slot: Slot, request: Row[Any], predictor: "Predictor") -> dict[str, Any]:
    asked = json.loads(request.rows or b"{}")
    with slot.store.blobs.local(request.upload) if request.upload else nullcontext() as path:
        data = Source(path, request.upload_name, is_loose=True) if path else asked["rows"]
        sent = SentData(data, encoding=asked.get("encoding"), on_step=_Watch(slot, request.id))
        if not request.evaluates:
            return sent.predictions(predictor, Question.of(asked))
        if "other" in asked:
            return sent.comparison(predictor, _predictor(slot.store, _bundle_of(slot.store, asked["other"])))
        return sent.scores(predictor)


def _bundle_of(store: Store, model_id: str) -> str:
    with store.read() as tx:
        if (model := tx.get(ModelRow, model_id)) is None or model.bundle is None:
            raise InputError(f"Model {model_id} was deleted.")
        return model.bundle
