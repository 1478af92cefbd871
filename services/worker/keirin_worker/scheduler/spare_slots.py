"""What slots that would idle train ahead: the folds of a definition side by side, or a likely survivor past its rung.

Such epochs are only recorded, and count once a chunk replays them. So none of this changes a result.
"""

from dataclasses import replace

from sqlalchemy import bindparam, func, or_, select

from keirin.planning.plan import Plan
from keirin.plugins import Policy, RaceState
from keirin.runtime.broker import QUEUES
from keirin.statuses import TaskStatus
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, TaskRow, WorkerRow
from keirin_worker.race.rules import Ruling, rule
from keirin_worker.scheduler.chunk_order import epoch_seconds

_LEAST_SECONDS = 0.5  # of training. Less would not pay for the further tasks
_SECONDS_OF_A_FOLD = 0.6
_SECONDS_PAST_A_RUNG = 8.0  # long, since a definition is recorded only once there, and pruning it frees the slot

_SLOTS = select(func.count()).where(WorkerRow.queue == "train", WorkerRow.expires_at >= bindparam("now"))
_TASKS = select(func.count()).where(
    or_(TaskRow.status == TaskStatus.PENDING, TaskRow.status == TaskStatus.LEASED),
    or_(*(TaskRow.name == name for name, queue in QUEUES.items() if queue == "train")),
    TaskRow.queue.is_(None),
)
_N_SPARE = select(_SLOTS.scalar_subquery() - _TASKS.scalar_subquery())


def count(tx: Transaction) -> int:
    """The train slots, less the open tasks of all jobs."""
    tx.flush()
    return int(tx.scalars(_N_SPARE, {"now": tx.now}).one())


def likely_survivors(race: RaceState, policy: Policy, ruling: Ruling) -> dict[int, int]:
    """Those that wait, and would go on if no other result came in. The best is first, each with its next rung."""
    runners = tuple(replace(r, failed=True) if r.order in ruling.train else r for r in race.runners)
    untils = rule(replace(race, runners=runners), policy).train
    return dict(sorted(untils.items(), key=lambda pair: runners[pair[0]].best[-1:], reverse=True))


def epoch_to_record_to(row: DefinitionRow, plan: Plan, *, until: int, n_folds: int) -> int | None:
    """None if training it ahead is not possible, or would not pay. It never passes an epoch at which it may end."""
    training = row.spec.training
    if not row.seconds or training.shards > 1 or training.devices > 1 or plan.race.validate_every > 1:
        return None
    seconds = _SECONDS_PAST_A_RUNG if n_folds == 1 else n_folds * _SECONDS_OF_A_FOLD
    n_epochs = plan.race.epochs_per_chunk or max(round(seconds / epoch_seconds(row)), 1)
    last = min(row.epoch + n_epochs, until, row.spec.last_epoch, row.best_epoch + (training.patience or until))
    return last if last > row.epoch and (last - row.epoch) * epoch_seconds(row) >= _LEAST_SECONDS else None
