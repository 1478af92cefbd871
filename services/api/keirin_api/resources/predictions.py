"""/v1/models/{id}/predict, /evaluate and /compare: the request waits in the tables for a predict worker's answer.

So the API needs no torch, and Celery no result backend.
"""

import json
from collections.abc import Mapping
from typing import Any

from flask import Response, request
from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.exc import IntegrityError
from werkzeug.exceptions import ServiceUnavailable, default_exceptions

from keirin.errors import NotFoundError
from keirin.model.manifest import Manifest
from keirin.model.question import Question, check_comparable
from keirin.runtime.broker import PREDICT
from keirin.store.ids import new_id
from keirin.store.tables import ModelRow, PredictionRow
from keirin_api.context import current_store, owned
from keirin_api.parsing import Blueprint
from keirin_api.prediction_bodies import (
    ComparisonSchema,
    EvaluationSchema,
    PredictionsSchema,
    request_body,
    sent_fields,
    sent_upload,
)
from keirin_api.resources.models import ready_bundle
from keirin_api.waiting import polls

_LONGEST_WAIT = 120
_DELETED = "The model was deleted."

# Built once and run past the session, which would take longer over one row than a model does.
_IS_ASKED = PredictionRow.id == bindparam("asked")
_INSERT = insert(PredictionRow)
_ANSWER = select(PredictionRow.status_code, PredictionRow.answer).where(_IS_ASKED)
_DELETE = delete(PredictionRow).where(_IS_ASKED)

blueprint = Blueprint("predictions", __name__, url_prefix="/v1/models/<model:model_id>")


@blueprint.post("/predict")
@blueprint.doc(requestBody=request_body("predict"))
@blueprint.response(200, PredictionsSchema)
def predict(model_id: str) -> Response:
    """Predict from raw rows, sent as JSON or as a file; or from images or files, sent one by one or as an archive."""
    manifest = _manifest(model_id)
    Question.of(given := sent_fields("predict", manifest)).check(manifest)
    return _ask(model_id, manifest, given, evaluates=False)


@blueprint.post("/evaluate")
@blueprint.doc(requestBody=request_body("evaluate"))
@blueprint.response(200, EvaluationSchema)
def evaluate(model_id: str) -> Response:
    """Score the model on labelled rows, sent as JSON or as a file, or on an archive with a folder for each class."""
    manifest = _manifest(model_id)
    return _ask(model_id, manifest, sent_fields("evaluate", manifest), evaluates=True)


@blueprint.post("/compare")
@blueprint.doc(requestBody=request_body("compare"))
@blueprint.response(200, ComparisonSchema)
def compare(model_id: str) -> Response:
    """Compare the model with an `other` one, on labelled data that is sent as for an evaluation."""
    manifest = _manifest(model_id)
    given = sent_fields("compare", manifest)
    with current_store().read() as tx:
        given["other"] = owned(tx, ModelRow, given["other"], field="other").id  # it may be an alias
    check_comparable(manifest, _manifest(given["other"], field="other"))
    return _ask(model_id, manifest, given, evaluates=True)


def _manifest(model_id: str, field: str | None = None) -> Manifest:
    with current_store().read() as tx:
        ready_bundle(model := owned(tx, ModelRow, model_id, field=field))
        assert model.manifest is not None
        return model.manifest


def _ask(model_id: str, manifest: Manifest, given: Mapping[str, Any], *, evaluates: bool) -> Response:
    store, question = current_store(), _stored(manifest, given)
    asked = {"id": new_id("pred"), "model_id": model_id, "evaluates": evaluates, **question}
    try:
        with store.write(durable=False) as tx:  # the request would not outlast a power cut either
            tx.connection().execute(_INSERT, {"created_at": tx.now, **asked})
            tx.send(PREDICT, asked["id"])
        status, answer = _await_answer(asked["id"])
    except IntegrityError:
        raise NotFoundError(_DELETED) from None
    finally:
        with store.write(durable=False) as tx:
            tx.connection().execute(_DELETE, {"asked": asked["id"]})
            tx.release(asked.get("upload"))
    if status != 200:
        raise default_exceptions[status](answer.decode())
    return Response(answer + b"\n", mimetype="application/json")


def _stored(manifest: Manifest, given: Mapping[str, Any]) -> dict[str, Any]:
    with sent_upload(manifest, given) as upload:
        if upload:
            key = current_store().blobs.put(upload.stream)
            return {"rows": json.dumps(given).encode(), "upload": key, "upload_name": upload.name}
    # The body as it came is quicker, but its other fields might be spelled in ways that only the schema reads.
    return {"rows": request.get_data() if len(given) == 1 else json.dumps(given).encode()}


def _await_answer(prediction_id: str) -> tuple[int, bytes]:
    store, resend_after = current_store(), 2.0
    for waited in polls(_LONGEST_WAIT):
        with store.read() as tx:
            row = tx.connection().execute(_ANSWER, {"asked": prediction_id}).first()
        if row is None:
            raise NotFoundError(_DELETED)
        if row.status_code is not None:
            return row.status_code, row.answer
        if waited > resend_after:
            store.broker.send(PREDICT, prediction_id)
            resend_after *= 2
    raise ServiceUnavailable(
        f"No predict worker answered within {_LONGEST_WAIT} seconds. Send less at a time, or predict offline."
    )
