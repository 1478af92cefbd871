"""Who waits at a queue, by the tables. A broker knows only the order in which its messages came."""

from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Select, Text, bindparam, cast, false, func, literal, null, select

from keirin import limits
from keirin.runtime.broker import PREDICT, PREDICT_BULK, QUEUES, SCHEDULE_JOB
from keirin.statuses import DatasetStatus, JobStatus, TaskStatus
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, JobRow, ModelRow, PredictionRow, TaskRow

_Query = Select[*tuple[Any, ...]]  # of an Entry's fields


class Entry(NamedTuple):
    """Work whose message has been sent, and that is not done."""

    task: str
    id: str
    caption: str | None
    owner: str
    is_taken: bool
    job_id: str | None
    priority: int | None
    status: JobStatus | None

    @property
    def rank(self) -> tuple[int, bool]:
        """Among an owner's own work, the lowest goes first. A job that has not started does not wait for its equals."""
        return -(self.priority or 0), self.status != JobStatus.QUEUED


_OF_THE_JOB = (JobRow.id, JobRow.priority, JobRow.status)


def at(tx: Transaction, queue: str) -> list[Entry]:
    """The oldest is first."""
    values = {"since": tx.now - limits.PREDICTION_SECONDS} if queue in (QUEUES[PREDICT], QUEUES[PREDICT_BULK]) else {}
    return [Entry._make(row) for row in tx.connection().execute(_statement(queue), values)]


@cache
def _statement(queue: str) -> _Query:
    if queue == QUEUES[SCHEDULE_JOB]:
        return _passes()
    if queue == QUEUES[PREDICT]:
        return _predictions(PREDICT).where(PredictionRow.upload.is_(None))
    if queue == QUEUES[PREDICT_BULK]:
        return _predictions(PREDICT_BULK).where(PredictionRow.upload.is_not(None))
    return _tasks(queue)


def _tasks(queue: str) -> _Query:
    names = [name for name, usual in QUEUES.items() if usual == queue]
    owner, is_leased = func.coalesce(JobRow.owner, DatasetRow.owner), TaskRow.status == TaskStatus.LEASED
    return (
        select(TaskRow.name, TaskRow.id, TaskRow.caption, owner, is_leased, *_OF_THE_JOB)
        .outerjoin(JobRow, JobRow.id == TaskRow.job_id)
        .outerjoin(DatasetRow, DatasetRow.id == TaskRow.dataset_id)
        .where(is_leased | (TaskRow.status == TaskStatus.PENDING), TaskRow.sent_at > 0)
        .where(TaskRow.queue.is_(None) & TaskRow.name.in_(names) if names else TaskRow.queue == queue)
        .order_by(TaskRow.sent_at, TaskRow.id)
    )


def _passes() -> _Query:
    """A job that waits for its dataset, its children or an earlier stage is pending all the while, and so left out."""
    can_start = (
        JobRow.after_id.is_(None)
        & (cast(JobRow.children, Text) == "[]")
        & (JobRow.dataset_id.is_(None) | (DatasetRow.status == DatasetStatus.READY))
    )
    return (
        select(literal(SCHEDULE_JOB), JobRow.id.label("subject"), null(), JobRow.owner, false(), *_OF_THE_JOB)
        .outerjoin(DatasetRow, DatasetRow.id == JobRow.dataset_id)
        .where((JobRow.status == JobStatus.QUEUED) | (JobRow.status == JobStatus.RUNNING))
        .where(JobRow.schedule_owed_at.is_not(None), JobRow.plan.is_not(None) | can_start)
        .order_by(JobRow.schedule_owed_at, JobRow.id)
    )


def _predictions(task: str) -> _Query:
    is_taken, no_job = PredictionRow.seen_at.is_not(None), [null() for _ in _OF_THE_JOB]
    return (
        select(literal(task), PredictionRow.id, null(), ModelRow.owner, is_taken, *no_job)
        .join_from(PredictionRow, ModelRow)
        .where(PredictionRow.status_code.is_(None), PredictionRow.created_at > bindparam("since"))
        .order_by(PredictionRow.created_at)
    )
