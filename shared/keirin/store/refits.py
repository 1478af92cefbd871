"""The copies of a scored model's members that train again on all rows."""

from collections.abc import Sequence

from sqlalchemy import delete, select

from keirin.runtime.broker import REFIT_CHUNK
from keirin.store.database import Transaction
from keirin.store.garbage import blob_keys
from keirin.store.tables import RefitRow, TaskRow


def of(tx: Transaction, model_id: str | None) -> Sequence[RefitRow]:
    rows = select(RefitRow).where(RefitRow.model_id == model_id)
    return tx.scalars(rows.order_by(RefitRow.copy, RefitRow.definition_id)).all()


def stop(tx: Transaction, model_id: str) -> None:
    """Chunks under way lose their lease, and so change nothing."""
    is_open = (TaskRow.model_id == model_id, TaskRow.name == REFIT_CHUNK, TaskRow.ended_at.is_(None))
    tx.execute(delete(TaskRow).where(*is_open))


def clear(tx: Transaction, model_id: str) -> None:
    stop(tx, model_id)
    for row in of(tx, model_id):
        tx.release(*blob_keys(row))
        tx.delete(row)
