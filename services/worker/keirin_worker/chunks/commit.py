"""Writes what came of a chunk: first its blobs, then its rows, its events and what comes next in one transaction."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from keirin.errors import UnavailableError
from keirin.learning.observed import DivergedError
from keirin.statuses import DefinitionStatus
from keirin.store import definitions, events, features, jobs, recordings, replicas
from keirin.store.database import Transaction
from keirin.store.tables import DefinitionRow, EpochRow, FeaturesRow, JobRow, ReplicaRow, TaskRow, TraceRow
from keirin_worker.chunks.run import Epoch, Outcome
from keirin_worker.runtime.errors import TooFewDevicesError, in_words
from keirin_worker.runtime.lease import Lease
from keirin_worker.scheduler.chunk_queue import after_commit

Follow = Callable[[Transaction, JobRow, TaskRow, DefinitionRow], None]  # enqueues what comes after a chunk


def commit_epochs(lease: Lease, outcome: Outcome, follow: Follow = after_commit) -> None:
    started = time.monotonic()
    checkpoint = lease.put(outcome.checkpoint) if outcome.checkpoint else None
    is_one_file = outcome.weights is outcome.checkpoint  # as the state of a user's own code may be
    weights = checkpoint if is_one_file else lease.put(outcome.weights) if outcome.weights else None
    if outcome.epochs:
        outcome.epochs[-1].checkpoint_seconds += time.monotonic() - started
    with committing(lease, outcome, follow) as (tx, job, row):
        record_output(tx, job, row, outcome.output)
        for epoch in outcome.epochs:
            _record_epoch(tx, job, row, epoch)
        tx.release(row.checkpoint, weights and row.weights)
        row.checkpoint, row.weights = checkpoint, weights or row.weights
        definitions.note_change(job, row)
        replicas.clear(tx, row)
        recordings.clear(tx, row)


def commit_replica(lease: Lease, outcome: Outcome) -> None:
    checkpoint = lease.put(outcome.checkpoint) if outcome.checkpoint else None
    with committing(lease, outcome) as (tx, _, row):
        for epoch in outcome.epochs:
            figures = {"train_loss": epoch.train_loss, "seconds": epoch.seconds, "observed": asdict(epoch.observed)}
            tx.add(ReplicaRow(definition_id=row.id, shard=lease.task.shard, checkpoint=checkpoint, **figures))


def commit_features(lease: Lease, outcome: Outcome, content: bytes | None) -> None:
    piece = lease.put(content) if content and not outcome.ending else None
    with committing(lease, outcome) as (tx, job, _):
        if piece:
            tx.add(FeaturesRow(job_id=job.id, key=lease.task.features, piece=lease.task.shard, content=piece))


@contextmanager
def committing(
    lease: Lease, outcome: Outcome, follow: Follow = after_commit
) -> Iterator[tuple[Transaction, JobRow, DefinitionRow]]:
    # A worker that has just used a backbone gives the job its copy.
    used = () if outcome.error or outcome.is_refused else outcome.backbones
    backbones = {file.key: lease.put(file.fetch()) for file in used}
    with lease.commit() as (tx, held):
        job, row = held.job, tx.get_one(DefinitionRow, held.task.definition_id)
        assert job is not None
        from_epoch = row.epoch
        row.measures = row.measures or outcome.measures
        row.predict_seconds = outcome.predict_seconds or row.predict_seconds
        for key, content in backbones.items():
            if not features.of(tx, job.id, key):
                tx.add(FeaturesRow(job_id=job.id, key=key, piece=0, content=content))
        tx.release(*backbones.values())  # if another worker's came first
        yield tx, job, row
        _record_chunk(tx, job, held.task, row, from_epoch)
        _record_ending(tx, job, row, outcome)
        follow(tx, job, held.task, row)


def record_output(tx: Transaction, job: JobRow, row: DefinitionRow, text: str) -> None:
    if text:
        events.record(tx, job, "definition.output", name=row.name, text=text)


def _record_ending(tx: Transaction, job: JobRow, row: DefinitionRow, outcome: Outcome) -> None:
    error = outcome.error
    if outcome.ran_out_of_memory:
        jobs.note_irreproducible(job, f"{row.name} ran out of memory")
    if isinstance(error, TooFewDevicesError):
        jobs.note_irreproducible(job, f"{row.name} met a worker with too few devices")
    if isinstance(error, UnavailableError):
        events.warn(tx, job, f"{error} The race goes on without it.")
        jobs.note_irreproducible(job, f"{row.name} met a worker that lacked its backbone or its library")
    if isinstance(error, DivergedError) and error.trace:
        tx.add(TraceRow(definition_id=row.id, epoch=row.epoch + 1, **error.trace))
    if outcome.ending:
        status = DefinitionStatus.FAILED if error or outcome.is_refused else DefinitionStatus.COMPLETED
        reason = f"{outcome.ending}: {in_words(error)}" if error else outcome.ending
        definitions.set_status(tx, job, row, status, reason)


def _record_epoch(tx: Transaction, job: JobRow, row: DefinitionRow, epoch: Epoch) -> None:
    assert job.plan is not None
    if epoch.is_best and epoch.validation:
        row.best_epoch, row.score = epoch.number, epoch.validation[job.plan.metric]
    row.epoch, row.seconds = epoch.number, row.seconds + epoch.seconds
    row.n_bytes += epoch.observed.n_bytes
    row.best_merits = [*row.best_merits, epoch.merit if epoch.is_best else row.best_merits[-1]]
    job.epochs_trained += 1
    observed = epoch.observed
    figures = {
        "epoch": epoch.number,
        "train_loss": epoch.train_loss,
        "train_score": observed.train_score,
        "validation_loss": observed.validation_loss,
        "validation": epoch.validation,
    }
    phases = observed.seconds | {"validation": epoch.validation_seconds, "checkpoint": epoch.checkpoint_seconds}
    seconds = {phase: round(taken, 6) for phase, taken in phases.items()}
    work = {"n_rows": observed.n_rows, "n_bytes": observed.n_bytes, "seconds": seconds}
    tx.add(EpochRow(definition_id=row.id, classes=epoch.classes, **figures, **work))
    if observed.trace:
        tx.add(TraceRow(definition_id=row.id, epoch=epoch.number, **observed.trace))
    events.record(tx, job, "definition.epoch", name=row.name, score=row.score, merit=row.best_merits[-1], **figures)


def _record_chunk(tx: Transaction, job: JobRow, task: TaskRow, row: DefinitionRow, from_epoch: int) -> None:
    times = {"started": task.started_at or tx.now, "ended": tx.now}
    span = {key: round(at - job.created_at, 3) for key, at in times.items()}
    events.record(
        tx, job, "chunk.done", name=row.name, worker=task.worker, from_epoch=from_epoch, to_epoch=row.epoch, **span
    )
