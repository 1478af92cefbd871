"""/v1/jobs"""

from collections.abc import Callable
from typing import Any

from keirin.data.profile import Profile
from keirin.data.summary import Parts
from keirin.errors import ConflictError, InputError, NotFoundError
from keirin.spec.planning import plan
from keirin.spec.records import JobSpec
from keirin.spec.schemas import JobSpecSchema
from keirin.statuses import DatasetStatus, JobStatus
from keirin.store import dispatch, jobs
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DatasetRow, JobRow, ModelRow
from keirin_api import idempotency
from keirin_api.context import current_owner, current_store, owned
from keirin_api.paging import PageQuerySchema, newest_first, page_schema
from keirin_api.parsing import Blueprint
from keirin_api.records import JobSchema, accepted, job_record
from keirin_api.resources.models import ready_bundle

blueprint = Blueprint("jobs", __name__, url_prefix="/v1/jobs")


@blueprint.post("")
@blueprint.doc(parameters=[idempotency.HEADER])
@blueprint.arguments(JobSpecSchema)
@blueprint.response(202, JobSchema)
def create_job(spec: JobSpec) -> Any:
    """Start a race. The dataset may still be preparing."""
    stored = spec.to_json()

    def create(tx: Transaction) -> JobRow:
        dataset, start = _usable_dataset(tx, spec), _start_model(tx, spec)
        if dataset.profile:
            parts = Parts(**dataset.parts) if dataset.parts else None
            plan(spec, Profile.from_json(dataset.profile), parts, start=start.manifest if start else None)
        job = JobRow(
            id=new_id("job"),
            owner=current_owner(),
            created_at=tx.now,
            status=JobStatus.QUEUED,
            dataset_id=spec.dataset,
            spec=stored,
            start_manifest=start.manifest if start else None,
            start_bundle=start.bundle if start else None,
            time_limit=spec.time,
            irreproducible=None if spec.time is None else "`time` makes the result depend on the clock",
        )
        tx.add(job)
        tx.flush()
        jobs.set_status(tx, job, JobStatus.QUEUED)
        dispatch.owe_schedule(tx, job)
        return job

    return accepted(_record(idempotency.create_once(JobRow, stored, create).id), "jobs")


@blueprint.get("")
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_schema(JobSchema))
def list_jobs(query: dict[str, Any]) -> Any:
    """List jobs, newest first."""
    with current_store().read() as tx:
        return newest_first(tx, JobRow, query, lambda job: job_record(job, tx.now))


@blueprint.get("/<id:job_id>")
@blueprint.response(200, JobSchema)
def get_job(job_id: str) -> Any:
    """Show a job, and its winner once it has one."""
    return _record(job_id)


@blueprint.delete("/<id:job_id>")
@blueprint.response(204)
def delete_job(job_id: str) -> None:
    """Delete a job and its records, stopping it if need be. Its models stay."""
    with current_store().write() as tx:
        jobs.remove(tx, owned(tx, JobRow, job_id, lock=True))


@blueprint.post("/<id:job_id>/pause")
@blueprint.response(200, JobSchema)
def pause_job(job_id: str) -> Any:
    """Pause a job. Chunks under way finish the epoch that they are in."""
    return _change(job_id, jobs.pause)


@blueprint.post("/<id:job_id>/resume")
@blueprint.response(200, JobSchema)
def resume_job(job_id: str) -> Any:
    """Let a paused job go on."""
    return _change(job_id, jobs.resume)


@blueprint.post("/<id:job_id>/cancel")
@blueprint.response(200, JobSchema)
def cancel_job(job_id: str) -> Any:
    """End a job for good. Its best definitions so far can still be packed."""
    return _change(job_id, jobs.cancel)


def _record(job_id: str) -> dict[str, Any]:
    with current_store().read() as tx:
        return job_record(owned(tx, JobRow, job_id), tx.now)


def _change(job_id: str, change: Callable[[Transaction, JobRow], None]) -> dict[str, Any]:
    with current_store().write() as tx:
        job = owned(tx, JobRow, job_id, lock=True)
        change(tx, job)
        return job_record(job, tx.now)


def _usable_dataset(tx: Transaction, spec: JobSpec) -> DatasetRow:
    try:
        dataset = owned(tx, DatasetRow, spec.dataset, lock=True)
    except NotFoundError as error:
        raise InputError.at("dataset", str(error)) from None
    if dataset.status == DatasetStatus.FAILED:
        raise InputError.at("dataset", f"It could not be prepared. {dataset.error}")
    return dataset


def _start_model(tx: Transaction, spec: JobSpec) -> ModelRow | None:
    if spec.start_from is None:
        return None
    try:
        model = owned(tx, ModelRow, spec.start_from, lock=True)
        ready_bundle(tx, model.id)
    except (NotFoundError, ConflictError) as error:
        raise InputError.at("start_from", str(error)) from None
    return model
