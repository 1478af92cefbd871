"""/v1/models, and packing one from a job"""

from typing import Any

from flask import Response, send_file
from flask_smorest.fields import Upload
from marshmallow import fields

from keirin.checks import StrictSchema, described, plain_text, text
from keirin.errors import ConflictError, InputError, NotFoundError, quoted, suggest
from keirin.model.bundle import manifest_of_zip
from keirin.statuses import ENDED_JOB, ModelStatus
from keirin.store import aliases, definitions, jobs, models
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, ModelRow
from keirin_api import filters, idempotency
from keirin_api.context import current_owner, current_store, owned, racing_job
from keirin_api.paging import newest_first, page_schema
from keirin_api.parsing import MULTIPART, Blueprint, NewNameSchema, a_file, upload_name
from keirin_api.records import accepted, model_record
from keirin_api.schemas.models import ModelSchema

blueprint = Blueprint("models", __name__, url_prefix="/v1")


class ModelImportSchema(StrictSchema):
    file = Upload(required=True, validate=a_file, metadata=described("A downloaded model's zip."))
    name = fields.String(validate=plain_text)


class ModelOrderSchema(StrictSchema):
    definition = text(doc="Its name. Left out, it is the best so far.")


@blueprint.post("/jobs/<id:job_id>/models")
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.arguments(ModelOrderSchema, required=False)
@blueprint.response(202, ModelSchema)
def pack_model(given: dict[str, Any], job_id: str) -> Any:
    """Make a model of a definition that has kept its weights, or of the best so far."""

    def create(tx: Transaction) -> ModelRow:
        racing = racing_job(tx, job_id)
        if racing.spec.code:
            raise ConflictError(f"Job {job_id} races your own code, so it has no model. Ask for its state.safetensors.")
        if racing.dataset_id is None:
            raise ConflictError(f"The dataset of job {job_id} is deleted, and packing needs it.")
        owned(tx, DatasetRow, racing.dataset_id, lock=True)
        job = owned(tx, JobRow, racing.id, lock=True)
        return models.order(tx, job, kept_definition(tx, job, given.get("definition")))

    return accepted(_record_of(idempotency.create_once(ModelRow, given, create).id), "models")


@blueprint.post("/models")
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.arguments(ModelImportSchema, location="form", content_type=MULTIPART)
@blueprint.response(202, ModelSchema)
def import_model(given: dict[str, Any]) -> Any:
    """Import a downloaded model."""
    file = given.pop("file")
    manifest = manifest_of_zip(file.stream, upload_name(file))
    file.stream.seek(0)

    def create(tx: Transaction, key: str) -> ModelRow:
        row = ModelRow(id=new_id("mdl"), owner=current_owner(), created_at=tx.now, status=ModelStatus.READY)
        row.name, row.manifest, row.bundle = given.get("name"), manifest, key
        tx.add(row)
        return row

    return accepted(_record_of(idempotency.create_once(ModelRow, given, create, [file]).id), "models")


@blueprint.get("/models")
@blueprint.arguments(filters.SearchQuerySchema, location="query")
@blueprint.response(200, page_schema(ModelSchema))
def list_models(query: dict[str, Any]) -> Any:
    """List models, newest first."""
    with current_store().read() as tx:
        return newest_first(tx, ModelRow, query, lambda row: model_record(tx, row), *filters.of_models(query))


@blueprint.get("/models/<model:model_id>")
@blueprint.response(200, ModelSchema)
def get_model(model_id: str) -> Any:
    """Show a model and its scores."""
    return _record_of(model_id)


@blueprint.patch("/models/<model:model_id>")
@blueprint.arguments(NewNameSchema)
@blueprint.response(200, ModelSchema)
def rename_model(given: dict[str, Any], model_id: str) -> Any:
    """Rename a model. Its files stay as they are."""
    with current_store().write() as tx:
        model = owned(tx, ModelRow, model_id, lock=True)
        model.name = given.get("name", model.name)
        return model_record(tx, model)


@blueprint.delete("/models/<model:model_id>")
@blueprint.response(204)
def delete_model(model_id: str) -> None:
    """Delete a model that has no alias."""
    with current_store().write() as tx:
        job = jobs.lock(tx, owned(tx, ModelRow, model_id).job_id)
        model = owned(tx, ModelRow, model_id, lock=True)
        if names := aliases.names_of(tx, model):
            raise ConflictError(f"Model {model.id} has the alias {quoted(names[0])}. Move or delete that first.")
        if job and job.model_id == model.id:
            if job.status not in ENDED_JOB:
                raise ConflictError(f"Job {job.id} is still packing model {model.id}. Wait for it, or cancel it.")
            job.model_id = None
        models.remove(tx, model)


@blueprint.get("/models/<model:model_id>/download")
@blueprint.response(200, {"type": "string", "format": "binary"}, content_type="application/zip")
def download_model(model_id: str) -> Response:
    """Download a model's folder as a zip."""
    with current_store().read() as tx:
        key = ready_bundle(owned(tx, ModelRow, model_id))
    file = current_store().blobs.open(key)
    return send_file(file, "application/zip", as_attachment=True, download_name=f"{model_id}.zip")


@blueprint.get("/models/<model:model_id>/validation.csv")
@blueprint.response(200, {"type": "string"}, content_type="text/csv")
def get_validation(model_id: str) -> Response:
    """Each validation row's number, label and out-of-fold prediction."""
    with current_store().read() as tx:
        ready_bundle(model := owned(tx, ModelRow, model_id))
    if model.validation is None:
        raise NotFoundError(
            f"Model {model_id} has none: it was imported, or it or its dataset is from an older Keirin."
        )
    return send_file(current_store().blobs.open(model.validation), "text/csv", download_name="validation.csv")


def _record_of(model_id: str) -> dict[str, Any]:
    with current_store().read() as tx:
        return model_record(tx, owned(tx, ModelRow, model_id))


def ready_bundle(model: ModelRow) -> str:
    if model.bundle is None or model.status != ModelStatus.READY:
        raise ConflictError(
            f"Model {model.id} " + (f"failed: {model.error}" if model.error else "is still being packed.")
        )
    return model.bundle


def kept_definition(tx: Transaction, job: JobRow, name: str | None) -> DefinitionRow:
    rows = definitions.ranked(tx, job)
    if name is not None:
        names = [row.name for row in rows]
        if name not in names:
            raise InputError.at("definition", f"The job has none named {quoted(name)}. {suggest(name, names)}")
        rows = [rows[names.index(name)]]
    if not rows or rows[0].weights is None:
        subject = "No definition has" if name is None else f"Definition {quoted(name)} has no"
        raise ConflictError(
            f"{subject} weights: only trained ones do, and of those that have ended only the best `keep`."
        )
    return rows[0]
