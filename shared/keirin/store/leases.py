"""Claims, renews and ends leases on tasks. Each claim raises the fence, and only its holder can commit."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select, update

from keirin.runtime.broker import CHUNKS, EVALUATE_FINALIST, SCREEN_CANDIDATES, TAKE_TURNS, TRAIN_AHEAD
from keirin.statuses import DatasetStatus, DefinitionStatus, JobStatus, ModelStatus, TaskStatus
from keirin.store import candidates, definitions, dispatch, evaluations, jobs, models, recordings
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, ModelRow, TaskRow

MOST_CRASHES = 3

_IS_THE_TASK = TaskRow.id == bindparam("task")
_ITS_JOB = jobs.locked_where(JobRow.id == select(TaskRow.job_id).where(_IS_THE_TASK).scalar_subquery())
_ITS_DATASET = (
    select(DatasetRow)
    .where(DatasetRow.id == select(TaskRow.dataset_id).where(_IS_THE_TASK).scalar_subquery())
    .with_for_update(key_share=True)
)
_LOCKED = select(TaskRow).where(_IS_THE_TASK).with_for_update().execution_options(populate_existing=True)


@dataclass(frozen=True)
class Held:
    """A task and its job, both locked."""

    task: TaskRow
    job: JobRow | None


def lock(tx: Transaction, task_id: str) -> Held | None:
    """Lock the task's job or dataset, and then the task: the one order that cannot deadlock."""
    if (job := tx.scalar(_ITS_JOB, {"task": task_id})) is None:
        tx.scalar(_ITS_DATASET, {"task": task_id})
    task = tx.scalar(_LOCKED, {"task": task_id})
    return Held(task, job) if task else None


def claim(tx: Transaction, task: TaskRow, *, worker: str, seconds: float) -> None:
    """Of a pending task that `lock` has given."""
    task.status, task.worker, task.fence = TaskStatus.LEASED, worker, task.fence + 1
    task.started_at, task.leased_until = tx.now, tx.now + seconds


def hold(tx: Transaction, task_id: str, fence: int) -> Held | None:
    """Lock the task if this fence is still the one that counts."""
    held = lock(tx, task_id)
    return held if held and held.task.status == TaskStatus.LEASED and held.task.fence == fence else None


def renew(tx: Transaction, task_id: str, fence: int, *, seconds: float) -> None:
    is_ours = (TaskRow.id == task_id, TaskRow.fence == fence, TaskRow.status == TaskStatus.LEASED)
    tx.execute(update(TaskRow).where(*is_ours).values(leased_until=tx.now + seconds))


def finish(tx: Transaction, task: TaskRow) -> None:
    task.status, task.leased_until, task.ended_at = TaskStatus.DONE, None, tx.now


def hand_back(tx: Transaction, held: Held) -> None:
    """Make the task pending again. The sweeper sends it, so that a lasting fault is retried at its pace."""
    task, job = held.task, held.job
    task.status, task.leased_until, task.worker = TaskStatus.PENDING, None, None
    if job and job.status == JobStatus.PAUSED and task.name in TAKE_TURNS:
        if task.name in CHUNKS:
            definitions.set_status(tx, job, tx.get_one(DefinitionRow, task.definition_id), DefinitionStatus.WAITING)
        tx.delete(task)


def note_crash(tx: Transaction, held: Held, cause: str) -> None:
    """Make the task pending again, unless it has now crashed so often that the fault must be its own."""
    held.task.crashes += 1
    if held.task.name == TRAIN_AHEAD:  # its epochs are left to a chunk, where crashes count
        give_up(tx, held, cause)
    elif held.task.crashes < MOST_CRASHES:
        hand_back(tx, held)
    else:
        if held.job and held.task.name != EVALUATE_FINALIST:
            jobs.note_irreproducible(held.job, "workers kept crashing on a task, which was then given up")
        give_up(tx, held, f"{cause} ({MOST_CRASHES} times)")


def give_up(tx: Transaction, held: Held, reason: str) -> None:
    """End the task, and fail whatever it was for."""
    task, job = held.task, held.job
    finish(tx, task)
    if job is None:
        dataset = tx.get_one(DatasetRow, task.dataset_id)
        dataset.status, dataset.error = DatasetStatus.FAILED, reason
    elif task.name == SCREEN_CANDIDATES:
        for candidate in candidates.of_task(tx, task.id):
            candidate.refusal = reason
        dispatch.enqueue_schedule(tx, job)
    elif task.name == EVALUATE_FINALIST:
        evaluations.record(tx, job, task, error=reason)
        jobs.succeed_if_done(tx, job)
    elif task.name == TRAIN_AHEAD:
        recordings.add(tx, task)
        dispatch.enqueue_schedule(tx, job)
    elif task.name in CHUNKS:
        definitions.set_status(tx, job, tx.get_one(DefinitionRow, task.definition_id), DefinitionStatus.FAILED, reason)
        dispatch.enqueue_schedule(tx, job)
    elif (model := tx.get_one(ModelRow, task.model_id)).bundle:  # it stays as it was scored
        jobs.publish(tx, job, model, why_no_refit=reason)
    elif model.id == job.model_id:
        jobs.end(tx, job, JobStatus.FAILED, error=f"The winner could not be made into a model: {reason}")
    else:
        model.status, model.error = ModelStatus.FAILED, reason
        models.release_members(tx, model)
