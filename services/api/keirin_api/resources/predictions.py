"""/v1/models/{id}/predict, /evaluate and /compare: the request waits in the tables for a predict worker's answer.

So the API needs no torch, and Celery no result backend.
"""

import json
from collections.abc import Mapping
from typing import Any

from flask import Response, request
from marshmallow import Schema, ValidationError, fields
from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.exc import IntegrityError
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable, default_exceptions

from keirin import limits
from keirin.checks import StrictSchema, input_error, plain_text, whole
from keirin.data.options import parse_encoding
from keirin.errors import InputError, NotFoundError
from keirin.model.manifest import Manifest
from keirin.model.question import Question, check_comparable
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


class _QuestionSchema(StrictSchema):
    explain = whole(1, strict=False, allow_none=True, doc="How many reasons to give for each row.")
    interval = fields.Float(allow_none=True, metadata={"description": "The share that a regression's is to cover."})
    threshold = fields.Float(allow_none=True, metadata={"description": "In place of a binary model's own."})


class _RivalSchema(StrictSchema):
    other = fields.String(required=True, validate=plain_text, metadata={"description": "The second model's id."})


class AskedRowsSchema(RowsSchema, _QuestionSchema):
    pass


class ComparedRowsSchema(RowsSchema, _RivalSchema):
    pass


class ReasonSchema(Schema):
    column = fields.String()
    effect = fields.Float()


class PredictionSchema(Schema):
    file = fields.String(metadata={"description": "Only from a model of images or files."})
    prediction = fields.Raw(metadata={"type": ["string", "number"]})
    probabilities = fields.Dict(keys=fields.String(), values=fields.Float(), allow_none=True)
    lower = fields.Float(metadata={"description": "This and `upper` come with `interval`."})
    upper = fields.Float()
    base = fields.Float(metadata={"description": "This and `reasons` come with `explain`."})
    reasons = fields.List(fields.Nested(ReasonSchema))


class _AnswerSchema(Schema):
    warnings = fields.List(fields.String(), metadata={"description": "What was guessed or left out, if anything."})


class PredictionsSchema(_AnswerSchema):
    predictions = fields.List(fields.Nested(PredictionSchema))


class EvaluationSchema(_AnswerSchema):
    rows = fields.Integer(metadata={"description": "How many were scored."})
    unlabelled = fields.Integer()
    unseen = fields.Integer(metadata={"description": "Rows of a class that the model does not know."})
    metrics = fields.Dict(keys=fields.String(), values=fields.Float())


class ComparisonSchema(_AnswerSchema):
    rows = fields.Integer()
    metric = fields.String(metadata={"description": "That the verdict goes by."})
    better = fields.String(allow_none=True, metadata={"enum": ["first", "second", None]})
    verdict = fields.String()
    metrics = fields.Dict(keys=fields.String(), values=fields.Dict())


_BODIES = {"predict": AskedRowsSchema(), "evaluate": RowsSchema(), "compare": ComparedRowsSchema()}
_FORMS = {"predict": _QuestionSchema(), "evaluate": StrictSchema(), "compare": _RivalSchema()}


def _body(action: str) -> dict[str, Any]:
    files = {"file": {"type": "array", "items": {"type": "string", "format": "binary"}}}
    texts = {name: {"type": "string"} for name in ("encoding", *_FORMS[action].fields)}
    form = {"type": "object", "required": ["file"], "properties": files | texts}
    content = {"application/json": {"schema": type(_BODIES[action])}, MULTIPART: {"schema": form}}
    return {"required": True, "content": content}


@blueprint.post("/predict")
@blueprint.doc(requestBody=_body("predict"))
@blueprint.response(200, PredictionsSchema)
def predict(model_id: str) -> Response:
    """Predict from raw rows, sent as JSON or as a file; or from images or files, sent one by one or as an archive."""
    manifest = _manifest(model_id)
    Question.of(given := _fields("predict", manifest)).check(manifest)
    return _ask(model_id, manifest, given, evaluates=False)


@blueprint.post("/evaluate")
@blueprint.doc(requestBody=_body("evaluate"))
@blueprint.response(200, EvaluationSchema)
def evaluate(model_id: str) -> Response:
    """Score the model on labelled rows, sent as JSON or as a file, or on an archive with a folder for each class."""
    manifest = _manifest(model_id)
    return _ask(model_id, manifest, _fields("evaluate", manifest), evaluates=True)


@blueprint.post("/compare")
@blueprint.doc(requestBody=_body("compare"))
@blueprint.response(200, ComparisonSchema)
def compare(model_id: str) -> Response:
    """Compare the model with an `other` one, on labelled data that is sent as for an evaluation."""
    manifest = _manifest(model_id)
    given = _fields("compare", manifest)
    check_comparable(manifest, _manifest(given["other"], field="other"))
    return _ask(model_id, manifest, given, evaluates=True)


def _manifest(model_id: str, field: str | None = None) -> Manifest:
    with current_store().read() as tx:
        ready_bundle(model := owned(tx, ModelRow, model_id, field=field))
        assert model.manifest is not None
        return model.manifest


def _fields(action: str, manifest: Manifest) -> dict[str, Any]:
    """Of the JSON body, or of the form beside its files."""
    if manifest.kind != "table" and not (request.mimetype == MULTIPART and request.files.getlist("file")):
        advice = "Send them as `curl -F file=@one -F file=@two` does."
        raise InputError.at("file", f"This model takes {manifest.kind}. {advice}")
    try:
        if request.mimetype != MULTIPART:
            return dict(_BODIES[action].load(json_body(request)))
        given = _FORMS[action].load({key: request.form[key] for key in _FORMS[action].fields if request.form.get(key)})
    except ValidationError as error:
        raise input_error(error.messages) from None
    return {**given, "encoding": parse_encoding(request.form.get("encoding"))}


def _ask(model_id: str, manifest: Manifest, given: Mapping[str, Any], *, evaluates: bool) -> Response:
    store, question = current_store(), _rows(given) if manifest.kind == "table" else _files(given)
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


def _files(given: Mapping[str, Any]) -> dict[str, Any]:
    files = request.files.getlist("file")
    with packed(files) as upload:
        return _upload(upload, upload_name(files[0] if len(files) == 1 else upload), given)


def _rows(given: Mapping[str, Any]) -> dict[str, Any]:
    if request.mimetype == MULTIPART:
        if len(files := request.files.getlist("file")) != 1:
            raise InputError.at("file", "Send one table, as `curl -F file=@rows.csv` does.")
        return _upload(files[0], upload_name(files[0]), given)
    most = limits.EXPLAINED_ROWS if given.get("explain") else limits.PREDICTION_ROWS
    if (n_rows := len(given["rows"])) > most:
        raise RequestEntityTooLarge(f"rows: {n_rows:,} were sent, and one request takes {most:,}.")
    # The body as it came is quicker, but its other fields might be spelled in ways that only the schema reads.
    return {"rows": request.get_data() if len(given) == 1 else json.dumps(given).encode()}


def _upload(file: FileStorage, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    return {"rows": json.dumps(given).encode(), "upload": current_store().blobs.put(file.stream), "upload_name": name}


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
