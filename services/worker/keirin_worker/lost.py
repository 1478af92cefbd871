"""Reads the blobs that a worker can make again."""

import logging

from keirin.store import Store
from keirin.store.blobs import LostBlobError

log = logging.getLogger(__name__)


def unless_lost(store: Store, key: str | None) -> bytes | None:
    try:
        return store.blobs.get(key) if key else None
    except LostBlobError as error:
        log.warning("training again what was lost: %s", error)
        return None
