"""predict: answers a prediction or evaluation request from a cached model.

It takes no lease. Answering twice does no harm, and the API asks again while it waits.
"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sqlalchemy import Executable, Row, bindparam, select, update

from keirin import limits
from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.model.question import Question
from keirin.store import Store
from keirin.store.tables import ModelRow, PredictionRow
from keirin_worker.runtime.slot import Slot

if TYPE_CHECKING:
    from keirin.data.cells.table import Table
    from keirin.data.files.batches import FileBatch
    from keirin.model.evaluation import Evaluation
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
    asked, warnings = json.loads(request.rows or b"{}"), list[str]()
    reading = _Reading(slot, request, asked, _Watch(slot, request.id), warnings)
    if not request.evaluates:
        answer: dict[str, Any] = {"predictions": reading.answers(predictor, Question.of(asked))}
    elif "other" in asked:
        other = _predictor(slot.store, _bundle_of(slot.store, asked["other"]))
        answer = reading.evaluation(predictor).compare(reading.evaluation(other))
    else:
        answer = reading.evaluation(predictor).to_json()
    return answer | ({"warnings": list(dict.fromkeys(warnings))} if warnings else {})


def _bundle_of(store: Store, model_id: str) -> str:
    with store.read() as tx:
        if (model := tx.get(ModelRow, model_id)) is None or model.bundle is None:
            raise InputError(f"Model {model_id} was deleted.")
        return model.bundle


@dataclass(frozen=True)
class _Reading:
    """A request's rows or files, as a model reads them. What there is to say of them is added to `warnings`."""

    slot: Slot
    request: Row[Any]
    asked: dict[str, Any]
    watch: _Watch
    warnings: list[str]

    def answers(self, predictor: "Predictor", question: Question) -> list[dict[str, Any]]:
        if predictor.profile.kind != "table":
            return list(predictor.answers_for_files(self._files(predictor), question))
        table = self._table(predictor)
        most = limits.EXPLAINED_ROWS if question.explain else limits.PREDICTION_ROWS
        _refuse_if_too_many(len(table), most, table.source, "rows")
        return predictor.answers(table, question, on_step=self.watch)

    def evaluation(self, predictor: "Predictor") -> "Evaluation":
        from keirin.model.evaluation import Evaluation

        if predictor.profile.kind == "table":
            evaluation = Evaluation.of_table(predictor, self._table(predictor))
        else:
            evaluation = Evaluation.of_files(predictor, self._files(predictor))
        self.warnings.extend(evaluation.warnings)
        return evaluation

    def _table(self, predictor: "Predictor") -> "Table":
        from keirin.data.reading import read_table, table_from_records

        request, like = self.request, predictor.profile
        if request.upload:
            with self.slot.store.blobs.local(request.upload) as path:
                table = read_table(path, source=request.upload_name, like=like, encoding=self.asked.get("encoding"))
        else:
            table = table_from_records(self.asked["rows"], like=like)
        self.warnings.extend(predictor.warnings(table))
        return table

    def _files(self, predictor: "Predictor") -> Iterator["FileBatch"]:
        from keirin.data.files.batches import FileReader
        from keirin.data.files.listing.sources import Source

        request = self.request
        with self.slot.store.blobs.local(request.upload) as path:
            sent = [Source(path, request.upload_name, is_loose=True)]
            reader = FileReader(sent, predictor.profile, labelled=request.evaluates, on_step=self.watch)
            if not request.evaluates:
                _refuse_if_too_many(reader.n_files, limits.PREDICTION_ROWS, request.upload_name, "files")
            yield from (batch for whole in reader for batch in _watched(whole, self.watch))
        self.warnings.extend(reader.warnings)


def _watched(batch: "FileBatch", watch: _Watch) -> Iterator["FileBatch"]:
    """In smaller batches, since a backbone may take half a minute over one."""
    for start in range(0, len(batch.names), _FILES_PER_BATCH):
        watch()
        rows = slice(start, start + _FILES_PER_BATCH)
        inputs = {key: given.take(rows) for key, given in batch.inputs.items()}
        yield replace(
            batch, names=batch.names[rows], inputs=inputs, labels=None if batch.labels is None else batch.labels[rows]
        )


def _refuse_if_too_many(count: int, most: int, source: str, noun: str) -> None:
    if count > most:
        raise _TooManyRowsError(
            f"{source} has {count:,} {noun}, and one request takes {most:,}. "
            "Send it in parts, or download the model and predict offline."
        )
