"""/v1/models/{id}/predict and /evaluate: the request waits in the tables for a predict worker's answer.

So the API needs no torch, and Celery no result backend.
"""

import json
from typing import Any

from flask import Response, request
from marshmallow import Schema, ValidationError, fields
from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.exc import IntegrityError
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable, default_exceptions

from keirin import limits
from keirin.checks import StrictSchema, input_error
from keirin.data.options import parse_encoding
from keirin.errors import InputError, NotFoundError
from keirin.runtime.broker import PREDICT
from keirin.store.ids import new_id
from keirin.store.tables import ModelRow, PredictionRow
from keirin_api.context import current_store, owned
from keirin_api.parsing import MULTIPART, Blueprint, json_body, packed, upload_name
from keirin_api.resources.models import ready_bundle
from keirin_api.waiting import polls

_LONGEST_WAIT = 120
_DELETED = "The model was deleted."

# Built once and run past the session, which would take longer over one row than a model does.
_IS_ASKED = PredictionRow.id == bindparam("asked")
_INSERT = insert(PredictionRow)
_ANSWER = select(PredictionRow.status_code, PredictionRow.answer).where(_IS_ASKED)
_DELETE = delete(PredictionRow).where(_IS_ASKED)

blueprint = Blueprint("predictions", __name__, url_prefix="/v1/models/<id:model_id>")


def _are_rows(rows: Any) -> None:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValidationError('Expected a list of rows, each like {"column": value}.')


class RowsSchema(StrictSchema):
    # Raw, since marshmallow would take longer to walk many rows than the model takes to predict them.
    rows = fields.Raw(required=True, validate=_are_rows, metadata={"type": "array", "items": {"type": "object"}})


class PredictionSchema(Schema):
    file = fields.String(metadata={"description": "Only from a model of images or files."})
    prediction = fields.Raw(metadata={"type": ["string", "number"]})
    probabilities = fields.Dict(keys=fields.String(), values=fields.Float(), allow_none=True)


class _AnswerSchema(Schema):
    warnings = fields.List(fields.String(), metadata={"description": "What was guessed or left out, if anything."})


class PredictionsSchema(_AnswerSchema):
    predictions = fields.List(fields.Nested(PredictionSchema))


class EvaluationSchema(_AnswerSchema):
    rows = fields.Integer(metadata={"description": "How many were scored."})
    unlabelled = fields.Integer()
    unseen = fields.Integer(metadata={"description": "Rows of a class that the model does not know."})
    metrics = fields.Dict(keys=fields.String(), values=fields.Float())


_ROWS = RowsSchema()
_FILE = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "array", "items": {"type": "string", "format": "binary"}},
        "encoding": {"type": "string"},
    },
}
_BODY = {"required": True, "content": {"application/json": {"schema": RowsSchema}, MULTIPART: {"schema": _FILE}}}


@blueprint.post("/predict")
@blueprint.doc(requestBody=_BODY)
@blueprint.response(200, PredictionsSchema)
def predict(model_id: str) -> Response:
    """Predict from raw rows, sent as JSON or as a file; or from images or files, sent one by one or as an archive."""
    return _ask(model_id, evaluates=False)


@blueprint.post("/evaluate")
@blueprint.doc(requestBody=_BODY)
@blueprint.response(200, EvaluationSchema)
def evaluate(model_id: str) -> Response:
    """Score the model on labelled rows, sent as JSON or as a file, or on an archive with a folder for each class."""
    return _ask(model_id, evaluates=True)


def _ask(model_id: str, *, evaluates: bool) -> Response:
    store = current_store()
    with store.read() as tx:
        model = owned(tx, ModelRow, model_id)
        ready_bundle(model)
        assert model.manifest is not None
        kind = model.manifest.kind
    question = _rows() if kind == "table" else _files(kind)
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


def _files(kind: str) -> dict[str, Any]:
    files = request.files.getlist("file") if request.mimetype == MULTIPART else []
    if not files:
        raise InputError.at("file", f"This model takes {kind}. Send them as `curl -F file=@one -F file=@two` does.")
    with packed(files) as upload:
        name = upload_name(files[0] if len(files) == 1 else upload)
        return {"upload": current_store().blobs.put(upload.stream), "upload_name": name}


def _rows() -> dict[str, Any]:
    if request.mimetype == MULTIPART:
        files = request.files.getlist("file")
        if len(files) != 1:
            raise InputError.at("file", "Send one table, as `curl -F file=@rows.csv` does.")
        form = json.dumps({"encoding": parse_encoding(request.form.get("encoding"))}).encode()
        upload = current_store().blobs.put(files[0].stream)
        return {"rows": form, "upload": upload, "upload_name": upload_name(files[0])}
    try:
        rows = _ROWS.load(json_body(request))["rows"]
    except ValidationError as error:
        raise input_error(error.messages) from None
    if len(rows) > limits.PREDICTION_ROWS:
        raise RequestEntityTooLarge(f"rows: {len(rows):,} were sent, and one request takes {limits.PREDICTION_ROWS:,}.")
    return {"rows": request.get_data()}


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
