"""/v1/models/{id}/predict, /evaluate and /compare: the request waits in the tables for a predict worker's answer.

So the API needs no torch, and Celery no result backend.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

from flask import Response, request, send_file
from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.exc import IntegrityError
from werkzeug.exceptions import ClientDisconnected, ServiceUnavailable, default_exceptions

from keirin import limits
from keirin.errors import NotFoundError
from keirin.model.manifest import Manifest
from keirin.model.question import Question, check_comparable
from keirin.runtime.broker import PREDICT, PREDICT_BULK
from keirin.store.ids import new_id
from keirin.store.tables import ModelRow, PredictionRow
from keirin_api.context import current_store, owned
from keirin_api.parsing import LARGE_JSON_BYTES, MULTIPART, Blueprint, json_body
from keirin_api.prediction_bodies import (
    ComparisonSchema,
    EvaluationSchema,
    PredictionsSchema,
    request_body,
    sent_fields,
    sent_upload,
)
from keirin_api.resources.models import ready_bundle
from keirin_api.waiting import has_caller_left, polls

_FEW_ROWS, _FEW_PROBABILITIES = 256, 25_600  # a request for more is bulk
_SECONDS_BEFORE_LOOKING_BACK = 0.25
_DELETED = "The model was deleted."

# Built once and run past the session, which would take longer over one row than a model does.
_IS_ASKED = PredictionRow.id == bindparam("asked")
_INSERT = insert(PredictionRow)
_ANSWER = select(PredictionRow.status_code, PredictionRow.answer, PredictionRow.upload).where(_IS_ASKED)
_DELETE = delete(PredictionRow).where(_IS_ASKED).returning(PredictionRow.upload)

blueprint = Blueprint("predictions", __name__, url_prefix="/v1/models/<model:model_id>")


@blueprint.post("/predict")
@blueprint.doc(requestBody=request_body("predict"))
@blueprint.response(200, PredictionsSchema)
def predict(model_id: str) -> Response:
    """Predict from raw rows, sent as JSON or as a file; or from images or files, sent one by one or as an archive."""
    manifest = _manifest(model_id)
    Question.of(given := _sent("predict", manifest)).check(manifest)
    return _ask(model_id, manifest, given, evaluates=False)


@blueprint.post("/evaluate")
@blueprint.doc(requestBody=request_body("evaluate"))
@blueprint.response(200, EvaluationSchema)
def evaluate(model_id: str) -> Response:
    """Score the model on labelled rows, sent as JSON or as a file, or on an archive with a folder for each class."""
    manifest = _manifest(model_id)
    return _ask(model_id, manifest, _sent("evaluate", manifest), evaluates=True)


@blueprint.post("/compare")
@blueprint.doc(requestBody=request_body("compare"))
@blueprint.response(200, ComparisonSchema)
def compare(model_id: str) -> Response:
    """Compare the model with an `other` one, on labelled data that is sent as for an evaluation."""
    manifest = _manifest(model_id)
    given = _sent("compare", manifest)
    with current_store().read() as tx:
        given["other"] = owned(tx, ModelRow, given["other"], field="other").id  # it may be an alias
    check_comparable(manifest, _manifest(given["other"], field="other"))
    return _ask(model_id, manifest, given, evaluates=True)


def _manifest(model_id: str, field: str | None = None) -> Manifest:
    with current_store().read() as tx:
        ready_bundle(model := owned(tx, ModelRow, model_id, field=field))
        assert model.manifest is not None
        return model.manifest


def _sent(action: str, manifest: Manifest) -> dict[str, Any]:
    return sent_fields(action, manifest, skips_rows=_is_large())


def _is_large() -> bool:
    return request.mimetype != MULTIPART and len(json_body()) > LARGE_JSON_BYTES


def _ask(model_id: str, manifest: Manifest, given: Mapping[str, Any], *, evaluates: bool) -> Response:
    store, question = current_store(), _stored(manifest, given, evaluates=evaluates)
    asked = {"id": new_id("pred"), "model_id": model_id, "evaluates": evaluates, **question}
    task = PREDICT_BULK if "upload" in asked else PREDICT
    try:
        with store.write(durable=False) as tx:  # the request would not outlast a power cut either
            tx.connection().execute(_INSERT, {"created_at": tx.now, **asked})
            tx.send(task, asked["id"])
        status, answer, blob = _await_answer(task, asked["id"])
        if status != 200:
            raise default_exceptions[status](answer.decode())
        return _from_blob(blob) if blob else Response(answer + b"\n", mimetype="application/json")
    except IntegrityError:
        raise NotFoundError(_DELETED) from None
    finally:
        with store.write(durable=False) as tx:
            tx.release(asked.get("upload"), *tx.connection().scalars(_DELETE, {"asked": asked["id"]}))


def _stored(manifest: Manifest, given: Mapping[str, Any], *, evaluates: bool) -> dict[str, Any]:
    blobs, fields = current_store().blobs, {key: value for key, value in given.items() if key != "rows"}
    with sent_upload(manifest, given) as upload:
        if upload:
            return {"rows": json.dumps(fields).encode(), "upload": blobs.put(upload.stream), "upload_name": upload.name}
    n_rows = len(given["rows"])
    is_plain = not evaluates and not given.get("explain") and not manifest.has_backbone
    are_few = is_plain and n_rows <= _FEW_ROWS and n_rows * len(manifest.classes) <= _FEW_PROBABILITIES
    if _is_large() or not (are_few or n_rows <= 1):
        return {"rows": json.dumps(fields).encode(), "upload": blobs.put(json_body())}
    # The body as it came is quicker, but its other fields might be spelled in ways that only the schema reads.
    return {"rows": json.dumps(given).encode() if fields else json_body()}


def _from_blob(key: str) -> Response:
    """The file stays readable after its blob is deleted."""
    response = send_file(file := current_store().blobs.open(key), "application/json")
    response.content_length = os.fstat(file.fileno()).st_size
    return response


def _await_answer(task: str, prediction_id: str) -> tuple[int, bytes, str | None]:
    store, resend_after = current_store(), 2.0
    for waited in polls(limits.PREDICTION_SECONDS):
        with store.read() as tx:
            row = tx.connection().execute(_ANSWER, {"asked": prediction_id}).first()
        if row is None:
            raise NotFoundError(_DELETED)
        if row.status_code is not None:
            return row.status_code, row.answer, row.upload
        if waited > _SECONDS_BEFORE_LOOKING_BACK and has_caller_left():
            raise ClientDisconnected
        if waited > resend_after:
            store.broker.send(task, prediction_id)
            resend_after *= 2
    raise ServiceUnavailable(
        f"No predict worker answered within {limits.PREDICTION_SECONDS} seconds. "
        "Send less at a time, or predict offline."
    )
