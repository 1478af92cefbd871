"""Whether a slot keeps a run of a user's code for its next chunk, which spares that run a new set-up.

Sent through the broker, the chunk would go to whichever slot has been idle, and so never to the one that has the run.
"""

from dataclasses import dataclass

from sqlalchemy import select

from keirin.runtime.broker import QUEUES
from keirin.statuses import LIVE_DEFINITION, JobStatus, TaskStatus
from keirin.store import dispatch
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, JobRow, TaskRow
from keirin_worker.scheduler import chunk_queue
from keirin_worker.scheduler.chunk_order import ChunkOrder

_TURN_IN_SET_UPS = 5  # a run trains for this many times what starting it again would cost, before it gives way
_LONGEST_TURN = 60.0  # seconds, if another job waits

_WAITING_JOBS = (
    select(TaskRow.job_id)
    .where(TaskRow.status == TaskStatus.PENDING, TaskRow.sent_at.is_not(None), TaskRow.queue.is_(None))
    .where(TaskRow.name.in_([name for name, queue in QUEUES.items() if queue == "train"]))
)


@dataclass
class Turn:
    """In seconds."""

    to_load: float = 0.0  # the process and the user's module, which another job would replace
    to_set_up: float = 0.0  # the function, up to its loop
    trained: float = 0.0  # since that set-up


def next_chunk_here(tx: Transaction, job: JobRow, task: TaskRow, row: DefinitionRow, turn: Turn) -> TaskRow | None:
    """If the run is to stay, its next chunk, which the caller must claim in this transaction."""
    plan, until = job.plan, task.decision_epoch or 0
    if plan is None or job.status != JobStatus.RUNNING or row.status not in LIVE_DEFINITION or row.epoch >= until:
        return None
    waiting = set(tx.scalars(_WAITING_JOBS))
    if waiting - {job.id}:
        gives_way = turn.trained > min(_TURN_IN_SET_UPS * (turn.to_load + turn.to_set_up), _LONGEST_TURN)
    else:  # a race that may end early needs results from all
        may_end_early = plan.time is not None or plan.race.stop_at is not None
        gives_way = bool(waiting) and may_end_early and turn.trained > _TURN_IN_SET_UPS * turn.to_set_up
    if gives_way:
        return None
    if chunk_queue.turns_on_timing(plan):
        dispatch.enqueue_schedule(tx, job)
    following = chunk_queue.enqueue_code_chunk(tx, row, ChunkOrder(plan), until=until, decision_epoch=until)
    following.sent_at = tx.now  # so that the sweeper sends it, should its slot die
    return following
