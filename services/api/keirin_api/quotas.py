"""Holds each owner to the disk and the unfinished jobs that the operator allows, if any limit is set."""

import os
import zlib
from collections.abc import Iterable

from sqlalchemy import func, select
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import Forbidden, TooManyRequests

from keirin.store import usage
from keirin.store.database import Transaction
from keirin_api.context import current_owner, current_store


def check_disk(uploads: Iterable[FileStorage | None] = ()) -> None:
    """Before anything new is stored. Work that is under way is never stopped, and so may pass the quota."""
    store = current_store()
    if not (most := store.settings.quota_gib * 2**30):
        return
    with store.read() as tx:
        keys = usage.blob_keys(tx, current_owner())
    used = sum(map(store.blobs.size, keys))
    sent = sum(os.fstat(upload.stream.fileno()).st_size for upload in uploads if upload is not None)
    if used + sent > most:
        more = f", and this would add {_mib(sent)}" if sent else ""
        raise Forbidden(
            f"You have stored {_mib(used)} of your quota of {_mib(most)}{more}. Delete some datasets, jobs or models."
        )


def check_jobs(tx: Transaction) -> None:
    """In the transaction that adds one."""
    if not (most := current_store().settings.quota_jobs):
        return
    if tx.get_bind().dialect.name == "postgresql":  # SQLite has one writer anyway
        tx.execute(select(func.pg_advisory_xact_lock(zlib.crc32(current_owner().encode()))))
    if usage.n_unfinished_jobs(tx, current_owner()) >= most:
        raise TooManyRequests(f"Your quota of unfinished jobs, {most:,}, is used up. Wait for one, or cancel it.")


def _mib(n_bytes: float) -> str:
    return f"{n_bytes / 2**20:,.1f} MiB"
