"""A job's events. They are numbered under the job's lock, so a reader who has seen n has missed none before."""

from typing import Any

from sqlalchemy import select

from keirin.store.database import Transaction
from keirin.store.tables import EventRow, JobRow


def record(tx: Transaction, job: JobRow, kind: str, **data: Any) -> None:
    job.n_events += 1
    tx.add(EventRow(job_id=job.id, number=job.n_events, kind=kind, data=data, created_at=tx.now))


def warn(tx: Transaction, job: JobRow, message: str) -> None:
    """A warning is given once, however often its cause comes up."""
    earlier = select(EventRow.data).where(EventRow.job_id == job.id, EventRow.kind == "job.warning")
    if {"message": message} not in list(tx.scalars(earlier)):
        record(tx, job, "job.warning", message=message)


def after(tx: Transaction, job_id: str, number: int, *, most: int) -> list[EventRow]:
    query = select(EventRow).where(EventRow.job_id == job_id, EventRow.number > number)
    return list(tx.scalars(query.order_by(EventRow.number).limit(most)))
