"""train_chunk: claims a chunk, restores the checkpoint, trains, validates and commits."""

import math
import time
from dataclasses import replace
from functools import partial

from keirin.spec.records import Definition, JobSpec
from keirin.statuses import DefinitionStatus, JobStatus
from keirin.store import definitions, dispatch, events, jobs, replicas
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, JobRow, ReplicaRow
from keirin_worker.judging import Validator
from keirin_worker.lease import Lease, LeaseLost
from keirin_worker.scale import Scale
from keirin_worker.slot import Slot
from keirin_worker.trainee import Trainee, unless_lost
from keirin_worker.training import devices
from keirin_worker.training.chunk import Chunk, Epoch, Outcome, run_chunk, run_shard
from keirin_worker.training.shards import Replica


def train_chunk(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        assert lease.job is not None
        plan = _settle_hardware(slot, lease.job)
        outcome = _train(slot, lease, lease.job, plan)
        if outcome.ending:
            devices.exit_if_unusable(slot.device)
        _commit(lease, outcome, Scale.of(plan))
    devices.free_memory(slot.device)


def _settle_hardware(slot: Slot, job: JobRow) -> JobSpec:
    """The first worker to take a chunk settles the job's precision. Another kind of device gives other bits."""
    kind = devices.kind_of(slot.device)
    if job.hardware is None or (job.hardware != kind and job.irreproducible is None):
        with slot.store.write() as tx:
            if (locked := jobs.lock(tx, job.id)) is None or locked.plan is None:
                raise LeaseLost
            job = locked
            job.hardware = job.hardware or kind
            job.plan = locked.plan | {"precision": locked.plan["precision"] or devices.best_precision(slot.device)}
            if job.hardware != kind:
                jobs.note_irreproducible(job, f"it ran on both {job.hardware} and {kind}")
    assert job.plan is not None
    return JobSpec.from_json(job.plan)


def _train(slot: Slot, lease: Lease, job: JobRow, plan: JobSpec) -> Outcome:
    task = lease.task
    with slot.store.read() as tx:
        row, dataset = tx.get(DefinitionRow, task.definition_id), tx.get(DatasetRow, job.dataset_id)
        if row is None or dataset is None:
            raise LeaseLost
        stored = [] if task.shard else replicas.of(tx, row)
        deadline = math.inf if job.time_limit is None else time.monotonic() + jobs.seconds_left(job, tx.now)
    assert job.task and dataset.profile and dataset.encoded and task.to_epoch
    definition = Definition.from_json(row.spec)
    trainee = Trainee(slot, plan, definition, dataset_key=dataset.encoded)
    found = ((replica, unless_lost(slot.store, replica.checkpoint)) for replica in stored)
    make_learner = partial(
        trainee.learner,
        epoch=row.epoch,
        checkpoint=unless_lost(slot.store, row.checkpoint),
        on_step=lease.check,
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
        deadline=deadline,
    )
    if task.shard:
        return run_shard(chunk, make_learner, on_step=lease.check)
    outcome = run_chunk(
        chunk,
        make_learner,
        score=Validator(plan, trainee.data, task=job.task, classes=dataset.profile["classes"]).scores,
        on_step=lease.check,
        should_wind_down=lease.should_wind_down,
    )
    of_shards = sum(replica.seconds for replica in stored)
    return replace(outcome, epochs=[replace(epoch, seconds=epoch.seconds + of_shards) for epoch in outcome.epochs])


def _commit(lease: Lease, outcome: Outcome, scale: Scale) -> None:
    checkpoint = lease.put(outcome.checkpoint) if outcome.checkpoint else None
    weights = lease.put(outcome.weights) if outcome.weights else None
    with lease.commit() as (tx, held):
        job, shard, row = held.job, held.task.shard, tx.get_one(DefinitionRow, held.task.definition_id)
        assert job is not None
        if not shard:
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
    row.best_merits = [*row.best_merits, scale.sign * row.score]
    job.epochs_trained += 1
    figures = {"epoch": epoch.number, "train_loss": epoch.train_loss, "validation": epoch.validation}
    tx.add(EpochRow(definition_id=row.id, seconds=epoch.seconds, **figures))
    events.record(tx, job, "definition.epoch", name=row.name, score=row.score, **figures)
