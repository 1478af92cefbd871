"""train_chunk: claims a chunk, restores the checkpoint, trains, validates and commits."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import bindparam, select

from keirin.families import pretrained
from keirin.learning.observed import Observed
from keirin.nets import devices
from keirin.spec.records import Definition
from keirin.statuses import DefinitionStatus
from keirin.store import Store, features, jobs, replicas
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, ReplicaRow
from keirin_worker.chunks.commit import commit_chunk
from keirin_worker.chunks.hardware import settle_hardware
from keirin_worker.chunks.learner_factory import Trainee
from keirin_worker.chunks.measures import Gauge, refusal
from keirin_worker.chunks.run import Chunk, Outcome, fail, run_chunk, run_shard
from keirin_worker.chunks.shards import Replica
from keirin_worker.chunks.validator import Validator
from keirin_worker.lost import unless_lost
from keirin_worker.race.merit import Scale
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.runtime.slot import Slot

_IS_BEST = (EpochRow.definition_id == DefinitionRow.id) & (EpochRow.epoch == DefinitionRow.best_epoch)
_SUBJECT = (
    select(DefinitionRow, DatasetRow, EpochRow.validation)
    .join_from(DefinitionRow, DatasetRow, DatasetRow.id == bindparam("dataset"))
    .outerjoin(EpochRow, _IS_BEST)
    .where(DefinitionRow.id == bindparam("definition"))
)


class _Start(NamedTuple):
    row: DefinitionRow
    replicas: Sequence[ReplicaRow]
    best_log_loss: float
    deadline: float  # on time.monotonic()


def train_chunk(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None
        with slot.store.read() as tx:
            found = tx.execute(_SUBJECT, {"definition": lease.task.definition_id, "dataset": lease.job.dataset_id})
            row, dataset, best = found.first() or (None, None, None)
            if row is None or dataset is None or dataset.profile is None:
                raise LeaseLost
            stored = [] if lease.task.shard else replicas.of(tx, row)
            seconds_left = math.inf if lease.job.time_limit is None else jobs.seconds_left(lease.job, tx.now)
        start = _Start(row, stored, (best or {}).get("log_loss", math.inf), time.monotonic() + seconds_left)
        plan = settle_hardware(slot, lease.job, dataset.profile["kind"])
        trainee = Trainee(
            slot, plan, Definition.from_json(row.spec), job=lease.job, dataset=dataset, on_step=lease.check
        )
        work = (
            partial(_extract, lease, trainee)
            if lease.task.features
            else partial(_train, slot.store, lease, trainee, start)
        )
        outcome = _measure_first(trainee, row, work)
        if _owes_backbone(slot.store, lease, row, outcome):
            outcome.backbone = trainee.backbone()
        if outcome.ending:
            devices.exit_if_unusable(slot.device)
        commit_chunk(lease, outcome, plan)
    devices.free_memory(slot.device)


def _measure_first(trainee: Trainee, row: DefinitionRow, work: Callable[[], Outcome]) -> Outcome:
    """A definition that no screening has measured is held to the limits here, before it trains."""
    if row.measures is not None or not trainee.plan.measures:
        return work()
    refused = Outcome()
    try:
        refused.measures = Gauge(trainee.definition, trainee.plan, trainee.data).measures()
    except Exception as error:
        fail(refused, "could not be measured", error)
        return refused
    if reason := refusal(refused.measures, trainee.plan.limits):
        return replace(refused, ending=(DefinitionStatus.FAILED, reason))
    return replace(work(), measures=refused.measures)


def _owes_backbone(store: Store, lease: Lease, row: DefinitionRow, outcome: Outcome) -> bool:
    """This worker has just used it, and the job has no copy yet."""
    has_used = outcome.features is not None or (outcome.weights is not None and features.key_of(row) is None)
    if row.spec["family"] != pretrained.NAME or not has_used:
        return False
    with store.read() as tx:
        return not features.of(tx, lease.task.job_id or "", features.backbone_key(row.spec["params"]))


def _extract(lease: Lease, trainee: Trainee) -> Outcome:
    outcome = Outcome()
    try:
        outcome.features = trainee.frozen.piece(lease.task.shard, lease.check)
        if trainee.plan.time is not None and lease.task.shard == 1:
            outcome.predict_seconds = trainee.frozen.predict_seconds()
    except Exception as error:
        fail(outcome, "its features could not be computed", error)
    return outcome


def _train(store: Store, lease: Lease, trainee: Trainee, start: _Start) -> Outcome:
    task, job, plan, definition = lease.task, lease.job, trainee.plan, trainee.definition
    assert job and job.task and task.to_epoch
    row, stored = start.row, start.replicas
    found = ((replica, unless_lost(store, replica.checkpoint)) for replica in stored)
    make_learner = partial(
        trainee.learner,
        epoch=row.epoch,
        checkpoint=unless_lost(store, row.checkpoint),
        shard=task.shard,
        replicas={
            replica.shard: Replica(content, replica.train_loss, Observed(**replica.observed))
            for replica, content in found
            if content
        },
    )
    chunk = Chunk(
        training=definition.training,
        scale=Scale.of(plan),
        max_epochs=plan.race.max_epochs,
        from_epoch=row.epoch,
        to_epoch=task.to_epoch,
        decision_epoch=task.decision_epoch,
        validate_every=plan.race.validate_every,
        best_epoch=row.best_epoch,
        best_merit=row.best_merits[-1] if row.best_merits else -math.inf,
        best_log_loss=start.best_log_loss,
        deadline=start.deadline,
    )
    if task.shard:
        return run_shard(chunk, make_learner, on_step=lease.check)
    outcome = run_chunk(
        chunk,
        make_learner,
        validator=Validator(plan, trainee.data, task=job.task, classes=trainee.classes),
        on_step=lease.check,
        should_wind_down=lease.should_wind_down,
    )
    of_shards = sum(replica.seconds for replica in stored)
    return replace(outcome, epochs=[replace(epoch, seconds=epoch.seconds + of_shards) for epoch in outcome.epochs])
