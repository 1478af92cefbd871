"""Tells which blobs no row refers to."""

from collections.abc import Collection

from sqlalchemy import bindparam, select, union_all
from sqlalchemy.orm import Session

from keirin.store.tables import Row

_COLUMNS = [column for table in Row.metadata.tables.values() for column in table.c if column.info.get("blob")]
_REFERENCED = union_all(*(select(column).where(column.in_(bindparam("keys", expanding=True))) for column in _COLUMNS))
_KEYS_PER_QUERY = 500


def unreferenced(session: Session, keys: Collection[str]) -> set[str]:
    garbage, listed = set(keys), list(keys)
    for start in range(0, len(listed), _KEYS_PER_QUERY):
        batch = listed[start : start + _KEYS_PER_QUERY]
        session.flush()
        garbage -= set(session.connection().scalars(_REFERENCED, {"keys": batch}))
    return garbage


def blob_keys(row: Row) -> list[str | None]:
    return [getattr(row, column.name) for column in row.__table__.c if column.info.get("blob")]
