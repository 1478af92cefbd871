"""Clears away what crashes leave behind: blobs that no row refers to, and rows that nobody waits for."""

import logging

from sqlalchemy import delete, select

from keirin.store import Store
from keirin.store.garbage import unreferenced
from keirin.store.tables import CodeRow, PredictionRow, WorkerRow

_ABANDONED_PREDICTION_SECONDS = 3600
_UNUSED_CODE_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


def collect_orphans(store: Store) -> None:
    """A young blob may be about to be committed. An old one cannot be: a lease refuses to commit it."""
    old = store.blobs.older_than(store.settings.orphan_seconds)
    with store.read() as tx:
        orphans = unreferenced(tx, old)
    for key in orphans:
        store.blobs.delete(key)
    if orphans:
        log.info("collected %d orphan blobs", len(orphans))


def drop_stale_rows(store: Store) -> None:
    with store.write() as tx:
        tx.execute(delete(WorkerRow).where(WorkerRow.expires_at < tx.now))
        abandoned = select(PredictionRow).where(PredictionRow.created_at < tx.now - _ABANDONED_PREDICTION_SECONDS)
        for prediction in tx.scalars(abandoned).all():
            tx.release(prediction.upload)
            tx.delete(prediction)
        unused = delete(CodeRow).where(CodeRow.used_at < tx.now - _UNUSED_CODE_SECONDS)
        tx.release(*tx.scalars(unused.returning(CodeRow.content)))


STEPS = (drop_stale_rows, collect_orphans)
