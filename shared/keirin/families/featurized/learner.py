from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch

from keirin.families import load_family
from keirin.families.featurized.components import Components, Features
from keirin.learning.context import ChunkContext
from keirin.learning.observed import Observed
from keirin.plugins import Definition, Fold, Learner, Part
from keirin.plugins.learner import Arrays

_MOST_ROWS = 20_000  # that components are found from


class FeaturizedLearner:
    """The components are part of its checkpoint, since other hardware might turn one round."""

    def __init__(
        self, inner: Definition, fold: Fold, context: ChunkContext, *, keys: Sequence[str], n_components: int
    ) -> None:
        torch.set_num_threads(context.threads)
        self._definition, self._fold, self._context, self._keys = inner, fold, context, keys
        self._n_components = n_components

    @property
    def observed(self) -> Observed | None:
        return getattr(self._inner, "observed", None)

    def train_epoch(self, epoch: int) -> float:
        return self._inner.train_epoch(epoch)

    def validate(self) -> Features:
        return self._inner.validate()

    def weights(self) -> Arrays:
        return self._inner.weights() | self._components.to_arrays()

    def checkpoint(self) -> Arrays:
        return self._inner.checkpoint() | self._components.to_arrays()

    def restore(self, checkpoint: Arrays) -> None:
        self._components, rest = Components.taken_from(checkpoint)
        vars(self).pop("_inner", None)
        self._inner.restore(rest)

    @cached_property
    def _components(self) -> Components:
        return Components([_projection(self._fold.train.inputs[key], self._n_components) for key in self._keys])

    @cached_property
    def _inner(self) -> Learner:
        fold, components, family = self._fold, self._components, self._definition.family

        def widened(part: Part) -> Part:
            return replace(part, inputs=components.inputs_with(part.inputs, [part.inputs[key] for key in self._keys]))

        key = (family, *(projection.tobytes() for projection in components.projections))
        for stale in [other for other in fold.cache if other != key][:-2]:
            del fold.cache[stale]
        parts = {"train": widened(fold.train), "validation": widened(fold.validation)}
        wide = Fold(
            **parts, shape=components.shape_with(fold.shape), target=fold.target, cache=fold.cache.setdefault(key, {})
        )
        return load_family(family).learner(self._definition, wide, self._context)


def _projection(features: Features, n_components: int) -> Features:
    """The first component gets a deviation of 1, and the lesser ones somewhat less."""
    sample = torch.tensor(features[:: -(-len(features) // _MOST_ROWS)])
    means = sample.mean(0)
    variances, axes = torch.linalg.eigh(((sample - means).T @ (sample - means)).double() / len(sample))
    variances, axes = variances.flip(0)[:n_components].clamp(min=1e-12), axes.flip(1)[:, :n_components]
    scaled = (axes / (variances.clamp(min=variances[0] * 1e-4) * variances[0]) ** 0.25).float()
    projection: Features = torch.cat([-(means @ scaled)[None], scaled]).numpy()
    return projection
