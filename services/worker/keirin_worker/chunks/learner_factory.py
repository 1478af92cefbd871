"""Makes a stored definition's learner on a slot, as it was after any epoch, even if its blobs are lost."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.errors import InputError
from keirin.families import pretrained, traits, trees
from keirin.learning.seeds import derive_seed
from keirin.model.bundle import Bundle
from keirin.model.members import weights_by_fold
from keirin.model.net_members import backbone_file
from keirin.nets.training.batches import shard_sizes
from keirin.nets.training.learner import NetLearner
from keirin.runtime import imports
from keirin.spec.records import Definition, JobSpec
from keirin.store import definitions, features
from keirin.store.tables import DatasetRow, JobRow
from keirin_worker.chunks.features import Frozen
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.shards import AveragingLearner, Replica
from keirin_worker.lost import unless_lost
from keirin_worker.runtime.errors import Learner, from_storage
from keirin_worker.runtime.rank_pool import RankedLearner
from keirin_worker.runtime.slot import Slot

_Start = Callable[[NetLearner, int], None]  # gives a fold's learner its first weights


class Trainee:
    """`on_step` is called at every sign of progress."""

    def __init__(
        self,
        slot: Slot,
        plan: JobSpec,
        definition: Definition,
        *,
        job: JobRow,
        dataset: DatasetRow,
        on_step: Callable[[], None],
    ) -> None:
        assert dataset.encoded and dataset.parts and dataset.profile
        self.data = slot.datasets.get(dataset.encoded)
        self.frozen = Frozen(definition.params, plan, self.data, dataset.parts)
        self._slot, self.plan, self.definition, self._job, self._on_step = slot, plan, definition, job, on_step
        self._dataset_key, self.classes = dataset.encoded, list(dataset.profile["classes"])

    def features(self) -> NDArray[np.float32] | None:
        if not traits.is_frozen(self.definition.family, self.definition.params):
            return None
        with from_storage():
            return self.frozen.gathered(self._slot.store, self._job.id, self._on_step)

    def backbone(self) -> bytes | None:
        """A pretrained model's file of it. The job holds a copy, so that the worker that packs needs no hub."""
        if self.definition.family != pretrained.NAME:
            return None
        params = self.definition.params
        with self._slot.store.read() as tx:
            stored = features.of(tx, self._job.id, features.backbone_key(params))
        content = unless_lost(self._slot.store, stored[0].content) if stored else None
        return content or backbone_file(params, with_weights=params["frozen"])

    def learner(
        self, *, epoch: int, checkpoint: bytes | None, shard: int = 0, replicas: Mapping[int, Replica] | None = None
    ) -> Learner:
        """Without a checkpoint, the epochs so far are trained again, which gives the same bits.

        `replicas` holds, by shard, those that have been trained for the next epoch.
        """
        if epoch and not checkpoint and (forked := self._as_forked(epoch)):
            checkpoint, n_trained = forked
        else:
            n_trained = epoch if checkpoint else 0
        new = partial(self._new, start=None if checkpoint else self._start())
        n_shards = self.definition.training.shards
        if n_shards == 1:
            learner = new(0)
        else:
            ready = {(epoch + 1, number): replica for number, replica in (replicas or {}).items()}
            learner = AveragingLearner(new, shard_sizes(len(self.data.folds[0].train.labels), n_shards), ready)
        if checkpoint:
            learner.restore(checkpoint)
        for _ in range(n_trained, epoch):
            learner.train_epoch(self._on_step)
        if shard:
            checkpoint, learner = learner.checkpoint(), self._new(shard, None)
            learner.restore(checkpoint)
        return learner

    def _as_forked(self, epoch: int) -> tuple[bytes, int] | None:
        """Its parent's checkpoint as it was copied, or at an earlier `epoch`; and the epoch of that."""
        with self._slot.store.read() as tx:
            row = definitions.named(tx, self._job.id, self.definition.name)
            parent = definitions.named(tx, self._job.id, row.parent) if row and row.parent else None
        if row is None or parent is None:
            return None
        forebear, epoch = copy(self), min(epoch, row.forked_at)
        forebear.definition = Definition.from_json(parent.spec)
        return forebear.learner(epoch=epoch, checkpoint=None).checkpoint(), epoch

    def _start(self) -> _Start | None:
        if self.definition.starts_from is None:
            return None
        if self._job.start_bundle is None:
            raise InputError("its weights are lost, and the job no longer holds the model that it started from")
        with from_storage(), self._slot.store.blobs.open(self._job.start_bundle) as file:
            bundle = Bundle.unzip(file, "the model to start from")
        member = next(m for m in bundle.manifest["members"] if m["name"] == self.definition.starts_from)
        folds, earlier = weights_by_fold(bundle.files[member["weights"]]), bundle.manifest["classes"]
        known = {index: earlier.index(name) for index, name in enumerate(self.classes) if name in earlier}
        return lambda learner, fold: learner.start_from(folds[fold % len(folds)], known)

    def _new(self, shard: int, start: _Start | None) -> Learner:
        learners = [self._new_for_fold(fold, shard, start) for fold in range(len(self.data.folds))]
        return learners[0] if len(learners) == 1 else FoldedLearner(learners)

    def _new_for_fold(self, fold: int, shard: int, start: _Start | None) -> Learner:
        plan, definition, data = self.plan, self.definition, self.data.folds[fold]
        options: dict[str, Any] = {"seed": derive_seed(plan.seed, fold) if fold else plan.seed, "threads": plan.threads}
        options |= {"metric": plan.metric, "positive": self.classes.index(plan.positive) if plan.positive else None}
        if definition.family == trees.NAME:
            imports.lightgbm_alone()
            from keirin.families.trees.learner import TreeLearner

            return TreeLearner(definition, data, **options)
        options |= {"precision": plan.precision or "fp32", "shard": shard, "debug": plan.debug}
        own = NetLearner(definition, data, features=self.features(), **options)
        if start:
            start(own, fold)
        if definition.training.devices == 1:
            return own
        order = {"definition": asdict(definition), "options": options, "dataset": self._dataset_key, "fold": fold}
        return RankedLearner(own, self._slot.ranks, order, partial(self._slot.store.blobs.local, self._dataset_key))
