"""The label as a model sees it: one class for each task. Every command imports this, so NumPy is loaded only on use."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from numpy.typing import NDArray

Task = Literal["binary", "multiclass", "regression", "multilabel"]

BRACKETS = "[]"  # in place of a separator: labels are listed as in JSON


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    task: ClassVar[Task]
    is_regression: ClassVar[bool]
    is_multilabel: ClassVar[bool] = False
    on_unseen: ClassVar[str] = "rows of a class unseen in training count as mistakes"
    default_loss: ClassVar[str]
    default_metric: ClassVar[str]

    classes: tuple[str, ...] = ()  # in the order of the outputs
    positive: int | None = None  # of a binary task: the index of the class that is looked for
    mean: float = 0.0  # these two standardise a quantity. They are those of one fold's training rows
    scale: float = 1.0
    sign: int = 0  # 1 if none of those rows' labels is negative, and -1 if none is positive. Predictions keep it
    separator: str = "|"  # between several labels

    @property
    def d_out(self) -> int:
        return len(self.classes) or 1

    @abstractmethod
    def encode(self, labels: "NDArray[Any]") -> "NDArray[Any]":
        """Labels (n_rows,) as a loss takes them: int64 class indices (n_rows,), or float32 quantities (n_rows, 1)."""

    @abstractmethod
    def predictions(self, outputs: "NDArray[Any]") -> "NDArray[Any]":
        """Outputs (n_rows, d_out) as float64 probabilities (n_rows, n_classes) or quantities (n_rows,)."""

    @abstractmethod
    def baseline(self, labels: "NDArray[Any]") -> float | list[float]:
        """What a model that ignores its input would predict for every row."""

    @abstractmethod
    def columns(self, predicted: "NDArray[Any]", decision_weights: Sequence[float] | None) -> list[list[Any]]:
        """The prediction, and then each class's probability."""

    def leaning(self, predicted: "NDArray[Any]", decision_weights: Sequence[float]) -> "NDArray[Any]":
        """What a metric that takes the likeliest for the chosen must be given, to score the choices that are made."""
        weighted: NDArray[Any] = predicted * decision_weights
        return weighted

    def listed(self, labels: "NDArray[Any]") -> list[Any]:
        """Labels as a user writes them."""
        return labels.tolist() if self.is_regression else [self.classes[int(label)] for label in labels]


class Regression(Target):
    task, is_regression, default_loss, default_metric = "regression", True, "mse", "rmse"

    def encode(self, labels: "NDArray[Any]") -> "NDArray[Any]":
        standardised: NDArray[Any] = (labels - self.mean) / self.scale
        return standardised.astype("float32")[:, None]

    def predictions(self, outputs: "NDArray[Any]") -> "NDArray[Any]":
        quantities: NDArray[Any] = outputs[:, 0].astype("float64") * self.scale + self.mean
        if self.sign:
            quantities[(quantities * self.sign < 0) & (abs(quantities) < inf)] = 0  # a diverged model must still show
        return quantities

    def baseline(self, labels: "NDArray[Any]") -> float:
        return float(labels.mean())

    def columns(self, predicted: "NDArray[Any]", decision_weights: Sequence[float] | None) -> list[list[Any]]:
        return [predicted.tolist()]


class Multiclass(Target):
    task: ClassVar[Task] = "multiclass"
    is_regression, default_loss, default_metric = False, "cross_entropy", "accuracy"

    def encode(self, labels: "NDArray[Any]") -> "NDArray[Any]":
        return labels.astype("int64")

    def predictions(self, outputs: "NDArray[Any]") -> "NDArray[Any]":
        return softmax(outputs.astype("float64"))

    def baseline(self, labels: "NDArray[Any]") -> list[float]:
        import numpy as np

        return [count / len(labels) for count in np.bincount(self.encode(labels), minlength=self.d_out).tolist()]

    def columns(self, predicted: "NDArray[Any]", decision_weights: Sequence[float] | None) -> list[list[Any]]:
        return [[self.classes[best] for best in choices(predicted, decision_weights).tolist()], *predicted.T.tolist()]


class Binary(Multiclass):
    task, default_metric = "binary", "auc"


class Multilabel(Target):
    """Labels are (n_rows, n_labels), of 0 and 1. Each has a logit, and a threshold as its decision weight."""

    task, is_regression, default_loss, default_metric = "multilabel", False, "binary_cross_entropy", "micro_f1"
    is_multilabel, on_unseen = True, "labels that are unseen in training are not scored. Rows that have one"

    def encode(self, labels: "NDArray[Any]") -> "NDArray[Any]":
        return labels.astype("float32")

    def predictions(self, outputs: "NDArray[Any]") -> "NDArray[Any]":
        return sigmoid(outputs.astype("float64"))

    def baseline(self, labels: "NDArray[Any]") -> list[float]:
        return list(map(float, labels.mean(axis=0)))

    def columns(self, predicted: "NDArray[Any]", decision_weights: Sequence[float] | None) -> list[list[Any]]:
        return [self.listed(predicted > (decision_weights or 0.5)), *predicted.T.tolist()]

    def leaning(self, predicted: "NDArray[Any]", decision_weights: Sequence[float]) -> "NDArray[Any]":
        return (predicted > decision_weights).astype("float64")

    def listed(self, labels: "NDArray[Any]") -> list[Any]:
        lists = [[self.classes[place] for place in row.nonzero()[0]] for row in labels]
        return [
            json.dumps(one, ensure_ascii=False) if self.separator == BRACKETS else self.separator.join(one)
            for one in lists
        ]


_BY_TASK: dict[Task, type[Target]] = {kind.task: kind for kind in (Binary, Multiclass, Regression, Multilabel)}
TASKS = tuple(_BY_TASK)
SINGLE_LABEL_TASKS = TASKS[:3]


def target_of(
    task: Task, classes: Iterable[str] = (), positive: str | None = None, *, separator: str | None = None
) -> Target:
    names = tuple(classes)
    return _BY_TASK[task](
        classes=names, positive=None if positive is None else names.index(positive), separator=separator or "|"
    )


def sign_of(labels: "NDArray[Any]") -> int:
    """The sign that no quantity goes against, or 0."""
    return 1 if labels.min() >= 0 else -1 if labels.max() <= 0 else 0


def softmax(logits: "NDArray[Any]") -> "NDArray[Any]":
    import numpy as np

    odds: NDArray[Any] = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def sigmoid(logits: "NDArray[Any]") -> "NDArray[Any]":
    import numpy as np

    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def choices(predicted: "NDArray[Any]", decision_weights: Sequence[float] | None) -> "NDArray[Any]":
    """Each row's class, as an index: that whose probability times its decision weight is the highest."""
    chosen: NDArray[Any] = (predicted if decision_weights is None else predicted * decision_weights).argmax(axis=1)
    return chosen
