"""Holds a task's lease while a slot works on it, and settles the task if the work goes wrong."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from sqlalchemy import select
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from keirin.errors import InputError
from keirin.statuses import JobStatus, TaskStatus
from keirin.store import events, leases
from keirin.store.database import Transaction
from keirin.store.leases import Held
from keirin.store.tables import JobRow, TaskRow
from keirin_worker.slot import Slot

_SECONDS_BETWEEN_LOOKS = 0.25

log = logging.getLogger(__name__)


class LeaseLost(BaseException):
    """The task was cancelled or given to another worker. Like an interrupt, it is no failure of the work."""


class Lease:
    def __init__(self, slot: Slot, held: Held) -> None:
        self.task, self.job = held.task, held.job  # as they were at the claim
        self._slot, self._store = slot, slot.store
        self._blobs: list[str] = []
        self._is_lost = self._is_paused = False
        self._has_ended = threading.Event()

    @classmethod
    def claim(cls, slot: Slot, task_id: str) -> "Lease | None":
        with slot.store.write() as tx:
            held = leases.claim(tx, task_id, worker=slot.plan.name, seconds=slot.store.settings.lease_seconds)
        return cls(slot, held) if held else None

    def check(self) -> None:
        if self._is_lost:
            raise LeaseLost

    def should_wind_down(self) -> bool:
        return self._is_paused or self._slot.is_stopping

    def put(self, content: bytes | IO[bytes]) -> str:
        """Store a blob for the commit to refer to. It is deleted again if no commit does."""
        self._blobs.append(self._store.blobs.put(content))
        return self._blobs[-1]

    @contextmanager
    def commit(self) -> Iterator[tuple[Transaction, Held]]:
        with self._store.write() as tx:
            held = leases.hold(tx, self.task.id, self.task.fence)
            if held is None:
                raise LeaseLost
            leases.finish(tx, held.task)
            yield tx, held

    @contextmanager
    def kept(self) -> Iterator[None]:
        threading.Thread(target=self._keep, name="lease", daemon=True).start()
        try:
            yield
        except (LeaseLost, Exception) as error:
            self._settle(error)
        finally:
            self._has_ended.set()

    def _settle(self, error: BaseException) -> None:
        with self._store.write() as tx:
            tx.release(*self._blobs)
            held = leases.hold(tx, self.task.id, self.task.fence)
            if held is None:
                log.info("%s is no longer this worker's", self.task.id)
            elif isinstance(error, InputError):
                leases.give_up(tx, held, str(error))
            elif isinstance(error, OperationalError | OSError) and not isinstance(error, FileNotFoundError):
                # A full disk or a database that is away is not the task's fault, and may pass.
                log.warning("%s is handed back: %s", self.task.id, error)
                if held.job and isinstance(error, OSError):
                    events.warn(tx, held.job, f"A worker cannot use its storage, and keeps trying: {error.strerror}.")
                leases.hand_back(tx, held)
            else:
                log.error("%s crashed", self.task.id, exc_info=error)
                leases.note_crash(tx, held, f"{type(error).__name__}: {error}")

    def _keep(self) -> None:
        seconds, task = self._store.settings.lease_seconds, self.task
        standing = (
            select(TaskRow.id, JobRow.status)
            .outerjoin(JobRow, JobRow.id == TaskRow.job_id)
            .where(TaskRow.id == task.id, TaskRow.fence == task.fence, TaskRow.status == TaskStatus.LEASED)
        )
        renewed_at = time.monotonic()
        while not self._is_lost and not self._has_ended.wait(min(_SECONDS_BETWEEN_LOOKS, seconds / 4)):
            try:
                with self._store.read() as tx:
                    row = tx.execute(standing).first()
                self._is_lost = row is None
                self._is_paused = row is not None and row.status == JobStatus.PAUSED
                if time.monotonic() - renewed_at > seconds / 4:
                    with self._store.write() as tx:
                        leases.renew(tx, task.id, task.fence, seconds=seconds)
                    renewed_at = time.monotonic()
            except SQLAlchemyError as error:
                log.warning("cannot renew the lease on %s: %s", task.id, error)
