"""Whether a slot keeps a run of a user's code for its next chunk, which spares that run a new set-up.

Sent through the broker, the chunk would go to whichever slot has been idle, and so never to the one that has the run.
"""

from dataclasses import dataclass

from sqlalchemy import func, select

from keirin.planning.plan import Plan
from keirin.runtime.broker import QUEUES
from keirin.statuses import LIVE_DEFINITION, JobStatus, TaskStatus
from keirin.store import dispatch
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, JobRow, TaskRow
from keirin_worker.scheduler import chunk_queue, time_budget
from keirin_worker.scheduler.chunk_order import ChunkOrder

_TURN_IN_SET_UPS = 10  # a run trains for this many times what starting it again would cost, before it gives way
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
    if _gives_way(tx, job, plan, turn):
        return None
    if chunk_queue.turns_on_timing(plan):
        dispatch.enqueue_schedule(tx, job)
    following = chunk_queue.enqueue_code_chunk(tx, row, ChunkOrder(plan), until=until, decision_epoch=until)
    following.sent_at = tx.now  # so that the sweeper sends it, should its slot die
    return following


def _gives_way(tx: Transaction, job: JobRow, plan: Plan, turn: Turn) -> bool:
    """To another job, in turn. To a rival, if the race may end early or would leave a slot idle at its end."""
    waiting = set(tx.scalars(_WAITING_JOBS))
    if waiting - {job.id}:
        return turn.trained > min(_TURN_IN_SET_UPS * (turn.to_load + turn.to_set_up), _LONGEST_TURN)
    if not waiting or turn.trained <= _TURN_IN_SET_UPS * turn.to_set_up:
        return False
    n_rivals = select(func.count()).where(TaskRow.job_id == job.id, TaskRow.status == TaskStatus.PENDING)
    return (
        plan.time is not None or plan.race.stop_at is not None or tx.scalars(n_rivals).one() < time_budget.n_slots(tx)
    )
