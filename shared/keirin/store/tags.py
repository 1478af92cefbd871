"""A job's tags, in the order in which they were given."""

from collections.abc import Iterable

from sqlalchemy import delete, select

from keirin.store.database import Transaction
from keirin.store.tables import JobRow, TagRow


def of(tx: Transaction, job: JobRow) -> list[str]:
    return list(tx.scalars(select(TagRow.tag).where(TagRow.job_id == job.id).order_by(TagRow.position)))


def replace(tx: Transaction, job: JobRow, tags: Iterable[str]) -> None:
    tx.execute(delete(TagRow).where(TagRow.job_id == job.id))
    tx.add_all(TagRow(job_id=job.id, tag=tag, position=place) for place, tag in enumerate(dict.fromkeys(tags)))
