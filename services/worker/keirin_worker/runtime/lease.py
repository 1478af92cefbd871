"""Holds a task's lease while a slot works on it, and settles the task if the work goes wrong."""

import errno
import logging
import math
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from types import FrameType
from typing import IO, TypeVar

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from keirin.errors import InputError, KeirinError
from keirin.runtime import logs
from keirin.runtime.broker import TAKE_TURNS
from keirin.statuses import JobStatus, TaskStatus
from keirin.store import events, leases, workers
from keirin.store.database import Transaction, is_unavailable
from keirin.store.leases import Held
from keirin.store.tables import JobRow, TaskRow
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler import chunk_queue

_SECONDS_BETWEEN_LOOKS = 0.25
_INTERRUPT = signal.SIGURG  # which nothing else uses, and which is ignored by default

T = TypeVar("T")

log = logging.getLogger(__name__)


class LeaseLost(BaseException):
    """The task was cancelled or given to another worker. Like an interrupt, it is no failure of the work."""


class _Paused(LeaseLost):
    """The job is paused, and the epoch under way has not ended in the grace period."""


class Lease:
    def __init__(self, slot: Slot, held: Held) -> None:
        self.task, self.job = held.task, held.job  # as they were at the claim
        self._slot, self._store = slot, slot.store
        self._blobs: list[str] = []
        self._first_put_at = math.inf
        self._is_lost = self._is_overdue = self._is_interruptible = False
        self._paused_at: float | None = None
        self._has_ended = threading.Event()

    @classmethod
    def claim(cls, slot: Slot, task_id: str) -> "Lease | None":
        """None for a duplicate message, or one whose task is no longer wanted."""
        with slot.store.write(durable=False) as tx:  # a power cut that undoes it also ends its holder
            held = leases.lock(tx, task_id)
            if held is None or held.task.status != TaskStatus.PENDING:
                return None
            leases.claim(tx, held.task, worker=slot.config.name, seconds=slot.store.settings.lease_seconds)
            chunk_queue.after_claim(tx, held)
        return cls(slot, held)

    def check(self) -> None:
        """Call this at every sign of progress: a task that does not for too long is taken to have hung."""
        self._slot.config.watchdog.beat()
        if self._is_lost:
            raise LeaseLost
        if self._is_overdue:
            raise _Paused

    def should_wind_down(self) -> bool:
        return self.should_stop() or self._slot.turns.is_over

    def should_stop(self) -> bool:
        return self._paused_at is not None or self._slot.stop_by < math.inf

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """For work that seldom calls `check`. If the lease is lost, it ends wherever it is, as at Ctrl-C."""

        def interrupt(_: int, frame: FrameType | None) -> None:
            # A module that is half imported would stay so. The signal comes again.
            is_importing = any("importlib" in one.f_code.co_filename for one, _ in traceback.walk_stack(frame))
            if self._is_interruptible and not is_importing:
                self._is_interruptible = False
                raise LeaseLost

        if threading.current_thread() is threading.main_thread():
            signal.signal(_INTERRUPT, interrupt)
            self._is_interruptible = True
        try:
            yield
        finally:
            self._is_interruptible = False

    def put(self, content: bytes | IO[bytes]) -> str:
        """Store a blob for the commit to refer to. It is deleted again if no commit does."""
        self.check()
        self._blobs.append(self._store.blobs.put(content))
        self._first_put_at = min(self._first_put_at, time.time())
        return self._blobs[-1]

    @contextmanager
    def commit(self) -> Iterator[tuple[Transaction, Held]]:
        """Waits for a database that is away, so that finished work is not done twice."""
        transaction, tx, held = self._patiently(self._begin_commit)
        with transaction:
            if held is None:
                raise LeaseLost
            if time.time() - self._first_put_at > self._store.settings.orphan_seconds / 2:
                raise TimeoutError(errno.ETIMEDOUT, "its blobs waited so long that they may be collected")
            leases.finish(tx, held.task)
            yield tx, held

    def _begin_commit(self) -> tuple[ExitStack, Transaction, Held | None]:
        self.check()
        with ExitStack() as attempt:
            tx = attempt.enter_context(self._store.write())
            held = leases.hold(tx, self.task.id, self.task.fence)
            return attempt.pop_all(), tx, held

    def _patiently(self, act: Callable[[], T]) -> T:
        while True:
            try:
                return act()
            except SQLAlchemyError as error:
                if not is_unavailable(error):
                    raise
            self._slot.config.watchdog.beat()
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    @contextmanager
    def kept(self) -> Iterator[None]:
        task = self.task
        with logs.about(job=task.job_id, definition=task.definition_id, dataset=task.dataset_id, task=task.id):
            threading.Thread(target=copy_context().run, args=(self._keep,), name="lease", daemon=True).start()
            started = time.monotonic()
            try:
                yield
            except (LeaseLost, Exception) as error:
                # Left to run out, the lease would count the database's absence as a crash of the task.
                self._patiently(partial(self._settle, error))
            else:
                log.info("%s (%s) took %.3f s", task.name, task.caption, time.monotonic() - started)
            finally:
                self._has_ended.set()

    def _settle(self, error: BaseException) -> None:
        with self._store.write() as tx:
            tx.release(*self._blobs)
            held = leases.hold(tx, self.task.id, self.task.fence)
            if held is None:
                log.info("the task is no longer this worker's")
            elif isinstance(error, _Paused):
                log.info("the job is paused, and the epoch under way is given up")
                leases.hand_back(tx, held)
            elif isinstance(error, InputError):
                leases.give_up(tx, held, str(error))
            elif is_unavailable(error) or isinstance(error, OSError):
                # A full disk or a database that is away is not the task's fault, and may pass.
                log.warning("the task is handed back: %s", error)
                if held.job and isinstance(error, OSError):
                    events.warn(tx, held.job, f"A worker cannot use its storage, and keeps trying: {error.strerror}.")
                leases.hand_back(tx, held)
            else:
                log.error("the task crashed", exc_info=error)
                kind = "" if isinstance(error, KeirinError) else f"{type(error).__name__}: "
                leases.note_crash(tx, held, f"{kind}{error}")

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
                if time.monotonic() > self._slot.stop_by:
                    self._hand_back_and_exit()
                with self._store.read() as tx:
                    row = tx.execute(standing).first()
                self._is_lost = row is None
                self._note_pause(row is not None and row.status == JobStatus.PAUSED)
                if time.monotonic() - renewed_at > seconds / 4:
                    with self._store.write() as tx:
                        leases.renew(tx, task.id, task.fence, seconds=seconds)
                    renewed_at = time.monotonic()
            except SQLAlchemyError as error:
                log.warning("cannot renew the lease: %s", getattr(error, "orig", error))
        while self._is_interruptible and not self._has_ended.is_set():
            signal.pthread_kill(threading.main_thread().ident or 0, _INTERRUPT)
            self._has_ended.wait(_SECONDS_BETWEEN_LOOKS)

    def _note_pause(self, is_paused: bool) -> None:
        now = time.monotonic()
        self._paused_at = (self._paused_at or now) if is_paused else None
        is_late = now - (self._paused_at or now) > self._store.settings.grace_seconds
        self._is_overdue = is_late and self.task.name in TAKE_TURNS

    def _hand_back_and_exit(self) -> None:
        """From the lease's own thread, since the task may be deep in a call that cannot be interrupted."""
        with self._store.write() as tx:
            if held := leases.hold(tx, self.task.id, self.task.fence):
                leases.hand_back(tx, held)
            workers.remove(tx, self._slot.config.name)
        log.info("the grace period is over, and the task is handed back")
        os._exit(0)
