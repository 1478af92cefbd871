"""What a user may ask of a binary model's threshold. It needs no NumPy, since every spec is checked with it."""

import math
import re
from dataclasses import dataclass
from typing import Literal, Self

from keirin.errors import InputError, quoted

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?"
_FORM = re.compile(rf"(?:(recall|precision)=)?({_NUMBER})|costs=({_NUMBER}):({_NUMBER})")


@dataclass(frozen=True)
class ThresholdRule:
    kind: Literal["probability", "recall", "precision", "costs"]
    value: float  # for costs: that of a false alarm, as a share of both

    @classmethod
    def parse(cls, given: object) -> Self:
        match = _FORM.fullmatch(re.sub(r"\s", "", str(given)).lower())
        if match is None:
            raise _refusal(f"{quoted(given)} is not a threshold. Write 0.3, recall=0.8, precision=0.9 or costs=1:5.")
        kind, number, of_alarm, of_miss = match.groups()
        if of_alarm:
            if not all(0 < float(cost) < math.inf for cost in (of_alarm, of_miss)):
                raise _refusal("The costs of a false alarm and of a miss must both be above 0.")
            return cls("costs", 1 / (1 + float(of_miss) / float(of_alarm)))
        if kind is None:
            return cls("probability", probability(float(number)))
        if not 0 < float(number) <= 1:
            raise _refusal(f"A {kind} of {number} cannot be reached. Give a fraction above 0 and up to 1, such as 0.8.")
        return cls("recall" if kind == "recall" else "precision", float(number))


def probability(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise _refusal(f"{threshold:g} is out of range: it must be a probability above 0 and below 1.")
    return threshold


def check_task(task: str) -> None:
    if task != "binary":
        label = {"regression": "is a quantity", "multilabel": "has a threshold for each of its own"}.get(
            task, "has more"
        )
        raise _refusal(f"A threshold chooses between two classes, and this label {label}.")


def decision_weights_of(threshold: float, positive: int) -> list[float]:
    """With these, the positive class is chosen where its probability is above the threshold."""
    return [1 - threshold if index == positive else threshold for index in range(2)]


def _refusal(problem: str) -> InputError:
    return InputError.at("threshold", problem)
