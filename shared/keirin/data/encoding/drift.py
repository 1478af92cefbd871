"""Notices columns that are not as they were in training: gone blank, on another scale, shifted or far out of range."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells
from keirin.data.encoding.summaries import QUANTILES, category_counts, gaps_in
from keirin.data.profile import Profile, Summary
from keirin.errors import quoted

Floats = NDArray[np.float64]

_MOST_ROWS = 2000  # that are looked at, evenly spaced
_LEAST_RISE_IN_GAPS = 0.2
_LEAST_SHIFT = 0.25  # the share of the rows that would have to move, beyond what chance explains
_FAR_SHARE = 0.01
_LEAST_FACTOR = 2
_FEWEST_FOR_GAPS = 5  # rows. Fewer may be a form that was filled in by half
_SHIFTED = "If that is no mistake, check the model on recent labelled rows."


def drift(table: Table, profile: Profile, summaries: Mapping[str, Summary]) -> dict[str, str]:
    """A warning for each such column."""
    if not summaries or not len(table):
        return {}
    cells, warnings = feature_cells(table.sample(_MOST_ROWS), profile), {}
    for column in profile.features:
        values, summary = cells[column.name], summaries[column.name]
        is_gap = gaps_in(values)
        finding = _gone_blank(is_gap, summary)
        if not finding and not is_gap.all():
            n_trained = (profile.rows - profile.unlabelled) * (1 - summary.gap_share)
            # Two samples of one population differ by more than this in about one case in ten thousand.
            allowed = _LEAST_SHIFT + 2 * math.sqrt(1 / np.sum(~is_gap) + 1 / max(n_trained, 1))
            finding = _changed(column.kind, values, is_gap, summary, allowed)
        if finding:
            warnings[column.name] = f"{table.source}, column {quoted(column.name)} {finding}"
    return warnings


def _gone_blank(is_gap: NDArray[np.bool_], summary: Summary) -> str | None:
    now, before = float(is_gap.mean()), max(summary.gap_share, 0.02)
    by_chance = 8 * math.sqrt(before * (1 - before) / len(is_gap))
    if len(is_gap) < _FEWEST_FOR_GAPS or now - summary.gap_share < max(_LEAST_RISE_IN_GAPS, by_chance):
        return None
    advice = "Check that it was filled in and read properly."
    if "none" in summary.shares:
        advice = 'pandas reads its value "None" as a gap, unless it is given keep_default_na=False.'
    return f"is blank in {now:.0%} of the rows, and in training was in {summary.gap_share:.0%}. {advice}"


def _changed(kind: str, values: Any, is_gap: NDArray[np.bool_], summary: Summary, allowed: float) -> str | None:
    if kind == "categorical":
        return _other_categories(values, summary.shares, allowed)
    if kind in ("text", "date") or not summary.quantiles:  # later dates are to be expected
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


def _far_out(rising: Floats, trained: Floats) -> str | None:
    """Beyond the training range by more than its width."""
    lowest, highest = float(trained[0]), float(trained[-1])
    far = rising[(rising < lowest - (highest - lowest)) | (rising > highest + (highest - lowest))]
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
