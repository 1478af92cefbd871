"""Creates a row once per Idempotency-Key, however often the request is sent."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from flask import request
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from werkzeug.datastructures import FileStorage

from keirin.errors import InputError
from keirin.store.database import Transaction
from keirin_api import quotas
from keirin_api.context import R, current_owner, current_store

HEADER = {"in": "header", "name": "Idempotency-Key", "schema": {"type": "string", "maxLength": 200}}


def create_once(
    kind: type[R],
    asked: Any,
    create: Callable[..., R],
    uploads: Sequence[FileStorage | None] = (),
    *,
    check: Callable[[], object] = lambda: None,
) -> R:
    """`create` gets the transaction and a blob key for each upload. `asked` is the rest of the request.

    `check` may refuse a new request. It takes what time it needs, since no writer waits for it.
    """
    store, key = current_store(), request.headers.get("Idempotency-Key")
    if key is not None and not (0 < len(key) <= 200 and key.isprintable()):
        raise InputError("Idempotency-Key must be 1 to 200 printable characters.")
    digest = key and _digest(asked, uploads)

    def earlier(tx: Transaction) -> R | None:
        row = tx.scalar(select(kind).where(kind.owner == current_owner(), kind.idempotency_key == key)) if key else None
        if row and row.request_digest != digest:
            raise InputError(f"Idempotency-Key was already used for a different request, which made {row.id}.")
        return row

    with store.read() as tx:
        if row := earlier(tx):
            return row
    quotas.check_disk(uploads)
    check()
    blobs: list[str | None] = []
    try:
        blobs.extend(None if upload is None else store.blobs.put(upload.stream) for upload in uploads)
        with store.write() as tx:
            if (row := earlier(tx)) is None:
                row = create(tx, *blobs)
                row.idempotency_key, row.request_digest = key, digest
            return row
    except IntegrityError:  # the same request, sent twice at once
        with store.read() as tx:
            if row := earlier(tx):
                return row
        raise
    finally:
        if any(blobs):
            with store.write() as tx:
                tx.release(*blobs)


def _digest(asked: Any, uploads: Sequence[FileStorage | None]) -> str:
    contents = [None if upload is None else _file_digest(upload.stream) for upload in uploads]
    return hashlib.sha256(json.dumps([request.path, asked, contents], sort_keys=True).encode()).hexdigest()


def _file_digest(file: Any) -> str:
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(0)
    return digest
