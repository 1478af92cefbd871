"""Makes a stored definition's learner on a slot, as it was after any epoch, even if its blobs are lost."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin.backbones import BackboneFile
from keirin.errors import InputError
from keirin.featurizers import Featurizer
from keirin.learning.seeds import derive_seed
from keirin.model.bundle import Bundle
from keirin.model.members import weights_by_fold
from keirin.nets.training.batches import shard_sizes
from keirin.planning.plan import Plan
from keirin.plugins import Definition
from keirin.plugins.learner import Arrays
from keirin.store import definitions, features
from keirin.store.tables import DatasetRow, JobRow, RefitRow
from keirin_worker.chunks.features import Features
from keirin_worker.chunks.folds import FoldedLearner
from keirin_worker.chunks.parallel import ParallelLearner
from keirin_worker.chunks.setup import Setup
from keirin_worker.chunks.shards import AveragingLearner, Replica
from keirin_worker.chunks.stacked import StackedLearner
from keirin_worker.runtime.errors import from_storage
from keirin_worker.runtime.slot import Slot

_Start = Callable[[int], tuple[Arrays, Mapping[int, int]] | None]  # by fold, as `ChunkContext.start`


class LearnerFactory:
    def __init__(
        self,
        slot: Slot,
        plan: Plan,
        definition: Definition,
        *,
        job: JobRow,
        dataset: DatasetRow,
        on_step: Callable[[], None],
        encoded: str | None = None,  # the blob to train on, if not the dataset's own
    ) -> None:
        encoded = encoded or dataset.encoded
        assert encoded and dataset.encoded and dataset.profile
        data, target = slot.datasets.get(encoded), plan.target(dataset.profile)
        self.setup = Setup(definition, plan, data, target, str(slot.device), on_step)
        self.backbones, self.features = self.setup.family.backbones(definition.params), list[Features]()
        for featurizer in self.setup.family.featurizers(definition.params):
            raced = Features(featurizer, replace(self.setup, data=slot.datasets.get(dataset.encoded)))
            self.features.append(raced if encoded == dataset.encoded else Features(featurizer, self.setup, raced))
        self._slot, self._store, self._job, self._dataset_key = slot, slot.store, job, encoded

    @classmethod
    def of_refit(
        cls, slot: Slot, row: RefitRow, *, job: JobRow, dataset: DatasetRow, on_step: Callable[[], None]
    ) -> Self:
        assert job.plan is not None
        plan = replace(job.plan, seed=derive_seed(job.plan.seed, "refit", row.copy), debug=False)
        return cls(slot, plan, row.spec, job=job, dataset=dataset, on_step=on_step, encoded=row.data)

    def gathered_features(self) -> dict[Featurizer, NDArray[np.float32]]:
        with from_storage():
            return {one.featurizer: one.gathered(self._store, self._job.id) for one in self.features}

    def stored_backbone(self, file: BackboneFile) -> str | None:
        """The blob of the job's copy."""
        with self._store.read() as tx:
            return next((row.content for row in features.of(tx, self._job.id, file.key)), None)

    def backbone_contents(self) -> dict[str, bytes]:
        """By their names in a model."""
        return {
            one.name: self._store.blobs.get_unless_lost(self.stored_backbone(one)) or one.fetch()
            for one in self.backbones
        }

    def learner(
        self, *, epoch: int, checkpoint: bytes | None, shard: int = 0, replicas: Mapping[int, Replica] | None = None
    ) -> FoldedLearner:
        """Without a checkpoint, the epochs so far are trained again, which gives the same bits.

        `replicas` holds, by shard, those that have been trained for the next epoch.
        """
        if epoch and not checkpoint:
            checkpoint = self._as_forked(epoch)
        start, n_shards = self._start(is_new=not checkpoint), self.setup.definition.training.shards
        if n_shards == 1:
            learner = self._new(0, start)
        else:
            ready = {(epoch + 1, number): replica for number, replica in (replicas or {}).items()}
            sizes = shard_sizes(len(self.setup.data.folds[0].train.labels), n_shards)
            learner = self._new(0, start, partial(AveragingLearner, of_shard=self._new, sizes=sizes, ready=ready))
        if checkpoint:
            learner.restore(checkpoint)
        while learner.epoch < epoch:
            learner.train_epoch()
        if shard:
            checkpoint, learner = learner.checkpoint(), self._new(shard)
            learner.restore(checkpoint)
        return learner

    def learner_of_fold(self, number: int, checkpoint: bytes) -> FoldedLearner:
        setup = self.setup
        fold = setup.fold(number, self.gathered_features())
        alone = setup.family.learner(setup.definition, fold, setup.context(number))
        learner = self._usual_kind()([alone], [fold], loss=setup.definition.training.loss)
        learner.restore(checkpoint, slice(number, number + 1))
        return learner

    def _as_forked(self, epoch: int) -> bytes | None:
        """Its parent's checkpoint as it was copied, or at an earlier `epoch`."""
        with self._store.read() as tx:
            row = definitions.named(tx, self._job.id, self.setup.definition.name)
            parent = definitions.named(tx, self._job.id, row.parent) if row and row.parent else None
        if row is None or parent is None:
            return None
        forebear = copy(self)
        forebear.setup = replace(self.setup, definition=parent.spec)
        return forebear.learner(epoch=min(epoch, row.forked_at), checkpoint=None).checkpoint()

    def _start(self, *, is_new: bool) -> _Start:
        if not is_new or (name := self.setup.definition.starts_from) is None:
            return lambda _: None
        if self._job.start_bundle is None:
            raise InputError("its weights are lost, and the job no longer holds the model that it started from")
        with from_storage(), self._store.blobs.open(self._job.start_bundle) as file:
            bundle = Bundle.unzip(file, "the model to start from")
        member = next(member for member in bundle.manifest.members if member.name == name)
        folds, earlier = weights_by_fold(bundle.files[member.weights]), bundle.manifest.classes
        known = {index: earlier.index(one) for index, one in enumerate(self.setup.target.classes) if one in earlier}
        return lambda fold: (folds[fold % len(folds)], known)

    def _new(
        self, shard: int, start: _Start = lambda _: None, kind: Callable[..., FoldedLearner] | None = None
    ) -> FoldedLearner:
        setup, definition, frozen = self.setup, self.setup.definition, self.gathered_features()
        folds = [setup.fold(number, frozen) for number in range(len(setup.data.folds))]
        contexts = [setup.context(number, shard=shard, start=start(number)) for number in range(len(folds))]
        learners = list(map(partial(setup.family.learner, definition), folds, contexts))
        if kind is None and definition.training.devices > 1:
            kind = partial(ParallelLearner, on_ranks=partial(self._on_ranks, shard))
        return (kind or self._usual_kind())(learners, folds, loss=definition.training.loss)

    def _usual_kind(self) -> type[FoldedLearner]:
        return StackedLearner if self._slot.uses_cuda_graphs and self.setup.family.has_fixed_step else FoldedLearner

    def _on_ranks(self, shard: int, fold: int, checkpoint: bytes) -> tuple[dict[str, Any], bytes]:
        setup, key = self.setup, self._dataset_key
        order = {"definition": asdict(setup.definition), "plan": setup.plan.to_json(), "dataset": key}
        place = {"target": [setup.target.task, setup.target.classes, setup.plan.positive], "fold": fold, "shard": shard}
        size, dataset = setup.definition.training.devices, partial(self._store.blobs.local, key)
        return self._slot.ranks.train_epoch(size, order | place, checkpoint, dataset, setup.on_step)
