"""Makes good whatever the tables say is owed and the broker has lost.

Every step is safe to repeat, and every schedule slot takes them all, so no single sweeper is needed.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import ColumnElement, func, select

from keirin.broker import QUEUES
from keirin.statuses import JobStatus, TaskStatus
from keirin.store import Store, dispatch, jobs, leases
from keirin.store.database import Transaction
from keirin.store.leases import Held
from keirin.store.tables import EventRow, JobRow, PredictionRow, TaskRow

_ABANDONED_PREDICTION_SECONDS = 3600

log = logging.getLogger(__name__)


def start(store: Store) -> None:
    def forever() -> None:
        while True:
            sweep(store)
            time.sleep(store.settings.sweep_seconds)

    # A thread, since Celery's own timers stand still while the broker is down or a task runs.
    threading.Thread(target=forever, name="sweeper", daemon=True).start()


def sweep(store: Store) -> None:
    for step in (_expire_leases, _wake_jobs, _resend_tasks, _drop_abandoned_predictions):
        try:
            step(store)
        except Exception as error:  # whatever is down, the other steps and the next sweep must still run
            log.warning("sweeping (%s) failed: %s", step.__name__.strip("_"), error)


def reclaim_from(store: Store, worker: str) -> None:
    """The worker is known to be dead, so its lease need not run out."""
    for tx, held in _leased(store, TaskRow.worker == worker):
        leases.note_crash(tx, held, "the worker's process died, perhaps out of memory")


def take_over(store: Store) -> None:
    """Go on after the whole stack was stopped, which was no task's fault and must not count as race time."""
    with store.write() as tx:
        for job in tx.scalars(select(JobRow).where(JobRow.clock_started_at.is_not(None))).all():
            last_event = select(func.max(EventRow.created_at)).where(EventRow.job_id == job.id)
            jobs.stop_clock(job, tx.scalars(last_event).one())
    for tx, held in _leased(store):
        leases.hand_back(tx, held)


def _leased(store: Store, *conditions: ColumnElement[bool]) -> Iterator[tuple[Transaction, Held]]:
    """Each lease that meets the conditions, in a transaction of its own."""
    matching = select(TaskRow.id, TaskRow.fence).where(TaskRow.status == TaskStatus.LEASED, *conditions)
    with store.read() as tx:
        found = tx.execute(matching).all()
    for task_id, fence in found:
        with store.write() as tx:
            held = leases.hold(tx, task_id, fence)
            if held and tx.execute(matching.where(TaskRow.id == task_id)).first():
                yield tx, held


def _expire_leases(store: Store) -> None:
    with store.read() as tx:
        now = tx.now
    for tx, held in _leased(store, TaskRow.leased_until < now):
        log.warning("the lease of %s on %s ran out", held.task.worker, held.task.id)
        leases.note_crash(tx, held, "its worker stopped answering")


def _wake_jobs(store: Store) -> None:
    """Schedule the jobs whose message seems lost, and those whose time is up."""
    with store.read() as tx:
        is_lost = JobRow.schedule_owed_at < tx.now - store.settings.sweep_seconds
        is_due = JobRow.seconds + (tx.now - JobRow.clock_started_at) >= JobRow.time_limit
        is_racing = JobRow.status.in_([JobStatus.QUEUED, JobStatus.RUNNING]) & JobRow.decided_at.is_(None)
        found = tx.scalars(select(JobRow.id).where(is_racing, is_lost | is_due)).all()
    for job_id in found:
        with store.write() as tx:
            if job := jobs.lock(tx, job_id):
                dispatch.owe_schedule(tx, job, again=True)


def _resend_tasks(store: Store) -> None:
    """A long wait alone means nothing: workers may be busy. A queue shorter than the tables say has lost some."""
    sent = select(TaskRow).where(TaskRow.status == TaskStatus.OWED, TaskRow.sent_at.is_not(None))
    by_queue: dict[str, list[TaskRow]] = defaultdict(list)
    with store.read() as tx:
        a_while_ago = tx.now - store.settings.sweep_seconds
        for task in tx.scalars(sent.order_by(TaskRow.id)):
            by_queue[QUEUES[task.name]].append(task)
    for queue, tasks in by_queue.items():
        old = [task.id for task in tasks if (task.sent_at or 0) < a_while_ago]
        if old and store.broker.depth(queue) < len(tasks):
            for task_id in old:
                with store.write() as tx:
                    held = leases.lock(tx, task_id)
                    if held and held.task.status == TaskStatus.OWED:
                        dispatch.send(tx, held.task)


def _drop_abandoned_predictions(store: Store) -> None:
    with store.read() as tx:
        abandoned = select(PredictionRow).where(PredictionRow.created_at < tx.now - _ABANDONED_PREDICTION_SECONDS)
        if not tx.scalar(select(abandoned.exists())):
            return
    with store.write() as tx:
        for prediction in tx.scalars(abandoned).all():
            tx.release(prediction.upload)
            tx.delete(prediction)
