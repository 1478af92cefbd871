"""What a handler works with: the store, and the rows that belong to the caller."""

from typing import TypeVar

from flask import current_app, g

from keirin.errors import InputError, NotFoundError, quoted
from keirin.model.names import is_alias
from keirin.store import Store, aliases, jobs
from keirin.store.database import Transaction
from keirin.store.tables import JobRow, ModelRow, OwnedRow

R = TypeVar("R", bound=OwnedRow)


def current_store() -> Store:
    store: Store = current_app.extensions["store"]
    return store


def current_owner() -> str:
    owner: str = g.owner
    return owner


def owned(tx: Transaction, kind: type[R], row_id: str, *, lock: bool = False, field: str | None = None) -> R:
    """Another owner's row gets the same answer as one that does not exist. An id from a `field` is bad input.

    A model may be named by an alias.
    """
    noun = kind.__tablename__.removesuffix("s")
    if issubclass(kind, ModelRow) and is_alias(row_id):
        alias = aliases.find(tx, current_owner(), row_id)
        row_id, noun = (alias.model_id, noun) if alias else (row_id, "model with the alias")
    row = tx.get(kind, row_id, with_for_update={"key_share": True} if lock else None, populate_existing=lock)
    if row is None or row.owner != current_owner():
        problem = f"There is no {noun} {quoted(row_id)}."
        raise InputError.at(field, problem) if field else NotFoundError(problem)
    return row


def racing_job(tx: Transaction, job_id: str) -> JobRow:
    """The caller's job or, if it has stages, the latest that has begun."""
    return jobs.last_stage(tx, owned(tx, JobRow, job_id))
