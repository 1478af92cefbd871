"""Records a task as pending, and has its message sent after the commit. A job's chunks are left to the scheduler."""

from sqlalchemy import select

from keirin.runtime.broker import SCHEDULE_JOB
from keirin.statuses import OPEN_TASK
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import JobRow, TaskRow


def send(tx: Transaction, task: TaskRow) -> None:
    task.sent_at = tx.now
    tx.send(task.name, task.id, task.caption, task.queue)


def enqueue(tx: Transaction, name: str, *, shard: int = 0, queue: str | None = None, **subject: str) -> str:
    """Return the task's id."""
    task = TaskRow(
        id=new_id("task"), name=name, caption=" ".join(subject.values()), shard=shard, queue=queue, **subject
    )
    tx.add(task)
    send(tx, task)
    return task.id


def is_open(tx: Transaction, job: JobRow, name: str) -> bool:
    """Whether any such task of the job is pending or under way."""
    matching = (TaskRow.job_id == job.id, TaskRow.status.in_(OPEN_TASK), TaskRow.name == name)
    return tx.scalar(select(TaskRow.id).where(*matching).limit(1)) is not None


def enqueue_schedule(tx: Transaction, job: JobRow, *, again: bool = False) -> None:
    """One message serves for all that happens until it is handled; `again` is for one that seems lost."""
    if again or job.schedule_owed_at is None:
        job.schedule_owed_at = job.schedule_owed_at or tx.now
        tx.send(SCHEDULE_JOB, job.id)
