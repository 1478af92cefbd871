"""/v1/workers"""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import select

from keirin.statuses import TaskStatus
from keirin.store import workers
from keirin.store.tables import DefinitionRow, JobRow, TaskRow, WorkerRow
from keirin_api.context import current_owner, current_store
from keirin_api.paging import NamePageQuerySchema, page, page_schema
from keirin_api.parsing import Blueprint

blueprint = Blueprint("workers", __name__, url_prefix="/v1/workers")


class WorkerSchema(Schema):
    name = fields.String()
    queue = fields.String()
    host = fields.String()
    device = fields.String(allow_none=True)
    version = fields.String()
    status = fields.String(metadata={"description": "busy while it holds a lease, else idle."})
    job = fields.String(allow_none=True, metadata={"description": "What it works on, if that is the caller's."})
    definition = fields.String(allow_none=True)
    started_at = fields.DateTime()
    seen_at = fields.DateTime()


@blueprint.get("")
@blueprint.arguments(NamePageQuerySchema, location="query")
@blueprint.response(200, page_schema(WorkerSchema))
def list_workers(query: dict[str, Any]) -> Any:
    """List the workers' slots, by name."""
    leased = (
        select(TaskRow.worker, JobRow.owner, JobRow.id, DefinitionRow.name)
        .outerjoin(JobRow, JobRow.id == TaskRow.job_id)
        .outerjoin(DefinitionRow, DefinitionRow.id == TaskRow.definition_id)
        .where(TaskRow.status == TaskStatus.LEASED)
    )
    by_name = attrgetter("name")
    with current_store().read() as tx:
        rows = sorted((row for row in workers.present(tx) if row.name > query.get("cursor", "")), key=by_name)
        work = {
            worker: {"job": job, "definition": name} if owner == current_owner() else {}
            for worker, owner, job, name in tx.execute(leased)
        }

    def view(row: WorkerRow) -> dict[str, Any]:
        return {
            **{key: getattr(row, key) for key in ("name", "queue", "host", "device", "version")},
            **{key: datetime.fromtimestamp(getattr(row, key), UTC) for key in ("started_at", "seen_at")},
            "status": "busy" if row.name in work else "idle",
            "job": None,
            "definition": None,
            **work.get(row.name, {}),
        }

    return page(rows, query["limit"], view=view, key=by_name)
