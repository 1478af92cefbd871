"""A job's frozen features, by key and piece. Piece 0 of a backbone's key is the backbone itself.

They belong to a job and not to its dataset, because their last bits follow the job's precision and hardware.
"""

from collections.abc import Sequence

from sqlalchemy import delete, select

from keirin.statuses import TaskStatus
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, FeaturesRow, JobRow, TaskRow


def of(tx: Transaction, job_id: str, key: str) -> Sequence[FeaturesRow]:
    return tx.scalars(select(FeaturesRow).where(FeaturesRow.job_id == job_id, FeaturesRow.key == key)).all()


def stop_computing(tx: Transaction, definition: DefinitionRow) -> None:
    """The next definition that needs the features takes over."""
    if not definition.epoch:
        is_open = (TaskRow.definition_id == definition.id, TaskRow.status != TaskStatus.DONE)
        tx.execute(delete(TaskRow).where(*is_open, TaskRow.features.is_not(None)))


def clear(tx: Transaction, job: JobRow) -> None:
    for row in tx.scalars(select(FeaturesRow).where(FeaturesRow.job_id == job.id)).all():
        tx.release(row.content)
        tx.delete(row)
