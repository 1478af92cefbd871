"""Proposals on their way to becoming definitions: workers screen them a batch at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import delete, select

from keirin.runtime.broker import SCREEN_CANDIDATES
from keirin.store import dispatch
from keirin.store.database import Transaction
from keirin.store.tables import CandidateRow, JobRow

_PER_TASK = 16


def of_job(tx: Transaction, job: JobRow) -> Sequence[CandidateRow]:
    return tx.scalars(select(CandidateRow).where(CandidateRow.job_id == job.id).order_by(CandidateRow.number)).all()


def of_task(tx: Transaction, task_id: str) -> Sequence[CandidateRow]:
    return tx.scalars(select(CandidateRow).where(CandidateRow.task_id == task_id).order_by(CandidateRow.number)).all()


def enqueue(tx: Transaction, job: JobRow, entries: Sequence[Mapping[str, Any]], *, first: int) -> None:
    """Each entry is a `point` and a `spec`. They are numbered from `first`."""
    for start in range(0, len(entries), _PER_TASK):
        task_id = dispatch.enqueue(tx, SCREEN_CANDIDATES, job_id=job.id)
        tx.add_all(
            CandidateRow(job_id=job.id, number=number, task_id=task_id, **entry)
            for number, entry in enumerate(entries[start : start + _PER_TASK], start=first + start)
        )


def clear(tx: Transaction, job: JobRow) -> None:
    tx.execute(delete(CandidateRow).where(CandidateRow.job_id == job.id))
