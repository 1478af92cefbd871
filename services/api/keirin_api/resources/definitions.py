"""/v1/jobs/{id}/definitions, pareto, importance, state.safetensors and report.csv"""

import csv
import io
import json
from typing import Any

from flask import Response, send_file
from sqlalchemy import select

from keirin.checks import whole
from keirin.errors import ConflictError, NotFoundError, quoted
from keirin.spec.records import MEASURES
from keirin.store import definitions
from keirin.store.blobs import LostBlobError
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, EpochRow, JobRow
from keirin_api.context import current_store, racing_job
from keirin_api.paging import PageQuerySchema, page, page_schema
from keirin_api.parsing import Blueprint
from keirin_api.records import definition_record, definitions_page, detailed_record, epoch_record, importance_page
from keirin_api.resources.models import ModelOrderSchema, kept_definition
from keirin_api.schemas.definitions import DefinitionRecordSchema, DefinitionWithCurveSchema, ImportanceSchema

_REPORT_COLUMNS = (
    "name",
    "status",
    "score",
    "best_epoch",
    "epoch",
    "seconds",
    "bytes_seen",
    "bytes_per_second",
    "reason",
    "generation",
    "parent",
    "forked_at",
    "family",
    "params",
    "training",
)

_EVALUATED = ("latency", "score", "error")
_MOST_PARAMS = 100  # of a user's own code that get a column each

_PAGE = page_schema(DefinitionRecordSchema)

blueprint = Blueprint("definitions", __name__, url_prefix="/v1/jobs/<id:job_id>")


class DefinitionQuerySchema(PageQuerySchema):
    cursor = whole(0, strict=False)  # type: ignore[assignment]


@blueprint.get("/definitions")
@blueprint.arguments(DefinitionQuerySchema, location="query")
@blueprint.response(200, _PAGE)
def list_definitions(query: dict[str, Any], job_id: str) -> Any:
    """List a job's definitions, in the order submitted."""
    with current_store().read() as tx:
        job = racing_job(tx, job_id)
        rows = select(DefinitionRow).where(
            DefinitionRow.job_id == job.id, DefinitionRow.position > query.get("cursor", -1)
        )
        found = tx.scalars(rows.order_by(DefinitionRow.position).limit(query["limit"] + 1)).all()
        return page(found, query["limit"], view=definition_record, key=lambda row: row.position)


@blueprint.get("/definitions/<path:name>")
@blueprint.response(200, DefinitionWithCurveSchema)
def get_definition(job_id: str, name: str) -> Any:
    """Show a definition with its learning curve."""
    with current_store().read() as tx:
        row = definition_of(tx, racing_job(tx, job_id), name)
        curve = select(EpochRow).where(EpochRow.definition_id == row.id, EpochRow.epoch <= row.epoch)
        return detailed_record(row, list(map(epoch_record, tx.scalars(curve.order_by(EpochRow.epoch)))))


@blueprint.get("/pareto")
@blueprint.response(200, _PAGE)
def get_pareto_front(job_id: str) -> Any:
    """List the definitions that no other beats in score and every objective, best score first."""
    with current_store().read() as tx:
        job = racing_job(tx, job_id)
        return definitions_page(definitions.pareto_front(job, definitions.ranked(tx, job)))


@blueprint.get("/importance")
@blueprint.response(200, page_schema(ImportanceSchema))
def get_importance(job_id: str) -> Any:
    """List the parameters of your own code that varied, by how much they mattered."""
    with current_store().read() as tx:
        return importance_page(definitions.ranked(tx, _of_code(tx, job_id)))


@blueprint.get("/state.safetensors")
@blueprint.arguments(ModelOrderSchema, location="query")
@blueprint.response(200, {"type": "string", "format": "binary"}, content_type="application/octet-stream")
def get_state(query: dict[str, Any], job_id: str) -> Response:
    """Download what your own code kept at the best epoch of a definition, or of the best so far."""
    with current_store().read() as tx:
        key = kept_definition(tx, _of_code(tx, job_id), query.get("definition")).weights
    assert key is not None
    try:
        return send_file(current_store().blobs.open(key), as_attachment=True, download_name="state.safetensors")
    except LostBlobError:
        raise ConflictError(
            "That state is gone. If the race goes on, a better one has replaced it: ask again."
        ) from None


@blueprint.get("/report.csv")
@blueprint.response(200, {"type": "string"}, content_type="text/csv")
def get_report(job_id: str) -> Response:
    """One row per definition, best first."""
    with current_store().read() as tx:
        job = racing_job(tx, job_id)
        rows = definitions.ranked(tx, job)
    plan, front = job.plan, set(definitions.pareto_front(job, rows))
    evaluators = [f"{e.runtime}_on_{e.queue}" for e in plan.evaluators] if plan else []
    of_evaluators = [f"{evaluator}_{key}" for evaluator in evaluators for key in _EVALUATED]
    own = [*dict.fromkeys(f"params.{key}" for row in rows if plan and plan.code for key in row.spec.params)]
    header = ["rank", *_REPORT_COLUMNS, "metric", *MEASURES, "filter", "pareto", *of_evaluators, *own[:_MOST_PARAMS]]
    writer = csv.DictWriter(text := io.StringIO(), header, extrasaction="ignore")
    writer.writeheader()
    for rank, row in enumerate(rows, start=1):
        cells = definition_record(row)
        cells |= cells["measures"] | {f"params.{key}": value for key, value in row.spec.params.items()}
        cells |= {"rank": rank if definitions.is_ranked(row) else None, "metric": plan and plan.metric}
        cells |= {"pareto": str(row in front).lower()} if plan and plan.objectives else {}
        for evaluator, evaluation in zip(evaluators, row.evaluations, strict=False):
            cells |= {f"{evaluator}_{key}": evaluation[key] for key in _EVALUATED}
        writer.writerow({key: _cell(value) for key, value in cells.items()})
    return Response(text.getvalue(), mimetype="text/csv")


def definition_of(tx: Transaction, job: JobRow, name: str) -> DefinitionRow:
    if (row := definitions.named(tx, job.id, name)) is None:
        raise NotFoundError(f"Job {job.id} has no definition {quoted(name)}.")
    return row


def _of_code(tx: Transaction, job_id: str) -> JobRow:
    if (job := racing_job(tx, job_id)).spec.code is None:
        raise ConflictError(f"Job {job_id} does not race your own code.")
    return job


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
