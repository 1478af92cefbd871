"""/v1/jobs/{id}/debug and /v1/models/{id}/insights"""

from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import select

from keirin import limits
from keirin.checks import StrictSchema, described, text, whole
from keirin.errors import ConflictError, NotFoundError
from keirin.store import definitions, models
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, ModelRow, TraceRow
from keirin_api.context import current_store, owned, racing_job
from keirin_api.parsing import Blueprint
from keirin_api.resources.definitions import definition_of
from keirin_api.resources.models import ready_bundle
from keirin_api.schemas.definitions import ClassFiguresSchema

_MOST_EPOCHS = 200  # whose batches are in one answer

blueprint = Blueprint("diagnostics", __name__, url_prefix="/v1")


class DebugQuerySchema(StrictSchema):
    epoch = whole(1, limits.EPOCHS, strict=False, doc="Whose heatmaps to show. Left out, it is the latest.")


class DebugSchema(Schema):
    """What `debug` recorded of a net's first fold."""

    graph = fields.List(
        fields.Dict(),
        metadata=described(
            "The inputs and up to 1,000 calls of layers, each with a `name`, a `kind`, its `inputs`, its "
            "output's `shape` and its number of `parameters`."
        ),
    )
    batches = fields.List(
        fields.Dict(),
        metadata=described(
            "For each of the last 200 epochs, its `epoch` and the `losses` of its batches. Beyond 1,000 "
            "batches, each is the mean of `every` so many."
        ),
    )
    fault = fields.Dict(
        allow_none=True,
        metadata=described("Where a NaN or an infinity arose: the `layer`, the `part`, the `epoch` and the `batch`."),
    )
    heatmaps = fields.Dict(
        allow_none=True,
        metadata=described(
            "One `epoch`'s layers, up to 48, each with a `name`, a `shape`, `weights` and `gradients`. "
            "Their `cells` are up to 16 by 16 evenly spaced entries, with 127 standing for `limit`, and `rms` "
            "is of all entries."
        ),
    )
    heatmap_epochs = fields.List(
        fields.Integer(), metadata=described("Those that have heatmaps: all, or about 100 evenly spaced ones.")
    )


class InsightsSchema(Schema):
    """How a model did on the test rows. Row weights count in every figure but `rows`."""

    part = text(doc="`test`, or `validation` if there is no test part. Its figures then flatter the model.")
    rows = fields.Integer()
    metrics = fields.Dict(
        metadata=described("For each, its `value`, the `low` and `high` of its 95% interval, and the `baseline`.")
    )
    beats_baseline = fields.Boolean(allow_none=True)
    classes = fields.List(fields.Nested(ClassFiguresSchema), allow_none=True)
    confusion = fields.Dict(
        allow_none=True,
        metadata=described(
            "The `counts` by true and then by chosen class, for the 40 commonest `classes`. With "
            "`has_others`, a last row and column hold the rest."
        ),
    )
    roc = fields.List(
        fields.Dict(),
        allow_none=True,
        metadata=described(
            "For the positive class or each of those 40: its `name`, `auc` and up to 100 `points`, each a "
            "false and a true positive rate."
        ),
    )
    precision_recall = fields.Dict(
        allow_none=True,
        metadata=described(
            "The positive class's `name`, the model's `threshold`, and up to 100 `points`, each a recall, a "
            "precision and a threshold."
        ),
    )
    calibration = fields.Dict(
        allow_none=True,
        metadata=described(
            "Up to ten `bins`, each with the mean `predicted` probability, the `observed` share and its "
            "`rows`. It is `of` the positive class, or else of each row's likeliest."
        ),
    )
    residuals = fields.Dict(
        allow_none=True,
        metadata=described(
            "Up to 1,000 `points`, each a truth and a prediction, and the `edges` and `counts` of a histogram "
            "of prediction less truth."
        ),
    )
    importance = fields.Dict(
        allow_none=True,
        metadata=described(
            "For each of the `columns`, the `worsening` of the `metric` on so many `rows` when it is "
            "shuffled, and its `spread` over up to five shuffles. It is null beyond 200 columns, or if it "
            "would take over 3% of `time`."
        ),
    )
    mistakes = fields.List(
        fields.Dict(),
        metadata=described(
            "The 24 worst, each with `truth`, `prediction`, `truth_probability` and `probability`, and the "
            "row's `cells` or a `file` and its `picture`."
        ),
    )
    examples = fields.Dict(metadata=described("Each column's 20 commonest values in the first 1,000 test rows."))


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
