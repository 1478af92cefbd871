"""What may be asked of a model beyond a plain prediction. The command, Python and HTTP all check it here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from keirin.errors import InputError, quoted
from keirin.metrics import thresholds
from keirin.model.bundle import COLUMNS, INTERVALS
from keirin.model.manifest import Manifest


@dataclass(frozen=True, kw_only=True)
class Question:
    explain: int | None = None  # how many reasons
    interval: float | None = None  # the share of the labels that it is to cover
    threshold: float | None = None  # in place of the model's own
    cells: int | None = None  # how many of its row's cells come back with each prediction of a table

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{key: given.get(key) for key in cls.__dataclass_fields__})

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def check(self, manifest: Manifest) -> None:
        if self.explain is not None:
            if not isinstance(self.explain, Integral) or self.explain < 1:
                raise InputError.at("explain", f"{quoted(self.explain)} is not a number of reasons. Give 1 or more.")
            if manifest.kind != "table":
                raise InputError.at("explain", f"Reasons name a table's columns, and this model takes {manifest.kind}.")
            _require(manifest, COLUMNS, "explain")
        if self.interval is not None:
            if not manifest.target.is_regression:
                raise InputError.at("interval", "Only a regression has intervals. A class comes with its probability.")
            if not isinstance(self.interval, Real) or not 0 < self.interval < 1:
                advice = "Give the share that it is to cover, above 0 and below 1, such as 0.8."
                raise InputError.at("interval", f"{quoted(self.interval)} is out of range. {advice}")
            _require(manifest, INTERVALS, "interval")
        if self.threshold is not None:
            thresholds.check_task(manifest.task)
            if not isinstance(self.threshold, Real):
                raise InputError.at("threshold", f"{quoted(self.threshold)} is not a probability, such as 0.3.")
            thresholds.probability(self.threshold)

    def decision_weights(self, manifest: Manifest) -> Sequence[float] | None:
        if self.threshold is None or (positive := manifest.target.positive) is None:
            return manifest.decision_weights
        return thresholds.decision_weights_of(self.threshold, positive)


def check_comparable(first: Manifest, second: Manifest) -> None:
    if (first.kind == "table") != (second.kind == "table"):
        raise InputError(f"The models cannot be compared: one takes {first.kind} and the other {second.kind}.")
    if first.task != second.task:
        raise InputError(f"The models cannot be compared: one's task is {first.task} and the other's {second.task}.")
    if first.label.casefold() != second.label.casefold():
        labels = f"one predicts {quoted(first.label)} and the other {quoted(second.label)}"
        raise InputError(f"The models cannot be compared: {labels}.")


def _require(manifest: Manifest, file: str, field: str) -> None:
    if file not in manifest.files:
        raise InputError.at(field, "This model, or its dataset, is from a Keirin that lacked this. Fit it again.")
