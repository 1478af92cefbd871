"""train_chunk: claims a chunk, restores the checkpoint, trains, validates and commits."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from keirin.families import pretrained
from keirin.spec.records import Definition
from keirin.statuses import DefinitionStatus, JobStatus
from keirin.store import Store, definitions, dispatch, events, features, jobs, replicas
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, FeaturesRow, JobRow, ReplicaRow
from keirin_worker.hardware import settle_hardware
from keirin_worker.judging import Validator
from keirin_worker.lease import Lease, LeaseLost
from keirin_worker.lost import unless_lost
from keirin_worker.measuring import Gauge, refusal
from keirin_worker.scale import Scale
from keirin_worker.slot import Slot
from keirin_worker.trainee import Trainee
from keirin_worker.training import devices
from keirin_worker.training.chunk import Chunk, Epoch, Outcome, fail, run_chunk, run_shard
from keirin_worker.training.shards import Replica


def train_chunk(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None
        with slot.store.read() as tx:
            row, dataset = tx.get(DefinitionRow, lease.task.definition_id), tx.get(DatasetRow, lease.job.dataset_id)
        if row is None or dataset is None or dataset.profile is None:
            raise LeaseLost
        plan = settle_hardware(slot, lease.job, dataset.profile["kind"])
        trainee = Trainee(
            slot, plan, Definition.from_json(row.spec), job=lease.job, dataset=dataset, on_step=lease.check
        )
        work = (
            partial(_extract, lease, trainee)
            if lease.task.features
            else partial(_train, slot.store, lease, trainee, row)
        )
        outcome = _measure_first(trainee, row, work)
        if _owes_backbone(slot.store, lease, row, outcome):
            outcome.backbone = trainee.backbone()
        if outcome.ending:
            devices.exit_if_unusable(slot.device)
        _commit(lease, outcome, Scale.of(plan))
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


def _train(store: Store, lease: Lease, trainee: Trainee, row: DefinitionRow) -> Outcome:
    task, job, plan, definition = lease.task, lease.job, trainee.plan, trainee.definition
    assert job and job.task and task.to_epoch
    with store.read() as tx:
        stored = [] if task.shard else replicas.of(tx, row)
        best = tx.get(EpochRow, (row.id, row.best_epoch))
        deadline = math.inf if job.time_limit is None else time.monotonic() + jobs.seconds_left(job, tx.now)
    found = ((replica, unless_lost(store, replica.checkpoint)) for replica in stored)
    make_learner = partial(
        trainee.learner,
        epoch=row.epoch,
        checkpoint=unless_lost(store, row.checkpoint),
        shard=task.shard,
        replicas={replica.shard: Replica(content, replica.train_loss) for replica, content in found if content},
    )
    chunk = Chunk(
        training=definition.training,
        scale=Scale.of(plan),
        max_epochs=plan.race.max_epochs,
        from_epoch=row.epoch,
        to_epoch=task.to_epoch,
        best_epoch=row.best_epoch,
        best_merit=row.best_merits[-1] if row.best_merits else -math.inf,
        best_log_loss=best.validation.get("log_loss", math.inf) if best else math.inf,
        deadline=deadline,
    )
    if task.shard:
        return run_shard(chunk, make_learner, on_step=lease.check)
    outcome = run_chunk(
        chunk,
        make_learner,
        score=Validator(plan, trainee.data, task=job.task, classes=trainee.classes).scores,
        on_step=lease.check,
        should_wind_down=lease.should_wind_down,
    )
    of_shards = sum(replica.seconds for replica in stored)
    return replace(outcome, epochs=[replace(epoch, seconds=epoch.seconds + of_shards) for epoch in outcome.epochs])


def _commit(lease: Lease, outcome: Outcome, scale: Scale) -> None:
    checkpoint = lease.put(outcome.checkpoint) if outcome.checkpoint else None
    weights = lease.put(outcome.weights) if outcome.weights else None
    piece, backbone = (lease.put(content) if content else None for content in (outcome.features, outcome.backbone))
    with lease.commit() as (tx, held):
        job, shard, row = held.job, held.task.shard, tx.get_one(DefinitionRow, held.task.definition_id)
        assert job is not None
        row.measures = row.measures or outcome.measures
        if piece or features.key_of(row) is None:  # beside its backbone, a head costs nothing
            row.predict_seconds = outcome.predict_seconds or row.predict_seconds
        if backbone and not features.of(tx, job.id, key := features.backbone_key(row.spec["params"])):
            tx.add(FeaturesRow(job_id=job.id, key=key, piece=0, content=backbone))
        tx.release(backbone)  # if another worker's came first
        if piece:
            tx.add(FeaturesRow(job_id=job.id, key=held.task.features, piece=shard, content=piece))
        elif not shard:
            for epoch in outcome.epochs:
                _record_epoch(tx, job, row, epoch, scale)
            tx.release(row.checkpoint, weights and row.weights)
            row.checkpoint, row.weights = checkpoint, weights or row.weights
            definitions.note_change(job, row)
            replicas.clear(tx, row)
        elif checkpoint:
            loss, seconds = outcome.epochs[0].train_loss, outcome.epochs[0].seconds
            tx.add(
                ReplicaRow(definition_id=row.id, shard=shard, checkpoint=checkpoint, train_loss=loss, seconds=seconds)
            )
        if outcome.ran_out_of_memory:
            jobs.note_irreproducible(job, f"{row.name} ran out of memory")
        if outcome.lacked_devices:
            jobs.note_irreproducible(job, f"{row.name} met a worker with too few devices")
        if outcome.lacked_backbone:
            events.warn(tx, job, f"{outcome.lacked_backbone} The race goes on without it.")
            jobs.note_irreproducible(job, f"{row.name} met a worker that could not get its backbone")
        if outcome.ending:
            definitions.set_status(tx, job, row, *outcome.ending)
        elif job.status == JobStatus.PAUSED:
            definitions.set_status(tx, job, row, DefinitionStatus.WAITING)
        dispatch.owe_schedule(tx, job)


def _record_epoch(tx: Transaction, job: JobRow, row: DefinitionRow, epoch: Epoch, scale: Scale) -> None:
    if epoch.is_best:
        row.best_epoch, row.score = epoch.number, epoch.validation[scale.metric]
    assert row.score is not None
    row.epoch, row.seconds = epoch.number, row.seconds + epoch.seconds
    row.n_bytes += epoch.n_bytes
    row.best_merits = [*row.best_merits, scale.sign * row.score]
    job.epochs_trained += 1
    figures = {"epoch": epoch.number, "train_loss": epoch.train_loss, "validation": epoch.validation}
    tx.add(EpochRow(definition_id=row.id, seconds=epoch.seconds, **figures))
    events.record(tx, job, "definition.epoch", name=row.name, score=row.score, **figures)
