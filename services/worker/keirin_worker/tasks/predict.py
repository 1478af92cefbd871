"""predict: answers a prediction or evaluation request from a cached model.

It takes no lease. Answering twice does no harm, and the API asks again while it waits.
"""

import json
import logging
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sqlalchemy import update

from keirin import limits
from keirin.errors import InputError
from keirin.model.bundle import Bundle
from keirin.store import Store
from keirin.store.tables import ModelRow, PredictionRow
from keirin_worker.slot import Slot

if TYPE_CHECKING:
    from keirin.model.predictor import Predictor

log = logging.getLogger(__name__)


class _TooManyRowsError(InputError):
    pass


def predict(slot: Slot, prediction_id: str) -> None:
    with slot.store.read() as tx:
        request = tx.get(PredictionRow, prediction_id)
        model = tx.get(ModelRow, request.model_id) if request else None
    if request is None or model is None or request.status_code is not None:
        return
    try:
        predictor = _predictor(slot.store, model.bundle)
        status, answer = 200, json.dumps(_answer(slot.store, request, predictor), allow_nan=False)
    except InputError as error:
        status, answer = 413 if isinstance(error, _TooManyRowsError) else 422, str(error)
    except OSError as error:
        status, answer = 503, f"The worker cannot use its storage: {error.strerror}. Try again."
    except Exception as error:  # the caller is waiting, and must hear of it now rather than time out
        log.exception("cannot answer %s", prediction_id)
        status, answer = 500, f"The prediction failed: {type(error).__name__}."
    with slot.store.write() as tx:
        answered = {"status_code": status, "answer": answer.encode(errors="replace"), "rows": None}
        tx.execute(update(PredictionRow).where(PredictionRow.id == prediction_id).values(answered))


@lru_cache(maxsize=8)
def _predictor(store: Store, key: str) -> "Predictor":
    # Imported here, so that a stack that is never asked for a prediction does not pay for torch.
    import torch

    from keirin.model.predictor import Predictor

    torch.set_num_threads(1)  # the other cores are training
    with store.blobs.open(key) as file:
        return Predictor(Bundle.unzip(file, "the stored model"))


def _answer(store: Store, request: PredictionRow, predictor: "Predictor") -> dict[str, Any]:
    from keirin.data.reading import read_table, table_from_records

    if request.upload:
        with store.blobs.local(request.upload) as path:
            table = read_table(path, source=request.upload_name, like=predictor.profile)
    else:
        table = table_from_records(json.loads(request.rows or b"")["rows"], like=predictor.profile)
    remarks = {"warnings": warnings} if (warnings := predictor.warnings(table)) else {}
    if request.evaluates:
        return predictor.evaluate(table) | remarks
    if len(table) > limits.PREDICTION_ROWS:
        raise _TooManyRowsError(
            f"{table.source} has {len(table):,} rows, and one request takes {limits.PREDICTION_ROWS:,}. "
            "Send it in parts, or download the model and predict offline."
        )
    return {"predictions": predictor.answers(table), **remarks}
