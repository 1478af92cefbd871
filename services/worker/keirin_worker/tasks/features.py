"""compute_features: runs a frozen encoder over one piece of a job's rows, for all definitions that share it.

As chunks do, the pieces spread over the workers, and pause, resume and survive crashes.
"""

from keirin.nets import devices
from keirin_worker.chunks.begin import begin_chunk
from keirin_worker.chunks.commit import commit_features
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.slot import Slot


def compute_features(slot: Slot, task_id: str) -> None:
    if (lease := Lease.claim(slot, task_id)) is None:
        return
    with lease.kept(), devices.watched(slot.device):
        begun, piece = begin_chunk(slot, lease), None
        features = next(one for one in begun.factory.features if one.featurizer.key == lease.task.features)
        outcome = begun.outcome
        if len(begun.factory.features) > 1:  # another backbone may not be had here, which is for its own task to find
            outcome.backbones = ()
        if not outcome.ending:
            with outcome.failing_as("its features could not be computed"):
                piece = features.piece(lease.task.shard)
                if features.setup.plan.time is not None and lease.task.shard == 1:
                    outcome.predict_seconds = features.row_seconds()
        if outcome.ending:
            devices.exit_if_unusable(slot.device)
        commit_features(lease, outcome, piece)
    devices.free_memory(slot.device)
