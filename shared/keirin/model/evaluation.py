"""Scores a model on labelled rows or files, alone or beside another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin import registry
from keirin.data.cells.categories import category
from keirin.data.cells.table import Table
from keirin.data.cells.values import label_truth, no_known_class
from keirin.data.cells.weights import row_weights
from keirin.data.prepared import groups_of
from keirin.errors import InputError, quoted
from keirin.metrics import comparison
from keirin.metrics.scoring import Scorer
from keirin.metrics.uncertainty import Scored
from keirin.model.manifest import Manifest
from keirin.model.predictor import Predictor

if TYPE_CHECKING:
    from keirin.data.files.batches import FileBatch


@dataclass(frozen=True)
class Evaluation:
    manifest: Manifest
    scored: Scored
    is_labelled: NDArray[np.bool_]  # for each row that was given
    n_unseen: int  # rows with a class or a label that the model does not know
    names: Sequence[str] = ()  # of the files

    @classmethod
    def of_table(cls, predictor: Predictor, table: Table, on_step: Callable[[], None] = lambda: None) -> Self:
        profile, manifest = predictor.profile, predictor.manifest
        (truth, is_unseen), weights = label_truth(table, profile), row_weights(table, profile)
        labelled = ~np.isnan(truth) if truth.ndim == 1 else np.ones(len(truth), bool)
        if not labelled.any():
            raise InputError(f"{table.source}: no row has a label in column {quoted(profile.label)}.")
        if is_unseen[labelled].all() and (truth.ndim == 1 or not truth.any()):
            raise no_known_class(table, profile, int(labelled.argmax()))
        scorer = Scorer(truth, predictor.target, weights).take(np.flatnonzero(labelled))
        predicted, groups = predictor.predict(table, on_step)[labelled], groups_of(table, profile)
        scored = Scored(scorer, predicted, manifest.decision_weights, None if groups is None else groups[labelled])
        return cls(manifest, scored, labelled, int(is_unseen.sum()))

    @classmethod
    def of_files(cls, predictor: Predictor, batches: Iterable["FileBatch"]) -> Self:
        names, truth, predicted = zip(*((b.names, b.labels, predictor.predict_files(b)) for b in batches), strict=True)
        scorer, manifest = Scorer(np.concatenate(truth), predictor.target), predictor.manifest
        scored = Scored(scorer, np.concatenate(predicted), manifest.decision_weights)
        n_unseen = int(np.sum(scorer.truth == len(manifest.classes)))
        return cls(
            manifest, scored, np.ones(len(scorer.truth), bool), n_unseen, [name for some in names for name in some]
        )

    @property
    def warnings(self) -> list[str]:
        if (metric := self.manifest.metric) in registry.metrics.names():
            return []
        return [f"The metric {quoted(metric)}, which chose this model, is left out: its plugin is not installed."]

    @property
    def _scored_labels(self) -> set[str]:
        places = np.flatnonzero(self.scored.scorer.truth.any(axis=0))
        return {category(self.manifest.classes[place], ".") for place in places}

    def to_json(self) -> dict[str, Any]:
        truth = self.scored.scorer.truth
        return {
            "rows": len(truth),
            "unlabelled": len(self.is_labelled) - len(truth),
            "unseen": self.n_unseen,
            "metrics": self.scored.scores,
        }

    def compare(self, other: Self) -> dict[str, Any]:
        """For models that `check_comparable` has passed. This one is the first, and its metric and weights count."""
        if self.names != other.names or not np.array_equal(self.is_labelled, other.is_labelled):
            raise InputError("The two models do not find the same labelled rows. Remove those that have no label.")
        ours, theirs = self.scored.scorer, other.scored.scorer
        target = theirs.target
        if target.is_multilabel and (one_sided := self._scored_labels ^ other._scored_labels):
            raise InputError(
                f"The models cannot be compared on these rows: only one knows the label {quoted(min(one_sided))}, and "
                "the other would not be scored on it. Leave out the rows that have such a label."
            )
        if (positive := ours.target.positive) is not None:  # whatever the other model calls that class
            alike = theirs.truth[ours.truth == positive]
            target = replace(target, positive=int(alike[0])) if len(alike) and alike[0] < 2 else target
        second = replace(other.scored, scorer=Scorer(theirs.truth, target, ours.weights))
        groups = other.scored.groups if self.scored.groups is None else self.scored.groups
        return comparison.compare(replace(self.scored, groups=groups), second, self.manifest.metric)
