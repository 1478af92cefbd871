"""train_chunk: claims a chunk, restores the checkpoint, trains, validates and commits."""

import math
import time
from dataclasses import replace
from functools import partial

from keirin.spec.records import Definition, JobSpec
from keirin.statuses import DefinitionStatus, JobStatus
from keirin.store import Store, definitions, dispatch, events, jobs, replicas
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, FeaturesRow, JobRow, ReplicaRow
from keirin_worker.judging import Validator
from keirin_worker.lease import Lease, LeaseLost
from keirin_worker.lost import unless_lost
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
        plan = _settle_hardware(slot, lease.job, dataset.profile["kind"])
        trainee = Trainee(
            slot, plan, Definition.from_json(row.spec), job=lease.job, dataset=dataset, on_step=lease.check
        )
        outcome = _extract(lease, trainee) if lease.task.features else _train(slot.store, lease, trainee, row)
        if outcome.ending:
            devices.exit_if_unusable(slot.device)
        _commit(lease, outcome, Scale.of(plan))
    devices.free_memory(slot.device)


def _settle_hardware(slot: Slot, job: JobRow, data_kind: str) -> JobSpec:
    """The first worker to take a chunk settles the job's precision. Another kind of device gives other bits."""
    kind = devices.kind_of(slot.device)
    if job.hardware is None or (job.hardware != kind and job.irreproducible is None):
        with slot.store.write() as tx:
            if (locked := jobs.lock(tx, job.id)) is None or locked.plan is None:
                raise LeaseLost
            job = locked
            job.hardware = job.hardware or kind
            precision = locked.plan["precision"] or devices.best_precision(slot.device, data_kind)
            job.plan = locked.plan | {"precision": precision}
            if job.hardware != kind:
                jobs.note_irreproducible(job, f"it ran on both {job.hardware} and {kind}")
    assert job.plan is not None
    plan = JobSpec.from_json(job.plan)
    # The bits differ anyway, and emulating the other device's bf16 would be many times slower.
    return plan if job.hardware == kind or devices.has_bf16(slot.device) else replace(plan, precision="fp32")


def _extract(lease: Lease, trainee: Trainee) -> Outcome:
    outcome = Outcome()
    try:
        outcome.features = trainee.frozen.piece(lease.task.shard, lease.check)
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
    features = lease.put(outcome.features) if outcome.features else None
    with lease.commit() as (tx, held):
        job, shard, row = held.job, held.task.shard, tx.get_one(DefinitionRow, held.task.definition_id)
        assert job is not None
        if features:
            tx.add(FeaturesRow(job_id=job.id, key=held.task.features, piece=shard, content=features))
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
