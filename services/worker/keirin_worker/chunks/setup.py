"""All that a definition's learners are made from. It needs no store, so a rank's process has one too."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoding.dataset import EncodedDataset
from keirin.families import load_family
from keirin.families.base import BaseFamily
from keirin.featurizers import Featurizer
from keirin.learning.context import ChunkContext
from keirin.learning.seeds import derive_seed
from keirin.metrics.scoring import Scorer
from keirin.planning.plan import Plan
from keirin.plugins import Definition, Fold, Part, Target


@dataclass(frozen=True)
class Setup:
    definition: Definition
    plan: Plan
    data: EncodedDataset
    target: Target
    device: str = "cpu"
    on_step: Callable[[], None] = lambda: None

    @cached_property
    def family(self) -> BaseFamily:
        return load_family(self.definition.family)

    def fold(self, number: int, features: Mapping[Featurizer, NDArray[np.float32]] | None = None) -> Fold:
        """Each of the `features` has a row for each that trains or validates."""
        fold, family = self.data.folds[number], self.family

        def prepared(part: Part) -> Part:
            frozen = {one.key: rows[part.inputs[one.source].rows] for one, rows in (features or {}).items()}
            return Part(part.inputs | frozen, part.labels, _row_weights(part, self.definition.training.class_weights))

        return Fold(
            train=prepared(fold.train),
            validation=prepared(fold.validation),
            shape=fold.encoder.shape_for(family.takes),
            target=fold.encoder.scaled(self.target),
            cache=fold.cache.setdefault(None if family.is_net else self.definition.family, {}),  # nets share theirs
        )

    def context(self, fold: int = 0, **changes: Any) -> ChunkContext:
        plan = self.plan
        context = ChunkContext(
            seed=derive_seed(derive_seed(plan.seed, fold) if fold else plan.seed, self.definition.name),
            threads=plan.threads,
            device=self.device,
            on_step=self.on_step,
            job_seed=plan.seed,
            precision=plan.precision,
            debug=plan.debug,
            directions=self._directions(fold),
            train_score=partial(self._train_score, fold),
        )
        return replace(context, **changes)

    def _directions(self, fold: int) -> dict[int, int]:
        wanted, sign = self.plan.directions, -1 if self.target.positive == 0 else 1
        columns = self.data.folds[fold].encoder.numeric if wanted else []
        return {place: sign * wanted[column.name] for place, column in enumerate(columns) if column.name in wanted}

    def _train_score(self, number: int, rows: Any, outputs: NDArray[np.float32]) -> float | None:
        if not np.isfinite(outputs).all():
            return None
        fold, weights = self.data.folds[number], self.data.folds[number].train.weights
        scorer = Scorer(fold.train.labels[rows], self.target, None if weights is None else weights[rows])
        try:
            value = scorer.value(self.plan.metric, fold.encoder.scaled(self.target).predictions(outputs))
        except Exception:  # a plugin's metric may refuse a sample of rows, which is no fault of the definition
            return None
        return value if math.isfinite(value) else None


def _row_weights(part: Part, class_weights: str) -> NDArray[np.float64] | None:
    """The rows' own weights and their classes' together. None if all are 1."""
    weights: NDArray[np.float64] | None = part.weights
    if class_weights != "balanced":
        return weights
    classes = part.labels.astype(np.int64)
    totals = np.bincount(classes, weights)
    balanced: NDArray[np.float64] = (1 if weights is None else weights) / np.where(totals, totals, 1)[classes]
    balanced /= balanced.mean() or 1
    return balanced
