"""/v1/jobs/{id}/debug and /v1/models/{id}/insights"""

from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import select

from keirin import limits
from keirin.checks import StrictSchema, whole
from keirin.errors import ConflictError, NotFoundError
from keirin.store import definitions, models
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, ModelRow, TraceRow
from keirin_api.context import current_store, owned, racing_job
from keirin_api.parsing import Blueprint
from keirin_api.records import ClassFiguresSchema
from keirin_api.resources.definitions import definition_of
from keirin_api.resources.models import ready_bundle

_MOST_EPOCHS = 200  # whose batches are in one answer

blueprint = Blueprint("diagnostics", __name__, url_prefix="/v1")


class DebugQuerySchema(StrictSchema):
    epoch = whole(1, limits.EPOCHS, strict=False, doc="Of the heatmaps. Left out: the latest.")


class DebugSchema(Schema):
    graph = fields.List(fields.Dict())
    batches = fields.List(fields.Dict())
    fault = fields.Dict(allow_none=True)
    heatmaps = fields.Dict(allow_none=True)
    heatmap_epochs = fields.List(fields.Integer())


class InsightsSchema(Schema):
    part = fields.String()
    rows = fields.Integer()
    metrics = fields.Dict()
    beats_baseline = fields.Boolean(allow_none=True)
    classes = fields.List(fields.Nested(ClassFiguresSchema), allow_none=True)
    confusion = fields.Dict(allow_none=True)
    roc = fields.List(fields.Dict(), allow_none=True)
    precision_recall = fields.Dict(allow_none=True)
    calibration = fields.Dict(allow_none=True)
    residuals = fields.Dict(allow_none=True)
    importance = fields.Dict(allow_none=True)
    mistakes = fields.List(fields.Dict())
    examples = fields.Dict()


@blueprint.get("/jobs/<id:job_id>/debug/<path:name>")
@blueprint.arguments(DebugQuerySchema, location="query")
@blueprint.response(200, DebugSchema)
def get_debug(query: dict[str, Any], job_id: str, name: str) -> Any:
    """Show what `debug` recorded of a definition: its graph, each batch's loss, heatmaps, and where it went bad."""
    with current_store().read() as tx:
        job = racing_job(tx, job_id)
        row = definition_of(tx, job, name)
        if not (job.plan and job.plan.debug):
            raise ConflictError(f"Job {job_id} ran without `debug: true`, so nothing was recorded.")
        ours = select(TraceRow).where(TraceRow.definition_id == row.id)
        latest = tx.scalars(ours.order_by(TraceRow.epoch.desc()).limit(_MOST_EPOCHS)).all()
        mapped = sorted(tx.scalars(ours.where(TraceRow.heatmaps.is_not(None)).with_only_columns(TraceRow.epoch)))
        epoch = query.get("epoch", max(mapped, default=None))
        if epoch is not None and epoch not in mapped:
            raise NotFoundError(f"Epoch {epoch} has no heatmaps.")
        return {
            "graph": _graph(tx, row),
            "batches": [{"epoch": trace.epoch, **trace.batches} for trace in reversed(latest)],
            "fault": latest[0].fault if latest else None,
            "heatmaps": epoch and {"epoch": epoch, "layers": tx.get_one(TraceRow, (row.id, epoch)).heatmaps},
            "heatmap_epochs": mapped,
        }


@blueprint.get("/models/<model:model_id>/insights")
@blueprint.response(200, InsightsSchema)
def get_insights(model_id: str) -> Any:
    """Show how a model did on the test part: intervals, figures by class, charts, importance and its worst mistakes."""
    with current_store().read() as tx:
        model = owned(tx, ModelRow, model_id)
        ready_bundle(model)
        key = model.insights
    if key is None:
        raise NotFoundError(f"Model {model_id} was imported, and insights are not part of a download.")
    return models.insights(current_store().blobs, key)


def _graph(tx: Transaction, row: DefinitionRow) -> list[dict[str, Any]]:
    """It is traced in the first epoch, which a copy under `pbt` left to its forebear."""
    while row.parent and (parent := definitions.named(tx, row.job_id, row.parent)):
        row = parent
    first = tx.get(TraceRow, (row.id, 1))
    return (first and first.graph) or []
