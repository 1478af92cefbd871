"""train_chunk: claims a chunk, restores the checkpoint, trains, validates and commits."""

from collections.abc import Callable
from functools import partial

from keirin.learning.observed import Observed
from keirin.nets import devices
from keirin.store.blobs import Blobs
from keirin_worker.chunks.begin import Begun, begin_chunk
from keirin_worker.chunks.commit import commit_epochs, commit_replica
from keirin_worker.chunks.family_trainer import FamilyTrainer
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.recording import ReplayedLearner
from keirin_worker.chunks.run import Chunk, Outcome, run_chunk
from keirin_worker.chunks.shards import Replica
from keirin_worker.chunks.validator import Validator
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot


def train_chunk(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        outcome = _attempt(slot, lease)
        if slot.device_lock and outcome.ran_out_of_memory:  # it may fit once the other slots have made way
            devices.free_memory(slot.device)
            slot.device_lock.make_exclusive(lease.check)
            outcome = _attempt(slot, lease)
        (commit_replica if lease.task.shard else commit_epochs)(lease, outcome)
    devices.free_memory(slot.device)


def _attempt(slot: Slot, lease: Lease) -> Outcome:
    begun = begin_chunk(slot, lease)
    if not begun.outcome.ending:
        _train(slot.store.blobs, lease, begun)
    if begun.outcome.ending:
        devices.exit_if_unusable(slot.device)
    return begun.outcome


def _train(blobs: Blobs, lease: Lease, begun: Begun) -> None:
    task, setup, outcome = lease.task, begun.factory.setup, begun.outcome
    chunk = Chunk.of(task, begun.row, setup.plan, deadline=begun.deadline, best_log_loss=begun.best_log_loss)
    validator = None if task.shard else Validator(setup.plan, setup.data, setup.target)
    if replayed := _replayed(blobs, begun, chunk):
        run_chunk(chunk, outcome, lambda: FamilyTrainer(replayed, chunk, validator), should_wind_down=lambda: False)
        for epoch in outcome.epochs:
            epoch.seconds += replayed.total("seconds", epoch.number)
            epoch.validation_seconds += replayed.total("validation_seconds", epoch.number)
    else:
        restored = _restoring(blobs, begun, task.shard)
        run_chunk(chunk, outcome, lambda: FamilyTrainer(restored(), chunk, validator), lease.should_wind_down)
        for epoch in outcome.epochs:
            epoch.seconds += sum(stored.seconds for stored in begun.replicas)
    if begun.factory.features:  # beside its backbone, a head costs nothing
        outcome.predict_seconds = 0.0


def _replayed(blobs: Blobs, begun: Begun, chunk: Chunk) -> ReplayedLearner | None:
    """None unless every fold has a recording of just these epochs."""
    if [recording.epoch for recording in begun.recordings] != [chunk.to_epoch] * len(begun.factory.setup.data.folds):
        return None
    contents = [content for recording in begun.recordings if (content := blobs.get_unless_lost(recording.content))]
    return ReplayedLearner(contents, epoch=chunk.from_epoch) if len(contents) == len(begun.recordings) else None


def _restoring(blobs: Blobs, begun: Begun, shard: int) -> Callable[[], FoldedLearner]:
    replicas = {
        stored.shard: Replica(content, stored.train_loss, Observed(**stored.observed))
        for stored in begun.replicas
        if (content := blobs.get_unless_lost(stored.checkpoint))
    }
    checkpoint = blobs.get_unless_lost(begun.row.checkpoint)
    return partial(begun.factory.learner, epoch=begun.row.epoch, checkpoint=checkpoint, shard=shard, replicas=replicas)
