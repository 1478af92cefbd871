"""What an owner uses of the things that have a quota."""

from functools import cache
from typing import Any

from sqlalchemy import CompoundSelect, Select, Table, bindparam, func, select, union

from keirin.statuses import ENDED_JOB
from keirin.store.database import Transaction
from keirin.store.garbage import BLOB_COLUMNS
from keirin.store.tables import JobRow, PredictionRow


def blob_keys(tx: Transaction, owner: str) -> list[str]:
    """Of all their datasets, jobs, models and code. A blob that several share comes once."""
    return [key for key in tx.scalars(_owners_blobs(), {"owner": owner}) if key]


def n_unfinished_jobs(tx: Transaction, owner: str) -> int:
    """A job counts once, however many parts it has."""
    unfinished = (JobRow.owner == owner, JobRow.parent_id.is_(None), JobRow.status.not_in(ENDED_JOB))
    return tx.scalars(select(func.count()).where(*unfinished)).one()


@cache
def _owners_blobs() -> CompoundSelect[Any]:
    lasting = [column for column in BLOB_COLUMNS if column.table is not PredictionRow.__table__]
    return union(*(_of_owner(select(column), column.table) for column in lasting))


def _of_owner(query: Select[Any], table: Table) -> Select[Any]:
    """A row without an owner belongs to the one that its first reference leads to."""
    while "owner" not in table.c:
        reference = next(key for column in table.c for key in column.foreign_keys)
        table = reference.column.table
        query = query.join(table, reference.parent == reference.column)
    return query.where(table.c.owner == bindparam("owner"))
