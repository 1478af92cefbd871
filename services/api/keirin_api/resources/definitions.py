"""/v1/jobs/{id}/definitions and report.csv"""

import csv
import io
import json
from typing import Any

from flask import Response
from sqlalchemy import select

from keirin.errors import NotFoundError, quoted
from keirin.spec.checks import whole
from keirin.statuses import DefinitionStatus
from keirin.store import definitions
from keirin.store.tables import DefinitionRow, EpochRow, JobRow
from keirin_api.context import current_store, owned
from keirin_api.paging import PageQuerySchema, page, page_schema
from keirin_api.parsing import Blueprint
from keirin_api.records import DefinitionRecordSchema, DefinitionWithCurveSchema, definition_record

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
    "family",
    "params",
    "training",
)

blueprint = Blueprint("definitions", __name__, url_prefix="/v1/jobs/<id:job_id>")


class DefinitionQuerySchema(PageQuerySchema):
    cursor = whole(0, strict=False)  # type: ignore[assignment]


@blueprint.get("/definitions")
@blueprint.arguments(DefinitionQuerySchema, location="query")
@blueprint.response(200, page_schema(DefinitionRecordSchema))
def list_definitions(query: dict[str, Any], job_id: str) -> Any:
    """List a job's definitions, in the order submitted."""
    with current_store().read() as tx:
        job = owned(tx, JobRow, job_id)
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
        row = definitions.named(tx, owned(tx, JobRow, job_id).id, name)
        if row is None:
            raise NotFoundError(f"Job {job_id} has no definition {quoted(name)}.")
        curve = select(EpochRow).where(EpochRow.definition_id == row.id, EpochRow.epoch <= row.epoch)
        return {**definition_record(row), "curve": tx.scalars(curve.order_by(EpochRow.epoch)).all()}


@blueprint.get("/report.csv")
@blueprint.response(200, {"type": "string"}, content_type="text/csv")
def get_report(job_id: str) -> Response:
    """One row per definition, best first."""
    with current_store().read() as tx:
        job = owned(tx, JobRow, job_id)
        rows = definitions.ranked(tx, job)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["rank", *_REPORT_COLUMNS, "metric"])
    for rank, row in enumerate(rows, start=1):
        record = definition_record(row)
        is_ranked = row.score is not None and row.status != DefinitionStatus.FAILED
        cells = [
            rank if is_ranked else None,
            *(record[column] for column in _REPORT_COLUMNS),
            (job.plan or {})["metric"],
        ]
        writer.writerow(map(_cell, cells))
    return Response(text.getvalue(), mimetype="text/csv")


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return json.dumps(value)
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
