"""/v1/jobs"""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import request
from marshmallow import ValidationError

from keirin.checks import StrictSchema, input_error, number
from keirin.errors import ConflictError
from keirin.spec.hashing import for_hashing
from keirin.spec.records import JobSpec
from keirin.spec.schemas import JobSpecSchema
from keirin.store import jobs, tags
from keirin.store.database import Transaction
from keirin.store.tables import JobRow
from keirin_api import auth, filters, idempotency
from keirin_api.context import current_store, owned
from keirin_api.job_submission import submit, try_planning
from keirin_api.paging import newest_first, page_schema
from keirin_api.parsing import Blueprint
from keirin_api.records import accepted, job_record
from keirin_api.schemas.jobs import JobSchema

SPENT: dict[str, Any] = {"in": "header", "name": "Keirin-Seconds-Spent", "schema": {"type": "number", "minimum": 0}}

blueprint = Blueprint("jobs", __name__, url_prefix="/v1/jobs")


class JobChangeSchema(StrictSchema):
    name, tags, priority = (JobSpecSchema().fields[key] for key in ("name", "tags", "priority"))


@blueprint.post("")
@blueprint.doc(parameters=[idempotency.HEADER, SPENT])
@blueprint.arguments(JobSpecSchema)
@blueprint.response(202, JobSchema)
def create_job(spec: JobSpec) -> Any:
    """Start a race.

    The dataset may still be preparing. If it then fails, so does the job. The header `Keirin-Seconds-Spent` says how
    much of `time` the caller has used already.
    """
    spent = seconds_spent()
    create = partial(submit, spec=spec, seconds_before=spent)
    job = idempotency.create_once(JobRow, for_hashing(spec), create, check=partial(try_planning, spec))
    return accepted(record_of(job.id), "jobs")


@blueprint.get("")
@blueprint.arguments(filters.JobQuerySchema, location="query")
@blueprint.response(200, page_schema(JobSchema))
def list_jobs(query: dict[str, Any]) -> Any:
    """List jobs, newest first."""
    with current_store().read() as tx:
        return newest_first(tx, JobRow, query, lambda job: job_record(tx, job), *filters.of_jobs(query))


@blueprint.get("/<id:job_id>")
@blueprint.response(200, JobSchema)
def get_job(job_id: str) -> Any:
    """Show a job, and its winner once it has one."""
    return record_of(job_id)


@blueprint.patch("/<id:job_id>")
@blueprint.arguments(JobChangeSchema)
@blueprint.response(200, JobSchema)
def change_job(given: dict[str, Any], job_id: str) -> Any:
    """Change a job's name, tags or priority."""

    def change(tx: Transaction, job: JobRow) -> None:
        job.name = given.get("name", job.name)
        if "tags" in given:
            tags.replace(tx, job, given["tags"])
        if "priority" in given:
            jobs.set_priority(tx, job, given["priority"])

    return _change(job_id, change)


@blueprint.delete("/<id:job_id>")
@blueprint.response(204)
def delete_job(job_id: str) -> None:
    """Delete a job and its records, stopping it if need be. Its models stay."""
    with current_store().write() as tx:
        job = owned(tx, JobRow, job_id, lock=True)
        if job.parent_id:
            raise ConflictError(f"Job {job.id} is a part of job {job.parent_id}. Delete that one.")
        jobs.remove(tx, job)


@blueprint.post("/<id:job_id>/pause")
@blueprint.response(200, JobSchema)
def pause_job(job_id: str) -> Any:
    """Pause a job. Chunks under way finish the epoch that they are in, or give it up after 20 seconds."""
    return _change(job_id, jobs.pause)


@blueprint.post("/<id:job_id>/resume")
@blueprint.response(200, JobSchema)
def resume_job(job_id: str) -> Any:
    """Let a paused job go on."""

    def resume(tx: Transaction, job: JobRow) -> None:
        if job.code:
            auth.require_code()
        jobs.resume(tx, job)

    return _change(job_id, resume)


@blueprint.post("/<id:job_id>/cancel")
@blueprint.response(200, JobSchema)
def cancel_job(job_id: str) -> Any:
    """End a job for good. Its best definitions so far can still be packed."""
    return _change(job_id, jobs.cancel)


def seconds_spent() -> float:
    try:
        return number(least=0, most=1e9).deserialize(request.headers.get(SPENT["name"], 0))
    except ValidationError as error:
        raise input_error({SPENT["name"]: error.messages}) from None


def record_of(job_id: str) -> dict[str, Any]:
    with current_store().read() as tx:
        return job_record(tx, owned(tx, JobRow, job_id))


def _change(job_id: str, change: Callable[[Transaction, JobRow], None]) -> dict[str, Any]:
    with current_store().write() as tx:
        ancestors = jobs.lock_ancestors(tx, owned(tx, JobRow, job_id))
        change(tx, job := owned(tx, JobRow, job_id, lock=True))
        for parent in ancestors:
            jobs.follow_pauses(tx, parent)
        return job_record(tx, job)
