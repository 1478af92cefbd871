"""How a job scores predictions for the validation rows."""

from collections.abc import Sequence
from typing import Any

from keirin.metrics.by_class import by_class
from keirin.metrics.decisions import best_leanings
from keirin.metrics.scoring import Judge, Values
from keirin.nets.training.resident import ResidentDataset
from keirin.spec.records import JobSpec
from keirin_worker.race.merit import Scale

_MOST_CLASSES = 100  # whose figures are kept for every epoch


class Validator:
    def __init__(self, plan: JobSpec, data: ResidentDataset, *, task: str, classes: Sequence[str]) -> None:
        positive = None if plan.positive is None else list(classes).index(plan.positive)
        self.judge = Judge(data.validation_labels, task, positive, data.validation_weights)
        self._scale, self._tunes, self._classes = Scale.of(plan), plan.tune_threshold, list(classes)

    def leanings(self, predicted: Values) -> list[float] | None:
        return best_leanings(self.judge, predicted) if self._tunes else None

    def figures(self, predicted: Values) -> tuple[dict[str, float], list[dict[str, Any]] | None]:
        """Every metric, and the figures of each class."""
        leanings, has_classes = self.leanings(predicted), 0 < len(self._classes) <= _MOST_CLASSES
        scores = self.judge.scores(predicted, needed=self._scale.metric, leanings=leanings)
        return scores, by_class(self.judge, predicted, self._classes, leanings) if has_classes else None

    def merit(self, predicted: Values) -> float:
        return self._scale.sign * self.judge.value(self._scale.metric, predicted, self.leanings(predicted))
