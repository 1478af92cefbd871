"""95% intervals for a score, and for the difference of two, given how many rows they were taken on.

Most come from a jackknife that leaves out a 50th of the rows at a time, and so suit a plugin's metric too. A bootstrap
would cost ten times as much, which every race would wait for.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from keirin import registry
from keirin.metrics.classification import Counts
from keirin.metrics.scoring import Scorer, Values

Interval = tuple[float, float]
Rows = NDArray[np.int64]

_Z = 1.959964
_N_BLOCKS = 50
_MOST_CELLS = 40_000
_ROWS_PER_CLASS = 100
_FEW_ROWS = 30  # of a class. A jackknife cannot see how much chance lies in fewer
_FRACTIONS = ("accuracy", "auc", "balanced_accuracy", "f1", "pr_auc", "precision", "recall")


@dataclass(frozen=True, eq=False)
class Scored:
    """A model's predictions for labelled rows."""

    scorer: Scorer
    predicted: Values
    decision_weights: Sequence[float] | None = None
    groups: Values | None = None  # rows with the same number are no independent evidence, and are left out together

    @cached_property
    def scores(self) -> dict[str, float]:
        return self.scorer.scores(self.predicted, decision_weights=self.decision_weights)

    def scores_of(self, rows: Rows, names: Sequence[str]) -> dict[str, float]:
        return self.scorer.take(rows).scores(self.predicted[rows], decision_weights=self.decision_weights, only=names)


def intervals(scored: Scored) -> dict[str, Interval | None]:
    found = _by_formula(scored)
    names = [name for name in scored.scores if name not in found]
    halves = _jackknife(scored, lambda rows: scored.scores_of(rows, names))
    # A half of 0 is that of a perfect score, which no row that is left out can change.
    found |= {name: _within_range(name, scored.scores[name], halves[name]) for name in names if halves.get(name)}
    return {name: found.get(name) for name in scored.scores}


def differences(first: Scored, second: Scored, names: Sequence[str]) -> dict[str, Interval | None]:
    """Of the second's score less the first's. Both are of the same rows, so what is hard for both cancels out."""

    def gaps(rows: Rows) -> dict[str, float]:
        ours, theirs = first.scores_of(rows, names), second.scores_of(rows, names)
        return {name: theirs[name] - ours[name] for name in ours.keys() & theirs.keys()}

    whole, halves = gaps(np.arange(len(first.predicted))), _jackknife(first, gaps)
    return {n: (whole[n] - halves[n], whole[n] + halves[n]) if n in whole and n in halves else None for n in names}


def beats(scored: Scored, baseline: Scored, name: str, interval: Interval | None) -> bool | None:
    """Whether it is better beyond chance. `interval` is that of its own score. None if either has no such score."""
    trivial = baseline.scores.get(name)
    if trivial is None or name not in scored.scores:
        return None
    sign = 1 if registry.metrics.create(name).maximize else -1
    if _has_few(scored) or (gap := differences(baseline, scored, [name])[name]) is None:
        return all(sign * (end - trivial) > 0 for end in interval or [scored.scores[name]])
    is_clear = all(sign * end > 0 for end in gap)
    if name in ("rmse", "r2") and not is_clear and sign * (scored.scores[name] - trivial) > 0:
        return beats(scored, baseline, "mae", None)  # a few huge labels can hide any gain in squared errors
    return is_clear


def _jackknife(scored: Scored, figures: Callable[[Rows], Mapping[str, float]]) -> dict[str, float]:
    """Half the width of each figure's interval. Many rows are sampled, and the result is scaled."""
    n_rows, n_outputs = len(scored.predicted), scored.predicted[0].size
    rarest = np.unique(scored.scorer.truth, return_counts=True)[1].min()
    for_rarest = 0 if scored.scorer.target.is_regression else _ROWS_PER_CLASS * n_rows // rarest
    n_used = min(max(_MOST_CELLS // n_outputs, min(for_rarest, 10 * _MOST_CELLS // n_outputs), 1000), n_rows)
    groups = np.arange(n_rows) if scored.groups is None else np.unique(scored.groups, return_inverse=True)[1]
    turns = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    rows = np.argsort(turns, kind="stable")[:n_used]
    blocks = turns[rows] % _N_BLOCKS
    if (n_blocks := int(blocks.max()) + 1) < 3:
        return {}
    rests = [figures(rows[blocks != block]) for block in range(n_blocks)]
    quantile = _Z + (_Z**3 + _Z) / (4 * (n_blocks - 1))  # Student's t, to first order
    scale = quantile * math.sqrt((n_blocks - 1) * n_used / n_rows)
    halves = {n: scale * float(np.std([r[n] for r in rests])) for n in rests[0] if all(n in r for r in rests)}
    return {name: half for name, half in halves.items() if math.isfinite(half)}


def _by_formula(scored: Scored) -> dict[str, Interval | None]:
    scorer, scores, positive = scored.scorer, scored.scores, scored.scorer.target.positive
    if scorer.target.is_regression:
        return {}
    weights = scorer.row_weights
    per_weight = weights.sum() / (weights**2).sum()  # the rows that a unit of weight is worth, after Kish
    if scored.groups is not None:
        per_weight *= len(np.unique(scored.groups)) / len(weights)
    sizes = {"accuracy": weights.sum()} if scored.groups is None else {}
    found: dict[str, Interval | None] = {}
    if positive is not None:
        counts = Counts.of(scorer.truth, scored.predicted * (scored.decision_weights or 1), scorer.weights)
        shares = {"precision": counts.chosen[positive], "recall": counts.actual[positive]}
        sizes |= {name: size for name, size in shares.items() if scores.get(name) in (0, 1) or _has_few(scored)}
    if positive is not None and (_has_few(scored) or scores.get("auc") == 1):
        sizes |= dict.fromkeys(("balanced_accuracy", "f1", "pr_auc"), counts.actual[:2].min())
        found["mcc"] = None
        if "auc" in scores:
            found["auc"] = _newcombe(scores["auc"], *(counts.actual[:2] * per_weight).clip(1))
    found |= {name: _wilson(scores[name], size * per_weight) for name, size in sizes.items() if name in scores}
    return {name: interval for name, interval in found.items() if registry.metrics.is_built_in(name)}


def _has_few(scored: Scored) -> bool:
    truth = scored.scorer.truth[scored.scorer.row_weights > 0]
    return scored.scorer.target.positive is not None and min(np.sum(truth == 0), np.sum(truth == 1)) < _FEW_ROWS


def _wilson(share: float, n: float) -> Interval | None:
    if not n:
        return None
    middle, half = share + _Z**2 / (2 * n), _Z * math.sqrt(max(share * (1 - share), 0) / n + (_Z / (2 * n)) ** 2)
    low, high = (float(edge / (1 + _Z**2 / n)) for edge in (middle - half, middle + half))
    return max(min(low, share), 0.0), min(max(high, share), 1.0)


def _newcombe(auc: float, m: float, n: float) -> Interval:
    """The true AUCs under which this one is likely, by method 5 of Newcombe (2006). It holds even for one row."""
    true = np.linspace(0, 1, 10_001)
    variance = true * (1 - true) * (1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))) / (m * n)
    likely = np.append(true[np.abs(true - auc) <= _Z * np.sqrt(variance)], auc)
    return float(likely.min()), float(likely.max())


def _within_range(name: str, value: float, half: float) -> Interval:
    metric, low, high = registry.metrics.create(name), value - half, value + half
    if metric.maximize:
        return max(low, 0.0) if name in _FRACTIONS else low, min(high, metric.perfect)
    return max(low, metric.perfect), high
