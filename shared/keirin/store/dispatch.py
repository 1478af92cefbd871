"""Decides when an owed task gets its message.

Only a few of a job's chunks are in the broker at a time, and each claim sends the next. Jobs therefore take
turns on the workers, however many chunks each has, and any number of workers is kept busy. A job
that has not started yet does not even wait its turn.
"""

from sqlalchemy import bindparam, func, select

from keirin.runtime.broker import SCHEDULE_JOB, TRAIN_CHUNK
from keirin.statuses import JobStatus, TaskStatus
from keirin.store import replicas
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.tables import DefinitionRow, JobRow, TaskRow

_CHUNKS_IN_BROKER = 2

# These run for every chunk, and building a statement costs more than running it.
_IS_PENDING = TaskRow.status == TaskStatus.PENDING
_PENDING_CHUNKS = select(TaskRow).where(TaskRow.job_id == bindparam("job"), _IS_PENDING, TaskRow.name == TRAIN_CHUNK)
_N_SENT = _PENDING_CHUNKS.where(TaskRow.sent_at.is_not(None)).with_only_columns(func.count())
_NEXT_IN_LINE = (
    _PENDING_CHUNKS.where(TaskRow.sent_at.is_(None)).order_by(TaskRow.turn, TaskRow.position).limit(bindparam("most"))
)
_YET_TO_START = (
    select(TaskRow.id)
    .join(JobRow)
    .where(_IS_PENDING, TaskRow.sent_at > bindparam("after"), JobRow.status == JobStatus.QUEUED)
    .limit(1)
)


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
    """Whether any such task of the job is owed or under way."""
    matching = (
        TaskRow.job_id == job.id,
        TaskRow.status.in_([TaskStatus.PENDING, TaskStatus.LEASED]),
        TaskRow.name == name,
    )
    return tx.scalar(select(TaskRow.id).where(*matching).limit(1)) is not None


def enqueue_chunk(
    tx: Transaction, definition: DefinitionRow, *, to_epoch: int, decision_epoch: int, turn: float
) -> None:
    """The message is held back until `send_next_chunks` reaches it, which takes the lowest `turn` first.

    A sharded definition goes an epoch at a time: a chunk for each shard, and then one that averages them.
    """
    first, n_shards = definition.epoch + 1, replicas.n_shards(definition)
    last = to_epoch if n_shards == 1 else first
    epochs = f"epoch {first}" if first == last else f"epochs {first}-{last}"
    for shard in replicas.missing_shards(tx, definition) or [0]:
        part = f", shard {shard} of {n_shards}" if shard else ", averaging" if n_shards > 1 else ""
        tx.add(
            TaskRow(
                id=new_id("chunk"),
                name=TRAIN_CHUNK,
                job_id=definition.job_id,
                definition_id=definition.id,
                position=definition.position,
                from_epoch=definition.epoch,
                to_epoch=last,
                decision_epoch=decision_epoch,
                turn=turn,
                shard=shard,
                caption=f"{definition.job_id}, {definition.name}, {epochs}{part}",
            )
        )


def gives_way(tx: Transaction, job: JobRow, chunk: TaskRow) -> bool:
    """Send a running job's chunk to the back of the queue if a job that is yet to start stands behind it."""
    if job.status != JobStatus.RUNNING or chunk.sent_at is None:
        return False
    if tx.scalar(_YET_TO_START, {"after": chunk.sent_at}) is None:
        return False
    send(tx, chunk)
    return True


def send_next_chunks(tx: Transaction, job: JobRow) -> None:
    if job.status != JobStatus.PAUSED and (room := _CHUNKS_IN_BROKER - tx.scalars(_N_SENT, {"job": job.id}).one()) > 0:
        for task in tx.scalars(_NEXT_IN_LINE, {"job": job.id, "most": room}).all():
            send(tx, task)


def enqueue_schedule(tx: Transaction, job: JobRow, *, again: bool = False) -> None:
    """One message serves for all that happens until it is handled; `again` is for one that seems lost."""
    if again or job.schedule_owed_at is None:
        job.schedule_owed_at = job.schedule_owed_at or tx.now
        tx.send(SCHEDULE_JOB, job.id)
