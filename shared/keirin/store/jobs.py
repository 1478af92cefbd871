"""A job's life: its lock, its clock, and the changes of status that users and workers bring about."""

from sqlalchemy import ColumnElement, Select, bindparam, delete, select

from keirin.errors import ConflictError
from keirin.families import load_family
from keirin.runtime.broker import EVALUATE_FINALIST, SCHEDULE_JOB, SCREEN_CANDIDATES, TAKE_TURNS
from keirin.statuses import ENDED_JOB, LIVE_DEFINITION, OPEN_TASK, DefinitionStatus, JobStatus, ModelStatus, TaskStatus
from keirin.store import candidates, definitions, dispatch, evaluations, events, features, models, recordings, replicas
from keirin.store.database import Transaction
from keirin.store.garbage import blob_keys
from keirin.store.tables import DefinitionRow, JobRow, ModelRow, TaskRow


def locked_where(condition: ColumnElement[bool]) -> Select[JobRow]:
    return select(JobRow).where(condition).with_for_update(key_share=True).execution_options(populate_existing=True)


_LOCKED = locked_where(JobRow.id == bindparam("job"))


def lock(tx: Transaction, job_id: str | None) -> JobRow | None:
    """None if the job has been deleted, or there never was one."""
    if job_id is None:
        return None
    return tx.scalar(_LOCKED, {"job": job_id})


def elapsed(job: JobRow, now: float) -> float:
    return job.seconds + (0.0 if job.clock_started_at is None else max(now - job.clock_started_at, 0.0))


def seconds_left(job: JobRow, now: float) -> float:
    return float("inf") if job.time_limit is None else job.time_limit - elapsed(job, now)


def stop_clock(job: JobRow, at: float) -> None:
    job.seconds, job.clock_started_at = elapsed(job, at), None


def set_status(tx: Transaction, job: JobRow, status: JobStatus) -> None:
    job.status = status
    events.record(tx, job, "job.status", status=status, error=job.error)
    if job.parent_id:
        tx.send(SCHEDULE_JOB, job.parent_id)  # which is pending for as long as it has not ended


def note_irreproducible(job: JobRow, reason: str) -> None:
    job.irreproducible = job.irreproducible or reason


def set_priority(tx: Transaction, job: JobRow, priority: int) -> None:
    job.priority = priority
    for child in unfinished_children(tx, job):
        set_priority(tx, child, priority)


def pause(tx: Transaction, job: JobRow) -> None:
    """Chunks under way commit the epoch that they are in, unless it outlasts the grace period, and no other starts."""
    _require_unfinished(job, "paused")
    for child in unfinished_children(tx, job):
        pause(tx, child)
    if job.status != JobStatus.PAUSED:
        stop_clock(job, tx.now)
        _drop_chunks(tx, job, TaskStatus.PENDING)
        for definition in definitions.idle(tx, job):
            definitions.set_status(tx, job, definition, DefinitionStatus.WAITING)
        set_status(tx, job, JobStatus.PAUSED)


def resume(tx: Transaction, job: JobRow) -> None:
    _require_unfinished(job, "resumed")
    for child in unfinished_children(tx, job):
        resume(tx, child)
    if job.status == JobStatus.PAUSED:
        set_status(tx, job, JobStatus.RUNNING if job.seconds else JobStatus.QUEUED)
        if job.decided_at or definitions.with_open_chunk(tx, job):  # packing, or in the epoch that it was paused in
            job.clock_started_at = tx.now
        job.schedule_owed_at = None
        dispatch.enqueue_schedule(tx, job)


def follow_pauses(tx: Transaction, parent: JobRow) -> None:
    """A parent is paused for as long as none of its children may train. Of stages, only the earliest may."""
    tx.flush()  # locking reads each child anew
    children = unfinished_children(tx, parent)[: 1 if has_stages(parent) else None]
    is_paused = bool(children) and all(child.status == JobStatus.PAUSED for child in children)
    if is_paused != (parent.status == JobStatus.PAUSED):
        set_status(tx, parent, JobStatus.PAUSED if is_paused else JobStatus.RUNNING)
        dispatch.enqueue_schedule(tx, parent, again=True)


def lock_ancestors(tx: Transaction, job: JobRow) -> list[JobRow]:
    """Before the job itself. They come nearest first."""
    if job.parent_id is None or (parent := tx.get(JobRow, job.parent_id)) is None:
        return []
    above = lock_ancestors(tx, parent)
    return [parent, *above] if lock(tx, parent.id) else []


def cancel(tx: Transaction, job: JobRow) -> None:
    if job.status != JobStatus.CANCELLED:
        _require_unfinished(job, "cancelled")
        end(tx, job, JobStatus.CANCELLED)


def stop_training(tx: Transaction, job: JobRow, reason: str) -> None:
    """Cancel the definitions still in the race. Chunks under way lose their lease, and so change nothing."""
    _drop_chunks(tx, job, *OPEN_TASK)
    tx.execute(delete(TaskRow).where(TaskRow.job_id == job.id, TaskRow.name == SCREEN_CANDIDATES))
    live = select(DefinitionRow).where(DefinitionRow.job_id == job.id, DefinitionRow.status.in_(LIVE_DEFINITION))
    for definition in tx.scalars(live.order_by(DefinitionRow.position)).all():
        definitions.set_status(tx, job, definition, DefinitionStatus.CANCELLED, reason)


def unfinished_children(tx: Transaction, job: JobRow) -> list[JobRow]:
    """Locked. A parent is always locked before its children, and never by them."""
    return [child for child_id in job.children if (child := lock(tx, child_id)) and child.status not in ENDED_JOB]


def publish(tx: Transaction, job: JobRow, model: ModelRow, *, why_no_refit: str | None = None) -> None:
    """Make a packed model ready. If it is the job's own, it is the winner."""
    assert model.manifest is not None
    model.status = ModelStatus.READY
    models.release_members(tx, model)
    if why_no_refit:
        events.warn(tx, job, f"The model was not trained again on all rows, since {why_no_refit}.")
    if model.manifest.threshold and model.manifest.threshold.shortfall:
        events.warn(tx, job, model.manifest.threshold.shortfall)
    if holders := [member.name for member in model.manifest.members if load_family(member.family).holds_rows]:
        events.warn(tx, job, f"Whoever gets the model can read its training rows, held by {', '.join(holders)}.")
    if job.model_id == model.id:
        job.winner = model.manifest.as_winner()
        succeed_if_done(tx, job)


def succeed_if_done(tx: Transaction, job: JobRow) -> None:
    """Once the winner is packed and every evaluator has had its say."""
    if job.winner and not dispatch.is_open(tx, job, EVALUATE_FINALIST):
        end(tx, job, JobStatus.SUCCEEDED)


def end(tx: Transaction, job: JobRow, status: JobStatus, *, error: str | None = None) -> None:
    reason = f"the job {'was cancelled' if status == JobStatus.CANCELLED else 'ended'}"
    for child in unfinished_children(tx, job):
        end(tx, child, JobStatus.CANCELLED)
    stop_training(tx, job, reason)
    evaluations.abandon(tx, job, reason)
    if status != JobStatus.SUCCEEDED and job.model_id:
        models.remove(tx, tx.get_one(ModelRow, job.model_id))
        job.model_id = job.winner = None
    definitions.keep_only_best(tx, job)
    _release_inputs(tx, job)
    stop_clock(job, tx.now)
    job.error, job.ended_at, job.schedule_owed_at = error, tx.now, None
    if status == JobStatus.SUCCEEDED and job.winner:
        events.record(tx, job, "job.winner", **job.winner)
    set_status(tx, job, status)


def remove(tx: Transaction, job: JobRow) -> None:
    """Models that are already packed outlive their job."""
    for child_id in job.children:
        if child := lock(tx, child_id):
            remove(tx, child)
    tx.flush()
    packing = select(ModelRow).where(ModelRow.job_id == job.id, ModelRow.status == ModelStatus.PACKING)
    for model in tx.scalars(packing).all():
        models.remove(tx, model)
    for definition in definitions.of_job(tx, job.id):
        replicas.clear(tx, definition)
        recordings.clear(tx, definition)
        tx.release(*blob_keys(definition))
    _release_inputs(tx, job)
    tx.flush()
    tx.delete(job)


def _release_inputs(tx: Transaction, job: JobRow) -> None:
    features.clear(tx, job)
    candidates.clear(tx, job)
    tx.release(job.start_bundle, job.code)
    job.start_bundle = job.code = None


def _drop_chunks(tx: Transaction, job: JobRow, *statuses: TaskStatus) -> None:
    is_chunk = TaskRow.name.in_(TAKE_TURNS)
    tx.execute(delete(TaskRow).where(TaskRow.job_id == job.id, is_chunk, TaskRow.status.in_(statuses)))


def _require_unfinished(job: JobRow, action: str) -> None:
    if job.status in ENDED_JOB:
        raise ConflictError(f"Job {job.id} cannot be {action}: its status is already {job.status}.")


def last_stage(tx: Transaction, job: JobRow) -> JobRow:
    """The job that speaks for one with stages: the latest that has begun. Any other speaks for itself."""
    if not job.children or not has_stages(job):
        return job
    stages = [tx.get_one(JobRow, child_id) for child_id in job.children]
    return next((stage for stage in reversed(stages) if stage.plan), job)


def has_stages(job: JobRow) -> bool:
    """Whether its children run one after another."""
    return bool(job.spec.stages) and not (job.spec.labels or job.spec.datasets)
