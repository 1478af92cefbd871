"""refit_chunk: trains one copy of a scored model's member on all rows, from one epoch to a later one."""

import math

import numpy as np

from keirin.errors import InputError
from keirin.learning.observed import DivergedError
from keirin.nets import devices
from keirin.store.tables import DatasetRow, DefinitionRow, RefitRow
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.learner_factory import LearnerFactory
from keirin_worker.chunks.run import Outcome
from keirin_worker.runtime.errors import in_words
from keirin_worker.runtime.lease import Lease, LeaseLost
from keirin_worker.runtime.slot import Slot
from keirin_worker.scheduler.refit import advance_refit


def refit_chunk(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    task, job, outcome = lease.task, lease.job, Outcome()
    assert job is not None
    key = task.model_id, task.definition_id, task.shard
    with lease.kept(), devices.watched(slot.device):
        with slot.store.read() as tx:
            if (row := tx.get(RefitRow, key)) is None:
                raise LeaseLost
            raced, dataset = tx.get_one(DefinitionRow, task.definition_id), tx.get_one(DatasetRow, job.dataset_id)
        factory = LearnerFactory.of_refit(slot, row, job=job, dataset=dataset, on_step=lease.check)
        checkpoint = slot.store.blobs.get_unless_lost(row.checkpoint)
        with outcome.failing_as("failed"):
            # The epochs before a fork are those of its forebears, which the factory trains.
            epoch = max(row.epoch, min(raced.forked_at, row.spec.last_epoch))
            _train(learner := factory.learner(epoch=epoch, checkpoint=checkpoint), lease)
            is_done = learner.epoch == row.spec.last_epoch
            content = learner.weights() if is_done else learner.checkpoint()
        if outcome.error:
            devices.exit_if_unusable(slot.device)
            raise InputError(f"{row.spec.name} failed: {in_words(outcome.error)}")
        blob = lease.put(content)
        with lease.commit() as (tx, held):
            assert held.job is not None
            row = tx.get_one(RefitRow, key)
            tx.release(row.checkpoint)
            row.epoch, row.checkpoint, row.weights = learner.epoch, *((None, blob) if is_done else (blob, None))
            advance_refit(tx, held.job)
    devices.free_memory(slot.device)


def _train(learner: FoldedLearner, lease: Lease) -> None:
    loss = 0.0
    while learner.epoch < (lease.task.to_epoch or 0) and math.isfinite(loss):
        loss = learner.train_epoch()
        if lease.should_wind_down():
            break
    if not (math.isfinite(loss) and np.isfinite(learner.predict_validation()).all()):
        raise DivergedError(f"it diverged in epoch {learner.epoch}")
