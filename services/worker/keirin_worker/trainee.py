"""Makes a stored definition's learner on a slot, as it was after any epoch, even if its blobs are lost."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from keirin.families import trees
from keirin.spec.records import Definition, JobSpec
from keirin.store import Store
from keirin.store.blobs import LostBlobError
from keirin_worker.slot import Slot
from keirin_worker.training.batches import shard_sizes
from keirin_worker.training.folds import FoldedLearner
from keirin_worker.training.learner import Learner
from keirin_worker.training.net_learner import NetLearner
from keirin_worker.training.ranks import RankedLearner
from keirin_worker.training.seeds import derive_seed
from keirin_worker.training.shards import AveragingLearner, Replica

log = logging.getLogger(__name__)


class Trainee:
    def __init__(self, slot: Slot, plan: JobSpec, definition: Definition, *, dataset_key: str) -> None:
        self.data = slot.datasets.get(dataset_key)
        self._slot, self._plan, self._definition, self._dataset_key = slot, plan, definition, dataset_key

    def learner(
        self,
        *,
        epoch: int,
        checkpoint: bytes | None,
        on_step: Callable[[], None],
        shard: int = 0,
        replicas: Mapping[int, Replica] | None = None,
    ) -> Learner:
        """Without a checkpoint, the epochs so far are trained again, which gives the same bits.

        `replicas` holds, by shard, those that have been trained for the next epoch.
        """
        n_shards = self._definition.training.shards
        if n_shards == 1:
            learner = self._new(0)
        else:
            ready = {(epoch + 1, number): replica for number, replica in (replicas or {}).items()}
            learner = AveragingLearner(self._new, shard_sizes(len(self.data.folds[0].train.labels), n_shards), ready)
        if checkpoint:
            learner.restore(checkpoint)
        else:
            for _ in range(epoch):
                learner.train_epoch(on_step)
        if shard:
            checkpoint, learner = learner.checkpoint(), self._new(shard)
            learner.restore(checkpoint)
        return learner

    def _new(self, shard: int) -> Learner:
        learners = [self._new_for_fold(fold, shard) for fold in range(len(self.data.folds))]
        return learners[0] if len(learners) == 1 else FoldedLearner(learners)

    def _new_for_fold(self, fold: int, shard: int) -> Learner:
        plan, definition, data = self._plan, self._definition, self.data.folds[fold]
        options: dict[str, Any] = {"seed": derive_seed(plan.seed, fold) if fold else plan.seed, "threads": plan.threads}
        if definition.family == trees.NAME:
            from keirin_worker.training.tree_learner import TreeLearner  # LightGBM takes a second to import

            return TreeLearner(definition, data, **options)
        options |= {"precision": plan.precision or "fp32", "shard": shard}
        own = NetLearner(definition, data, **options)
        if definition.training.devices == 1:
            return own
        order = {"definition": asdict(definition), "options": options, "dataset": self._dataset_key, "fold": fold}
        return RankedLearner(own, self._slot.ranks, order, partial(self._slot.store.blobs.local, self._dataset_key))


def unless_lost(store: Store, key: str | None) -> bytes | None:
    """For blobs that training can make again."""
    try:
        return store.blobs.get(key) if key else None
    except LostBlobError as error:
        log.warning("training again what was lost: %s", error)
        return None
