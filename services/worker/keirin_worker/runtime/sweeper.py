"""Makes good whatever the tables say is pending and the broker has lost.

Every step is safe to repeat, and every schedule slot takes them all, so no single sweeper is needed.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import ColumnElement, delete, func, select

from keirin.runtime import logs
from keirin.runtime.broker import QUEUES
from keirin.statuses import JobStatus, TaskStatus
from keirin.store import Store, dispatch, evaluations, jobs, leases, workers
from keirin.store.database import Transaction, is_unavailable
from keirin.store.leases import Held
from keirin.store.tables import EventRow, JobRow, TaskRow, WorkerRow
from keirin_worker.runtime import garbage, webhooks

log = logging.getLogger(__name__)


def start(store: Store) -> None:
    settings = store.settings

    def sweep_forever() -> None:
        # Nobody can renew a lease while the database is away, so holders get time to once it is back.
        back_at = time.monotonic()
        while True:
            if not sweep(store, expires_leases=time.monotonic() - back_at > settings.lease_seconds / 2):
                back_at = time.monotonic()
            time.sleep(settings.sweep_seconds)

    def tidy_forever() -> None:
        while True:
            _take(store, garbage.STEPS)  # first, since an embedded stack seldom lives for a whole period
            time.sleep(settings.orphan_seconds / 4)

    def tell_forever() -> None:
        while True:
            time.sleep(settings.sweep_seconds)
            _take(store, [webhooks.deliver])

    # Threads, since Celery's own timers stand still while the broker is down or a task runs.
    for loop in (sweep_forever, tidy_forever, tell_forever):
        threading.Thread(target=loop, name=loop.__name__, daemon=True).start()


def sweep(store: Store, *, expires_leases: bool = True) -> bool:
    """False if the database was away."""
    return _take(store, [*([_expire_leases] if expires_leases else []), _wake_jobs, _end_waiting, _resend_tasks])


def _take(store: Store, steps: Sequence[Callable[[Store], None]]) -> bool:
    for step in steps:
        try:
            step(store)
        except Exception as error:  # whatever is down, the other steps and the next sweep must still run
            log.warning("sweeping (%s) failed: %s", step.__name__.strip("_"), getattr(error, "orig", error))
            if is_unavailable(error):
                return False
    return True


def reclaim_from(store: Store, worker: str, cause: str) -> None:
    """The worker is known to be dead, so its lease need not run out."""
    for tx, held in _leased(store, TaskRow.worker == worker):
        leases.note_crash(tx, held, cause)
    with store.write() as tx:
        workers.remove(tx, worker)


def hand_back_from(store: Store, worker: str) -> None:
    """The worker is being stopped, which is no fault of its task."""
    for tx, held in _leased(store, TaskRow.worker == worker):
        leases.hand_back(tx, held)


def take_over(store: Store) -> None:
    """Go on after the whole stack was stopped, which was no task's fault and must not count as race time."""
    with store.write() as tx:
        for job in tx.scalars(select(JobRow).where(JobRow.clock_started_at.is_not(None))).all():
            last_event = select(func.max(EventRow.created_at)).where(EventRow.job_id == job.id)
            jobs.stop_clock(job, tx.scalars(last_event).one())
        tx.execute(delete(WorkerRow))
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
        with logs.about(job=held.task.job_id, definition=held.task.definition_id, task=held.task.id):
            log.warning("the lease of %s ran out", held.task.worker)
        leases.note_crash(tx, held, "its worker stopped answering")


def _wake_jobs(store: Store) -> None:
    """Schedule the jobs whose message seems lost, and those whose time is up."""
    with store.read() as tx:
        is_lost = JobRow.schedule_owed_at < tx.now - store.settings.sweep_seconds
        is_due = JobRow.seconds + (tx.now - JobRow.clock_started_at) >= JobRow.time_limit
        is_active = JobRow.status.in_([JobStatus.QUEUED, JobStatus.RUNNING])
        found = tx.scalars(select(JobRow.id).where(is_active, is_lost | is_due)).all()
    for job_id in found:
        with store.write() as tx:
            if job := jobs.lock(tx, job_id):
                dispatch.enqueue_schedule(tx, job, again=True)


def _end_waiting(store: Store) -> None:
    """An evaluator whose queue nobody serves must not keep a job from ending."""
    tasks = select(TaskRow.id, TaskRow.shard, JobRow).join(JobRow, JobRow.id == TaskRow.job_id)
    with store.read() as tx:
        found = tx.execute(tasks.where(TaskRow.status == TaskStatus.PENDING, TaskRow.queue.is_not(None))).all()
        overdue = [task_id for task_id, index, job in found if evaluations.is_overdue(tx, job, index)]
    for task_id in overdue:
        with store.write() as tx:
            if (held := leases.lock(tx, task_id)) and held.task.status == TaskStatus.PENDING:
                leases.give_up(tx, held, f"no worker of the queue {held.task.queue} took it in time")


def _resend_tasks(store: Store) -> None:
    """A long wait alone means nothing: workers may be busy. A queue shorter than the tables say has lost some."""
    sent = select(TaskRow).where(TaskRow.status == TaskStatus.PENDING, TaskRow.sent_at.is_not(None))
    by_queue: dict[str, list[TaskRow]] = defaultdict(list)
    with store.read() as tx:
        a_while_ago = tx.now - store.settings.sweep_seconds
        for task in tx.scalars(sent.order_by(TaskRow.id)):
            by_queue[task.queue or QUEUES[task.name]].append(task)
    for queue, tasks in by_queue.items():
        old = [task.id for task in tasks if (task.sent_at or 0) < a_while_ago]
        if old and store.broker.depth(queue) < len(tasks):
            for task_id in old:
                with store.write() as tx:
                    held = leases.lock(tx, task_id)
                    if held and held.task.status == TaskStatus.PENDING:
                        dispatch.send(tx, held.task)
