"""Metrics over class probabilities. With more than two classes, those of one class are macro averages.

Of several labels, `truth` is (n_rows, n_labels), and those above 0.5 are chosen.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Counts(NamedTuple):
    """Rows by their weights: for each class, or for each way of choosing one class."""

    hits: Values
    actual: Values
    chosen: Values

    @classmethod
    def of(cls, truth: Values, predicted: Values, weights: Values | None) -> Self:
        if truth.ndim == 2:
            each, is_chosen = 1.0 if weights is None else weights[:, None], predicted > 0.5
            return cls(*((one * each).sum(axis=0) for one in (truth * is_chosen, truth, is_chosen)))
        n_classes, actual, chosen = predicted.shape[1], truth.astype(np.int64), predicted.argmax(axis=1)
        hits = np.bincount(actual, (actual == chosen) * (1 if weights is None else weights), n_classes)
        totals = (np.bincount(one, weights, n_classes) for one in (actual, chosen))
        return cls(*(one.astype(np.float64) for one in (hits, *totals)))

    @property
    def precision(self) -> Values:
        return _share(self.hits, self.chosen)

    @property
    def recall(self) -> Values:
        return _share(self.hits, self.actual)

    @property
    def f1(self) -> Values:
        return _share(2 * self.hits, self.actual + self.chosen)


class _Fraction:
    tasks: tuple[str, ...] = ("binary", "multiclass", "multilabel")
    maximize = True
    perfect = 1.0


class Accuracy(_Fraction):
    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        is_right = ((predicted > 0.5) == truth).all(axis=1) if truth.ndim == 2 else predicted.argmax(axis=1) == truth
        return float(np.average(is_right, weights=weights))


class _OfRanking(_Fraction):
    one_against_rest: Callable[[NDArray[np.bool_], Values, Values | None], float]

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        if truth.ndim == 2:
            varying = np.flatnonzero(np.ptp(truth, axis=0))
            areas = [self.one_against_rest(truth[:, label] > 0, predicted[:, label], weights) for label in varying]
            return float(np.mean(areas)) if areas else math.nan
        present = np.unique(truth).astype(np.int64).tolist()
        classes = present if positive is None else [positive]
        if len(present) < 2 or classes[0] not in present:
            return math.nan
        return float(np.mean([self.one_against_rest(truth == c, predicted[:, c], weights) for c in classes]))


class Auc(_OfRanking):
    @staticmethod
    def one_against_rest(is_member: NDArray[np.bool_], scores: Values, weights: Values | None) -> float:
        """The chance that a member outscores a non-member, a tie counting half."""
        if weights is not None:
            levels = np.unique(scores, return_inverse=True)[1]
            ours, theirs = np.bincount(levels, weights * is_member), np.bincount(levels, weights * ~is_member)
            return float(ours @ (theirs.cumsum() - theirs / 2) / (ours.sum() * theirs.sum()))
        members, rest = np.sort(scores[is_member]), np.sort(scores[~is_member])
        twice_beaten = np.searchsorted(rest, members, "left") + np.searchsorted(rest, members, "right")
        return float(twice_beaten.sum() / (2 * len(members) * len(rest)))


class PrAuc(_OfRanking):
    @staticmethod
    def one_against_rest(is_member: NDArray[np.bool_], scores: Values, weights: Values | None) -> float:
        """Average precision: the mean, over the members, of the precision at which each is first chosen."""
        if weights is not None:
            counts = by_threshold(is_member, scores, weights)[1]
            return float(np.diff(counts.recall, prepend=0) @ counts.precision)
        members, every = np.sort(scores[is_member]), np.sort(scores)
        return float(
            np.mean((len(members) - members.searchsorted(members)) / (len(every) - every.searchsorted(members)))
        )


class _OfOneClass(_Fraction):
    figure: str

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        counts = Counts.of(truth, predicted, weights)
        per_class = getattr(counts, self.figure)
        occurs = counts.actual + counts.chosen > 0
        return float(per_class[positive] if positive is not None else per_class[occurs].mean() if occurs.any() else 0)


class F1(_OfOneClass):
    figure = "f1"


class Precision(_OfOneClass):
    figure = "precision"


class Recall(_OfOneClass):
    figure = "recall"


class MicroF1(_Fraction):
    """Over all labels of all rows together."""

    tasks = ("multilabel",)

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        return float(Counts(*(one.sum(keepdims=True) for one in Counts.of(truth, predicted, weights))).f1[0])


class BalancedAccuracy(_Fraction):
    tasks = ("binary", "multiclass")

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        counts = Counts.of(truth, predicted, weights)
        return float(counts.recall[counts.actual > 0].mean())


class Mcc(_Fraction):
    """Matthews' correlation between the true and the chosen classes, from -1 to 1."""

    tasks = ("binary", "multiclass")

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        counts = Counts.of(truth, predicted, weights)
        hits, actual, chosen = (one / counts.actual.sum() for one in counts)
        spread = (1 - actual @ actual) * (1 - chosen @ chosen)
        return float((hits.sum() - actual @ chosen) / math.sqrt(spread)) if spread > 1e-15 else 0.0


class LogLoss:
    tasks = ("binary", "multiclass", "multilabel")
    maximize = False
    perfect = 0.0

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        if truth.ndim == 2:
            of_truth = np.where(truth, predicted, 1 - predicted)
        else:
            of_truth = predicted[np.arange(len(truth)), truth.astype(np.int64), None]
        eps = np.finfo(np.float64).eps
        return float(-np.average(np.log(np.clip(of_truth, eps, 1 - eps)).mean(axis=1), weights=weights))


def by_threshold(is_member: NDArray[np.bool_], scores: Values, weights: Values) -> tuple[Values, Counts]:
    """Falling thresholds, each midway between two scores, and what each would choose."""
    negated, levels = np.unique(-scores, return_inverse=True)
    hits, chosen = (np.bincount(levels, one).cumsum().astype(np.float64) for one in (weights * is_member, weights))
    return -(negated + np.append(negated[1:], 0)) / 2, Counts(hits, np.full(len(hits), hits[-1]), chosen)


def _share(part: Values, whole: Values) -> Values:
    return part / np.where(whole, whole, 1)
