"""How a job scores predictions for the validation rows."""

from collections.abc import Sequence
from typing import Any

from keirin.metrics.by_class import by_class
from keirin.metrics.decisions import best_decision_weights
from keirin.metrics.scoring import Scorer, Values
from keirin.nets.training.resident import ResidentDataset
from keirin.spec.records import JobSpec
from keirin_worker.race.merit import Scale

_MOST_CLASSES = 100  # whose figures are kept for every epoch


class Validator:
    def __init__(self, plan: JobSpec, data: ResidentDataset, *, task: str, classes: Sequence[str]) -> None:
        positive = None if plan.positive is None else list(classes).index(plan.positive)
        self.scorer = Scorer(data.validation_labels, task, positive, data.validation_weights)
        self._scale, self._tunes, self._classes = Scale.of(plan), plan.tune_threshold, list(classes)

    def decision_weights(self, predicted: Values) -> list[float] | None:
        return best_decision_weights(self.scorer, predicted) if self._tunes else None

    def figures(self, predicted: Values) -> tuple[dict[str, float], list[dict[str, Any]] | None]:
        """Every metric, and the figures of each class."""
        decision_weights, has_classes = self.decision_weights(predicted), 0 < len(self._classes) <= _MOST_CLASSES
        scores = self.scorer.scores(predicted, needed=self._scale.metric, decision_weights=decision_weights)
        return scores, by_class(self.scorer, predicted, self._classes, decision_weights) if has_classes else None

    def merit(self, predicted: Values) -> float:
        return self._scale.sign * self.scorer.value(self._scale.metric, predicted, self.decision_weights(predicted))
