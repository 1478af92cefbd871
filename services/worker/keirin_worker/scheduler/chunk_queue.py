"""Enqueues a job's chunks, and decides when each gets its message.

Only a few of a job's chunks are in the broker at a time, and each claim sends the next. An owner's jobs therefore take
turns, however many chunks each has, and any number of workers is kept busy. So a queue's length is no measure of the
backlog; `keirin_tasks` in /metrics is. How owners take turns is up to runtime/turns.py.
"""

import sys
from typing import Any

from sqlalchemy import bindparam, func, or_, select

from keirin import registry
from keirin.families import load_family
from keirin.featurizers import Featurizer
from keirin.planning.plan import Plan
from keirin.runtime.broker import (
    CHUNKS,
    CODE_CHUNK,
    COMPUTE_FEATURES,
    SCREEN_CANDIDATES,
    TAKE_TURNS,
    TRAIN_AHEAD,
    TRAIN_CHUNK,
)
from keirin.statuses import LIVE_DEFINITION, DefinitionStatus, JobStatus, TaskStatus
from keirin.store import definitions, dispatch, features, jobs, recordings, replicas
from keirin.store.database import Transaction
from keirin.store.ids import new_id
from keirin.store.leases import Held
from keirin.store.tables import DatasetRow, DefinitionRow, JobRow, TaskRow
from keirin_worker.scheduler import spare_slots
from keirin_worker.scheduler.chunk_order import ChunkOrder

_CHUNKS_IN_BROKER = 2

# These run for every chunk, and building a statement costs more than running it. So would expanding an `in_`.
_IS_PENDING, _IS_CHUNK = TaskRow.status == TaskStatus.PENDING, or_(*(TaskRow.name == name for name in TAKE_TURNS))
_PENDING_CHUNKS = select(TaskRow).where(TaskRow.job_id == bindparam("job"), _IS_PENDING, _IS_CHUNK)
_N_SENT = _PENDING_CHUNKS.where(TaskRow.sent_at.is_not(None)).with_only_columns(func.count())
_NEXT_IN_LINE = (
    _PENDING_CHUNKS.where(TaskRow.sent_at.is_(None))
    .order_by(TaskRow.priority, TaskRow.position)
    .limit(bindparam("most"))
)


def enqueue_chunk(
    tx: Transaction, row: DefinitionRow, order: ChunkOrder, *, until: int, decision_epoch: int, may_spread: bool
) -> None:
    """With `may_spread`, there are slots to spare, and its folds may be trained side by side for the chunk to replay.

    A sharded definition goes an epoch at a time: a chunk for each shard, and then one that averages them.
    """
    if order.plan.code:
        enqueue_code_chunk(tx, row, order, until=until, decision_epoch=decision_epoch)
        return
    n_shards, recorded = row.spec.training.shards, {one.fold: one.epoch for one in recordings.of(tx, row)}
    last = min(row.epoch + order.chunk_epochs(row), until) if n_shards == 1 else row.epoch + 1
    columns = {"priority": order.priority(row, until), "decision_epoch": decision_epoch}
    n_folds = _n_folds(tx, row) if recorded or may_spread else 1
    missing = []
    if recorded:  # a pause may have dropped the tasks of some folds
        last, missing = min(*recorded.values(), until), [fold for fold in range(n_folds) if fold not in recorded]
    elif n_folds > 1 and (ahead := spare_slots.epoch_to_record_to(row, order.plan, until=until, n_folds=n_folds)):
        last, missing = ahead, list(range(n_folds))
    for fold in missing:
        _hold_epochs(tx, row, TRAIN_AHEAD, last, f", fold {fold + 1} of {n_folds}", shard=fold, **columns)
    for shard in [] if missing else replicas.missing_shards(tx, row) or [0]:
        part = f", shard {shard} of {n_shards}" if shard else ", averaging" if n_shards > 1 else ""
        _hold_epochs(tx, row, TRAIN_CHUNK, last, part, shard=shard, **columns)


def enqueue_code_chunk(
    tx: Transaction, row: DefinitionRow, order: ChunkOrder, *, until: int, decision_epoch: int
) -> TaskRow:
    last, priority = min(row.epoch + order.chunk_epochs(row), until), order.priority(row, until)
    return _hold_epochs(tx, row, CODE_CHUNK, last, "", priority=priority, decision_epoch=decision_epoch)


def enqueue_past_rung(tx: Transaction, row: DefinitionRow, plan: Plan, *, until: int) -> bool:
    """Whether it is now trained ahead. With several folds, spare slots are kept for those, which is no bet."""
    last = spare_slots.epoch_to_record_to(row, plan, until=until, n_folds=1)
    if last is None or _n_folds(tx, row) > 1 or recordings.of(tx, row):
        return False
    _hold_epochs(tx, row, TRAIN_AHEAD, last, ", past its rung", priority=sys.float_info.max)
    return True


def n_spare_slots(tx: Transaction, plan: Plan) -> int:
    """A race that may end at any moment has no use for them, since it needs its results as they come.

    Nor has a user's own code, whose epochs may do more than train.
    """
    return 0 if plan.code or turns_on_timing(plan) else spare_slots.count(tx)


def awaits_features(tx: Transaction, job: JobRow, row: DefinitionRow) -> bool:
    """Whether its features are not all there. If nobody is computing the rest, that is now enqueued in its name."""
    featurizers = () if row.epoch or job.code else load_family(row.spec.family).featurizers(row.spec.params)
    return any(_awaits(tx, job, row, one) for one in featurizers)  # one at a time, as pieces are known by number


def _awaits(tx: Transaction, job: JobRow, row: DefinitionRow, featurizer: Featurizer) -> bool:
    key, parts = featurizer.key, tx.get_one(DatasetRow, job.dataset_id).parts
    under_way = select(TaskRow.id).where(TaskRow.job_id == job.id, TaskRow.features == key)
    if tx.scalar(under_way.where(TaskRow.status != TaskStatus.DONE).limit(1)):
        return True
    assert parts is not None
    count = featurizer.n_pieces(parts.n_learnt)
    missing = sorted({*range(1, count + 1)} - {stored.piece for stored in features.of(tx, job.id, key)})
    for piece in missing:
        caption = f"features of {key}, piece {piece} of {count}"
        _hold_back(tx, row, COMPUTE_FEATURES, caption, priority=0.0, shard=piece, features=key)
    return bool(missing)


def send_next_chunks(tx: Transaction, job: JobRow) -> None:
    if job.status != JobStatus.PAUSED and (room := _CHUNKS_IN_BROKER - tx.scalars(_N_SENT, {"job": job.id}).one()) > 0:
        for task in tx.scalars(_NEXT_IN_LINE, {"job": job.id, "most": room}).all():
            dispatch.send(tx, task)


def after_claim(tx: Transaction, held: Held) -> None:
    """A job's clock runs from when a worker takes its work, so waiting for one does not count."""
    task, job = held.task, held.job
    if job is None or task.name not in (*TAKE_TURNS, SCREEN_CANDIDATES):
        return
    if job.clock_started_at is None and job.status != JobStatus.PAUSED:
        job.clock_started_at = tx.now
    if job.status == JobStatus.QUEUED:
        jobs.set_status(tx, job, JobStatus.RUNNING)
    if task.name in CHUNKS:
        definitions.set_status(tx, job, tx.get_one(DefinitionRow, task.definition_id), DefinitionStatus.TRAINING)
    if task.name in TAKE_TURNS:
        send_next_chunks(tx, job)


def after_commit(tx: Transaction, job: JobRow, task: TaskRow, row: DefinitionRow) -> None:
    """Short of the epoch at which the policy decides, it could only repeat itself, so the next chunk needs no pass."""
    assert job.plan is not None
    is_live, until = row.status in LIVE_DEFINITION, task.decision_epoch or 0
    if is_live and job.status == JobStatus.PAUSED:
        definitions.set_status(tx, job, row, DefinitionStatus.WAITING)
    elif task.name == TRAIN_AHEAD and recordings.are_under_way(tx, row):
        return
    elif is_live and row.epoch < until and row.spec.training.shards == 1 and not turns_on_timing(job.plan):
        may_spread = spare_slots.count(tx) > 1
        enqueue_chunk(tx, row, ChunkOrder(job.plan), until=until, decision_epoch=until, may_spread=may_spread)
        send_next_chunks(tx, job)
        return
    dispatch.enqueue_schedule(tx, job)


def depends_on_order(plan: Plan) -> bool:
    return bool(getattr(registry.policies.create(plan.race.policy, plan.race), "depends_on_order", False))


def turns_on_timing(plan: Plan) -> bool:
    return plan.time is not None or plan.race.stop_at is not None or depends_on_order(plan)


def _n_folds(tx: Transaction, row: DefinitionRow) -> int:
    parts = tx.get_one(DatasetRow, tx.get_one(JobRow, row.job_id).dataset_id).parts
    assert parts is not None
    return parts.folds


def _hold_epochs(tx: Transaction, row: DefinitionRow, name: str, last: int, part: str, **columns: Any) -> TaskRow:
    epochs = f"epoch {last}" if last == row.epoch + 1 else f"epochs {row.epoch + 1}-{last}"
    caption = f"{row.name}, {epochs}{part}"
    return _hold_back(tx, row, name, caption, from_epoch=row.epoch, to_epoch=last, **columns)


def _hold_back(tx: Transaction, row: DefinitionRow, name: str, caption: str, **columns: Any) -> TaskRow:
    """Its message waits until `send_next_chunks` reaches it, which takes the lowest `priority` first."""
    subject = {"job_id": row.job_id, "definition_id": row.id, "position": row.position}
    tx.add(task := TaskRow(id=new_id("chunk"), name=name, caption=f"{row.job_id}, {caption}", **subject, **columns))
    return task
