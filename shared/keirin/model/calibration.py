"""Calibrates probabilities by temperature scaling (Guo et al., 2017), which leaves the likeliest class as it is."""

from dataclasses import replace

import numpy as np

from keirin.metrics.scoring import Scorer, Values
from keirin.model.manifest import Calibration
from keirin.targets import Binary, Target, sigmoid, softmax

_LOWEST, _HIGHEST = 0.25, 4.0  # so that a few rows, all of them right, cannot make a model certain
_MOST_CELLS = 2_000_000
_N_STEPS = 12
_TINY = np.finfo(np.float64).tiny


def calibrated(predicted: Values, calibration: Calibration | None, target: Target) -> Values:
    if calibration is None:
        return predicted
    if target.is_multilabel:
        return sigmoid((_logs(predicted) - _logs(1 - predicted)) / calibration.temperature + calibration.offsets)
    return softmax(_logs(predicted) / calibration.temperature + calibration.offsets)


def fit_calibration(scorer: Scorer, predicted: Values, *, with_offsets: bool) -> Calibration:
    """Minimises the log loss. An offset for each class takes back what class weights did to the priors."""
    if scorer.target.is_multilabel:
        return _fit_for_labels(scorer, predicted)
    rows = slice(None, None, -(-predicted.size // _MOST_CELLS))
    logs, truth = _logs(predicted[rows]), scorer.truth[rows].astype(np.int64)
    weights = np.ones(len(truth)) if scorer.weights is None else scorer.weights[rows]
    of_truth, totals = logs[np.arange(len(truth)), truth], np.bincount(truth, weights, logs.shape[1])
    offsets, temperature = np.zeros(logs.shape[1]), 1.0
    for _ in range(_N_STEPS if with_offsets else 1):
        for _ in range(3 * with_offsets):
            offsets += np.log((totals + 0.5) / (weights @ softmax(logs / temperature + offsets) + 0.5))
        low, high = _LOWEST, _HIGHEST
        for _ in range(_N_STEPS):  # the loss is convex in 1 / temperature, so its slope's sign finds the best
            temperature = (low * high) ** 0.5
            is_too_sure = weights @ ((softmax(logs / temperature + offsets) * logs).sum(axis=1) - of_truth) > 0
            low, high = (temperature, high) if is_too_sure else (low, temperature)
    return Calibration(temperature=temperature, offsets=offsets.tolist())


def _fit_for_labels(scorer: Scorer, predicted: Values) -> Calibration:
    """Each label of each row counts as one case of two classes. Only a sample of them is used."""
    rows = slice(None, None, -(-predicted.size // (_MOST_CELLS // 20)))
    chances, weights = predicted[rows].ravel(), np.repeat(scorer.row_weights[rows], predicted.shape[1])
    cases = Scorer(scorer.truth[rows].ravel(), Binary(), weights)
    fitted = fit_calibration(cases, np.stack([1 - chances, chances], axis=1), with_offsets=True)
    return replace(fitted, offsets=[fitted.offsets[1] - fitted.offsets[0]] * predicted.shape[1])


def _logs(predicted: Values) -> Values:
    return np.log(np.maximum(predicted, _TINY))
