"""/v1/workers"""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import select

from keirin.checks import described, text
from keirin.statuses import TaskStatus
from keirin.store import workers
from keirin.store.tables import DefinitionRow, JobRow, TaskRow, WorkerRow
from keirin_api.context import current_owner, current_store
from keirin_api.paging import NamePageQuerySchema, page, page_schema
from keirin_api.parsing import Blueprint

blueprint = Blueprint("workers", __name__, url_prefix="/v1/workers")


class WorkerSchema(Schema):
    """A slot, which is a process that runs one task at a time. One that dies drops out within 20 seconds."""

    name = text(doc="It is new at each start.")
    queue = fields.String()
    host = fields.String()
    device = text(allow_none=True, doc="What a train slot trains on, such as `cuda:0`.")
    version = text(doc="Its release of Keirin.")
    status = text(doc="`busy` while it prepares, trains or makes a model, and otherwise `idle`.")
    job = text(allow_none=True, doc="What it works on, if that is the caller's.")
    definition = fields.String(allow_none=True)
    started_at = fields.DateTime()
    seen_at = fields.DateTime(metadata=described("When it last reported."))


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
