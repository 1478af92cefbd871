"""Writes what came of a chunk: first its blobs, then its rows, its events and what is owed next in one transaction."""

import time
from dataclasses import asdict

from keirin.spec.records import JobSpec
from keirin.statuses import DefinitionStatus, JobStatus
from keirin.store import definitions, dispatch, events, features, jobs, replicas
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, EpochRow, FeaturesRow, JobRow, ReplicaRow, TaskRow, TraceRow
from keirin_worker.chunks.run import Epoch, Outcome
from keirin_worker.race.merit import Scale
from keirin_worker.runtime.lease import Lease
from keirin_worker.scheduler.chunk_order import Line


def commit_chunk(lease: Lease, outcome: Outcome, plan: JobSpec) -> None:
    started, scale = time.monotonic(), Scale.of(plan)
    checkpoint = lease.put(outcome.checkpoint) if outcome.checkpoint else None
    weights = lease.put(outcome.weights) if outcome.weights else None
    if outcome.epochs:
        outcome.epochs[-1].checkpoint_seconds += time.monotonic() - started
    piece, backbone = (lease.put(content) if content else None for content in (outcome.features, outcome.backbone))
    with lease.commit() as (tx, held):
        job, shard, row = held.job, held.task.shard, tx.get_one(DefinitionRow, held.task.definition_id)
        assert job is not None
        from_epoch = row.epoch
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
            epoch = outcome.epochs[0]
            figures = {"train_loss": epoch.train_loss, "seconds": epoch.seconds, "observed": asdict(epoch.observed)}
            tx.add(ReplicaRow(definition_id=row.id, shard=shard, checkpoint=checkpoint, **figures))
        if outcome.last_trace:
            tx.add(TraceRow(definition_id=row.id, epoch=row.epoch + 1, **outcome.last_trace))
        _record_chunk(tx, job, held.task, row, from_epoch)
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
        elif _is_sure_to_go_on(job, held.task, row, plan):
            _owe_next_chunk(tx, job, held.task, row, plan)
            return
        dispatch.enqueue_schedule(tx, job)


def _is_sure_to_go_on(job: JobRow, task: TaskRow, row: DefinitionRow, plan: JobSpec) -> bool:
    """Short of its decision epoch, a policy has nothing to say, unless the race may be cut short or turns on timing."""
    is_whole = not task.shard and replicas.n_shards(row) == 1
    return is_whole and row.epoch < (task.decision_epoch or 0) and not job.irreproducible and plan.race.stop_at is None


def _owe_next_chunk(tx: Transaction, job: JobRow, task: TaskRow, row: DefinitionRow, plan: JobSpec) -> None:
    assert task.from_epoch is not None and task.to_epoch and task.decision_epoch
    line, until = Line(plan), task.decision_epoch
    n_epochs = max(line.chunk_epochs(row), task.to_epoch - task.from_epoch)  # the scheduler may have made them long
    dispatch.enqueue_chunk(
        tx, row, to_epoch=min(row.epoch + n_epochs, until), decision_epoch=until, turn=line.turn(row, until)
    )
    dispatch.send_next_chunks(tx, job)


def _record_epoch(tx: Transaction, job: JobRow, row: DefinitionRow, epoch: Epoch, scale: Scale) -> None:
    if epoch.is_best and epoch.validation:
        row.best_epoch, row.score = epoch.number, epoch.validation[scale.metric]
    assert row.score is not None
    row.epoch, row.seconds = epoch.number, row.seconds + epoch.seconds
    row.n_bytes += epoch.n_bytes
    row.best_merits = [*row.best_merits, scale.sign * row.score]
    job.epochs_trained += 1
    observed = epoch.observed
    figures = {
        "epoch": epoch.number,
        "train_loss": epoch.train_loss,
        "train_score": observed.train_score,
        "validation_loss": epoch.validation_loss,
        "validation": epoch.validation,
    }
    phases = observed.seconds | {"validation": epoch.validation_seconds, "checkpoint": epoch.checkpoint_seconds}
    work = {"n_rows": observed.n_rows, "n_bytes": epoch.n_bytes, "seconds": {k: round(s, 6) for k, s in phases.items()}}
    tx.add(EpochRow(definition_id=row.id, classes=epoch.classes, **figures, **work))
    if observed.trace:
        tx.add(TraceRow(definition_id=row.id, epoch=epoch.number, **observed.trace))
    events.record(tx, job, "definition.epoch", name=row.name, score=row.score, **figures)


def _record_chunk(tx: Transaction, job: JobRow, task: TaskRow, row: DefinitionRow, from_epoch: int) -> None:
    times = {"started": task.started_at or tx.now, "ended": tx.now}
    span = {key: round(at - job.created_at, 3) for key, at in times.items()}
    events.record(
        tx, job, "chunk.done", name=row.name, worker=task.worker, from_epoch=from_epoch, to_epoch=row.epoch, **span
    )
