"""How a job scores predictions for the validation rows."""

from collections.abc import Mapping
from typing import Any

from keirin.data.encoding.dataset import EncodedDataset
from keirin.metrics.by_class import by_class
from keirin.metrics.decisions import best_decision_weights, threshold_for
from keirin.metrics.scoring import Scorer, Values
from keirin.metrics.thresholds import ThresholdRule, decision_weights_of
from keirin.planning.plan import Plan
from keirin.targets import Target
from keirin_worker.race.merit import MeritScale

_MOST_CLASSES = 100  # whose figures are kept for every epoch


class Validator:
    def __init__(self, plan: Plan, data: EncodedDataset, target: Target) -> None:
        self.scorer = Scorer(data.validation.labels, target, data.validation.weights)
        self.scale, self._tunes, self._is_smooth = MeritScale.of(plan), plan.tune_threshold, plan.smooth
        self._rule = ThresholdRule.parse(plan.threshold) if plan.threshold else None

    def decision_weights(self, predicted: Values) -> list[float] | None:
        if self._rule and (positive := self.scorer.target.positive) is not None:
            return decision_weights_of(threshold_for(self._rule, self.scorer, predicted), positive)
        return best_decision_weights(self.scorer, predicted, self.scale.metric) if self._tunes else None

    def figures(self, predicted: Values) -> tuple[dict[str, float], list[dict[str, Any]] | None]:
        """Every metric, and the figures of each class."""
        decision_weights = self.decision_weights(predicted)
        has_classes = 0 < len(self.scorer.target.classes) <= _MOST_CLASSES
        scores = self.scorer.scores(predicted, needed=self.scale.metric, decision_weights=decision_weights)
        return scores, by_class(self.scorer, predicted, decision_weights) if has_classes else None

    def merit(self, predicted: Values, scores: Mapping[str, float] | None = None) -> float:
        """`scores` are those of these predictions, if they are known."""
        if self._is_smooth:
            return -self.scorer.brier(predicted)
        if scores:
            return self.scale.sign * scores[self.scale.metric]
        return self.scale.sign * self.scorer.value(self.scale.metric, predicted, self.decision_weights(predicted))
