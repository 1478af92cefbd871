"""The list of slots that are there, as they report it themselves."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select

from keirin.store.database import Transaction
from keirin.store.tables import WorkerRow


def report(tx: Transaction, name: str, *, seconds: float, **facts: Any) -> None:
    """The slot counts as there for this many seconds."""
    if (row := tx.get(WorkerRow, name, with_for_update=True)) is None:
        tx.add(row := WorkerRow(name=name, started_at=tx.now, **facts))
    row.seen_at, row.expires_at = tx.now, tx.now + seconds


def present(tx: Transaction) -> Sequence[WorkerRow]:
    return tx.scalars(select(WorkerRow).where(WorkerRow.expires_at >= tx.now)).all()


def remove(tx: Transaction, name: str) -> None:
    tx.execute(delete(WorkerRow).where(WorkerRow.name == name))
