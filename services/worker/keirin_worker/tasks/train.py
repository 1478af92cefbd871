"""train_chunk: claims a chunk, restores the checkpoint, trains, validates and commits."""

import math
import time
from functools import lru_cache, partial

from keirin.data.encoded import EncodedDataset
from keirin.metrics.scoring import score
from keirin.spec.records import Definition, JobSpec
from keirin.statuses import DefinitionStatus, JobStatus
from keirin.store import definitions, dispatch, events, jobs
from keirin.store.database import Transaction
from keirin.store.tables import DatasetRow, DefinitionRow, EpochRow, JobRow
from keirin_worker.lease import Lease
from keirin_worker.scale import Scale
from keirin_worker.slot import Slot
from keirin_worker.training.chunk import Chunk, Epoch, Outcome, run_chunk
from keirin_worker.training.learner import Learner
from keirin_worker.training.net_learner import NetLearner
from keirin_worker.training.resident import ResidentDataset


def train_chunk(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept():
        assert lease.job is not None and lease.job.plan is not None
        plan = JobSpec.from_json(lease.job.plan)
        scale = Scale.of(plan)
        outcome = _train(slot, lease, lease.job, plan, scale)
        checkpoint = lease.put(outcome.checkpoint) if outcome.checkpoint else None
        weights = lease.put(outcome.weights) if outcome.weights else None
        with lease.commit() as (tx, held):
            job, row = held.job, tx.get_one(DefinitionRow, held.task.definition_id)
            assert job is not None
            for epoch in outcome.epochs:
                _record_epoch(tx, job, row, epoch, scale)
            tx.release(row.checkpoint, weights and row.weights)
            row.checkpoint, row.weights = checkpoint, weights or row.weights
            if outcome.ending:
                definitions.set_status(tx, job, row, *outcome.ending)
            elif job.status == JobStatus.PAUSED:
                definitions.set_status(tx, job, row, DefinitionStatus.WAITING)
            dispatch.owe_schedule(tx, job)


def _train(slot: Slot, lease: Lease, job: JobRow, plan: JobSpec, scale: Scale) -> Outcome:
    with slot.store.read() as tx:
        row = tx.get_one(DefinitionRow, lease.task.definition_id)
        dataset = tx.get_one(DatasetRow, job.dataset_id)
        deadline = time.monotonic() + jobs.seconds_left(job, tx.now)
    assert job.task is not None and dataset.profile is not None and lease.task.to_epoch is not None
    definition = Definition.from_json(row.spec)
    data = _resident(slot, dataset.encoded)
    checkpoint = slot.store.blobs.get(row.checkpoint) if row.checkpoint else None

    def make_learner() -> Learner:
        learner = NetLearner(definition, data, seed=plan.seed, threads=plan.threads)
        if checkpoint:
            learner.restore(checkpoint)
        return learner

    chunk = Chunk(
        training=definition.training,
        scale=scale,
        max_epochs=plan.race.max_epochs,
        from_epoch=row.epoch,
        to_epoch=lease.task.to_epoch,
        best_epoch=row.best_epoch,
        best_merit=row.best_merits[-1] if row.best_merits else -math.inf,
        deadline=deadline,
    )
    positive = None if plan.positive is None else list(dataset.profile["classes"]).index(plan.positive)
    return run_chunk(
        chunk,
        make_learner,
        score=partial(score, data.validation_labels, task=job.task, positive=positive),
        on_step=lease.check,
        should_wind_down=lease.should_wind_down,
    )


@lru_cache(maxsize=2)  # two, so that a pair of jobs that take turns do not evict each other
def _resident(slot: Slot, key: str) -> ResidentDataset:
    return ResidentDataset(EncodedDataset.loads(slot.store.blobs.get(key)), slot.device)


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
