"""How a job scores predictions for the validation rows."""

from collections.abc import Sequence

from keirin.metrics.decisions import best_leanings
from keirin.metrics.scoring import Judge, Values
from keirin.spec.records import JobSpec
from keirin_worker.scale import Scale
from keirin_worker.training.resident import ResidentDataset


class Validator:
    def __init__(self, plan: JobSpec, data: ResidentDataset, *, task: str, classes: Sequence[str]) -> None:
        positive = None if plan.positive is None else list(classes).index(plan.positive)
        self.judge = Judge(data.validation_labels, task, positive, data.validation_weights)
        self._scale, self._tunes = Scale.of(plan), plan.tune_threshold

    def leanings(self, predicted: Values) -> list[float] | None:
        return best_leanings(self.judge, predicted) if self._tunes else None

    def scores(self, predicted: Values) -> dict[str, float]:
        return self.judge.scores(predicted, needed=self._scale.metric, leanings=self.leanings(predicted))

    def merit(self, predicted: Values) -> float:
        return self._scale.sign * self.judge.value(self._scale.metric, predicted, self.leanings(predicted))
