"""Metrics over class probabilities. With more than two classes, `auc` and `f1` are macro averages."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class _Fraction:
    tasks = ("binary", "multiclass")
    maximize = True
    perfect = 1.0


class Accuracy(_Fraction):
    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        return float(np.average(predicted.argmax(axis=1) == truth, weights=weights))


class Auc(_Fraction):
    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        present = np.unique(truth).astype(np.int64).tolist()
        classes = present if positive is None else [positive]
        if len(present) < 2 or classes[0] not in present:
            return math.nan
        return float(np.mean([_one_against_rest(truth == c, predicted[:, c], weights) for c in classes]))


class F1(_Fraction):
    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        n_classes = predicted.shape[1]
        actual, chosen = truth.astype(np.int64), predicted.argmax(axis=1)
        hits = np.bincount(actual, (actual == chosen) * (1 if weights is None else weights), n_classes)
        mentions = np.bincount(actual, weights, n_classes) + np.bincount(chosen, weights, n_classes)
        per_class = 2 * hits / np.where(mentions, mentions, 1)
        return float(per_class[mentions > 0].mean() if positive is None else per_class[positive])


class LogLoss:
    tasks = ("binary", "multiclass")
    maximize = False
    perfect = 0.0

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        of_truth = predicted[np.arange(len(truth)), truth.astype(np.int64)]
        eps = np.finfo(np.float64).eps
        return float(-np.average(np.log(np.clip(of_truth, eps, 1 - eps)), weights=weights))


def _one_against_rest(is_member: NDArray[np.bool_], scores: Values, weights: Values | None) -> float:
    """The chance that a member outscores a non-member, a tie counting half."""
    if weights is not None:
        levels = np.unique(scores, return_inverse=True)[1]
        ours, theirs = np.bincount(levels, weights * is_member), np.bincount(levels, weights * ~is_member)
        return float(ours @ (theirs.cumsum() - theirs / 2) / (ours.sum() * theirs.sum()))
    members, rest = np.sort(scores[is_member]), np.sort(scores[~is_member])
    twice_beaten = np.searchsorted(rest, members, "left") + np.searchsorted(rest, members, "right")
    return float(twice_beaten.sum() / (2 * len(members) * len(rest)))
