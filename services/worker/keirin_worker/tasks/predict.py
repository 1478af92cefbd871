"""predict: answers a prediction or evaluation request from a cached model.

It takes no lease. Answering twice does no harm, and the API asks again while it waits.
"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sqlalchemy import Executable, Row, bindparam, select, update

from keirin import limits
from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.store import Store
from keirin.store.tables import ModelRow, PredictionRow
from keirin_worker.runtime.slot import Slot

if TYPE_CHECKING:
    from keirin.data.files.batches import FileBatch
    from keirin.model.predictor import Predictor

_SECONDS_BETWEEN_LOOKS = 0.5
_FILES_PER_BATCH = 32
_SECONDS_TAKEN = 10  # for which a request that a worker is on is left to it

# Built once and run past the session, which would take longer over one row than a model does.
_IS_ASKED = PredictionRow.id == bindparam("asked")
_REQUEST: Executable = (
    select(PredictionRow, ModelRow.bundle).join(ModelRow).where(_IS_ASKED, PredictionRow.status_code.is_(None))
)
_ANSWER = update(PredictionRow).where(_IS_ASKED)

log = logging.getLogger(__name__)


class _TooManyRowsError(InputError):
    pass


class _AbandonedError(BaseException):
    """Nobody waits for the answer any more."""


class _Watch:
    """Called at every batch of files, which may take minutes in all."""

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
        status, answer = 413 if isinstance(error, _TooManyRowsError) else 422, str(error)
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
    if predictor.profile.kind == "table":
        return _answer_for_rows(slot.store, request, predictor)
    from keirin.data.files.batches import FileReader
    from keirin.data.files.listing.sources import Source

    assert request.upload and request.upload_name
    watch = _Watch(slot, request.id)
    with slot.store.blobs.local(request.upload) as path:
        sent = [Source(path, request.upload_name, is_loose=True)]
        reader = FileReader(sent, predictor.profile, labelled=request.evaluates, on_step=watch)
        batches = (batch for whole in reader for batch in _watched(whole, watch))
        if request.evaluates:
            answer = predictor.evaluation(*predictor.scored_files(batches))
        else:
            _refuse_if_too_many(reader.n_files, request.upload_name, "files")
            answer = {"predictions": list(predictor.answers_for_files(batches))}
    return answer | ({"warnings": reader.warnings} if reader.warnings else {})


def _watched(batch: "FileBatch", watch: _Watch) -> Iterator["FileBatch"]:
    """In smaller batches, since a backbone may take half a minute over one."""
    for start in range(0, len(batch.names), _FILES_PER_BATCH):
        watch()
        rows = slice(start, start + _FILES_PER_BATCH)
        inputs = {key: given.take(rows) for key, given in batch.inputs.items()}
        yield replace(
            batch, names=batch.names[rows], inputs=inputs, labels=None if batch.labels is None else batch.labels[rows]
        )


def _answer_for_rows(store: Store, request: Row[Any], predictor: "Predictor") -> dict[str, Any]:
    from keirin.data.reading import read_table, table_from_records

    asked = json.loads(request.rows or b"{}")
    if request.upload:
        with store.blobs.local(request.upload) as path:
            table = read_table(path, source=request.upload_name, like=predictor.profile, encoding=asked.get("encoding"))
    else:
        table = table_from_records(asked["rows"], like=predictor.profile)
    remarks = {"warnings": warnings} if (warnings := predictor.warnings(table)) else {}
    if request.evaluates:
        return predictor.evaluate(table) | remarks
    _refuse_if_too_many(len(table), table.source, "rows")
    return {"predictions": predictor.answers(table), **remarks}


def _refuse_if_too_many(count: int, source: str, noun: str) -> None:
    if count > limits.PREDICTION_ROWS:
        raise _TooManyRowsError(
            f"{source} has {count:,} {noun}, and one request takes {limits.PREDICTION_ROWS:,}. "
            "Send it in parts, or download the model and predict offline."
        )
