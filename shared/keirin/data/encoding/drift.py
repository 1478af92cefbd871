"""Notices columns that are not as they were in training: gone blank, on another scale, shifted or far out of range."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.encoding.summaries import QUANTILES, category_counts, gaps_in
from keirin.data.encoding.transform import Cells
from keirin.data.profile import Column, Profile, Summary
from keirin.errors import quoted

Floats = NDArray[np.float64]

_LEAST_RISE_IN_GAPS = 0.2
_LEAST_SHIFT = 0.25  # the share of the rows that would have to move, beyond what chance explains
_FAR_SHARE = 0.01
_LEAST_FACTOR = 2
_FEWEST_FOR_SHARES = 5  # rows. Fewer may be a form that was filled in by half, and chance explains any shift in them
_NEVER_CHANGED = ("text", "date")  # later dates are to be expected
_SHIFTED = "If that is no mistake, check the model on recent labelled rows."


class Drift:
    def __init__(self, profile: Profile, summaries: Mapping[str, Summary]) -> None:
        self._n_trained = profile.rows - profile.unlabelled
        self._columns = [(column, summaries[column.name]) for column in profile.features if summaries]
        self._reaches = [
            (column, summary, *_reach(summary.quantiles))
            for column, summary in self._columns
            if summary.quantiles and column.kind not in _NEVER_CHANGED
        ]

    def warnings(self, sample: Cells, n_rows: int, source: str) -> dict[str, str]:
        """One for each such column, going by a `sample` of that many rows."""
        warnings = {}
        for column, summary in self._columns if n_rows >= _FEWEST_FOR_SHARES else self._with_far_numbers(sample):
            values = sample[column.name]
            if isinstance(values, list):
                values = pa.array(values, pa.string()) if column.kind == "categorical" else np.array(values)
            if finding := self._finding(column.kind, values, summary):
                warnings[column.name] = f"{source}, column {quoted(column.name)} {finding}"
        return warnings

    def _with_far_numbers(self, sample: Cells) -> Iterator[tuple[Column, Summary]]:
        """Nothing else can show in so few rows."""
        for column, summary, low, high in self._reaches:
            for number in sample[column.name]:
                if number < low or number > high:
                    yield column, summary
                    break

    def _finding(self, kind: str, values: Any, summary: Summary) -> str | None:
        is_gap = gaps_in(values)
        if (blank := _gone_blank(is_gap, summary)) or is_gap.all():
            return blank
        n_filled = max(self._n_trained * (1 - summary.gap_share), 1)
        # Two samples of one population differ by more than this in about one case in ten thousand.
        allowed = _LEAST_SHIFT + 2 * math.sqrt(1 / np.sum(~is_gap) + 1 / n_filled)
        return _changed(kind, values, is_gap, summary, allowed)


def _gone_blank(is_gap: NDArray[np.bool_], summary: Summary) -> str | None:
    now, before = float(is_gap.mean()), max(summary.gap_share, 0.02)
    by_chance = 8 * math.sqrt(before * (1 - before) / len(is_gap))
    if len(is_gap) < _FEWEST_FOR_SHARES or now - summary.gap_share < max(_LEAST_RISE_IN_GAPS, by_chance):
        return None
    advice = "Check that it was filled in and read properly."
    if "none" in summary.shares:
        advice = 'pandas reads its value "None" as a gap, unless it is given keep_default_na=False.'
    return f"is blank in {now:.0%} of the rows, and in training was in {summary.gap_share:.0%}. {advice}"


def _changed(kind: str, values: Any, is_gap: NDArray[np.bool_], summary: Summary, allowed: float) -> str | None:
    if kind == "categorical":
        return _other_categories(values, summary.shares, allowed)
    if kind in _NEVER_CHANGED or not summary.quantiles:
        return None
    numbers, trained = np.sort(values[~is_gap]), np.array(summary.quantiles)
    if (distance := _distance(numbers, trained)) <= allowed:
        return _far_out(numbers, trained)
    if kind == "boolean":
        return f"has shifted: {numbers.mean():.0%} say yes, and in training about {trained.mean():.0%} did. {_SHIFTED}"
    factor = _size(np.quantile(numbers, QUANTILES, method="nearest")) / (_size(trained) or math.inf)
    if factor and max(factor, 1 / factor) >= _LEAST_FACTOR and _distance(numbers / factor, trained) < distance / 2:
        times = f"{_shown(float(f'{max(factor, 1 / factor):.2g}'))} times {'larger' if factor > 1 else 'smaller'}"
        return f"has changed scale: its numbers are about {times} than in training. Check their unit."
    now, before = (" to ".join(map(_shown, np.quantile(one, [0.1, 0.9]))) for one in (numbers, trained))
    return f"has shifted: most of its numbers lie from {now}, and in training lay from {before}. {_SHIFTED}"


def _distance(rising: Floats, trained: Floats) -> float:
    """Kolmogorov and Smirnov's, as far as the quantiles show it."""
    below, up_to = (np.searchsorted(rising, trained, side) / len(rising) for side in ("left", "right"))
    return float(max((below - QUANTILES).max(), (QUANTILES - up_to).max()))


def _size(quantiles: Floats) -> float:
    return float(np.mean(np.abs(quantiles[1:-1]) / len(quantiles)))


def _reach(quantiles: Sequence[float]) -> tuple[float, float]:
    """The training range, and its width again on either side."""
    lowest, highest = quantiles[0], quantiles[-1]
    return lowest - (highest - lowest), highest + (highest - lowest)


def _far_out(rising: Floats, trained: Floats) -> str | None:
    lowest, highest = float(trained[0]), float(trained[-1])
    low, high = _reach([lowest, highest])
    far = rising[(rising < low) | (rising > high)]
    if len(far) <= _FAR_SHARE * len(rising) or lowest == highest:
        return None
    example = _shown(far[np.abs(far).argmax()])
    what = f"holds {example}, which is" if len(far) == 1 else f"holds numbers such as {example}, which are"
    return f"{what} far outside the training range of {_shown(lowest)} to {_shown(highest)}. Check the unit."


def _other_categories(cells: Any, trained: Mapping[str, float], allowed: float) -> str | None:
    if allowed >= 1 or not trained:
        return None
    counts = category_counts(cells)
    total = sum(counts.values())
    changes = {name: counts.get(name, 0) / total - share for name, share in sorted(trained.items())}
    moved = (sum(map(abs, changes.values())) + abs(sum(changes.values()))) / 2
    if moved <= allowed + 0.4 * math.sqrt(len(trained) / total):
        return None
    name = max(changes, key=lambda name: abs(changes[name]))
    shares = f"{trained[name] + changes[name]:.0%} of the rows, and in training was {trained[name]:.0%}"
    return f"has shifted: {quoted(name)} is {shares}. {_SHIFTED}"


def _shown(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"
