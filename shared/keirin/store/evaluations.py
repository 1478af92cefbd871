"""What each evaluator measured of each finalist. A job ends only once all have a result or an error."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import select

from keirin.runtime.broker import EVALUATE_FINALIST
from keirin.statuses import TaskStatus
from keirin.store import dispatch, events, workers
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, JobRow, TaskRow

_BLANK = {"host": None, "latency": None, "score": None, "error": None}


def enqueue(tx: Transaction, job: JobRow, finalists: Iterable[DefinitionRow]) -> None:
    assert job.plan is not None
    for row in finalists:
        row.evaluations = [{"runtime": e.runtime, "queue": e.queue, **_BLANK} for e in job.plan.evaluators]
        for index, evaluation in enumerate(row.evaluations):
            queue = None if evaluation["queue"] == "train" else evaluation["queue"]
            dispatch.enqueue(tx, EVALUATE_FINALIST, job_id=job.id, definition_id=row.id, shard=index, queue=queue)


def record(tx: Transaction, job: JobRow, task: TaskRow, **result: Any) -> None:
    row = tx.get_one(DefinitionRow, task.definition_id)
    row.evaluations = [e | result if index == task.shard else e for index, e in enumerate(row.evaluations)]
    if error := result.get("error"):
        failed = row.evaluations[task.shard]
        events.warn(tx, job, f"{row.name} could not be evaluated by {failed['runtime']} on {failed['queue']}: {error}.")


def is_overdue(tx: Transaction, job: JobRow, index: int) -> bool:
    """A queue that has a worker is only slow, however long it takes."""
    assert job.plan is not None and job.decided_at is not None
    evaluator = job.plan.evaluators[index]
    is_served = any(worker.queue == evaluator.queue for worker in workers.present(tx))
    return tx.now - job.decided_at > evaluator.wait and not is_served


def abandon(tx: Transaction, job: JobRow, reason: str) -> None:
    is_open = (TaskRow.job_id == job.id, TaskRow.name == EVALUATE_FINALIST, TaskRow.status != TaskStatus.DONE)
    for task in tx.scalars(select(TaskRow).where(*is_open)).all():
        record(tx, job, task, error=reason)
        tx.delete(task)
