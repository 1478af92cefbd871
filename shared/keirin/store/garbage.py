"""Tells which blobs no row refers to."""

from collections.abc import Collection

from sqlalchemy import bindparam, select, union_all
from sqlalchemy.orm import Session

from keirin.store.tables import Row

BLOB_COLUMNS = [column for table in Row.metadata.tables.values() for column in table.c if column.info.get("blob")]
_REFERENCED = union_all(
    *(select(column).where(column.in_(bindparam("keys", expanding=True))) for column in BLOB_COLUMNS)
)
_KEYS_PER_QUERY = 999 // len(BLOB_COLUMNS)  # each is bound for every column, and SQLite before 3.32 allows no more
# A list of keys is written into the statement anew each time, which for the two of a chunk costs more than two queries.
_REFERS_TO_ONE = union_all(*(select(column).where(column == bindparam("key")) for column in BLOB_COLUMNS))
_FEW_KEYS = 3


def unreferenced(session: Session, keys: Collection[str]) -> set[str]:
    if not keys:
        return set()
    session.flush()
    connection, garbage, listed = session.connection(), set(keys), list(keys)
    if len(listed) <= _FEW_KEYS:
        return {key for key in listed if connection.scalar(_REFERS_TO_ONE, {"key": key}) is None}
    for start in range(0, len(listed), _KEYS_PER_QUERY):
        garbage -= set(connection.scalars(_REFERENCED, {"keys": listed[start : start + _KEYS_PER_QUERY]}))
    return garbage


def blob_keys(row: Row) -> list[str | None]:
    return [getattr(row, column.name) for column in row.__table__.c if column.info.get("blob")]
