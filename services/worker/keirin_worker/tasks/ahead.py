"""train_ahead: trains one fold of a definition on a slot that would idle, and records the epochs for a later chunk."""

from keirin.nets import devices
from keirin.store import recordings
from keirin_worker.chunks.begin import begin_chunk
from keirin_worker.chunks.commit import committing
from keirin_worker.chunks.recording import record
from keirin_worker.chunks.run import Outcome
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot


def train_ahead(slot: Slot, task_id: str) -> None:
    """No failure is reported from here. The chunk that finds no recording trains for itself, and meets it again."""
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        begun, task = begin_chunk(slot, lease), lease.task
        assert task.to_epoch
        content = epoch = None
        if checkpoint := slot.store.blobs.get_unless_lost(begun.row.checkpoint):
            with begun.outcome.failing_as("could not be recorded"):
                learner = begun.factory.learner_of_fold(task.shard, checkpoint)
                content, epoch = record(learner, task.to_epoch, lease.should_wind_down), learner.epoch
        if content is None:
            devices.exit_if_unusable(slot.device)
        key = lease.put(content) if content else None
        with committing(lease, Outcome()) as (tx, _, _):
            recordings.add(tx, task, epoch=epoch, content=key)
    devices.free_memory(slot.device)
